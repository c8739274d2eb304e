/* Keeps the table of tasks in step with the stream, and finds a sample's task in it. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "process/dossier.h"
#include "process/procfs.h"
#include "process/witness_state.h"

/* A process takes some 170 bytes of a ring, and the loop wakes when a quarter is full. */
#define RING_BYTES (256 * KIB)
#define RING_MIN_BYTES (64 * KIB)
#define RINGS_TOTAL_BYTES (8 * MIB)

#define ERRANDS_MAX 4096
#define STUCK_NS (250 * NS_PER_MS)
#define WARN_NS (10 * NS_PER_S)
#define WARN_GAP_NS (600 * NS_PER_S)
#define ASK_AGAIN_NS NS_PER_S

static void on_roll_call_timer(int fd, short what, void *userdata)
{
	witness_call_roll(userdata);
}

int witness_new(struct drain *drain, struct worker *reader, struct ksyms *ksyms,
		struct witness **ret, struct error *err)
{
	struct witness *witness = calloc(1, sizeof(*witness));

	if (!witness)
		return error_no_memory(err);
	witness->drain = drain;
	witness->reader = reader;
	witness->ksyms = ksyms;
	tasks_init(&witness->tasks, &dossier_hooks);
	witness->tasks.exists = procfs_pid_exists;
	list_init(&witness->watchers);
	witness->proc_fd = procfs_open();
	if (witness->proc_fd < 0)
		log_warning("/proc does not show this pid namespace, so processes older than the "
			    "daemon stay unknown; mount a proc file system of its own there");
	witness->has_global_pids = procfs_has_global_pids(witness->proc_fd);
	procfs_read_namespaces(witness->proc_fd, getpid(), &witness->namespaces);
	witness->roll_call_timer = evtimer_new(drain_base(drain), on_roll_call_timer, witness);
	if (!witness->roll_call_timer) {
		witness_free(witness);
		return error_no_memory(err);
	}
	*ret = witness;
	return 0;
}

void witness_free(struct witness *witness)
{
	if (!witness)
		return;
	if (witness->roll_call_timer)
		event_free(witness->roll_call_timer);
	tasks_clear(&witness->tasks);
	cgroups_clear(&witness->cgroups);
	cgroupfs_clear(&witness->cgroupfs);
	for (size_t i = 0; i < WITNESS_PROBES; i++)
		event_format_free(witness->probes[i]);
	close_fd(&witness->proc_fd);
	free(witness);
}

int witness_open_evlist(const struct cpuset *online, struct worker *worker, struct evlist **ret,
			struct error *err)
{
	struct evlist_config spec = {
		.events = &(struct evsel){ .kind = EVLIST_TASKS, .name = "a perf event" },
		.event_count = 1,
		.online = online,
		.scope = &(struct evlist_target){ .cpus = *online, .cgroup_fd = -1 },
		.ring_bytes = RING_BYTES,
		.passive = true,
	};

	while (spec.ring_bytes > RING_MIN_BYTES &&
	       spec.ring_bytes * cpuset_count(online) > RINGS_TOTAL_BYTES)
		spec.ring_bytes /= 2;
	return evlist_open(&spec, worker, ret, err);
}

/* Any task may have exec'd or passed its tid on unseen, so no entry can be trusted any more. */
static void start_over(struct witness *witness, uint64_t until_ns)
{
	tasks_clear(&witness->tasks);
	witness->blind_until_ns = MAX(witness->blind_until_ns, until_ns);
	witness_call_roll(witness);
}

static void on_record(void *userdata, const struct perf_event_header *header, uint64_t time_ns)
{
	struct witness *witness = userdata;
	struct sideband record;

	if (!sideband_parse(header, &record))
		return;
	if (record.kind == SIDEBAND_CGROUP)
		witness_add_cgroup(witness, &record);
	else if (time_ns > witness->blind_until_ns)
		tasks_apply(&witness->tasks, &record, time_ns);
}

static void on_loss(void *userdata, const struct evlist_loss *loss)
{
	log_debug("lost %ju records about tasks; reading /proc again", (uintmax_t)loss->count);
	start_over(userdata, loss->until_ns);
}

void witness_listen(struct witness *witness, struct evlist *evlist)
{
	static const struct evlist_handler handler = { .record = on_record, .loss = on_loss };

	evlist_set_handler(evlist, &handler, witness);
}

void witness_resync(struct witness *witness)
{
	witness->roll_call_ns = 0;
	start_over(witness, clock_mono_ns());
}

void witness_send(struct witness *witness, struct job *job)
{
	witness->errands++;
	worker_submit(witness->reader, job);
}

void witness_errand_done(struct witness *witness)
{
	witness->errands--;
	witness->awaited_ns = 0;
	drain_retry(witness->drain);
}

/* The time counts from the first question, since the whole daemon may have been kept waiting. */
bool witness_reader_keeps_up(struct witness *witness)
{
	if (!witness->errands)
		return true;

	uint64_t now_ns = clock_mono_ns();

	if (!witness->awaited_ns)
		witness->awaited_ns = now_ns;
	if (now_ns > witness->awaited_ns + WARN_NS && now_ns > witness->quiet_until_ns) {
		witness->quiet_until_ns = now_ns + WARN_GAP_NS;
		log_warning(
			"a read of /proc hangs, so older processes lack context until it returns; "
			"look for a process in state D, as on a dead NFS or FUSE mount");
	}
	return witness->errands < ERRANDS_MAX && now_ns < witness->awaited_ns + STUCK_NS;
}

/*
 * A host in trouble keeps the daemon waiting, and its events need context the most. So an overdue
 * sample waits too, unless slow reads are what has made it so.
 */
bool witness_hold(struct witness *witness, const struct sample *sample)
{
	uint64_t now_ns = clock_mono_ns(), passed_ns = now_ns - witness->held_at_ns;

	if (sample->time_ns == witness->held_sample_ns)
		witness->delay_ns = MIN(witness->delay_ns + passed_ns, 2 * STUCK_NS);
	else
		witness->delay_ns -= MIN(witness->delay_ns, passed_ns);
	witness->held_sample_ns = sample->time_ns;
	witness->held_at_ns = now_ns;
	return sample->may_wait || (sample->has_room && witness->delay_ns < STUCK_NS);
}

/* Returns whether an answer about the task is on its way. */
static bool ask_about(struct witness *witness, const struct sample *sample, int32_t tid,
		      struct task **task)
{
	if (!witness_reader_keeps_up(witness))
		return false;
	if (witness->roll_call)
		return true;
	if (!*task && !(*task = tasks_add_placeholder(&witness->tasks, tid)))
		return false;

	uint64_t asked_ns = (*task)->asked_ns;

	if (asked_ns != ASKING && (!asked_ns || sample->time_ns > asked_ns + ASK_AGAIN_NS))
		witness_ask_about(witness, *task);
	return (*task)->asked_ns == ASKING;
}

bool witness_find(struct witness *witness, const struct sample *sample, int32_t tid,
		  struct task **ret)
{
	*ret = NULL;
	if (UNLIKELY(tid <= 0 || sample->time_ns <= witness->blind_until_ns))
		return true;
	*ret = tasks_find(&witness->tasks, tid);
	if (LIKELY(*ret && (*ret)->comm.known)) {
		/* A late sample may be from an earlier program, or an earlier holder of the tid. */
		if (UNLIKELY((*ret)->changed_ns > sample->time_ns))
			*ret = NULL;
		return true;
	}
	return !ask_about(witness, sample, tid, ret) || !witness_hold(witness, sample);
}

static struct task *idle_task(struct witness *witness, int cpu)
{
	struct task *idle = &witness->idle;
	char *end = put_unsigned(PUT_LITERAL(idle->json, "\"swapper/"), cpu);

	idle->comm = comm_from(idle->json + 1, end - idle->json - 1);
	idle->json_length = PUT_LITERAL(end, "\"") - idle->json;
	return idle;
}

bool witness_search_cause(struct witness *witness, const struct sample *sample, struct task **ret)
{
	int32_t global_tid = sample_common_pid(sample);
	bool uses_global = sample->tid <= 0 && witness->has_global_pids;

	/* The record's own field still names a reaped task, and tells idling from an outsider. */
	if (global_tid == 0) {
		*ret = idle_task(witness, sample->cpu);
		return true;
	}
	return witness_find(witness, sample, uses_global ? global_tid : sample->tid, ret);
}
