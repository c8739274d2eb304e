/*
 * Does known amounts of what counters count. Each argument is a step:
 *
 *	faults=N   Touches N fresh pages.          writes=N   Writes each of `watched` N times.
 *	calls=N    Calls called() N times.         rounds=N   Runs a loop of N rounds.
 *	spin=MS    Uses that much CPU time.        naps=N     Sleeps N times, for 100 us each.
 *	name=TEXT  Renames the thread.             join=DIR   Moves to that cgroup.
 *	cpu=N      Moves to that CPU.              wait       Reads a line.
 *	nap=US     Sets the length of a nap.       ping=N, pong=N  Write and read, or read and
 *write. say        Prints its pid and addresses, as a JSON line. fork, thread   The steps up to
 *`end` run in a child or a thread, which is waited for.
 */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile uint64_t watched[8];
static volatile char *pages;
static long nap_us = 100;

static void check(int is_fine, const char *what)
{
	if (is_fine)
		return;
	perror(what);
	exit(1);
}

static __attribute__((noinline)) void called(void)
{
	__asm__ volatile("nop");
}

static __attribute__((noinline)) void touch(long count)
{
	long page = getpagesize();
	void *memory = mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	check(memory != MAP_FAILED, "mmap");
	madvise(memory, count * page, MADV_NOHUGEPAGE);
	pages = memory;
	for (long i = 0; i < count; i++)
		pages[i * page] = 1;
	munmap(memory, count * page);
}

static void loop(long rounds)
{
	for (long i = 0; i < rounds; i++)
		__asm__ volatile("");
}

static int64_t cpu_time_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void join(const char *directory)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/cgroup.procs", directory);

	FILE *file = fopen(path, "w");

	check(file && fputs("0", file) >= 0 && fclose(file) == 0, path);
	/* Counts are split at switches. */
	usleep(1000);
}

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	check(sched_setaffinity(0, sizeof(set), &set) == 0, "sched_setaffinity");
}

static void pass_byte(long count, int is_first)
{
	char byte = 0;

	for (long i = 0; i < 2 * count; i++)
		check(((i + is_first) % 2 ? write(STDOUT_FILENO, &byte, 1)
					  : read(STDIN_FILENO, &byte, 1)) == 1,
		      "pipe");
}

static void say(void)
{
	printf("{\"type\":\"said\",\"pid\":%d,\"watched\":%ju,\"called\":%ju,\"pages\":%ju}\n",
	       getpid(), (uintmax_t)(uintptr_t)watched, (uintmax_t)(uintptr_t)called,
	       (uintmax_t)(uintptr_t)pages);
	fflush(stdout);
}

static void *run(void *first_step);

/* Returns the place of its `end`. */
static char **run_apart(char **step)
{
	pthread_t thread;
	pid_t child;

	if (strcmp(*step, "thread") == 0) {
		check(pthread_create(&thread, NULL, run, step + 1) == 0, "pthread_create");
		pthread_join(thread, NULL);
	} else if ((child = fork()) == 0) {
		run(step + 1);
		_exit(0);
	} else {
		check(child > 0 && waitpid(child, NULL, 0) == child, "fork");
	}
	while (step[1] && strcmp(*step, "end") != 0)
		step++;
	return step;
}

static void *run(void *first_step)
{
	for (char **step = first_step; *step && strcmp(*step, "end") != 0; step++) {
		const char *value = strchrnul(*step, '=') + (strchr(*step, '=') != NULL);
		long number = strtol(value, NULL, 10);

#define IS(name) (strncmp(*step, name, strlen(name)) == 0)
		if (IS("faults="))
			touch(number);
		else if (IS("writes="))
			for (long i = 0; i < 8 * number; i++)
				watched[i % 8] = i;
		else if (IS("calls="))
			while (number-- > 0)
				called();
		else if (IS("rounds="))
			loop(number);
		else if (IS("spin="))
			for (int64_t until = cpu_time_ms() + number; cpu_time_ms() < until;)
				loop(100000);
		else if (IS("naps="))
			while (number-- > 0)
				usleep(nap_us);
		else if (IS("nap="))
			nap_us = number;
		else if (IS("ping=") || IS("pong="))
			pass_byte(number, IS("ping="));
		else if (IS("name="))
			prctl(PR_SET_NAME, value);
		else if (IS("join="))
			join(value);
		else if (IS("cpu="))
			move_to((int)number);
		else if (IS("wait"))
			while (!strchr("\n\377", getchar()))
				continue;
		else if (IS("say"))
			say();
		else if (IS("fork") || IS("thread"))
			step = run_apart(step);
		else
			check(0, *step);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	run(argv + 1);
	return 0;
}
