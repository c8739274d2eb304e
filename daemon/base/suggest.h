/*
 * Finds the valid spelling nearest to a mistaken one:
 *
 *	struct suggestion near = { .wanted = word };
 *	for (...)
 *		suggest_offer(&near, candidate);
 *	error_set(err, EINVAL, "unknown key '%s'%s", word, suggest_hint(&near));
 */
#pragma once

#include <stddef.h>

#define SUGGEST_WORD_MAX 127

struct suggestion {
	const char *wanted;
	size_t distance;
	char best[SUGGEST_WORD_MAX + 1]; /* empty while nothing is near enough */
	char hint[SUGGEST_WORD_MAX + 32];
};

void suggest_offer(struct suggestion *suggestion, const char *candidate);

/* Returns "; did you mean 'best'?", or "" when no candidate was near. */
const char *suggest_hint(struct suggestion *suggestion);
