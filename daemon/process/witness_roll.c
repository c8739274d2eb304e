/*
 * Learns from /proc about tasks whose records the daemon has missed. /proc is ahead of the stream,
 * so a sighting counts only if no record that still waits in the rings has changed that task.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "process/proc_scan.h"
#include "process/witness_state.h"

/* While records keep being lost, this keeps the reader from doing nothing else. */
#define ROLL_CALL_GAP_NS (250 * NS_PER_MS)

struct roll_call {
	struct job job;
	struct witness *witness;
	int32_t tid; /* or 0, for all tasks */
	uint64_t began_ns;
	struct proc_scan scan;
};

static void take_proc_scan(struct job *job)
{
	struct roll_call *call = CONTAINER_OF(job, struct roll_call, job);

	if (call->tid)
		proc_scan_take_one(&call->scan, call->witness->proc_fd, call->tid);
	else
		proc_scan_take_all(&call->scan, call->witness->proc_fd);
}

static void strike_changed(void *userdata, const struct perf_event_header *header, uint64_t time_ns)
{
	struct sideband record;

	if (!sideband_parse(header, &record) || record.kind == SIDEBAND_EXIT)
		return;

	struct task_stat *stat = proc_scan_find(userdata, record.tid);

	if (stat)
		stat->comm.known = false;
}

/* Returns false if the census cannot be checked against the records. */
static bool learn(struct roll_call *call)
{
	static const struct evlist_handler creds = { .record = strike_changed };
	struct witness *witness = call->witness;
	struct proc_scan *scan = &call->scan;

	if (call->began_ns < witness->blind_until_ns ||
	    !evlist_peek(witness->drain, witness, &creds, scan))
		return false;
	for (size_t i = 0; i < scan->count; i++)
		if (scan->stats[i].comm.known)
			tasks_learn(&witness->tasks, &scan->stats[i], call->began_ns);
	for (size_t i = 0; i < scan->count; i++)
		tasks_link_parent(&witness->tasks, scan->stats[i].tid, call->began_ns);
	return true;
}

static void call_roll_in(struct witness *witness, uint64_t delay_ns)
{
	struct timeval delay = clock_timeval(delay_ns);

	evtimer_add(witness->roll_call_timer, &delay);
}

static void tell_watchers(struct witness *witness)
{
	LIST_EACH(struct witness_watcher, watcher, &witness->watchers, link)
		watcher->roll_called(watcher);
}

static void on_proc_scan(struct job *job)
{
	struct roll_call *call = CONTAINER_OF(job, struct roll_call, job);
	struct witness *witness = call->witness;
	bool learned = learn(call);
	struct task *task = tasks_find(&witness->tasks, call->tid);

	if (task)
		task->asked_ns = clock_mono_ns();
	if (!call->tid) {
		witness->roll_call = NULL;
		if (!learned)
			call_roll_in(witness, 0);
		else
			tell_watchers(witness);
	}
	proc_scan_clear(&call->scan);
	free(call);
	witness_errand_done(witness);
}

static struct roll_call *send_call(struct witness *witness, int32_t tid)
{
	struct roll_call *call = malloc(sizeof(*call));

	if (!call)
		return NULL;
	*call = (struct roll_call){
		.job = { .run = take_proc_scan, .done = on_proc_scan },
		.witness = witness,
		.tid = tid,
		.began_ns = clock_mono_ns(),
	};
	witness_send(witness, &call->job);
	return call;
}

/* A call that is under way finds out by itself that it began too early, and is made again. */
void witness_call_roll(struct witness *witness)
{
	uint64_t now_ns = clock_mono_ns(), due_ns = witness->roll_call_ns + ROLL_CALL_GAP_NS;

	if (witness->roll_call)
		return;
	if (now_ns < due_ns) {
		call_roll_in(witness, due_ns - now_ns);
		return;
	}
	evtimer_del(witness->roll_call_timer);
	witness->roll_call_ns = now_ns;
	witness->roll_call = send_call(witness, 0);
	witness_scan_cgroups(witness);
}

void witness_ask_about(struct witness *witness, struct task *task)
{
	if (send_call(witness, task->tid))
		task->asked_ns = ASKING;
}
