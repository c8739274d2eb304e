/*
 * Keeps the table of cgroups while a subscription needs it. A cgroup is often removed moments after
 * its last sample, so paths are learned in advance: by a scan, and from the record of each new one.
 */
#include <limits.h>

#include "base/clock.h"
#include "base/log.h"
#include "process/tracker.h"

/* An id that a scan cannot find, such as one outside this cgroup namespace, may keep coming. */
#define SCAN_GAP_NS (5 * NS_PER_S)
/* The rest of the table is for the cgroups that come and go between scans. */
#define SCAN_MAX_BYTES (CGROUPS_MAX_BYTES / 2)
/* The kernel cuts a longer path in a record. */
#define RECORD_PATH_MAX (PATH_MAX - sizeof(uint64_t) - 2)
/* Removed cgroups are swept out when the table has grown by half, and by this much. */
#define GROWTH_BYTES (256 * KIB)
#define SWEEP_GAP_NS NS_PER_S

struct cgroup_scan {
	struct proc_job job;
	struct tracker *tracker;
	struct cgroupfs fs;
	struct text found; /* each id, followed by its path and a NUL */
	size_t bytes;      /* that those will take in the table */
};

static bool note_cgroup(void *userdata, uint64_t id, const char *path)
{
	struct cgroup_scan *scan = userdata;

	/* Only container runtimes use a v1 hierarchy of perf_event. Its root has all other tasks.
	 */
	if (scan->fs.is_v1 && strcmp(path, "/") == 0)
		path = "";
	text_append(&scan->found, &id, sizeof(id));
	text_append(&scan->found, path, strlen(path) + 1);
	return (scan->bytes += cgroups_entry_bytes(path)) < SCAN_MAX_BYTES;
}

static void run_scan(struct job *job)
{
	struct cgroup_scan *scan = CONTAINER_OF(job, struct cgroup_scan, job.job);

	if (scan->fs.mount || cgroupfs_find_own(&scan->fs) == 0)
		cgroupfs_walk(&scan->fs, note_cgroup, scan);
}

static void on_scanned(struct proc_job *job)
{
	CLEANUP(freep) struct cgroup_scan *scan = CONTAINER_OF(job, struct cgroup_scan, job);
	struct tracker *tracker = scan->tracker;
	const struct text *found = &scan->found;

	if (!tracker->cgroupfs.mount && scan->fs.is_v1)
		log_warning(
			"only containers will have a cgroup: the perf_event controller is bound to "
			"cgroup v1, where systemd has no units; boot with "
			"systemd.unified_cgroup_hierarchy=1");
	if (!tracker->cgroupfs.mount)
		tracker->cgroupfs = scan->fs;
	if (!found->length && !tracker->warned_of_cgroupfs)
		log_warning(
			"cgroups older than the daemon will stay unknown: no cgroup2 file system "
			"is mounted; mount the host's on /sys/fs/cgroup");
	tracker->warned_of_cgroupfs = !found->length;
	for (size_t at = 0; tracker->keeps_cgroups && !found->failed && at < found->length;) {
		const char *path = found->data + at + sizeof(uint64_t);
		uint64_t id;

		memcpy(&id, found->data + at, sizeof(id));
		tracker_name_container(tracker, cgroups_add(&tracker->cgroups, id, path));
		at += sizeof(id) + strlen(path) + 1;
	}
	cgroups_sweep(&tracker->cgroups);
	tracker->scanned_cgroup_bytes = tracker->cgroups.bytes;
	tracker->is_scanning_cgroups = false;
	text_clear(&scan->found);
	tracker_look_for_runtimes(tracker);
	tracker_continue_preload(tracker);
}

void tracker_scan_cgroups(struct tracker *tracker)
{
	struct cgroup_scan *scan;

	if (!tracker->keeps_cgroups || tracker->is_scanning_cgroups ||
	    !(scan = malloc(sizeof(*scan))))
		return;
	*scan = (struct cgroup_scan){ .tracker = tracker, .fs = tracker->cgroupfs };
	tracker->is_scanning_cgroups = true;
	tracker->cgroup_scan_ns = clock_mono_ns();
	proc_queue_submit(tracker->scans, &scan->job, run_scan, on_scanned);
}

void tracker_add_cgroup(struct tracker *tracker, const struct sideband *record)
{
	if (!tracker->keeps_cgroups)
		return;
	tracker_name_container(
		tracker, cgroups_add(&tracker->cgroups, record->cgroup_id,
				     strlen(record->name) <= RECORD_PATH_MAX ? record->name : ""));
	if (tracker->cgroups.bytes >=
		    MIN(tracker->scanned_cgroup_bytes / 2 * 3 + GROWTH_BYTES, CGROUPS_MAX_BYTES) &&
	    clock_mono_ns() > tracker->cgroup_scan_ns + SWEEP_GAP_NS)
		tracker_scan_cgroups(tracker);
}

bool tracker_find_cgroup(struct tracker *tracker, uint64_t id, const struct cgroup **ret)
{
	*ret = cgroups_find(&tracker->cgroups, id);
	if (LIKELY(*ret)) {
		*ret = cgroups_update_names(&tracker->cgroups, *ret);
		return tracker_name_container(tracker, (*ret)->owner);
	}
	if (!id || !proc_queue_keeps_up(tracker->scans))
		return false;
	if (clock_mono_ns() > tracker->cgroup_scan_ns + SCAN_GAP_NS)
		tracker_scan_cgroups(tracker);
	return tracker->is_scanning_cgroups;
}
