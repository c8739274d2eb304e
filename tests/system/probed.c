/*
 * A program to put uprobes on. Each line of its input is a command and a word, and is answered with
 * an empty JSON object once it is done. The arguments of every call follow from the word.
 */
#include <err.h>
#include <glob.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probed.h"

/* A test renames this section in a copy, which then passes for a Go program. */
__attribute__((used, section(".no.buildinfo"))) static const char build_info[] = "none";

long probed_total = 1234;

PROBED long work(long first, int second, const char *third, long d, long e, long f, long g, long h)
{
	return first + second;
}

PROBED long work_down(long depth)
{
	return depth ? 1 + work_down(depth - 1) : 0;
}

PROBED long twin(long number)
{
	return number + 1;
}

/* What a C++ compiler would make of shop::Cart::add(int) and (char const *), and of a template. */
PROBED long add_number(long number) __asm__("_ZN4shop4Cart3addEi");
PROBED long add_text(long number) __asm__("_ZN4shop4Cart3addEPKc");
PROBED long add_thunk(long number) __asm__("_ZThn8_N4shop4Cart3addEi");
PROBED long weigh(long number) __asm__("_ZN4shop5weighIiEElT_");
PROBED long label(long number) __asm__("_ZN4shop12_GLOBAL__N_15labelB5cxx11Ev");

long add_number(long number)
{
	return number + 2;
}

long add_text(long number)
{
	return number + 3;
}

long add_thunk(long number)
{
	return add_number(number);
}

long weigh(long number)
{
	return number + 4;
}

long label(long number)
{
	return number + 5;
}

PROBED long chosen_plain(long number)
{
	return number + 6;
}

PROBED long chosen_fast(long number)
{
	return number + 7;
}

__attribute__((used)) static long (*choose(void))(long)
{
	return probed_total ? chosen_fast : chosen_plain;
}

long chosen(long number) __attribute__((ifunc("choose")));

/* The note that <sys/sdt.h> writes. */
#define MARKER(name, semaphore, arguments, ...)                                                    \
	__asm__ volatile("990: nop\n"                                                              \
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"                            \
			 ".balign 4\n"                                                             \
			 ".4byte 8, 992f - 991f, 3\n"                                              \
			 ".asciz \"stapsdt\"\n"                                                    \
			 "991: .8byte 990b, 0, " semaphore "\n"                                    \
			 ".asciz \"shop\", \"" name "\", \"" arguments "\"\n"                      \
			 "992: .balign 4\n"                                                        \
			 ".popsection" ::__VA_ARGS__)

volatile unsigned short sale_semaphore __attribute__((section(".probes")));

PROBED void pass_markers(long number, const char *word)
{
	volatile short in_memory = -(short)number;

	if (sale_semaphore)
		MARKER("sale", "sale_semaphore", "-4@%0 1@%1 8@%2 -2@%3 -4@%4", "r"(-(int)number),
		       "r"((uint8_t)200), "r"(word), "m"(in_memory), "n"(-5));
	MARKER("step", "0", "-8@%0", "r"(number));
	MARKER("step", "0", "-4@%0", "n"(-1));
	MARKER("odd", "0", "8f@%0 -8@%0 -8@%0", "r"(number));
	MARKER("odd", "0", "8f@%0 -8@%0 4@%0", "r"(number));
#ifdef __x86_64__
	MARKER("total", "0", "-8@probed_total(%%rip)", "m"(probed_total));
#endif
}

/* The pointer keeps the compiler from doing the work itself. */
static void fill(int byte)
{
	void *(*volatile set)(void *, int, size_t) = memset;
	unsigned char bytes[77] = { 0 };

	set(bytes, byte, sizeof(bytes));
	if (bytes[40] != byte)
		errx(1, "memset wrote %d in place of %d", bytes[40], byte);
}

static void obey(const char *command, const char *word)
{
	long number = strtol(word, NULL, 10);
	glob_t found;

	if (strcmp(command, "work") == 0)
		work(number, -2, word, 4, 5, 6, 7, 8);
	else if (strcmp(command, "down") == 0)
		work_down(number);
	else if (strcmp(command, "twins") == 0)
		call_other_twin(twin(number));
	else if (strcmp(command, "cpp") == 0)
		label(weigh(add_text(add_thunk(number))));
	else if (strcmp(command, "chosen") == 0)
		chosen(number);
	else if (strcmp(command, "markers") == 0)
		pass_markers(number, word);
	else if (strcmp(command, "memset") == 0)
		fill((int)number);
	else if (strcmp(command, "glob") == 0)
		glob(word, 0, NULL, &found);
	else if (strcmp(command, "chroot") != 0 || chroot(word) < 0)
		err(1, "%s", command);
}

int main(void)
{
	char command[32], word[256];

	while (scanf("%31s %255s", command, word) == 2) {
		obey(command, word);
		puts("{\"type\":\"done\"}");
		fflush(stdout);
	}
	return 0;
}
