#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

static bool same(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours cost one each; case is free. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][SUGGEST_WORD_MAX + 1] = { { 0 } };

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *older = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + !same(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], older[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

/* A typo may drop, add or swap the first letter. Replacing it makes another word: uid and pid. */
static bool start_alike(const char *a, const char *b)
{
	return *a && *b && (same(a[0], b[0]) || same(a[0], b[1]) || same(a[1], b[0]));
}

void suggest_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t wanted_length = strlen(suggestion->wanted), length = strlen(candidate);

	if (wanted_length > SUGGEST_WORD_MAX || length > SUGGEST_WORD_MAX)
		return;
	size_t distance = edit_distance(suggestion->wanted, wanted_length, candidate, length);
	bool near = distance <= MIN((wanted_length + 3) / 4, 6) && distance < wanted_length &&
		    start_alike(suggestion->wanted, candidate);
	bool part = wanted_length >= 3 && strcasestr(candidate, suggestion->wanted);

	if ((near || part) && (!suggestion->best[0] || distance < suggestion->distance)) {
		suggestion->distance = distance;
		memcpy(suggestion->best, candidate, length + 1);
	}
}

const char *suggest_hint(struct suggestion *suggestion)
{
	if (!suggestion->best[0])
		return "";
	snprintf(suggestion->hint, sizeof(suggestion->hint), "; did you mean '%s'?",
		 suggestion->best);
	return suggestion->hint;
}
