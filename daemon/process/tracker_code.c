/* Learns of the BPF programs that are older than the kernel's records about them. */
#include "base/clock.h"
#include "process/tracker.h"
#include "stack/bpf_list.h"

#define TRIES_MAX 4

struct code_scan {
	struct proc_job job;
	struct tracker *tracker;
	unsigned tries;
	uint64_t began_ns;
	struct text found;
};

static void run_scan(struct job *job)
{
	struct code_scan *scan = CONTAINER_OF(job, struct code_scan, job.job);

	scan->began_ns = clock_mono_ns();
	text_reset(&scan->found);
	bpf_list_functions(&scan->found);
}

/* A program in the list may have gone, unless no code has changed since the scan began. */
static void on_scanned(struct proc_job *job)
{
	struct code_scan *scan = CONTAINER_OF(job, struct code_scan, job);
	const struct bpf_function *found = (const void *)scan->found.data;
	struct tracker *tracker = scan->tracker;
	bool is_current = ksyms_changed_ns(tracker->stacks.ksyms) < scan->began_ns;

	if (!is_current && ++scan->tries < TRIES_MAX) {
		proc_queue_submit(tracker->scans, &scan->job, run_scan, on_scanned);
		return;
	}
	for (size_t i = 0; is_current && i < scan->found.length / sizeof(*found); i++)
		ksyms_add_listed(tracker->stacks.ksyms, &(struct sideband){ .name = found[i].name,
									    .start = found[i].start,
									    .end = found[i].end });
	tracker->knows_code = is_current;
	tracker->is_scanning_code = false;
	text_clear(&scan->found);
	free(scan);
	tracker_continue_preload(tracker);
}

void tracker_scan_code(struct tracker *tracker)
{
	struct code_scan *scan;

	if (tracker->knows_code || tracker->is_scanning_code ||
	    !ksyms_is_loaded(tracker->stacks.ksyms) || !(scan = malloc(sizeof(*scan))))
		return;
	*scan = (struct code_scan){ .tracker = tracker };
	tracker->is_scanning_code = true;
	proc_queue_submit(tracker->scans, &scan->job, run_scan, on_scanned);
}
