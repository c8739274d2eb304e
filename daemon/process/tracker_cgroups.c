/*
 * Keeps the table of cgroups while a subscription needs it. A cgroup is often removed moments after
 * its last sample, so paths are learned in advance: by a scan, and from the record of each new one.
 */
#include "base/clock.h"
#include "base/log.h"
#include "process/tracker.h"

/* An id that a scan cannot find, such as one outside this cgroup namespace, may keep coming. */
#define SCAN_GAP_NS (5 * NS_PER_S)
#define SCAN_MAX_BYTES (CGROUPS_MAX_BYTES / 4)
/* Removed cgroups are swept out when the table has grown by half, and by this much. */
#define GROWTH_BYTES (256 * KIB)

struct cgroup_scan {
	struct proc_job job;
	struct tracker *tracker;
	struct cgroupfs fs;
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
	struct cgroup_scan *scan = CONTAINER_OF(job, struct cgroup_scan, job.job);

	if (scan->fs.mount || cgroupfs_find(CGROUPFS_MOUNTINFO, &scan->fs) == 0)
		cgroupfs_walk(&scan->fs, note_cgroup, &scan->found);
}

static void on_scanned(struct proc_job *job)
{
	CLEANUP(freep) struct cgroup_scan *scan = CONTAINER_OF(job, struct cgroup_scan, job);
	struct tracker *tracker = scan->tracker;
	const struct text *found = &scan->found;

	if (!tracker->cgroupfs.mount)
		tracker->cgroupfs = scan->fs;
	if (!found->length && !tracker->misses_cgroupfs)
		log_warning(
			"cgroups older than the daemon will stay unknown: no cgroup2 file system "
			"is mounted; mount the host's on /sys/fs/cgroup");
	tracker->misses_cgroupfs = !found->length;
	for (size_t at = 0; tracker->keeps_cgroups && !found->failed && at < found->length;) {
		const char *path = found->data + at + sizeof(uint64_t);
		uint64_t id;

		memcpy(&id, found->data + at, sizeof(id));
		cgroups_add(&tracker->cgroups, id, path);
		at += sizeof(id) + strlen(path) + 1;
	}
	cgroups_sweep(&tracker->cgroups);
	tracker->scanned_cgroup_bytes = tracker->cgroups.bytes;
	tracker->is_scanning_cgroups = false;
	text_clear(&scan->found);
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
	cgroups_add(&tracker->cgroups, record->cgroup_id, record->name);
	if (tracker->cgroups.bytes > tracker->scanned_cgroup_bytes / 2 * 3 + GROWTH_BYTES)
		tracker_scan_cgroups(tracker);
}

bool tracker_find_cgroup(struct tracker *tracker, uint64_t id, const struct cgroup **ret)
{
	*ret = cgroups_find(&tracker->cgroups, id);
	if (LIKELY(*ret) || !id || !proc_queue_keeps_up(tracker->scans))
		return false;
	if (clock_mono_ns() > tracker->cgroup_scan_ns + SCAN_GAP_NS)
		tracker_scan_cgroups(tracker);
	return tracker->is_scanning_cgroups;
}
