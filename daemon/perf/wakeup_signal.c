#include "perf/wakeup_signal.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "perf/perf_fd.h"

/* Taking a signal costs about as much as disarming and arming this many events. */
#define EVENTS_PER_SIGNAL 8

/* The signal is taken first, so that a sample which comes during the search sends another. */
static void on_signal(int fd, short what, void *userdata)
{
	struct signal_watch *watch = userdata;
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) < 0)
		return;
	LIST_EACH(struct wakeup_signal, wakeup, &watch->armed, link) {
		uint64_t head = ring_head(wakeup->ring);

		if (head == wakeup->head)
			continue;
		wakeup->head = head;
		if (++wakeup->taken > wakeup->count / EVENTS_PER_SIGNAL)
			wakeup_signal_disarm(wakeup);
		wakeup->woken(wakeup);
	}
}

int signal_watch_init(struct signal_watch *watch, struct event_base *base)
{
	sigset_t sigio;

	sigemptyset(&sigio);
	sigaddset(&sigio, SIGIO);
	pthread_sigmask(SIG_BLOCK, &sigio, NULL);
	*watch = (struct signal_watch){ .fd = signalfd(-1, &sigio, SFD_CLOEXEC | SFD_NONBLOCK) };
	list_init(&watch->armed);
	if (watch->fd < 0)
		return -errno;
	watch->readable = loop_watch(base, watch->fd, on_signal, watch);
	return watch->readable ? 0 : -ENOMEM;
}

void signal_watch_clear(struct signal_watch *watch)
{
	loop_event_free(watch->readable);
	close_fd(&watch->fd);
}

int wakeup_signal_add(struct wakeup_signal *wakeup, int fd)
{
	int *fds = reallocarray(wakeup->fds, wakeup->count + 1, sizeof(*fds));

	if (!fds)
		return -ENOMEM;
	wakeup->fds = fds;
	fds[wakeup->count++] = fd;
	return perf_fd_own_signal(fd);
}

bool wakeup_signal_arm(struct wakeup_signal *wakeup, struct signal_watch *watch, uint64_t head)
{
	wakeup->taken = 0;
	if (wakeup->is_armed || !wakeup->count)
		return true;
	wakeup->is_armed = true;
	wakeup->head = head;
	list_append(&watch->armed, &wakeup->link);
	for (size_t i = 0; i < wakeup->count; i++) {
		if (perf_fd_set_async(wakeup->fds[i], true) < 0) {
			wakeup_signal_disarm(wakeup);
			return false;
		}
	}
	return true;
}

void wakeup_signal_disarm(struct wakeup_signal *wakeup)
{
	if (!wakeup->is_armed)
		return;
	wakeup->is_armed = false;
	list_remove(&wakeup->link);
	for (size_t i = 0; i < wakeup->count; i++)
		perf_fd_set_async(wakeup->fds[i], false);
}
