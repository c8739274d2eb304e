#include "process/redactor.h"

#include <regex.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

struct redactor {

	size_t count;
	regex_t patterns[];
};

/* Returns the last character of the bracket expression that opens at `at`. */
static const char *bracket_end(const char *at)
{
	at += 1 + (at[1] == '^');
	for (at += *at == ']'; *at && *at != ']'; at++) {
		const char *close = at[0] == '[' && at[1] && strchr(":.=", at[1])
					    ? strstr(at + 2, (char[]){ at[1], ']', '\0' })
					    : NULL;

		if (close)
			at = close + 1;
	}
	return *at ? at : at - 1;
}

/* How many copies the compiler makes of what a repeat follows. Leaves *at on the repeat's end. */
static uint64_t count_copies(const char **at)
{
	char *end;

	if (**at != '{')
		return **at == '+' ? 2 : 1;

	uint64_t least = strtoul(*at + 1, &end, 10), most = 0;
	bool is_range = *end == ',';

	if (is_range)
		most = strtoul(end + 1, &end, 10);
	*at = *end == '}' ? end : end - 1;
	return MIN(most ?: least, REDACT_SIZE_MAX) + (is_range && !most) ?: 1;
}

/*
 * The compiler writes each repeat out and recurses into each group, with no limit of its own, and
 * a back-reference can take exponential time to match.
 */
static int check_cost(const char *pattern, struct error *err)
{
	uint64_t size = 0, last_start = 0, group_starts[REDACT_NESTING_MAX];
	size_t depth = 0;

	for (const char *at = pattern; *at; at++) {
		if (at[0] == '\\' && at[1] >= '1' && at[1] <= '9')
			return error_set(err, EINVAL,
					 "'%.200s' has a back-reference; write the text out",
					 pattern);
		if (*at == '(' && depth == REDACT_NESTING_MAX)
			return error_set(err, E2BIG, "'%.200s' nests deeper than the limit of %d",
					 pattern, REDACT_NESTING_MAX);
		if (strchr("*?+{", *at))
			size = last_start + (size - last_start) * count_copies(&at);
		else if (*at == ')' && depth)
			last_start = group_starts[--depth];
		else if (*at == '(')
			last_start = group_starts[depth++] = size;
		else {
			last_start = size;
			at = *at == '[' ? bracket_end(at) : at + (at[0] == '\\' && at[1]);
		}
		if (++size > REDACT_SIZE_MAX)
			return error_set(err, E2BIG,
					 "'%.200s' multiplies out to more than the limit of %d "
					 "items; use * for long repeats, or split it",
					 pattern, REDACT_SIZE_MAX);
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

void redactor_drop(struct redactor *redactor)
{
	if (!redactor)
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
bool redactor_apply(const struct redactor *redactor, const char *raw, size_t size, struct text *out)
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
