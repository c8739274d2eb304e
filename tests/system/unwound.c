/*
 * A program without frame pointers. Each word on standard input calls lseek(-1, 0, MAGIC) by one
 * way, and is answered with a line. Usage: unwound MAGIC
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Each function keeps its name and its frame. */
#ifdef __clang__
#define KEPT __attribute__((noinline, disable_tail_calls)) static
#else
#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls"))) static
#endif

/* A function with a frame pointer, which calls its argument. */
#ifdef __aarch64__
static const uint32_t generated[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#else
static const uint8_t generated[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif

static int magic;

KEPT void inner(void)
{
	lseek(-1, 0, magic);
}

KEPT void outer(void)
{
	inner();
}

/* Such a frame is found by an expression, and not by an offset. */
KEPT void aligned(size_t size)
{
	volatile char fixed[64] __attribute__((aligned(128))), *varying = alloca(size);

	fixed[0] = varying[0] = 0;
	outer();
	varying[0] = fixed[0];
}

KEPT int compare(const void *a, const void *b)
{
	outer();
	return 0;
}

KEPT void *in_thread(void *unused)
{
	outer();
	return NULL;
}

KEPT void on_signal(int number)
{
	outer();
}

KEPT void interrupted(void)
{
	raise(SIGUSR1);
}

KEPT void large(int depth)
{
	volatile char room[4096];

	for (size_t i = 0; i < sizeof(room); i++)
		room[i] = 0;
	if (depth)
		large(depth - 1);
	else
		outer();
}

KEPT void through_generated(void)
{
	static char *code;

	if (!code) {
		code = mmap(NULL, sizeof(generated), PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(code, generated, sizeof(generated));
		__builtin___clear_cache(code, code + sizeof(generated));
	}
	((void (*)(void (*)(void)))code)(outer);
}

/* It rests now and then, since an emulated CPU that never does would starve the others. */
KEPT void read_clocks(void)
{
	for (struct timespec start, now;; usleep(2000)) {
		clock_gettime(CLOCK_MONOTONIC, &start);
		do
			clock_gettime(CLOCK_MONOTONIC, &now);
		while (now.tv_sec == start.tv_sec && now.tv_nsec - start.tv_nsec < 2000000);
	}
}

KEPT void nap(int milliseconds)
{
	usleep(1000 * milliseconds);
}

KEPT void short_naps(void)
{
	for (int i = 0; i < 10; i++)
		nap(1);
}

KEPT void long_nap(void)
{
	nap(1000);
}

KEPT void *take_lock(void *lock)
{
	pthread_mutex_lock(lock);
	pthread_mutex_unlock(lock);
	return NULL;
}

KEPT void contend(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_t thread;

	pthread_mutex_lock(&lock);
	pthread_create(&thread, NULL, take_lock, &lock);
	nap(200);
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	volatile char secret[64];
	pthread_t thread;

	for (size_t i = 0; i < sizeof(secret); i++)
		secret[i] = "TERCES-KCATS"[11 - i % 12];
	magic = argc > 1 ? atoi(argv[1]) : 0;
	signal(SIGUSR1, on_signal);
	for (char word[16]; scanf("%15s", word) == 1; fflush(stdout)) {
		if (strcmp(word, "call") == 0)
			outer();
		else if (strcmp(word, "aligned") == 0)
			aligned(strlen(word));
		else if (strcmp(word, "qsort") == 0)
			qsort(word, 2, 1, compare);
		else if (strcmp(word, "signal") == 0)
			interrupted();
		else if (strcmp(word, "large") == 0)
			large(9);
		else if (strcmp(word, "generated") == 0)
			through_generated();
		else if (strcmp(word, "clocks") == 0)
			read_clocks();
		else if (strcmp(word, "short") == 0)
			short_naps();
		else if (strcmp(word, "long") == 0)
			long_nap();
		else if (strcmp(word, "contend") == 0)
			contend();
		else if (strcmp(word, "thread") == 0 &&
			 !pthread_create(&thread, NULL, in_thread, NULL))
			pthread_join(thread, NULL);
		puts("{\"type\":\"done\"}");
	}
	return 0;
}
