#include "base/worker.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"

struct worker {
	pthread_t thread;
	pid_t tid;
	int finished_fd;
	struct event *finished_event;

	pthread_mutex_t lock; /* guards all that follows */
	pthread_cond_t changed;
	struct list waiting, finished;
	int *fds;
	size_t fd_count, fd_capacity;
	bool stopping, is_idle;
};

static struct job *take_job(struct list *jobs)
{
	struct job *job = LIST_HEAD_OF(jobs, struct job, link);

	if (job)
		list_remove(&job->link);
	return job;
}

static void run_unlocked(struct worker *worker, struct job *job)
{
	bool has_completion = job->done;

	pthread_mutex_unlock(&worker->lock);
	job->run(job);
	pthread_mutex_lock(&worker->lock);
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
	worker->is_idle = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_cond_wait(&worker->changed, &worker->lock);
	worker->is_idle = false;
}

static void *work(void *userdata)
{
	struct worker *worker = userdata;

	pthread_mutex_lock(&worker->lock);
	worker->tid = gettid();
	pthread_cond_broadcast(&worker->changed);
	for (;;) {
		struct job *job = take_job(&worker->waiting);

		if (job)
			run_unlocked(worker, job);
		else if (worker->fd_count)
			close_one_unlocked(worker);
		else if (!worker->stopping)
			idle(worker);
		else
			break;
	}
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
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int r = pthread_create(&worker->thread, NULL, work, worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);

	pthread_mutex_lock(&worker->lock);
	while (r == 0 && !worker->tid)
		pthread_cond_wait(&worker->changed, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
	return -r;
}

int worker_new(struct event_base *base, struct worker **ret, struct error *err)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	int r;

	if (!worker)
		return error_no_memory(err);
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	list_init(&worker->waiting);
	list_init(&worker->finished);
	worker->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (worker->finished_fd < 0) {
		r = -errno;
	} else {
		worker->finished_event = event_new(base, worker->finished_fd, EV_READ | EV_PERSIST,
						   on_finished, worker);
		bool watched =
			worker->finished_event && event_add(worker->finished_event, NULL) == 0;
		r = watched ? start_thread(worker) : -ENOMEM;
	}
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
	if (worker->tid) {
		pthread_mutex_lock(&worker->lock);
		worker->stopping = true;
		pthread_cond_signal(&worker->changed);
		pthread_mutex_unlock(&worker->lock);
		pthread_join(worker->thread, NULL);

		/* Completions may submit more, which this thread now has to run. */
		while (!list_empty(&worker->finished)) {
			on_finished(worker->finished_fd, EV_READ, worker);
			work(worker);
		}
	}
	if (worker->finished_event)
		event_free(worker->finished_event);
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
	while (r == 0 && !(worker->is_idle && list_empty(&worker->waiting)))
		r = pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC,
					   &until);
	pthread_mutex_unlock(&worker->lock);
	return r == 0;
}

pid_t worker_tid(const struct worker *worker)
{
	return worker->tid;
}

void worker_submit(struct worker *worker, struct job *job)
{
	pthread_mutex_lock(&worker->lock);
	list_append(&worker->waiting, &job->link);
	pthread_cond_signal(&worker->changed);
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
	pthread_cond_signal(&worker->changed);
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
