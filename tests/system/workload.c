/*
 * Makes numbered system calls for tests, benchmarks and the demo. Calls are marked with
 * the magic number where they have room for one, so that a filter can select them and nothing else
 * on the machine.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000ULL

typedef void step_fn(uint64_t number, uint64_t magic);

struct job {
	step_fn *step;
	uint64_t magic, start, count;
	uint64_t rate; /* steps a second; 0 is flat out */
	int wait, report;
};

/* Fails at once with EBADF; syscalls:sys_enter_lseek shows offset = number and whence = magic. */
static void step_lseek(uint64_t number, uint64_t magic)
{
	syscall(SYS_lseek, -1L, number, magic);
}

/* Fails at once with EINVAL; syscalls:sys_enter_renameat2 shows two paths, and flags = magic. */
static void step_rename(uint64_t number, uint64_t magic)
{
	syscall(SYS_renameat2, -1L, "var/lib/workload/incoming/2024/report \"final\".json.partial",
		-1L, "var/lib/workload/archive/2024/quarterly/report \"final\".json", magic);
}

/* Opens a file that every machine has, and closes it. */
static void step_open(uint64_t number, uint64_t magic)
{
	int fd = openat(AT_FDCWD, "/etc/passwd", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		err(1, "cannot open /etc/passwd");
	close(fd);
}

/* Does nothing, for a uprobe to see. */
static void step_call(uint64_t number, uint64_t magic)
{
	__asm__ volatile("" ::"r"(number), "r"(magic));
}

/* Raises signal:signal_generate, for a signal that is ignored. */
static void step_signal(uint64_t number, uint64_t magic)
{
	kill(getpid(), SIGURG);
}

/* Passes a byte to a child and back: on one CPU, that is two context switches. */
static void step_switch(uint64_t number, uint64_t magic)
{
	static int there[2], back[2];
	char byte = 0;

	if (!there[1]) {
		if (pipe(there) < 0 || pipe(back) < 0)
			err(1, "pipe");
		if (fork() == 0) {
			close(there[1]);
			while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
				;
			_exit(0);
		}
		close(back[1]);
	}
	if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
		errx(1, "the child is gone");
}

/* Runs this program again, by the name that it was started with, to do nothing. */
static void step_exec(uint64_t number, uint64_t magic)
{
	char *argv[] = { program_invocation_name, (char[]){ "--count=0" }, NULL };
	pid_t child;

	errno = posix_spawn(&child, argv[0], NULL, NULL, argv, environ);
	if (errno || waitpid(child, NULL, 0) < 0)
		err(1, "cannot run %s", argv[0]);
}

static const struct {
	const char *name;
	step_fn *step;
} modes[] = {
	{ "lseek", step_lseek },   { "rename", step_rename }, { "signal", step_signal },
	{ "switch", step_switch }, { "exec", step_exec },     { "call", step_call },
	{ "open", step_open },
};

static step_fn *find_mode(const char *name)
{
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++)
		if (strcmp(modes[i].name, name) == 0)
			return modes[i].step;
	errx(2, "no mode %s", name);
}

static uint64_t parse_number(const char *text)
{
	char *end;

	errno = 0;
	uint64_t value = strtoull(text, &end, 0);
	if (errno || end == text || *end)
		errx(2, "%s is not a number", text);
	return value;
}

static void pin(uint64_t cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set) < 0)
		err(1, "cannot run on CPU %ju", (uintmax_t)cpu);
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void sleep_until(uint64_t ns)
{
	struct timespec until = { ns / NS_PER_SECOND, ns % NS_PER_SECOND };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

static void run(const struct job *job)
{
	uint64_t batch = job->rate / 1000 + 1; /* about a millisecond of steps between sleeps */
	uint64_t began_cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t began_ns = read_clock(CLOCK_MONOTONIC);

	for (uint64_t i = 0; i < job->count; i++) {
		if (job->rate && i && i % batch == 0)
			sleep_until(began_ns + (uint64_t)((double)i * NS_PER_SECOND / job->rate));
		job->step(job->start + i, job->magic);
	}
	if (job->report)
		printf("{\"type\":\"report\",\"wall_ns\":%ju,\"cpu_ns\":%ju}\n",
		       (uintmax_t)(read_clock(CLOCK_MONOTONIC) - began_ns),
		       (uintmax_t)(read_clock(CLOCK_PROCESS_CPUTIME_ID) - began_cpu_ns));
}

int main(int argc, char **argv)
{
	struct job job = { .step = step_lseek, .count = 1 };
	const struct option options[] = {
		{ "magic", required_argument, NULL, 'm' },
		{ "start", required_argument, NULL, 's' },
		{ "count", required_argument, NULL, 'n' },
		{ "rate", required_argument, NULL, 'r' },
		{ "cpu", required_argument, NULL, 'c' },
		{ "comm", required_argument, NULL, 'N' },
		{ "mode", required_argument, NULL, 'M' },
		{ "wait", no_argument, &job.wait, 1 },
		{ "report", no_argument, &job.report, 1 },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'm')
			job.magic = parse_number(optarg);
		else if (option == 's')
			job.start = parse_number(optarg);
		else if (option == 'n')
			job.count = parse_number(optarg);
		else if (option == 'r')
			job.rate = parse_number(optarg);
		else if (option == 'c')
			pin(parse_number(optarg));
		else if (option == 'N')
			prctl(PR_SET_NAME, optarg);
		else if (option == 'M')
			job.step = find_mode(optarg);
		else if (option != 0)
			errx(2, "usage: workload --magic N [--start N] [--count N] [--rate N] "
				"[--cpu N]\n"
				"\t[--comm NAME] [--mode NAME] [--wait (for end of input)] "
				"[--report]");
	}
	while (job.wait && getchar() != EOF)
		;
	run(&job);
	return 0;
}
