/* The events that tell how each process ends. exit_status.h makes sense of them. */
#include <signal.h>

#include "process/exit_status.h"
#include "process/tracker_events.h"

/* In the flags of a signal_struct. */
#define SIGNAL_GROUP_EXIT 0x4

static struct exit_clues *clues_of(struct tracker *tracker, struct proc_info *info,
				   uint64_t time_ns)
{
	static const struct exit_clues none;
	struct version *version = info ? &info->attrs[PROC_EXIT] : NULL;

	if (version && !version->value)
		tracker_set(tracker, info, PROC_EXIT, blob_new(&none, sizeof(none)), time_ns);
	return version && version->since_ns <= time_ns
		       ? (struct exit_clues *)blob_data(version->value)
		       : NULL;
}

static struct exit_clues *own_clues(struct tracker *tracker, const struct sample *sample)
{
	return clues_of(tracker, tracker_open_info(tracker, sample->pid, sample->time_ns),
			sample->time_ns);
}

/* The process that the field `pid` names. */
static struct proc_info *open_target(struct tracker *tracker, const struct tracker_event *event,
				     const struct sample *sample)
{
	int32_t tid = (int32_t)tracker_event_number(event, sample, "pid");

	return tracker->has_global_pids ? tracker_open_info(tracker, tid, sample->time_ns) : NULL;
}

/* This is how the kernel's wait_task_zombie() chooses. */
static void on_last_thread(struct tracker *tracker, const struct tracker_event *event,
			   const struct sample *sample)
{
	struct exit_clues *clues = own_clues(tracker, sample);
	bool is_group = tracker_event_number(event, sample, "signal_flags") & SIGNAL_GROUP_EXIT;

	if (!clues)
		return;
	clues->last_tid = sample->tid;
	clues->wait_status =
		(int)tracker_event_number(event, sample, is_group ? "group_code" : "leader_code");
}

static void note_call(struct tracker *tracker, const struct tracker_event *event,
		      const struct sample *sample, bool is_group)
{
	struct exit_clues *clues = own_clues(tracker, sample);

	if (clues)
		exit_clues_note_call(clues, is_group,
				     tracker_event_number(event, sample, "error_code"),
				     sample->time_ns);
}

static void on_exit_group(struct tracker *tracker, const struct tracker_event *event,
			  const struct sample *sample)
{
	note_call(tracker, event, sample, true);
}

static void on_exit_thread(struct tracker *tracker, const struct tracker_event *event,
			   const struct sample *sample)
{
	note_call(tracker, event, sample, false);
}

static void note_sent(struct tracker *tracker, const struct tracker_event *event,
		      const struct sample *sample, bool may_be_too_late)
{
	struct exit_clues *clues =
		clues_of(tracker, open_target(tracker, event, sample), sample->time_ns);

	if (clues)
		exit_clues_note_sent(clues, (int)tracker_event_number(event, sample, "sig"),
				     may_be_too_late, sample->time_ns);
}

static void on_sent(struct tracker *tracker, const struct tracker_event *event,
		    const struct sample *sample)
{
	note_sent(tracker, event, sample, false);
}

static void on_sent_perhaps_too_late(struct tracker *tracker, const struct tracker_event *event,
				     const struct sample *sample)
{
	note_sent(tracker, event, sample, true);
}

static void on_taken(struct tracker *tracker, const struct tracker_event *event,
		     const struct sample *sample)
{
	struct exit_clues *clues = own_clues(tracker, sample);

	if (clues)
		exit_clues_note_taken(clues, (int)tracker_event_number(event, sample, "sig"),
				      !tracker_event_number(event, sample, "sa_handler"));
}

/* A dying process also sends SIGCHLD for each zombie that it hands on, to their new parent. */
static void on_notice(struct tracker *tracker, const struct tracker_event *event,
		      const struct sample *sample)
{
	int32_t sender = sample->pid < 0 && tracker->has_global_pids ? sample_common_pid(sample)
								     : sample->pid;
	struct proc_info *info = tracker_open_info(tracker, sender, sample->time_ns);
	const struct proc_info *target = open_target(tracker, event, sample);
	const struct process *parent = info ? info->process->parent : NULL;
	struct exit_clues *clues;

	if (info && !info->process->running_threads &&
	    (!target || !parent || !parent->running_threads || target->process == parent) &&
	    (clues = clues_of(tracker, info, sample->time_ns)))
		clues->notice = (int)tracker_event_number(event, sample, "code");
}

static void on_oom_victim(struct tracker *tracker, const struct tracker_event *event,
			  const struct sample *sample)
{
	struct exit_clues *clues =
		clues_of(tracker, open_target(tracker, event, sample), sample->time_ns);

	if (clues)
		clues->is_oom_victim = true;
}

/* clang-format off */
#define DIGITS(number) #number
#define IS(signal) "sig == " DIGITS(signal)
#define NOT(signal) "sig != " DIGITS(signal)
#define MAY_BE_FATAL \
	NOT(SIGCHLD) " && " NOT(SIGCONT) " && " NOT(SIGSTOP) " && " NOT(SIGTSTP) " && " \
	NOT(SIGTTIN) " && " NOT(SIGTTOU) " && " NOT(SIGURG) " && " NOT(SIGWINCH)
/* The signal was queued, with or without its siginfo. */
#define WAS_SENT "(result == 0 || result == 4) && " MAY_BE_FATAL
#define WITH_TRACEPOINTS(sent_handler) { { \
	{ on_exit_group, .tracepoint = "syscalls:sys_enter_exit_group" }, \
	{ on_exit_thread, .tracepoint = "syscalls:sys_enter_exit" }, \
	{ sent_handler, "signal:signal_generate", .filter = WAS_SENT }, \
	{ on_taken, "signal:signal_deliver", .filter = MAY_BE_FATAL }, \
	{ on_notice, "signal:signal_generate", .filter = IS(SIGCHLD) " && code >= 1 && code <= 3" } } }
/* clang-format on */

static const struct way with_kprobe = ONE_EVENT(
	on_last_thread, .filter = "group_dead != 0",
	.probe = { "taskstats_exit",
		   .args = "group_dead=$arg2:s32 signal_flags={task_struct signal.flags}:u32 "
			   "group_code={task_struct signal.group_exit_code}:s32 "
			   "leader_code={task_struct group_leader.exit_code}:s32" });
static const struct way with_tracepoints = WITH_TRACEPOINTS(on_sent),
			with_older_tracepoints = WITH_TRACEPOINTS(on_sent_perhaps_too_late),
			for_oom_kills = ONE_EVENT(on_oom_victim, .tracepoint = "oom:mark_victim");

/* Nothing shows whether the kernel drops signals to a dying process. Those with this field do. */
static bool drops_late_signals(struct tracefs *tracefs)
{
	return tracefs_has_field(tracefs, "sched:sched_process_exit", "group_dead");
}

int exit_events_add(struct tracker_events *events, unsigned attrs, struct error *err)
{
	if (!(attrs & ATTR(EXIT)))
		return 0;

	int r = tracker_events_add(events, &with_kprobe, 1, err)
			?: tracker_events_add(events,
					      drops_late_signals(events->catalog->tracefs)
						      ? &with_tracepoints
						      : &with_older_tracepoints,
					      1, err);

	if (r >= 0)
		r = tracker_events_add(events, &for_oom_kills, 1, err);
	return MIN(r, 0);
}
