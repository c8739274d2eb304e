/* Functions to probe. It takes "WORD NUMBER" lines, and prints an empty object after each. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The compiler must keep each call, with its argument where the ABI has it. */
#ifdef __clang__
#define KEPT __attribute__((noinline, optnone))
#else
#define KEPT __attribute__((noipa))
#endif

KEPT long tick(long number);
KEPT long nest(long depth);
KEPT void leave(long status);

long tick(long number)
{
	return -number;
}

/* Each level sleeps for 10 ms after the levels within it have returned. */
long nest(long depth)
{
	if (depth)
		nest(depth - 1);
	usleep(10000);
	return 100 + depth;
}

void leave(long status)
{
	_exit((int)status);
}

int main(void)
{
	char line[64];
	long next = 0;

	while (fgets(line, sizeof(line), stdin)) {
		long number = strtol(line + strcspn(line, " "), NULL, 10);

		if (strncmp(line, "nest", 4) == 0)
			nest(number);
		if (strncmp(line, "leave", 5) == 0)
			leave(number);
		for (long i = 0; strncmp(line, "tick", 4) == 0 && i < number; i++)
			tick(next++);
		puts("{\"type\":\"done\"}");
		fflush(stdout);
	}
	return 0;
}
