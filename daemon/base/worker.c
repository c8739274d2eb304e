#include "base/worker.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "base/loop.h"

struct worker {
	pthread_t threads[WORKER_THREADS_MAX];
	pid_t tids[WORKER_THREADS_MAX];
	unsigned thread_count;
	int finished_fd;
	struct event *finished_event;

	pthread_mutex_t lock; /* guards all that follows */
	pthread_cond_t has_work, is_idle;
	struct list waiting, last, finished;
	const void *running[WORKER_THREADS_MAX]; /* the queue of each thread's job */
	unsigned idle_count;
	int *fds;
	size_t fd_count, fd_capacity;
	bool stopping;
};

static struct job *take_job(struct list *jobs)
{
	struct job *job = LIST_HEAD_OF(jobs, struct job, link);

	if (job)
		list_remove(&job->link);
	return job;
}

static bool is_running(const struct worker *worker, const void *queue)
{
	for (unsigned i = 0; i < worker->thread_count; i++)
		if (queue && worker->running[i] == queue)
			return true;
	return false;
}

static struct job *take_runnable(struct worker *worker)
{
	LIST_EACH(struct job, job, &worker->waiting, link) {
		if (!is_running(worker, job->queue)) {
			list_remove(&job->link);
			return job;
		}
	}
	return NULL;
}

static void run_unlocked(struct worker *worker, unsigned thread, struct job *job)
{
	bool has_completion = job->done;

	worker->running[thread] = job->queue;
	pthread_mutex_unlock(&worker->lock);
	job->run(job);
	pthread_mutex_lock(&worker->lock);
	worker->running[thread] = NULL;
	if (has_completion) {
		list_append(&worker->finished, &job->link);
		eventfd_write(worker->finished_fd, 1);
	}
}

static void close_one_unlocked(struct worker *worker)
{
	int fd = worker->fds[--worker->fd_count];

	pthread_mutex_unlock(&worker->lock);
	close(fd);
	pthread_mutex_lock(&worker->lock);
}

static void idle(struct worker *worker)
{
	worker->idle_count++;
	pthread_cond_broadcast(&worker->is_idle);
	pthread_cond_wait(&worker->has_work, &worker->lock);
	worker->idle_count--;
}

static void work_locked(struct worker *worker, unsigned thread)
{
	for (;;) {
		struct job *job = take_runnable(worker);

		if (job)
			run_unlocked(worker, thread, job);
		else if (worker->fd_count)
			close_one_unlocked(worker);
		else if (!list_empty(&worker->last))
			run_unlocked(worker, thread, take_job(&worker->last));
		else if (!worker->stopping)
			idle(worker);
		else
			break;
	}
}

static void *work(void *userdata)
{
	struct worker *worker = userdata;

	pthread_mutex_lock(&worker->lock);
	worker->tids[worker->thread_count] = gettid();
	work_locked(worker, worker->thread_count++);
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

static void on_finished(int fd, short what, void *userdata)
{
	struct worker *worker = userdata;
	eventfd_t count;

	eventfd_read(fd, &count);
	for (;;) {
		pthread_mutex_lock(&worker->lock);
		struct job *job = take_job(&worker->finished);
		pthread_mutex_unlock(&worker->lock);
		if (!job)
			break;
		job->done(job);
	}
}

/* Signals are the loop's business, so the thread starts with all of them blocked. */
static int start_thread(struct worker *worker)
{
	unsigned thread = worker->thread_count;
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int r = pthread_create(&worker->threads[thread], NULL, work, worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);

	pthread_mutex_lock(&worker->lock);
	while (r == 0 && worker->thread_count == thread)
		pthread_cond_wait(&worker->is_idle, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
	return -r;
}

int worker_new(struct event_base *base, unsigned thread_count, struct worker **ret,
	       struct error *err)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	int r;

	if (!worker)
		return error_no_memory(err);
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->has_work, NULL);
	pthread_cond_init(&worker->is_idle, NULL);
	list_init(&worker->waiting);
	list_init(&worker->last);
	list_init(&worker->finished);
	worker->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (worker->finished_fd < 0) {
		r = -errno;
	} else {
		worker->finished_event = loop_watch(base, worker->finished_fd, on_finished, worker);
		r = worker->finished_event ? 0 : -ENOMEM;
	}
	while (r == 0 && worker->thread_count < thread_count)
		r = start_thread(worker);
	if (r < 0) {
		worker_free(worker);
		return error_set(err, r, "cannot start a thread: %m");
	}
	*ret = worker;
	return 0;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->stopping = true;
	pthread_cond_broadcast(&worker->has_work);
	pthread_mutex_unlock(&worker->lock);
	for (unsigned i = 0; i < worker->thread_count; i++)
		pthread_join(worker->threads[i], NULL);
	/* Completions may submit more, which this thread now has to run. */
	while (!list_empty(&worker->finished)) {
		on_finished(worker->finished_fd, EV_READ, worker);
		pthread_mutex_lock(&worker->lock);
		work_locked(worker, 0);
		pthread_mutex_unlock(&worker->lock);
	}
	loop_event_free(worker->finished_event);
	close_fd(&worker->finished_fd);
	free(worker->fds);
	free(worker);
}

bool worker_await_idle(struct worker *worker, unsigned seconds)
{
	struct timespec until;
	int r = 0;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_sec += seconds;
	pthread_mutex_lock(&worker->lock);
	while (r == 0 &&
	       (worker->idle_count < worker->thread_count || !list_empty(&worker->waiting)))
		r = pthread_cond_clockwait(&worker->is_idle, &worker->lock, CLOCK_MONOTONIC,
					   &until);
	pthread_mutex_unlock(&worker->lock);
	return r == 0;
}

pid_t worker_tid(const struct worker *worker, unsigned thread)
{
	return worker->tids[thread];
}

void worker_submit(struct worker *worker, struct job *job)
{
	pthread_mutex_lock(&worker->lock);
	list_append(&worker->waiting, &job->link);
	if (!is_running(worker, job->queue))
		pthread_cond_signal(&worker->has_work);
	pthread_mutex_unlock(&worker->lock);
}

void worker_submit_last(struct worker *worker, struct job *job)
{
	pthread_mutex_lock(&worker->lock);
	list_append(&worker->last, &job->link);
	pthread_cond_signal(&worker->has_work);
	pthread_mutex_unlock(&worker->lock);
}

void worker_close(struct worker *worker, int fd)
{
	if (fd < 0)
		return;
	pthread_mutex_lock(&worker->lock);
	if (worker->fd_count == worker->fd_capacity) {
		size_t capacity = MAX(2 * worker->fd_capacity, 64);
		int *fds = reallocarray(worker->fds, capacity, sizeof(*fds));

		if (fds) {
			worker->fds = fds;
			worker->fd_capacity = capacity;
		}
	}
	if (worker->fd_count < worker->fd_capacity)
		worker->fds[worker->fd_count++] = take_fd(&fd);
	pthread_cond_signal(&worker->has_work);
	pthread_mutex_unlock(&worker->lock);
	close_fd(&fd);
}

size_t worker_close_all(struct worker *worker)
{
	size_t closed = 0;

	pthread_mutex_lock(&worker->lock);
	for (; worker->fd_count; closed++)
		close_one_unlocked(worker);
	pthread_mutex_unlock(&worker->lock);
	return closed;
}
