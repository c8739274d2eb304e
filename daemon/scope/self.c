#include "scope/self.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "process/procfs.h"
#include "scope/whoami.h"

/* Each thread has to ask for itself. The barrier keeps one thread from taking two of these jobs. */
struct whoami_job {
	struct job job;
	pthread_barrier_t *done;
	uint32_t switch_id;
	int result;
	struct error err;
};

static void run_whoami(struct job *base)
{
	struct whoami_job *job = CONTAINER_OF(base, struct whoami_job, job);

	job->result = whoami(job->switch_id, &job->err);
	pthread_barrier_wait(job->done);
}

static int learn_from_samples(struct self *self, struct worker *worker, struct worker *proc_worker,
			      struct tracefs *tracefs, struct error *err)
{
	struct event_format *sched_switch = NULL;
	/* The other threads may still be leaving the barrier when this returns. */
	static struct whoami_job jobs[SELF_THREADS];
	static pthread_barrier_t done;
	int r = tracefs_load(tracefs, "sched:sched_switch", &sched_switch, err);

	if (r < 0)
		return r;
	pthread_barrier_init(&done, NULL, SELF_THREADS);
	for (size_t i = SELF_THREADS; i-- > 0;) {
		jobs[i] = (struct whoami_job){ .job.run = run_whoami,
					       .switch_id = sched_switch->id,
					       .done = &done };
		if (i)
			worker_submit(i == 1 ? worker : proc_worker, &jobs[i].job);
	}
	run_whoami(&jobs[0].job);
	event_format_free(sched_switch);
	for (size_t i = 0; i < SELF_THREADS; i++)
		if ((self->tids[i] = jobs[i].result) < 0)
			return error_set(err, jobs[i].result, "%s", jobs[i].err.message);
	self->in_pid_namespace = self->tids[0] != gettid();
	return 0;
}

int self_learn(struct self *self, struct worker *worker, struct worker *proc_worker,
	       struct tracefs *tracefs, struct error *err)
{
	CLEANUP(close_fd) int proc_fd = procfs_open();

	if (!procfs_has_global_pids(proc_fd))
		return learn_from_samples(self, worker, proc_worker, tracefs, err);
	self->tids[0] = gettid();
	self->tids[1] = worker_tid(worker, 0);
	for (unsigned i = 0; i < PROC_THREADS; i++)
		self->tids[2 + i] = worker_tid(proc_worker, i);
	return 0;
}

/* The traced process pays for each test, and threads that start together mostly form a range. */
static void put_others(const struct self *self, pid_t client, const char *field, struct text *out)
{
	bool is_range = true;

	for (size_t i = 1; i < SELF_THREADS; i++)
		is_range &= self->tids[i] == self->tids[i - 1] + 1;
	if (is_range)
		text_printf(out, "(%s > %d || %s < %d)", field, self->tids[SELF_THREADS - 1], field,
			    self->tids[0]);
	for (size_t i = 0; i < SELF_THREADS && !is_range; i++)
		text_printf(out, "%s%s != %d", i ? " && " : "", field, self->tids[i]);
	if (client && !self->in_pid_namespace)
		text_printf(out, " && %s != %d", field, client);
}

void self_put_filter(const struct self *self, pid_t client, const struct event_source *source,
		     struct text *out)
{
	const struct event_format *format = source->format;
	static const char *const scheduled[] = { "pid", "next_pid" };

	/* An interrupt carries the pid of whatever it interrupted. */
	text_puts(out, "((");
	put_others(self, client, "common_pid", out);
	text_puts(out, ")");
	if (format->common_flags)
		text_printf(out, " || common_flags & %#x", COMMON_FLAGS_IRQ);
	text_puts(out, ")");

	/* Otherwise each of the daemon's wake-ups would be an event, and cause the next. */
	if (!(source->traits & SOURCE_IS_SCHEDULER))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(scheduled); i++) {
		if (event_format_field(format, scheduled[i], NULL)) {
			text_puts(out, " && ");
			put_others(self, client, scheduled[i], out);
		}
	}
}

void self_put_signal_filter(const struct self *self, struct text *out)
{
	text_printf(out, "(sig != %d || code != %d || pid != %d)", SIGIO, SI_KERNEL, self->tids[0]);
}
