#include "ctl/symbols/symbols.h"

#ifdef HAVE_DW

#include <elfutils/libdwfl.h>

#include "ctl/symbols/mapped_file.h"

/* Past either limit the cache is emptied, and files are read again as needed. */
#define FILES_MAX 128
#define NAMES_MAX 65536
/* A file that one process does not lead to is searched for through this many others. */
#define SEARCHES_MAX 16

struct elf_file {
	char *key; /* the frame's path and proof */
	unsigned searches;
	uint64_t searched_pid;
	Dwfl *session;
	Dwfl_Module *module; /* NULL while the file is not found; the rest is then unused */
	int fd, debug_fd;
	struct timespec ctime;
	json_object *names; /* by offset, since libdw searches symbols one by one */
};

static struct elf_file files[FILES_MAX];
static size_t file_count, name_count;

/* libdw asks for the debug file when it first reads symbols, and then owns the descriptor. */
static int give_debug_file(Dwfl_Module *module, void **userdata, const char *name, Dwarf_Addr base,
			   const char *path, const char *link, GElf_Word crc, char **ret_path)
{
	const struct elf_file *file = *userdata;

	return file->debug_fd < 0 ? -1 : dup(file->debug_fd);
}

static void file_unload(struct elf_file *file)
{
	if (file->module && file->debug_fd >= 0)
		close(file->debug_fd);
	if (file->module)
		close(file->fd);
	dwfl_end(file->session);
	json_object_put(file->names);
	*file = (struct elf_file){ .key = file->key };
}

static void file_load(struct elf_file *file, json_object *frame, json_object *event,
		      const char *host)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = give_debug_file };
	int fd = mapped_file_open(frame, event, host);
	struct stat info;
	void **userdata;

	if (fd < 0)
		return;

	int libdw_fd = dup(fd);

	dwfl_end(file->session);
	file->session = must(dwfl_begin(&callbacks));
	if (libdw_fd >= 0 && fstat(fd, &info) == 0)
		file->module =
			dwfl_report_elf(file->session, file->key, file->key, libdw_fd, 0, true);
	dwfl_report_end(file->session, NULL, NULL);
	if (!file->module) {
		if (libdw_fd >= 0)
			close(libdw_fd);
		close(fd);
		return;
	}
	dwfl_module_info(file->module, &userdata, NULL, NULL, NULL, NULL, NULL, NULL);
	*userdata = file;
	file->fd = fd;
	file->debug_fd = mapped_file_open_debug(frame, event);
	file->ctime = info.st_ctim;
	file->names = must(json_object_new_object());
}

static struct elf_file *cache_get(json_object *frame)
{
	CLEANUP(freep)
	char *key = xasprintf("%s %s %" PRIu64 " %" PRIu64 " %s", value_string(frame, "build_id"),
			      value_string(frame, "dev"), value_uint64(frame, "inode"),
			      value_uint64(frame, "generation"), value_string(frame, "file"));

	if (file_count == FILES_MAX || name_count >= NAMES_MAX) {
		for (name_count = 0; file_count > 0; free(files[file_count].key))
			file_unload(&files[--file_count]);
	}
	for (size_t i = 0; i < file_count; i++)
		if (strcmp(files[i].key, key) == 0)
			return &files[i];
	files[file_count] = (struct elf_file){ .key = must(strdup(key)) };
	return &files[file_count++];
}

/* Returns the frame's file, loaded and proved for this event, or NULL. */
static struct elf_file *file_get(json_object *frame, json_object *event, const char *host)
{
	struct elf_file *file = cache_get(frame);
	uint64_t pid = value_uint64(event, "pid");
	struct stat info;

	/* A file can be rewritten in place while it is in the cache. */
	if (file->module &&
	    (fstat(file->fd, &info) < 0 || info.st_ctim.tv_sec != file->ctime.tv_sec ||
	     info.st_ctim.tv_nsec != file->ctime.tv_nsec))
		file_unload(file);
	if (!file->module && file->searches < SEARCHES_MAX &&
	    (!file->searches || pid != file->searched_pid)) {
		file->searches++;
		file->searched_pid = pid;
		file_load(file, frame, event, host);
	}
	if (!file->module || value_string(frame, "build_id")[0])
		return file->module ? file : NULL;
	return fstat(file->fd, &info) == 0 && mapped_file_is_unchanged(&info, event, host) ? file
											   : NULL;
}

static const char *look_up(Dwfl_Module *module, uint64_t offset)
{
	GElf_Addr bias;
	Elf *elf = dwfl_module_getelf(module, &bias);
	GElf_Phdr segment;
	GElf_Off within;
	GElf_Sym symbol;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || offset - segment.p_offset >= segment.p_filesz)
			continue;

		GElf_Addr address = bias + segment.p_vaddr + offset - segment.p_offset;
		const char *name =
			dwfl_module_addrinfo(module, address, &within, &symbol, NULL, NULL, NULL);

		/* In a stripped file, the nearest symbol may belong to some other function. */
		return name && within < symbol.st_size ? name : "";
	}
	return "";
}

const char *symbols_name(json_object *event, const char *host, size_t index)
{
	json_object *frame = value_item(value_at(event, "stack.user"), index);
	struct elf_file *file = value_at(frame, "offset") ? file_get(frame, event, host) : NULL;
	/* An outer frame is a return address. If the call ends its function, that lies in the next
	 * one. */
	uint64_t offset = value_uint64(frame, "offset") - (index > 0);
	char key[32];

	if (!file)
		return NULL;
	snprintf(key, sizeof(key), "%" PRIx64, offset);
	if (!value_member(file->names, key)) {
		const char *found = look_up(file->module, offset);

		/* Leave out the version of a name such as "read@GLIBC_2.2.5". */
		value_set(file->names, key, json_object_new_string_len(found, strcspn(found, "@")));
		name_count++;
	}
	return value_string(file->names, key)[0] ? value_string(file->names, key) : NULL;
}

#else

const char *symbols_name(json_object *event, const char *host, size_t index)
{
	return NULL;
}

#endif
