#include "process/redactor.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "process/pattern.h"

/*
 * The steps that all patterns together may take. Ordinary patterns take a few for each byte. More
 * are needed only by long counted repeats, or where each of many matches has to look far ahead.
 */
#define STEPS_BASE 500000
#define STEPS_PER_BYTE 200

struct redactor {
	size_t count;
	struct pattern *patterns[];
};

int redactor_new(const struct strv *patterns, struct redactor **ret, struct error *err)
{
	struct redactor *redactor;

	*ret = NULL;
	if (!patterns->count)
		return 0;
	if (!(redactor = calloc(1, sizeof(*redactor) + patterns->count * sizeof(void *))))
		return error_no_memory(err);
	STRV_EACH(text, patterns) {
		int r = pattern_compile(text, &redactor->patterns[redactor->count++], err);
		if (r < 0) {
			redactor_free(redactor);
			return r;
		}
		if (strstr(text, " # ") || strstr(text, "\t# "))
			log_warning(
				"redact: the '#' in '%.200s' is part of the expression; a comment "
				"on redact takes a line of its own",
				text);
	}
	*ret = redactor;
	return 0;
}

void redactor_free(struct redactor *redactor)
{
	if (!redactor)
		return;
	while (redactor->count)
		pattern_free(redactor->patterns[--redactor->count]);
	free(redactor);
}

/* Every pattern sees the original, so that none can spoil another's match. */
bool redactor_apply(const struct redactor *redactor, const char *raw, size_t size, struct text *out)
{
	size_t length = size - (size && !raw[size - 1]);
	int64_t budget = STEPS_BASE + STEPS_PER_BYTE * (int64_t)size;
	CLEANUP(freep) bool *hidden = calloc(size + 1, sizeof(*hidden));

	if (!hidden)
		return false;
	for (size_t i = 0; i < redactor->count; i++)
		if (!pattern_mark(redactor->patterns[i], raw, length, hidden, &budget))
			return false;
	for (size_t start = 0, end = 0; start < size; start = end) {
		while (end < size && hidden[end] == hidden[start])
			end++;
		if (hidden[start])
			text_puts(out, "***");
		else
			text_append(out, raw + start, end - start);
	}
	return !out->failed;
}
