#include "process/proc_queue.h"

#include "base/clock.h"
#include "base/log.h"

#define JOBS_MAX 4096
#define WARN_NS (10 * NS_PER_S)
#define WARN_GAP_NS (600 * NS_PER_S)

struct proc_queue *proc_queue_new(struct worker *worker, struct drain *drain)
{
	struct proc_queue *queue = ref_new(sizeof(*queue), NULL);

	if (queue) {
		queue->worker = worker;
		queue->drain = drain;
	}
	return queue;
}

static void on_done(struct job *base)
{
	struct proc_job *job = CONTAINER_OF(base, struct proc_job, job);
	struct proc_queue *queue = job->queue;

	drain_sideband(queue->drain);
	queue->jobs--;
	queue->awaited_ns = 0;
	job->done(job);
	drain_retry(queue->drain);
	ref_drop(queue);
}

void proc_queue_submit(struct proc_queue *queue, struct proc_job *job, void (*run)(struct job *job),
		       void (*done)(struct proc_job *job))
{
	*job = (struct proc_job){ { .queue = queue, .run = run, .done = on_done },
				  ref_share(queue),
				  done };
	queue->jobs++;
	worker_submit(queue->worker, &job->job);
}

/* The time counts from the first call, since the whole daemon may have been stopped before it. */
bool proc_queue_keeps_up(struct proc_queue *queue)
{
	static uint64_t quiet_until_ns;

	if (!queue->jobs)
		return true;

	uint64_t now_ns = clock_mono_ns();

	queue->awaited_ns = queue->awaited_ns ?: now_ns;
	if (now_ns > queue->awaited_ns + WARN_NS && now_ns > quiet_until_ns) {
		quiet_until_ns = now_ns + WARN_GAP_NS;
		log_warning(
			"a read of /proc hangs, so older processes lack context until it returns; "
			"look for a process in state D, as on a dead NFS or FUSE mount");
	}
	return queue->jobs < JOBS_MAX && now_ns < queue->awaited_ns + PROC_STUCK_NS;
}
