#include "context/cmdline.h"

#include <regex.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/text.h"

struct redactor {
	unsigned references;
	size_t count;
	regex_t patterns[];
};

/* The compiler writes each repeat out, and a back-reference can take exponential time to match. */
static int check_cost(const char *pattern, struct error *err)
{
	uint64_t nested = 1, largest = 1;

	for (const char *at = pattern; *at; at++) {
		if (at[0] == '\\' && at[1] >= '1' && at[1] <= '9')
			return error_set(err, EINVAL,
					 "'%.200s' has a back-reference; write the text out",
					 pattern);
		if (at[0] == '\\' && at[1]) {
			at++;
		} else if (at[0] == '{' && at > pattern) {
			char *end;
			uint64_t count = strtoul(at + 1, &end, 10);

			if (*end == ',' && end[1] != '}')
				count = strtoul(end + 1, NULL, 10);
			count = MIN(count, REDACT_REPEATS_MAX + 1) ?: 1;
			if (strchr(")}*+?", at[-1]))
				nested *= count;
			else
				largest = MAX(largest, count);
		}
		if (nested * largest > REDACT_REPEATS_MAX)
			return error_set(err, E2BIG,
					 "'%.200s' multiplies out to more than the limit of %d "
					 "repeats; use + or *",
					 pattern, REDACT_REPEATS_MAX);
	}
	return 0;
}

int redactor_new(const struct strv *patterns, struct redactor **ret, struct error *err)
{
	struct redactor *redactor;

	*ret = NULL;
	if (!patterns->count)
		return 0;
	STRV_EACH(pattern, patterns) {
		int r = check_cost(pattern, err);

		if (r < 0)
			return r;
	}
	if (!(redactor = calloc(1, sizeof(*redactor) + patterns->count * sizeof(regex_t))))
		return error_no_memory(err);
	redactor->references = 1;
	STRV_EACH(pattern, patterns) {
		regex_t *compiled = &redactor->patterns[redactor->count];
		int code = regcomp(compiled, pattern, REG_EXTENDED);
		char reason[128];

		if (code) {
			regerror(code, compiled, reason, sizeof(reason));
			redactor_drop(redactor);
			return error_set(err, EINVAL,
					 "'%.200s' is not a POSIX extended expression: %s", pattern,
					 reason);
		}
		redactor->count++;
	}
	*ret = redactor;
	return 0;
}

struct redactor *redactor_share(struct redactor *redactor)
{
	if (redactor)
		redactor->references++;
	return redactor;
}

void redactor_drop(struct redactor *redactor)
{
	if (!redactor || --redactor->references)
		return;
	while (redactor->count)
		regfree(&redactor->patterns[--redactor->count]);
	free(redactor);
}

/* Returns false if the matcher ran out of memory. */
static bool mark_matches(const regex_t *pattern, const char *joined, size_t length, bool *hidden)
{
	for (size_t at = 0; at < length;) {
		regmatch_t match = { .rm_so = at, .rm_eo = length };
		int code = regexec(pattern, joined, 1, &match, REG_STARTEND);

		if (code)
			return code == REG_NOMATCH;
		memset(hidden + match.rm_so, true, match.rm_eo - match.rm_so);
		at = MAX(match.rm_eo, match.rm_so + 1);
	}
	return true;
}

/* Every pattern sees the original, so that none can spoil another's match. */
static bool redact(const struct redactor *redactor, const char *raw, size_t size, struct text *out)
{
	size_t length = size - (size && !raw[size - 1]);
	CLEANUP(freep) char *joined = calloc(size + 1, 1);
	CLEANUP(freep) bool *hidden = calloc(size + 1, sizeof(*hidden));

	if (!joined || !hidden)
		return false;
	for (size_t i = 0; i < length; i++)
		joined[i] = raw[i] ?: ' ';
	for (size_t i = 0; i < redactor->count; i++)
		if (!mark_matches(&redactor->patterns[i], joined, length, hidden))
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

/* Steps back from a cut inside a character, which would pass for a byte that is not UTF-8. */
static size_t cut_between_characters(const char *text, size_t at)
{
	for (size_t back = 0; back < 4; back++)
		if ((text[at - back] & 0xc0) != 0x80)
			return at - back;
	return at;
}

struct cmdline cmdline_make(const char *raw, size_t size, bool is_whole,
			    const struct redactor *redactor)
{
	CLEANUP(text_clear) struct text redacted = { 0 };

	if (redactor) {
		if (!is_whole || size > CMDLINE_REDACT_MAX_BYTES ||
		    !redact(redactor, raw, size, &redacted))
			return (struct cmdline){ .is_cut = true };
		raw = redacted.data;
		size = redacted.length;
	}
	if (size <= CMDLINE_MAX_BYTES)
		return (struct cmdline){ blob_new(raw, size), !is_whole };
	return (struct cmdline){ blob_new(raw, cut_between_characters(raw, CMDLINE_MAX_BYTES)),
				 true };
}
