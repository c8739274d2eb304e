#include "ctl/base/wait.h"

#include <signal.h>
#include <sys/eventfd.h>

static volatile sig_atomic_t stop_signal, from_terminal, was_continued;
static int wake_fd = -1, output_fd = -1;

/* The eventfd wakes ppoll() even if the signal comes just before it, or to another thread. */
static void on_wake(int number)
{
	int saved = errno;

	eventfd_write(wake_fd, 1);
	errno = saved;
}

static void on_stop(int number, siginfo_t *info, void *context)
{
	stop_signal = number;
	from_terminal = info->si_code == SI_KERNEL;
	on_wake(number);
}

static void on_continue(int number)
{
	was_continued = true;
}

bool wait_was_suspended(void)
{
	bool was_suspended = was_continued;

	was_continued = false;
	return was_suspended;
}

void wait_clear_stop(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction stop = { .sa_sigaction = on_stop,
				  .sa_flags = SA_SIGINFO | SA_RESTART | SA_RESETHAND };
	struct sigaction hangup;

	stop_signal = 0;
	sigaction(SIGHUP, NULL, &hangup);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (numbers[i] != SIGHUP || hangup.sa_handler != SIG_IGN) /* nohup */
			sigaction(numbers[i], &stop, NULL);
}

void wait_catch_signals(void)
{
	struct sigaction wake = { .sa_handler = on_wake, .sa_flags = SA_RESTART | SA_NOCLDSTOP };

	wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wake_fd < 0)
		exit(fail("cannot create an eventfd: %m"));
	sigaction(SIGCHLD, &wake, NULL);
	sigaction(SIGWINCH, &wake, NULL);
	sigaction(SIGCONT, &(struct sigaction){ .sa_handler = on_continue, .sa_flags = SA_RESTART },
		  NULL);
	signal(SIGPIPE, SIG_IGN);
	wait_clear_stop();
}

int wait_stop_signal(void)
{
	return stop_signal;
}

bool wait_stop_from_terminal(void)
{
	return from_terminal;
}

void wait_watch_output(void)
{
	output_fd = STDOUT_FILENO;
}

short wait_for_either(int fd, short events, int other_fd, uint64_t deadline_ns)
{
	struct pollfd fds[] = { { fd, events, 0 },
				{ wake_fd, POLLIN, 0 },
				{ output_fd, 0, 0 },
				{ other_fd, POLLIN, 0 } };
	uint64_t now_ns = clock_mono_ns(),
		 left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
	struct timespec timeout = { left_ns / NS_PER_S, left_ns % NS_PER_S };
	eventfd_t ignored;

	if (ppoll(fds, ARRAY_SIZE(fds), deadline_ns == WAIT_FOREVER ? NULL : &timeout, NULL) <= 0)
		return 0;
	if (fds[1].revents)
		eventfd_read(wake_fd, &ignored);
	if (fds[2].revents) {
		output_fd = -1;
		stop_signal = stop_signal ? stop_signal : SIGPIPE;
	}
	return fds[0].revents;
}
