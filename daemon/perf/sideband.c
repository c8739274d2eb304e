#include "perf/sideband.h"

#include <string.h>

#include "perf/abi.h"

struct task_record {
	struct perf_event_header header;
	int32_t pid, parent_pid, tid, parent_tid;
};

struct comm_record {
	struct perf_event_header header;
	int32_t pid, tid;
};

struct mmap_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t start, length, offset;
	union {
		struct file_id file;
		struct {
			uint8_t build_id_size, reserved[3], build_id[BUILD_ID_MAX];
		};
	};
	uint32_t protection, flags;
};

struct ksymbol_record {
	struct perf_event_header header;
	uint64_t start;
	uint32_t length;
	uint16_t type, flags;
};

struct cgroup_record {
	struct perf_event_header header;
	uint64_t id;
};

struct namespaces_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t count;
	struct perf_ns_link_info links[MNT_NS_INDEX + 1];
};

/* The string that follows a record's fixed part, or NULL if either is cut short. */
static const char *name_after(const struct perf_event_header *record, size_t fixed_bytes)
{
	if (record->size <= fixed_bytes)
		return NULL;

	const char *name = (const char *)record + fixed_bytes;

	return memchr(name, '\0', record->size - fixed_bytes) ? name : NULL;
}

static bool parse_task(const struct perf_event_header *record, struct sideband *ret)
{
	const struct task_record *task = (const void *)record;

	if (record->size < sizeof(*task))
		return false;
	ret->kind = record->type == PERF_RECORD_FORK ? SIDEBAND_FORK : SIDEBAND_EXIT;
	ret->pid = task->pid;
	ret->tid = task->tid;
	ret->parent_pid = task->parent_pid;
	ret->parent_tid = task->parent_tid;
	return true;
}

static bool parse_comm(const struct perf_event_header *record, struct sideband *ret)
{
	const struct comm_record *comm = (const void *)record;

	ret->name = name_after(record, sizeof(*comm));
	if (!ret->name)
		return false;
	ret->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDEBAND_EXEC : SIDEBAND_RENAME;
	ret->pid = comm->pid;
	ret->tid = comm->tid;
	return true;
}

static bool parse_mmap(const struct perf_event_header *record, struct sideband *ret)
{
	const struct mmap_record *mmap = (const void *)record;

	ret->name = name_after(record, sizeof(*mmap));
	if (!ret->name || mmap->start + mmap->length <= mmap->start)
		return false;
	ret->kind = SIDEBAND_MMAP;
	ret->pid = mmap->pid;
	ret->tid = mmap->tid;
	ret->start = mmap->start;
	ret->end = mmap->start + mmap->length;
	ret->offset = mmap->offset;
	if (!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		ret->file = mmap->file;
	} else if (mmap->build_id_size <= BUILD_ID_MAX) {
		ret->build_id = mmap->build_id;
		ret->build_id_size = mmap->build_id_size;
	}
	return true;
}

static bool parse_ksymbol(const struct perf_event_header *record, struct sideband *ret)
{
	const struct ksymbol_record *ksymbol = (const void *)record;

	ret->name = name_after(record, sizeof(*ksymbol));
	if (!ret->name || ksymbol->start + ksymbol->length <= ksymbol->start)
		return false;
	ret->kind = ksymbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? SIDEBAND_CODE_REMOVED
									  : SIDEBAND_CODE_ADDED;
	ret->start = ksymbol->start;
	ret->end = ksymbol->start + ksymbol->length;
	return true;
}

static bool parse_cgroup(const struct perf_event_header *record, struct sideband *ret)
{
	const struct cgroup_record *cgroup = (const void *)record;

	ret->name = name_after(record, sizeof(*cgroup));
	if (!ret->name)
		return false;
	ret->kind = SIDEBAND_CGROUP;
	ret->cgroup_id = cgroup->id;
	return true;
}

static bool parse_namespaces(const struct perf_event_header *record, struct sideband *ret)
{
	const struct namespaces_record *namespaces = (const void *)record;

	if (record->size < sizeof(*namespaces) || namespaces->count <= MNT_NS_INDEX)
		return false;
	ret->kind = SIDEBAND_NAMESPACES;
	ret->pid = namespaces->pid;
	ret->tid = namespaces->tid;
	ret->namespaces.users = namespaces->links[USER_NS_INDEX].ino;
	ret->namespaces.pids = namespaces->links[PID_NS_INDEX].ino;
	ret->namespaces.mounts = namespaces->links[MNT_NS_INDEX].ino;
	return true;
}

bool sideband_parse(const struct perf_event_header *record, struct sideband *ret)
{
	*ret = (struct sideband){ 0 };
	switch (record->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return parse_task(record, ret);
	case PERF_RECORD_COMM:
		return parse_comm(record, ret);
	case PERF_RECORD_MMAP2:
		return parse_mmap(record, ret);
	case PERF_RECORD_KSYMBOL:
		return parse_ksymbol(record, ret);
	case PERF_RECORD_CGROUP:
		return parse_cgroup(record, ret);
	case PERF_RECORD_NAMESPACES:
		return parse_namespaces(record, ret);
	default:
		return false;
	}
}

size_t sideband_path_length(const char *path)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(path), bare = length - strlen(mark);

	return length > strlen(mark) && strcmp(path + bare, mark) == 0 ? bare : length;
}
