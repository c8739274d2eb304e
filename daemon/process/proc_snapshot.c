#include "process/proc_snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "process/procfs.h"

#define MEMBERSHIPS_MAX_BYTES (64 * KIB)
#define ID_MAP_MAX_BYTES (16 * KIB) /* the kernel allows 340 lines */

/* The kernel's struct procmap_query and PROCMAP_QUERY, which came with Linux 6.11. */
struct map_query {
	uint64_t size, flags, address;
	uint64_t start, end, protection, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};

#define MAP_QUERY _IOWR('f', 17, struct map_query)

/* A server that has written a title over its arguments pads it with NULs. */
static size_t without_padding(const char *raw, size_t size)
{
	size_t title_size = strlen(raw) + 1;

	if (!strchr(raw, ' ') || title_size >= size)
		return size;
	for (size_t i = title_size; i < size; i++)
		if (raw[i])
			return size;
	return title_size;
}

/* It takes one call, since a process that dies between two would seem to have fewer arguments. */
static bool read_cmdline(struct reading *reading, const struct reading_sources *sources)
{
	size_t max_bytes = sources->redactor ? CMDLINE_REDACT_MAX_BYTES : CMDLINE_MAX_BYTES;
	CLEANUP(close_fd) int fd = procfs_open_file(sources->proc_fd, reading->tid, "cmdline");
	char raw[CMDLINE_REDACT_MAX_BYTES + 2];
	ssize_t size = fd < 0 ? -1 : read(fd, raw, max_bytes + 1);

	if (size <= 0)
		return false;
	raw[size] = '\0';

	/* The kernel cuts a title after one page, and so leaves it without its NUL. */
	bool is_whole = size != getpagesize() || !raw[size - 1];

	reading->facts.cmdline =
		cmdline_make(raw, without_padding(raw, size), is_whole, sources->redactor);
	return true;
}

static void add_with_build_id(struct maps **maps, int fd, struct sideband record)
{
	uint8_t build_id[BUILD_ID_MAX];
	struct map_query query = {
		.size = sizeof(query),
		.address = record.start,
		.build_id_size = sizeof(build_id),
		.build_id = (uintptr_t)build_id,
	};

	if (sideband_maps_file(&record) && ioctl(fd, MAP_QUERY, &query) == 0) {
		record.build_id = build_id;
		record.build_id_size = query.build_id_size;
	}
	maps_add_record(maps, &record);
}

static bool read_maps(struct reading *reading, const struct reading_sources *sources)
{
	CLEANUP(close_fd) int fd = procfs_open_file(sources->proc_fd, reading->tid, "maps");
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	CLEANUP(freep) char *line = NULL;
	struct sideband record;
	size_t capacity = 0;

	if (!file)
		return false;
	while (getline(&line, &capacity, file) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (maps_parse_line(line, &record))
			add_with_build_id(&reading->facts.maps, fd, record);
	}
	take_fd(&fd);
	fclose(file);
	return reading->facts.maps;
}

/* A line reads "INSIDE OUTSIDE COUNT". */
static bool translate(const struct text *map, uint32_t *id)
{
	uint32_t inside, outside, count;
	int length;

	for (const char *at = map->data ?: "";
	     sscanf(at, "%u %u %u%n", &inside, &outside, &count, &length) == 3; at += length) {
		if (*id >= inside && *id - inside < count) {
			*id += outside - inside;
			return true;
		}
	}
	return false;
}

static bool translate_ids(struct ids *ids, int proc_fd, int32_t tid)
{
	CLEANUP(text_clear) struct text users = { 0 };
	CLEANUP(text_clear) struct text groups = { 0 };

	procfs_read(proc_fd, tid, "uid_map", ID_MAP_MAX_BYTES, &users);
	procfs_read(proc_fd, tid, "gid_map", ID_MAP_MAX_BYTES, &groups);
	return translate(&users, &ids->uid) && translate(&users, &ids->euid) &&
	       translate(&groups, &ids->gid);
}

static bool read_ids(struct reading *reading, const struct reading_sources *sources)
{
	struct procfs_status status;

	if (reading->translates)
		return translate_ids(&reading->facts.ids, sources->proc_fd, reading->tid);
	if (procfs_read_status(sources->proc_fd, reading->tid, &status) < 0)
		return false;
	reading->facts.ids = status.ids;
	return true;
}

static bool read_namespaces(struct reading *reading, const struct reading_sources *sources)
{
	return procfs_read_namespaces(sources->proc_fd, reading->tid, &reading->facts.namespaces) ==
	       0;
}

static bool read_cgroup(struct reading *reading, const struct reading_sources *sources)
{
	CLEANUP(text_clear) struct text text = { 0 };

	if (!sources->cgroupfs ||
	    procfs_read(sources->proc_fd, reading->tid, "cgroup", MEMBERSHIPS_MAX_BYTES, &text) <
		    0 ||
	    !text.length)
		return false;
	reading->facts.cgroup_id = cgroupfs_id_of_task(sources->cgroupfs, text.data);
	return reading->facts.cgroup_id;
}

void reading_take(struct reading *reading, const struct reading_sources *sources)
{
	/* What a dying process loses first is read first. */
	static const struct {
		unsigned fact;
		bool (*read)(struct reading *reading, const struct reading_sources *sources);
	} parts[] = {
		{ FACT_CMDLINE, read_cmdline },
		{ FACT_MAPS, read_maps },
		{ FACT_NAMESPACES, read_namespaces },
		{ FACT_CGROUP, read_cgroup },
		{ FACT_IDS, read_ids },
	};
	CLEANUP(text_clear) struct text exe = { 0 };
	struct facts *facts = &reading->facts;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (reading->wanted & parts[i].fact && parts[i].read(reading, sources))
			facts->known |= parts[i].fact;

	uint64_t now_ns = clock_mono_ns();

	if (procfs_read_exe(sources->proc_fd, reading->tid, &exe) == 0) {
		reading->alive_ns = now_ns;
		if (reading->wanted & FACT_EXE && (facts->exe = blob_new(exe.data, exe.length)))
			facts->known |= FACT_EXE;
		procfs_await_exec(sources->proc_fd, reading->tid);
	}
	reading->ended_ns = clock_mono_ns();
}
