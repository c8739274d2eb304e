/* The daemon's side: starts a helper and collects its output. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "sandbox/sandbox.h"

#define READ_BYTES (64 * KIB)
#define EXIT_CANNOT_RUN 127

static int find_helper(const char *name, struct text *path, struct error *err)
{
	char self[PATH_MAX];
	ssize_t length = readlink("/proc/self/exe", self, sizeof(self));
	const char *slash = length > 0 ? memrchr(self, '/', length) : NULL;

	if (slash)
		text_printf(path, "%.*s/%s", (int)(slash - self), self, name);
	if (!path->length || access(path->data, X_OK) < 0) {
		text_reset(path);
		text_printf(path, PKGLIBEXECDIR "/%s", name);
	}
	if (path->failed)
		return error_no_memory(err);
	if (access(path->data, X_OK) == 0)
		return 0;
	error_set(err, errno, "cannot run %s: %m; install tracepointd again", path->data);
	return -ENOPKG;
}

/*
 * Runs between fork() and exec, so it makes only system calls. The unit's capabilities are ambient
 * and it forbids capset(), so this is the one moment at which they can be dropped.
 */
static _Noreturn void exec_helper(const char *path, const char *const *argv, int input_fd,
				  int output_fd)
{
	int input = fcntl(input_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	int output = fcntl(output_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (input >= 0 && output >= 0 && dup2(input, STDIN_FILENO) >= 0 &&
	    dup2(output, STDOUT_FILENO) >= 0 &&
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) == 0)
		execve(path, (char *const *)argv, (char *const[]){ NULL });
	syscall(SYS_exit_group, EXIT_CANNOT_RUN);
	__builtin_unreachable();
}

int sandbox_start(const char *const *argv, int input_fd, int output_fd, struct error *err)
{
	CLEANUP(text_clear) struct text path = { 0 };
	int r = find_helper(argv[0], &path, err);

	if (r < 0)
		return r;

	pid_t pid = fork();

	if (pid == 0)
		exec_helper(path.data, argv, input_fd, output_fd);
	return pid < 0 ? error_set(err, errno, "cannot start %s: %m", argv[0]) : pid;
}

int sandbox_stop(int pid)
{
	int status = 0;

	kill(pid, SIGKILL);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	return status;
}

static int read_output(int fd, const char *name, struct sandbox_limits limits, struct text *output,
		       struct error *err)
{
	uint64_t deadline_ns = clock_mono_ns() + limits.seconds * NS_PER_S;

	for (uint64_t now_ns; (now_ns = clock_mono_ns()) < deadline_ns;) {
		struct pollfd ready = { fd, .events = POLLIN };

		if (poll(&ready, 1, (int)((deadline_ns - now_ns) / NS_PER_MS) + 1) <= 0)
			continue;

		char *room = text_reserve(output, READ_BYTES);

		if (!room)
			return error_no_memory(err);

		ssize_t size = read(fd, room, READ_BYTES);

		if (size < 0)
			return error_set(err, errno, "cannot read from %s: %m", name);
		text_commit(output, room + size);
		if (size == 0)
			return 0;
		if (output->length > limits.output_bytes)
			return error_set(err, E2BIG, "the answer is past the limit of %zu MiB",
					 limits.output_bytes / MIB);
	}
	return error_set(err, ETIMEDOUT, "%s took longer than the limit of %u s", name,
			 limits.seconds);
}

int sandbox_run(const char *const *argv, int input_fd, struct sandbox_limits limits,
		struct text *output, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, errno, "cannot start %s: %m", argv[0]);

	CLEANUP(close_fd) int fd = ends[0];
	int pid = sandbox_start(argv, input_fd, ends[1], err);

	close(ends[1]);
	if (pid < 0)
		return pid;

	/* The output ends when the helper exits, and from then on a signal changes no status. */
	int r = read_output(fd, argv[0], limits, output, err);
	int status = sandbox_stop(pid);

	if (r == 0 && WIFSIGNALED(status))
		return error_set(err, EPROTO, "%s died of signal %d", argv[0], WTERMSIG(status));
	if (r == 0 && status)
		return error_set(err, EPROTO, "%s exited with status %d", argv[0],
				 WEXITSTATUS(status));
	return r;
}
