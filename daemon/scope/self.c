#include "scope/self.h"

#include <semaphore.h>
#include <string.h>

#include "base/cleanup.h"
#include "process/procfs.h"
#include "scope/whoami.h"

struct question {
	struct job job;
	uint32_t switch_id;
	int answer;
	struct error *err;
	sem_t answered;
};

static void answer(struct job *job)
{
	struct question *question = CONTAINER_OF(job, struct question, job);

	question->answer = whoami(question->switch_id, question->err);
	sem_post(&question->answered);
}

static int ask(struct worker *worker, uint32_t switch_id, struct error *err)
{
	struct question question = { .job.run = answer, .switch_id = switch_id, .err = err };

	sem_init(&question.answered, 0, 0);
	worker_submit(worker, &question.job);
	while (sem_wait(&question.answered) < 0)
		;
	sem_destroy(&question.answered);
	return question.answer;
}

static int learn_from_samples(struct self *self, struct worker *const *workers,
			      struct tracefs *tracefs, struct error *err)
{
	struct event_format *sched_switch = NULL;

	int r = tracefs_load(tracefs, "sched:sched_switch", &sched_switch, err);
	for (size_t i = 0; i < SELF_THREADS && r >= 0; i++) {
		r = i ? ask(workers[i - 1], sched_switch->id, err) : whoami(sched_switch->id, err);
		self->tids[i] = r;
	}
	event_format_free(sched_switch);
	self->in_pid_namespace = self->tids[0] != gettid();
	return MIN(r, 0);
}

int self_learn(struct self *self, struct worker *const workers[SELF_THREADS - 1],
	       struct tracefs *tracefs, struct error *err)
{
	CLEANUP(close_fd) int proc_fd = procfs_open();

	if (!procfs_has_global_pids(proc_fd))
		return learn_from_samples(self, workers, tracefs, err);
	for (size_t i = 0; i < SELF_THREADS; i++)
		self->tids[i] = i ? worker_tid(workers[i - 1]) : gettid();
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

void self_put_filter(const struct self *self, pid_t client, const struct event_format *format,
		     struct text *out)
{
	static const char *const scheduled[] = { "pid", "next_pid" };

	/* An interrupt carries the pid of whatever it interrupted. */
	text_puts(out, "((");
	put_others(self, client, "common_pid", out);
	text_puts(out, ")");
	if (format->common_flags)
		text_printf(out, " || common_flags & %#x", COMMON_FLAGS_IRQ);
	text_puts(out, ")");

	/* Otherwise each of the daemon's wake-ups would be an event, and cause the next. */
	if (strncmp(format->name, "sched:", strlen("sched:")) != 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(scheduled); i++) {
		if (event_format_field(format, scheduled[i], NULL)) {
			text_puts(out, " && ");
			put_others(self, client, scheduled[i], out);
		}
	}
}
