#include "ctl/symbols/perf_map.h"

#include <fcntl.h>

#include "ctl/symbols/mapped_file.h"
#include "ctl/symbols/symbol_name.h"

/* A larger file is not read. Past the total or the number of processes, all are read again. */
#define FILE_MAX_BYTES (64 << 20)
#define TOTAL_MAX_BYTES (256 << 20)
#define PROCESSES_MAX 256
#define PROC_FILE_MAX_BYTES 65536
/* The kernel's times of processes and files are coarse, and the wall clock drifts. */
#define CLOCK_SLACK_NS NS_PER_S

struct perf_map_entry {
	uint64_t start, end;
	uint64_t reach; /* the highest end up to this entry */
	const char *name;
};

static struct jit_process {
	uint64_t pid;
	uint64_t started_ns; /* 0 if it had exited */
	uint64_t read_ns;    /* All these times are those of the wall clock. */
	off_t size;
	struct perf_map map;
} processes[PROCESSES_MAX];
static size_t process_count, total_bytes;

static int compare_entries(const void *a, const void *b)
{
	const struct perf_map_entry *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

/* The last line may be half written, so only one that has its newline counts. */
void perf_map_parse(struct perf_map *map, char *text)
{
	size_t capacity = 0;

	*map = (struct perf_map){ .text = text };
	for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';

		uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);
		char *name = line + strspn(line, " \t");

		name[MIN(strcspn(name, "\r"), SYMBOL_NAME_MAX)] = '\0';
		if (name == line || !name[0] || start + size <= start)
			continue;
		if (map->count == capacity)
			map->entries = must(reallocarray(map->entries, capacity = 2 * capacity + 64,
							 sizeof(*map->entries)));
		map->entries[map->count++] =
			(struct perf_map_entry){ start, start + size, 0, name };
	}
	if (map->count)
		qsort(map->entries, map->count, sizeof(*map->entries), compare_entries);
	for (size_t i = 0; i < map->count; i++)
		map->entries[i].reach = MAX(map->entries[i].end, i ? map->entries[i - 1].reach : 0);
}

void perf_map_clear(struct perf_map *map)
{
	free(map->text);
	free(map->entries);
	*map = (struct perf_map){ 0 };
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
	size_t low = 0, high = map->count;
	const char *name = NULL;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (map->entries[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- > 0 && map->entries[low].reach > address) {
		if (map->entries[low].end <= address)
			continue;
		if (name && strcmp(name, map->entries[low].name) != 0)
			return NULL;
		name = map->entries[low].name;
	}
	return name;
}

/* Returns NULL if the process is gone. The caller frees the text. */
static char *read_proc_file(uint64_t pid, const char *name)
{
	CLEANUP(freep) char *path = xasprintf("/proc/%" PRIu64 "/%s", pid, name);
	char *text = NULL;

	return read_text_file(path, PROC_FILE_MAX_BYTES, &text) ? text : NULL;
}

/* The start of a running process, counted from the boot; or 0. It is the 22nd field. */
static uint64_t read_start_ns(uint64_t pid)
{
	CLEANUP(freep) char *stat = read_proc_file(pid, "stat");
	const char *at = stat ? strrchr(stat, ')') : NULL;

	if (at && strncmp(at, ") Z", 3) == 0)
		return 0;
	for (int field = 2; at && field < 22; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK)) : 0;
}

/* The last number on a line of /proc/PID/status. */
static uint64_t last_number(const char *status, const char *label, uint64_t fallback)
{
	const char *line = status ? strstr(status, label) : NULL;
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

	return tab ? strtoull(tab, NULL, 10) : fallback;
}

/*
 * Anyone can write in /tmp, and files stay there after their processes. So the file must belong to
 * the process's user or to root, and have been written since the process began.
 */
static int open_map(struct jit_process *process, json_object *event, struct stat *info)
{
	uint64_t boot_ns = clock_wall_ns() - clock_read_ns(CLOCK_BOOTTIME);
	uint64_t pid = process->pid, start_ns = read_start_ns(pid);
	CLEANUP(freep) char *status = start_ns ? read_proc_file(pid, "status") : NULL;
	/* A runtime in a container has a /tmp and a pid of its own. */
	CLEANUP(freep)
	char *path = status ? xasprintf("/proc/%" PRIu64 "/root/tmp/perf-%" PRIu64 ".map", pid,
					last_number(status, "\nNSpid:", pid))
			    : xasprintf("/tmp/perf-%" PRIu64 ".map", pid);
	uint64_t uid = last_number(
		status, "\nUid:",
		value_at(event, "process.uid") ? value_uint64(event, "process.uid") : geteuid());
	int fd = mapped_file_open_regular(path, O_NOFOLLOW);

	process->started_ns = status ? boot_ns + start_ns : process->started_ns;
	if (fd < 0 || (fstat(fd, info) == 0 && (info->st_uid == uid || info->st_uid == 0) &&
		       info->st_nlink == 1 && info->st_size <= FILE_MAX_BYTES &&
		       info->st_mtim.tv_sec * NS_PER_S + info->st_mtim.tv_nsec + CLOCK_SLACK_NS >=
			       boot_ns + start_ns))
		return fd;
	close(fd);
	return -1;
}

/* What was read earlier stays if the file has gone with its container. */
static void read_map(struct jit_process *process, json_object *event)
{
	uint64_t started_ns = process->started_ns;
	struct stat info;

	process->read_ns = clock_wall_ns();

	int fd = open_map(process, event, &info);

	if (process->started_ns > started_ns + CLOCK_SLACK_NS) {
		perf_map_clear(&process->map);
		process->size = 0;
	}
	if (fd >= 0 && info.st_size != process->size) {
		char *text = must(calloc(1, info.st_size + 1));

		process->size = read(fd, text, info.st_size);
		total_bytes += info.st_size;
		perf_map_clear(&process->map);
		perf_map_parse(&process->map, text);
	}
	if (fd >= 0)
		close(fd);
}

static struct jit_process *get_process(uint64_t pid)
{
	if (process_count == PROCESSES_MAX || total_bytes > TOTAL_MAX_BYTES)
		for (total_bytes = 0; process_count > 0;)
			perf_map_clear(&processes[--process_count].map);
	for (size_t i = 0; i < process_count; i++)
		if (processes[i].pid == pid)
			return &processes[i];
	processes[process_count] = (struct jit_process){ .pid = pid };
	return &processes[process_count++];
}

const char *perf_map_name(json_object *event, const char *host, uint64_t address)
{
	uint64_t pid = value_uint64(event, "pid"), event_ns;

	if (!pid || !mapped_file_is_local(host) ||
	    !clock_parse_rfc3339(value_string(event, "time"), &event_ns) ||
	    event_ns + clock_read_ns(CLOCK_BOOTTIME) < clock_wall_ns())
		return NULL;

	struct jit_process *process = get_process(pid);

	/* The code of a later event may be in lines that were added since. */
	if (!process->read_ns || event_ns > process->read_ns)
		read_map(process, event);
	/* A process that began after the event has only inherited its pid. */
	return process->started_ns <= event_ns + CLOCK_SLACK_NS
		       ? perf_map_find(&process->map, address)
		       : NULL;
}
