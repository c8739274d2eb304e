/*
 * A process whose life is written in its arguments, for tests of context, scope and stacks:
 * actor MAGIC STEP... Its calls are the workload's, lseek(-1, N, MAGIC).
 *
 *	call=N, deep=N   a call, through chain_outer() and chain_inner(); one below 300 frames
 *	spin=MS          uses that much CPU time in chain_inner()
 *	say, wait        prints its pid and tid; waits for a byte or the end of the input
 *	name=COMM, uid=N, euid=N, gid=N, title=TEXT, join=CGROUP_DIRECTORY, unshare
 *	thread-uid=N     for this thread alone
 *	long-title       writes over every NUL among its arguments, and calls at each byte of input
 *	kill=PID         sends SIGKILL
 *	exit=CODE, thread-exit=CODE, raise=SIGNAL, block=SIGNAL, cd=DIRECTORY, login=UID
 *	enter=FILE       joins that mount namespace
 *	line=N           each of N generations forks the next and exits; it waits for them all
 *	detach           forks, and exits in the parent
 *	fork[=COUNT], fork-as=PID, thread
 *	                 runs the steps up to the matching `end` there, and waits for that
 *	exec             runs the remaining arguments
 *
 * It ignores other words.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DEEP_FRAMES 300

/* They are not static, so that the compiler leaves them their names. */
void call(long number);
void chain_inner(long number, clock_t spin);
void chain_outer(long number, clock_t spin, int depth);

static long magic;
static char **arguments;

static void check(long result, const char *step)
{
	if (result < 0)
		err(1, "%s", step);
}

/* libc's syscall() keeps no frame pointer, which hides its caller from the stack. */
void call(long number)
{
	syscall(SYS_lseek, -1L, number, magic);
}

void chain_inner(long number, clock_t spin)
{
	if (!spin)
		call(number);
	for (clock_t began = clock(); clock() < began + spin;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

void chain_outer(long number, clock_t spin, int depth)
{
	if (depth)
		chain_outer(number, spin, depth - 1);
	else
		chain_inner(number, spin);
}

static void join(const char *directory)
{
	int fd = openat(open(directory, O_PATH | O_CLOEXEC), "cgroup.procs", O_WRONLY | O_CLOEXEC);

	check(write(fd, "0", 1), directory);
}

/* A title leaves no later step. */
static void serve(void)
{
	check(dprintf(STDOUT_FILENO, "{\"type\":\"titled\"}\n"), "title");
	while (getchar() != EOF)
		call(0);
}

/* As servers do: over the first argument, with NULs over the rest. */
static void set_title(const char *text)
{
	strncpy(arguments[0], text, strlen(arguments[0]));
	for (char **word = arguments + 1; *word; word++)
		memset(*word, 0, strlen(*word));
	serve();
}

static void set_long_title(void)
{
	for (char **word = arguments; *word; word++)
		(*word)[strlen(*word)] = ' ';
	serve();
}

static int block(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return sigprocmask(SIG_BLOCK, &set, NULL);
}

static void run_line(long generations)
{
	check(prctl(PR_SET_CHILD_SUBREAPER, 1), "line");
	if (fork() == 0) {
		while (--generations > 0 && fork() == 0)
			;
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
}

static int is(const char *step, const char *name)
{
	return strcspn(step, "=") == strlen(name) && strncmp(step, name, strlen(name)) == 0;
}

static int opens_block(const char *step)
{
	return is(step, "fork") || is(step, "fork-as") || is(step, "thread");
}

static void take_step(const char *step, const char *value)
{
	long number = strtol(value, NULL, 0);
	char byte;

	if (is(step, "call") || is(step, "deep"))
		chain_outer(number, 0, is(step, "deep") ? DEEP_FRAMES : 0);
	else if (is(step, "spin"))
		chain_outer(0, number * (CLOCKS_PER_SEC / 1000), 0);
	else if (is(step, "say"))
		dprintf(STDOUT_FILENO, "{\"type\":\"said\",\"pid\":%d,\"tid\":%d}\n", getpid(),
			gettid());
	else if (is(step, "wait"))
		check(read(STDIN_FILENO, &byte, 1), step);
	else if (is(step, "name"))
		check(prctl(PR_SET_NAME, value), step);
	else if (is(step, "uid"))
		check(setuid(number), step);
	else if (is(step, "euid"))
		check(seteuid(number), step);
	else if (is(step, "gid"))
		check(setgid(number), step);
	else if (is(step, "title"))
		set_title(value);
	else if (is(step, "long-title"))
		set_long_title();
	else if (is(step, "thread-uid"))
		check(syscall(SYS_setuid, number), step);
	else if (is(step, "join"))
		join(value);
	else if (is(step, "unshare"))
		check(unshare(CLONE_NEWUSER), step);
	else if (is(step, "kill"))
		check(kill(number, SIGKILL), step);
	else if (is(step, "exit"))
		_exit((int)number);
	else if (is(step, "thread-exit"))
		syscall(SYS_exit, number);
	else if (is(step, "raise"))
		check(kill(getpid(), (int)number), step);
	else if (is(step, "block"))
		check(block((int)number), step);
	else if (is(step, "enter"))
		check(setns(open(value, O_RDONLY | O_CLOEXEC), CLONE_NEWNS), step);
	else if (is(step, "cd"))
		check(chdir(value), step);
	else if (is(step, "login"))
		check(dprintf(open("/proc/self/loginuid", O_WRONLY | O_CLOEXEC), "%ld", number),
		      step);
	else if (is(step, "line"))
		run_line(number);
	else if (is(step, "detach") && fork())
		_exit(0);
}

static void *act(void *steps);

static void act_in_child(char **steps, pid_t pid)
{
	struct clone_args as = { .exit_signal = SIGCHLD,
				 .set_tid = (uintptr_t)&pid,
				 .set_tid_size = 1 };
	pid_t child = pid ? syscall(SYS_clone3, &as, sizeof(as)) : fork();
	int status;

	check(child, "fork");
	if (child == 0) {
		act(steps);
		_exit(0);
	}
	if (waitpid(child, &status, 0) < 0 || status)
		errx(1, "a child failed");
}

/* Returns the block's `end`, or its last word. */
static char **act_block(char **step, long number)
{
	pthread_t thread;

	if (is(*step, "fork-as"))
		act_in_child(step + 1, number);
	for (long i = 0; is(*step, "fork") && i < (number ?: 1); i++)
		act_in_child(step + 1, 0);
	if (is(*step, "thread") &&
	    (pthread_create(&thread, NULL, act, step + 1) || pthread_join(thread, NULL)))
		errx(1, "cannot run a thread");
	for (int depth = 1; depth && step[1];) {
		step++;
		depth += opens_block(*step) - is(*step, "end");
	}
	return step;
}

static void *act(void *steps)
{
	for (char **step = steps; *step && !is(*step, "end"); step++) {
		const char *value = strchr(*step, '=') ? strchr(*step, '=') + 1 : "";

		if (is(*step, "exec") && step[1])
			check(execv(step[1], step + 1), step[1]);
		else if (opens_block(*step))
			step = act_block(step, strtol(value, NULL, 0));
		else
			take_step(*step, value);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: actor MAGIC STEP...");
	arguments = argv;
	magic = strtol(argv[1], NULL, 0);
	act(argv + 2);
	return 0;
}
