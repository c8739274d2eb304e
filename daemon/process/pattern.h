/*
 * POSIX extended regular expressions, matched byte by byte in a process's arguments.
 *
 * Any local user chooses those arguments, so regexec() will not do: it starts afresh at each
 * byte, which is quadratic, and its cache of states grows without a limit. PCRE2 is quadratic too,
 * and TRE refuses repeats above 255. So this is a Thompson automaton, which follows all possible
 * matches in one pass. The unit tests compare it with regexec().
 *
 * The syntax is that of glibc without back-references. Three additions are errors in POSIX:
 *
 *	(?i)         at the start: ignore case
 *	(?<=BEFORE)  next: a match must directly follow a match of BEFORE
 *	[[:arg:]]    any byte of an argument; [^[:arg:]] is the space between two arguments
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Characters, classes and operators in one expression, with its repeats written out. */
#define PATTERN_SIZE_MAX 2048
#define PATTERN_NESTING_MAX 64

/* It is read-only once compiled, so threads may share it. */
struct pattern;

int pattern_compile(const char *text, struct pattern **ret, struct error *err);
void pattern_free(struct pattern *pattern);

/*
 * Sets matched[i] for each byte in a match. Matches are leftmost-longest and do not overlap. A NUL
 * in text separates arguments, and matches whatever a space does. Each step of the automaton is
 * taken from *budget. Returns false if the budget or memory runs out.
 */
bool pattern_mark(const struct pattern *pattern, const char *text, size_t length, bool *matched,
		  int64_t *budget);
