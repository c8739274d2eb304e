#include "source/probe_cleaner.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"

/* The child gets its pipe as standard input, and the files from this descriptor on. */
#define FIRST_FILE_FD 3
/* A killed daemon needs some 100 ms to close each of its events. */
#define PAUSE_US 100000
#define TRIES_WITHOUT_PROGRESS 300

static int spawn(pid_t *pid, int pipe_fd, const int *file_fds)
{
	char *argv[] = { (char *)PROBE_CLEANER_NAME, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	int r;

	/* Signals for the daemon's terminal, process group or unit must not end it early. */
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	r = posix_spawn_file_actions_adddup2(&actions, pipe_fd, STDIN_FILENO);
	for (int i = 0; i < PROBE_TYPE_COUNT && r == 0; i++)
		r = file_fds[i] < 0 ? posix_spawn_file_actions_addclose(&actions, FIRST_FILE_FD + i)
				    : posix_spawn_file_actions_adddup2(&actions, file_fds[i],
								       FIRST_FILE_FD + i);
	r = r ?: posix_spawn(pid, "/proc/self/exe", &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

static bool is_running(struct probe_cleaner *cleaner)
{
	if (cleaner->pid && waitpid(cleaner->pid, NULL, WNOHANG) != 0) {
		close(cleaner->pipe_fd);
		*cleaner = (struct probe_cleaner){ 0 };
	}
	return cleaner->pid;
}

int probe_cleaner_start(struct probe_cleaner *cleaner, const struct probe_files *files)
{
	int ends[2], copies[PROBE_TYPE_COUNT];

	if (is_running(cleaner))
		return 0;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	/* The copies lie above the child's numbers, so that no dup2() overwrites another's source.
	 */
	for (size_t i = 0; i < PROBE_TYPE_COUNT; i++)
		copies[i] = fcntl(files->fds[i], F_DUPFD_CLOEXEC, FIRST_FILE_FD + PROBE_TYPE_COUNT);

	int r = spawn(&cleaner->pid, ends[0], copies);

	for (size_t i = 0; i < PROBE_TYPE_COUNT; i++)
		close_fd(&copies[i]);
	if (r == 0)
		cleaner->pipe_fd = take_fd(&ends[1]);
	close_fd(&ends[0]);
	close_fd(&ends[1]);
	return r;
}

void probe_cleaner_stop(struct probe_cleaner *cleaner, bool has_work)
{
	if (!is_running(cleaner))
		return;
	if (!has_work) {
		kill(cleaner->pid, SIGKILL);
		waitpid(cleaner->pid, NULL, 0);
	}
	close(cleaner->pipe_fd);
	*cleaner = (struct probe_cleaner){ 0 };
}

unsigned probe_cleaner_run(const struct probe_files *files)
{
	for (unsigned tries = 0, before = 0;; usleep(PAUSE_US)) {
		unsigned busy = probe_files_remove_stale(files);

		tries = busy < before ? 0 : tries + 1;
		before = busy;
		if (!busy || tries == TRIES_WITHOUT_PROGRESS)
			return busy;
	}
}

/* It shares the daemon's open files, and so their locks. To it, the daemon's group is stale. */
int probe_cleaner_main(void)
{
	struct probe_files files = { 0 };
	char byte;

	prctl(PR_SET_NAME, PROBE_CLEANER_NAME);
	for (int i = 0; i < PROBE_TYPE_COUNT; i++)
		files.fds[i] = FIRST_FILE_FD + i;
	while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
		continue;
	return probe_cleaner_run(&files) ? EXIT_FAILURE : EXIT_SUCCESS;
}
