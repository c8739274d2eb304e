#include "ctl/symbols/symbols.h"

#include "ctl/symbols/perf_map.h"

#ifdef HAVE_DW

#include "ctl/symbols/function_table.h"
#include "ctl/symbols/mapped_file.h"

/* Past either limit the cache is emptied, and files are read again as needed. */
#define FILES_MAX 512
#define FUNCTIONS_MAX 2000000
/* A file that one process does not lead to is searched for through this many others. */
#define SEARCHES_MAX 16

struct elf_file {
	/* The frame's path and proof. */
	char *path, *build_id, *device;
	uint64_t inode, generation;

	uint64_t searched_pid;
	struct function_table *functions; /* NULL while the file is not found; fd is then unused */
	int fd;
	unsigned searches;
	struct timespec ctime;
	char *proved_for; /* The time of the last event that it was proved for, or NULL. */
};

static struct elf_file files[FILES_MAX];
static size_t file_count, function_count;

static void file_unload(struct elf_file *file)
{
	if (file->functions) {
		function_count -= function_table_count(file->functions);
		function_table_free(file->functions);
		close(file->fd);
	}
	free(file->proved_for);
	file->proved_for = NULL;
	file->functions = NULL;
	file->searches = 0;
}

static void file_load(struct elf_file *file, json_object *frame, json_object *event,
		      const char *host)
{
	int fd = mapped_file_open(frame, event, host);
	int debug_fd = fd < 0 ? -1 : mapped_file_open_debug(fd, frame, event);
	struct stat info;

	if (fd >= 0 && fstat(fd, &info) == 0 &&
	    (file->functions = function_table_read(fd, debug_fd))) {
		function_count += function_table_count(file->functions);
		file->fd = fd;
		file->ctime = info.st_ctim;
	} else if (fd >= 0) {
		close(fd);
	}
	if (debug_fd >= 0)
		close(debug_fd);
}

static void cache_clear(void)
{
	while (file_count > 0) {
		struct elf_file *file = &files[--file_count];

		file_unload(file);
		free(file->path);
		free(file->build_id);
		free(file->device);
	}
}

static struct elf_file *cache_get(json_object *frame)
{
	const char *path = value_string(frame, "file"), *build_id = value_string(frame, "build_id");
	const char *device = build_id[0] ? "" : value_string(frame, "dev");
	uint64_t inode = build_id[0] ? 0 : value_uint64(frame, "inode"),
		 generation = build_id[0] ? 0 : value_uint64(frame, "generation");

	for (struct elf_file *file = files; file < files + file_count; file++)
		if (file->inode == inode && file->generation == generation &&
		    strcmp(file->build_id, build_id) == 0 && strcmp(file->path, path) == 0 &&
		    strcmp(file->device, device) == 0)
			return file;
	if (file_count == FILES_MAX || function_count >= FUNCTIONS_MAX)
		cache_clear();
	files[file_count] =
		(struct elf_file){ must(strdup(path)), must(strdup(build_id)), must(strdup(device)),
				   inode, .generation = generation };
	return &files[file_count++];
}

/* Returns the frame's file, loaded and proved for this event, or NULL. */
static struct elf_file *file_get(json_object *frame, json_object *event, const char *host)
{
	struct elf_file *file = cache_get(frame);
	const char *time = value_string(event, "time");
	struct stat info;

	if (file->proved_for && strcmp(file->proved_for, time) == 0)
		return file;
	/* A file can be rewritten in place while it is in the cache. */
	if (file->functions && !file->build_id[0] &&
	    (fstat(file->fd, &info) < 0 || info.st_ctim.tv_sec != file->ctime.tv_sec ||
	     info.st_ctim.tv_nsec != file->ctime.tv_nsec))
		file_unload(file);
	if (!file->functions && file->searches < SEARCHES_MAX &&
	    (!file->searches || value_uint64(event, "pid") != file->searched_pid)) {
		file->searches++;
		file->searched_pid = value_uint64(event, "pid");
		file_load(file, frame, event, host);
	}
	if (!file->functions || file->build_id[0])
		return file->functions ? file : NULL;
	if (fstat(file->fd, &info) < 0 || !mapped_file_is_unchanged(&info, event, host))
		return NULL;
	free(file->proved_for);
	file->proved_for = must(strdup(time));
	return file;
}

static const char *name_in_file(json_object *frame, json_object *event, const char *host,
				uint64_t offset, bool *ret_is_final)
{
	struct elf_file *file = file_get(frame, event, host);

	*ret_is_final = file && file->build_id[0];
	return file ? function_table_find(file->functions, offset) : NULL;
}

#else

static const char *name_in_file(json_object *frame, json_object *event, const char *host,
				uint64_t offset, bool *ret_is_final)
{
	return NULL;
}

#endif

static const char *name_frame(json_object *frame, bool is_innermost, json_object *event,
			      const char *host, bool *ret_is_final)
{
	/* An outer frame is a return address. If the call ends its function, that lies in the next
	 * one. */
	uint64_t back = !is_innermost;

	if (value_at(frame, "offset"))
		return name_in_file(frame, event, host, value_uint64(frame, "offset") - back,
				    ret_is_final);
	return perf_map_name(event, host,
			     strtoull(value_string(frame, "address"), NULL, 16) - back);
}

const char *symbols_name(json_object *event, const char *host, size_t index)
{
	return name_frame(value_item(value_at(event, "stack.user"), index), index == 0, event, host,
			  &(bool){ false });
}

struct frame_label symbols_label(json_object *frame, bool is_innermost, json_object *event,
				 const char *host)
{
	struct frame_label label = { 0 };
	const char *name = name_frame(frame, is_innermost, event, host, &label.is_final);
	const char *file = basename(value_string(frame, "file"));

	label.is_function = name;
	label.text = name || file[0] == '[' ? must(strdup(name ?: file))
					    : xasprintf("[%s]", file[0] ? file : "unknown");
	return label;
}
