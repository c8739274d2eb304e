/*
 * Keeps the table of cgroups while a subscription needs it. A cgroup is often removed moments after
 * its last sample, so paths are learned in advance: by a scan, and from the record of each new one.
 */
#include "base/clock.h"
#include "base/log.h"
#include "process/witness_state.h"

/* An id that a scan did not find, as one outside this cgroup namespace, may keep coming. */
#define SCAN_GAP_NS (5 * NS_PER_S)
#define SCAN_MAX_BYTES (CGROUPS_MAX_BYTES / 4)
/* Removed cgroups are swept out when the table has grown by half, and by this. */
#define GROWTH_BYTES (256 * KIB)

struct scan {
	struct job job;
	struct witness *witness;
	struct text found; /* each id, followed by its path and a NUL */
};

static bool note_cgroup(void *userdata, uint64_t id, const char *path)
{
	struct text *found = userdata;

	text_append(found, &id, sizeof(id));
	text_append(found, path, strlen(path) + 1);
	return found->length < SCAN_MAX_BYTES;
}

static void run_scan(struct job *job)
{
	struct scan *scan = CONTAINER_OF(job, struct scan, job);
	struct cgroupfs *fs = &scan->witness->cgroupfs;

	if (fs->mount || cgroupfs_find(CGROUPFS_MOUNTINFO, fs) == 0)
		cgroupfs_walk(fs, note_cgroup, &scan->found);
}

static void finish_scan(struct job *job)
{
	struct scan *scan = CONTAINER_OF(job, struct scan, job);
	struct witness *witness = scan->witness;
	const struct text *found = &scan->found;

	if (!found->length && !witness->misses_cgroupfs)
		log_warning(
			"cgroups older than the daemon will stay unknown: no cgroup2 file system "
			"is mounted; mount the host's on /sys/fs/cgroup");
	witness->misses_cgroupfs = !found->length;
	for (size_t at = 0; witness->cgroup_users && !found->failed && at < found->length;) {
		const char *path = found->data + at + sizeof(uint64_t);
		uint64_t id;

		memcpy(&id, found->data + at, sizeof(id));
		cgroups_add(&witness->cgroups, id, path);
		at += sizeof(id) + strlen(path) + 1;
	}
	cgroups_sweep(&witness->cgroups);
	witness->scanned_bytes = witness->cgroups.bytes;
	witness->scans--;
	text_clear(&scan->found);
	free(scan);
	witness_errand_done(witness);
}

void witness_scan_cgroups(struct witness *witness)
{
	struct scan *scan = witness->cgroup_users ? malloc(sizeof(*scan)) : NULL;

	if (!scan)
		return;
	*scan = (struct scan){ .job = { .run = run_scan, .done = finish_scan },
			       .witness = witness };
	witness->scans++;
	witness->scan_ns = clock_mono_ns();
	witness_send(witness, &scan->job);
}

void witness_need_cgroups(struct witness *witness)
{
	if (witness->cgroup_users++ == 0)
		witness_scan_cgroups(witness);
}

void witness_release_cgroups(struct witness *witness)
{
	if (--witness->cgroup_users == 0)
		cgroups_clear(&witness->cgroups);
}

void witness_add_cgroup(struct witness *witness, const struct sideband *record)
{
	if (!witness->cgroup_users)
		return;
	cgroups_add(&witness->cgroups, record->cgroup_id, record->name);
	if (!witness->scans &&
	    witness->cgroups.bytes > witness->scanned_bytes / 2 * 3 + GROWTH_BYTES)
		witness_scan_cgroups(witness);
}

bool witness_find_cgroup(struct witness *witness, uint64_t id, const struct cgroup **ret)
{
	*ret = cgroups_find(&witness->cgroups, id);
	if (LIKELY(*ret) || !id || !witness_reader_keeps_up(witness))
		return false;
	if (!witness->scans && clock_mono_ns() > witness->scan_ns + SCAN_GAP_NS)
		witness_scan_cgroups(witness);
	return witness->scans;
}
