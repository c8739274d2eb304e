/*
 * forward exec:PROGRAM. It runs once for each event or summary, one run at a time, with the record
 * on standard input. Nothing of a record reaches its arguments or its environment.
 *
 * A run that fails or times out is reported and not repeated, since one bad record would otherwise
 * hold up every later one. A program that cannot be started is an outage, and is waited out.
 */
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "ctl/base/wait.h"
#include "ctl/sink/sink.h"
#include "ctl/view/format.h"

#define DEFAULT_TIMEOUT_NS (30 * NS_PER_S)

struct exec_sink {
	struct sink sink;
	const char *program;
	uint64_t timeout_ns;
};

/* A file in memory takes a record of any size, whether or not the program reads it. */
static int open_record(const struct tpd_record *record)
{
	int fd = memfd_create("record", MFD_CLOEXEC);

	if (fd < 0 || pwrite(fd, record->json, record->length + 1, 0) > (ssize_t)record->length)
		return fd;
	close(fd);
	return -1;
}

/* The program leads a process group, so that a time-out ends its children too. */
static int spawn(const char *program, int input_fd, pid_t *ret)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t ignored_here;

	sigemptyset(&ignored_here);
	sigaddset(&ignored_here, SIGPIPE);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &ignored_here);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);

	int code = posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO)
			   ?: posix_spawnp(ret, program, &actions, &attributes,
					   (char *[]){ (char *)program, NULL }, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return code;
}

static void report(const struct exec_sink *self, const struct tpd_record *record,
		   const char *outcome, const char *detail)
{
	notify("%s %s %s, on seq %" PRIu64 " of %s", self->program, outcome, detail, record->seq,
	       record->sub);
}

/* Returns false if the forwarder had to stop before the program ended. */
static bool await_end(struct exec_sink *self, const struct tpd_record *record, pid_t pid)
{
	uint64_t deadline_ns = clock_mono_ns() + self->timeout_ns;
	int status = 0;

	while (waitpid(pid, &status, WNOHANG) == 0) {
		bool is_late = clock_mono_ns() >= deadline_ns;

		if (is_late || !sink_may_wait(&self->sink)) {
			kill(-pid, SIGKILL);
			kill(pid, SIGKILL); /* It may have left its group. */
			waitpid(pid, NULL, 0);
			if (is_late)
				report(self, record, "was killed at its --exec-timeout of",
				       format_duration(self->timeout_ns).text);
			return is_late;
		}
		wait_for(-1, 0, MIN(deadline_ns, clock_mono_ns() + SINK_WAIT_MS * NS_PER_MS));
	}
	if (WIFSIGNALED(status)) {
		report(self, record, "died of the signal", strsignal(WTERMSIG(status)));
	} else if (WEXITSTATUS(status)) {
		CLEANUP(freep) char *code = xasprintf("%d", WEXITSTATUS(status));

		report(self, record, "exited with the status", code);
	}
	return true;
}

static bool exec_deliver(struct sink *sink, struct batch *batch)
{
	struct exec_sink *self = (struct exec_sink *)sink;
	const struct tpd_record *record = &batch->items[0].record;
	pid_t pid = 0;

	if (record->type == TPD_LOST || record->type == TPD_GAP)
		notify("%s is not run for what is missing here: %.*s", self->program,
		       (int)record->length, record->json);
	if (record->type != TPD_EVENT && record->type != TPD_SUMMARY)
		return true;

	int fd = open_record(record);

	if (fd < 0)
		return error_set(&sink->error, "cannot hold the record in memory: %m");

	int code = spawn(self->program, fd, &pid);

	close(fd);
	if (code)
		return error_set(&sink->error, "cannot run it: %s%s", strerror(code),
				 code == ENOEXEC ? "; a script needs a #! line" : "");
	return await_end(self, record, pid);
}

static bool is_executable(const char *path)
{
	struct stat info;

	if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
		errno = EACCES;
		return false;
	}
	return access(path, X_OK) == 0;
}

/* A mistyped name must show now, and not at the first alert. A failure sets errno. */
static bool can_run(const char *program)
{
	if (strchr(program, '/'))
		return is_executable(program);

	CLEANUP(freep) char *directories = must(strdup(getenv("PATH") ?: "/bin:/usr/bin"));

	for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
		CLEANUP(freep)
		char *path = xasprintf("%s/%s", *directory ? directory : ".", program);

		if (is_executable(path))
			return true;
	}
	errno = ENOENT;
	return false;
}

struct sink *sink_open_exec(const struct destination *destination)
{
	const char *program = destination->address;

	if (!program[0])
		sink_reject(destination);
	if (!can_run(program)) {
		notify("cannot run %s: %m%s", program,
		       strchr(program, ' ') ? "; exec: takes no arguments, so put them in a script"
					    : "");
		return NULL;
	}
	return NEW(struct exec_sink, { .deliver = exec_deliver, .takes_single_records = true },
		   program, destination->exec_timeout_ns ?: DEFAULT_TIMEOUT_NS);
}
