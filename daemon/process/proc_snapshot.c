#include "process/proc_snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "process/argv.h"
#include "process/procfs.h"
#include "stack/maps.h"

#define MEMBERSHIPS_MAX_BYTES (64 * KIB)
#define MAPS_FILE_MAX_BYTES (16 * MIB)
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
static void *read_argv(struct proc_snapshot *snapshot)
{
	CLEANUP(close_fd) int fd = procfs_open_file(snapshot->proc_fd, snapshot->tid, "cmdline");
	char raw[CMDLINE_REDACT_MAX_BYTES + 2];
	ssize_t size = fd < 0 ? -1 : read(fd, raw, sizeof(raw) - 1);

	if (size <= 0)
		return NULL;
	raw[size] = '\0';
	/* The kernel cuts a title after one page, and so leaves it without its NUL. */
	return argv_new(raw, without_padding(raw, size), size != getpagesize() || !raw[size - 1]);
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
	maps_add_record(maps, &record, 0);
}

static void *read_maps(struct proc_snapshot *snapshot)
{
	CLEANUP(close_fd) int fd = procfs_open_file(snapshot->proc_fd, snapshot->tid, "maps");
	CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	CLEANUP(freep) char *line = NULL;
	struct maps *maps = NULL;
	struct sideband record;
	size_t capacity = 0, total = 0;
	ssize_t length;

	if (!file)
		return NULL;
	take_fd(&fd);
	while (!maps_are_full(maps) && (length = getline(&line, &capacity, file)) > 0 &&
	       (total += length) <= MAPS_FILE_MAX_BYTES) {
		line[strcspn(line, "\n")] = '\0';
		if (maps_parse_line(line, &record))
			add_with_build_id(&maps, fileno(file), record);
	}
	return maps;
}

static void *read_namespaces(struct proc_snapshot *snapshot)
{
	struct namespaces namespaces;

	return procfs_read_namespaces(snapshot->proc_fd, snapshot->tid, &namespaces) < 0
		       ? NULL
		       : blob_new(&namespaces, sizeof(namespaces));
}

static void *read_root(struct proc_snapshot *snapshot)
{
	CLEANUP(text_clear) struct text root = { 0 };

	return procfs_read_link(snapshot->proc_fd, snapshot->tid, "root", &root) < 0
		       ? NULL
		       : blob_new(&(bool){ strcmp(root.data, "/") != 0 }, sizeof(bool));
}

static void *read_cgroup(struct proc_snapshot *snapshot)
{
	CLEANUP(text_clear) struct text text = { 0 };
	uint64_t id = 0;

	if (snapshot->cgroupfs &&
	    procfs_read(snapshot->proc_fd, snapshot->tid, "cgroup", MEMBERSHIPS_MAX_BYTES, &text) ==
		    0 &&
	    text.length)
		id = cgroupfs_id_of_task(snapshot->cgroupfs, text.data);
	return id ? blob_new(&id, sizeof(id)) : NULL;
}

static void *read_ids(struct proc_snapshot *snapshot)
{
	struct procfs_status status;

	return procfs_read_status(snapshot->proc_fd, snapshot->tid, &status) < 0
		       ? NULL
		       : blob_new(&status.ids, sizeof(status.ids));
}

static void *read_id_maps(struct proc_snapshot *snapshot)
{
	CLEANUP(text_clear) struct text text = { 0 };

	procfs_read(snapshot->proc_fd, snapshot->tid, "uid_map", ID_MAP_MAX_BYTES, &text);
	if (!text.length)
		return NULL;
	text_append(&text, "", 1);
	procfs_read(snapshot->proc_fd, snapshot->tid, "gid_map", ID_MAP_MAX_BYTES, &text);
	return text.failed ? NULL : blob_new(text.data, text.length);
}

static void *read_cwd(struct proc_snapshot *snapshot)
{
	CLEANUP(text_clear) struct text cwd = { 0 };

	return procfs_read_link(snapshot->proc_fd, snapshot->tid, "cwd", &cwd) < 0
		       ? NULL
		       : blob_new(cwd.data, sideband_path_length(cwd.data));
}

static bool read_id(struct proc_snapshot *snapshot, const char *name, uint32_t *ret)
{
	CLEANUP(text_clear) struct text text = { 0 };

	if (procfs_read(snapshot->proc_fd, snapshot->tid, name, KIB, &text) < 0 || !text.length)
		return false;
	*ret = strtoul(text.data, NULL, 10);
	return true;
}

static void *read_login(struct proc_snapshot *snapshot)
{
	struct login login;

	return read_id(snapshot, "loginuid", &login.uid) &&
			       read_id(snapshot, "sessionid", &login.session)
		       ? blob_new(&login, sizeof(login))
		       : NULL;
}

static void *read_sees_passwd(struct proc_snapshot *snapshot)
{
	int r = procfs_sees_passwd(snapshot->proc_fd, snapshot->tid);

	return r < 0 ? NULL : blob_new(&(bool){ r }, sizeof(bool));
}

/* Only a living process has a program, so this also proves that the other values are whole. */
static void *read_exe(struct proc_snapshot *snapshot)
{
	CLEANUP(text_clear) struct text exe = { 0 };
	uint64_t now_ns = clock_mono_ns();

	if (procfs_read_link(snapshot->proc_fd, snapshot->tid, "exe", &exe) < 0)
		return NULL;
	snapshot->alive_ns = now_ns;
	procfs_await_exec(snapshot->proc_fd, snapshot->tid);
	return blob_new(exe.data, sideband_path_length(exe.data));
}

/* The attributes are numbered so that what a dying process loses first is read first. */
void proc_snapshot_take(struct proc_snapshot *snapshot)
{
	static void *(*const readers[PROC_ATTR_COUNT])(struct proc_snapshot * snapshot) = {
		[PROC_ARGV] = read_argv,
		[PROC_MAPS] = read_maps,
		[PROC_NAMESPACES] = read_namespaces,
		[PROC_ROOT] = read_root,
		[PROC_CGROUP] = read_cgroup,
		[PROC_IDS] = read_ids,
		[PROC_ID_MAPS] = read_id_maps,
		[PROC_CWD] = read_cwd,
		[PROC_LOGIN] = read_login,
		[PROC_SEES_PASSWD] = read_sees_passwd,
		[PROC_EXE] = read_exe,
	};

	snapshot->began_ns = clock_mono_ns();
	ATTRS_EACH(attr, snapshot->wanted | ATTR(EXE))
		snapshot->values[attr] = readers[attr](snapshot);
	snapshot->ended_ns = clock_mono_ns();
}

/* A line reads "INSIDE OUTSIDE COUNT". */
static bool translate(const char *map, uint32_t *id)
{
	for (char *end = NULL; map != end; map = end + (*end == '\n')) {
		uint32_t inside = strtoul(map, &end, 10), outside = strtoul(end, &end, 10);
		uint32_t count = strtoul(end, &end, 10);

		if (*id >= inside && *id - inside < count) {
			*id += outside - inside;
			return true;
		}
	}
	return false;
}

bool ids_translate(struct ids *ids, const char *id_maps)
{
	return translate(id_maps, &ids->uid) && translate(id_maps, &ids->euid) &&
	       translate(id_maps + strlen(id_maps) + 1, &ids->gid);
}
