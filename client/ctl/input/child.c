#include "ctl/input/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "ctl/base/wait.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

static _Noreturn void run_when_released(int release_fd, char **argv)
{
	char go;

	if (read(release_fd, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	execvp(argv[0], argv);

	int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

	fail("cannot run %s: %m", argv[0]);
	_exit(status);
}

int child_hold(struct child *child, char **argv)
{
	int fds[2];

	if (pipe2(fds, O_CLOEXEC) < 0)
		return fail("cannot create a pipe: %m");

	pid_t pid = fork();

	if (pid == 0) {
		close(fds[1]);
		run_when_released(fds[0], argv);
	}
	close(fds[0]);
	if (pid < 0) {
		close(fds[1]);
		return fail("cannot start a process: %m");
	}
	*child = (struct child){ .pid = pid, .release_fd = fds[1] };
	return 0;
}

static void close_pipe(struct child *child)
{
	if (child->pid && child->release_fd >= 0)
		close(child->release_fd);
	child->release_fd = -1;
}

void child_release(struct child *child)
{
	if (child->pid && write(child->release_fd, "", 1) < 0)
		notify("the command ended before it could be started");
	close_pipe(child);
}

bool child_has_ended(struct child *child)
{
	int number = wait_stop_signal(), how;

	if (!child->pid)
		return true;
	if (number) {
		if (number != SIGPIPE && !wait_stop_from_terminal())
			kill(child->pid, number);
		wait_clear_stop();
	}

	pid_t reaped = waitpid(child->pid, &how, WNOHANG);

	if (reaped == 0)
		return false;
	if (reaped < 0)
		child->status = fail("cannot learn how the command ended: %m");
	else
		child->status =
			WIFEXITED(how) ? WEXITSTATUS(how) : EXIT_SIGNAL_BASE + WTERMSIG(how);
	child->pid = 0;
	return true;
}

void child_finish(struct child *child)
{
	close_pipe(child);
	while (!child_has_ended(child))
		wait_for(-1, 0, WAIT_FOREVER);
}
