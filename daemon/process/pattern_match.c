/*
 * Runs a program over a text. A thread is one match in progress, and all threads advance together,
 * a byte at a time. Two threads at one instruction would behave alike, so only the one that
 * started first is kept. That limits the threads to the length of the program.
 */
#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "process/pattern_program.h"

struct thread {
	int index; /* of a CODE_BYTE instruction */
	uint32_t start;
};

struct matcher {
	const struct program *program;
	const uint8_t *text;
	size_t length, at;
	const bool *may_start; /* by position, or NULL for everywhere */
	int64_t budget;

	struct thread *threads, *spare; /* in the order of their starts */
	int count;
	uint32_t *visited, round; /* visited[index] == round: a thread at `at` has been there */

	bool *ends;        /* if not NULL, the end of every match is set here, and none is chosen */
	size_t start, end; /* of the best match so far; end is 0 while there is none */
};

static bool is_word(const struct matcher *matcher, size_t at)
{
	return at < matcher->length && (isalnum(matcher->text[at]) || matcher->text[at] == '_');
}

static bool anchor_holds(const struct matcher *matcher, char anchor)
{
	size_t at = matcher->at;

	switch (anchor) {
	case '^':
	case '`':
		return at == 0;
	case '$':
	case '\'':
		return at == matcher->length;
	case '<':
		return !is_word(matcher, at - 1) && is_word(matcher, at);
	case '>':
		return is_word(matcher, at - 1) && !is_word(matcher, at);
	default:
		return (is_word(matcher, at - 1) != is_word(matcher, at)) == (anchor == 'b');
	}
}

/* Follows forks, jumps and anchors from index, and adds a thread wherever a byte is wanted. */
static void add_threads(struct matcher *matcher, int index, uint32_t start)
{
	while (matcher->visited[index] != matcher->round) {
		const struct instruction *instruction = &matcher->program->code[index];

		matcher->visited[index] = matcher->round;
		matcher->budget--;
		switch (instruction->opcode) {
		case CODE_BYTE:
			if (matcher->at < matcher->length &&
			    instruction_accepts(instruction, matcher->text[matcher->at]))
				matcher->threads[matcher->count++] =
					(struct thread){ index, start };
			return;
		case CODE_FORK:
			add_threads(matcher, index + 1, start);
			index += instruction->target;
			break;
		case CODE_JUMP:
			index += instruction->target;
			break;
		case CODE_ANCHOR:
			if (!anchor_holds(matcher, instruction->anchor))
				return;
			index++;
			break;
		case CODE_MATCH:
			if (matcher->ends) {
				matcher->ends[matcher->at] = true;
			} else if (matcher->at > start) {
				matcher->start = start;
				matcher->end = matcher->at;
			}
			return;
		}
	}
}

/*
 * Returns the first position, from `at` on, whose next bytes fit program->prefix, or length. This
 * quickly rules out most of a text. Bit N of `fits` says that the last N + 1 bytes fit.
 */
static size_t next_candidate(const struct program *program, const uint8_t *text, size_t length,
			     size_t at)
{
	for (unsigned fits = 0; at < length + PREFIX_LENGTH - 1; at++) {
		fits = (2 * fits + 1) & program->prefix[at < length ? text[at] : PAST_THE_END];
		if (fits >> (PREFIX_LENGTH - 1))
			return at - (PREFIX_LENGTH - 1);
	}
	return length;
}

/* Returns the first position, from `at` on, at which a match may start, or the text's length. */
static size_t next_start(const struct matcher *matcher, size_t at)
{
	for (; at < matcher->length; at++) {
		while (matcher->may_start && at < matcher->length && !matcher->may_start[at])
			at++;
		at = next_candidate(matcher->program, matcher->text, matcher->length, at);
		if (!matcher->may_start || matcher->may_start[at])
			break;
	}
	return MIN(at, matcher->length);
}

/* Moves each thread over its byte. A thread that started after the best match cannot beat it. */
static void advance(struct matcher *matcher)
{
	struct thread *old = matcher->threads;
	int count = matcher->count;

	matcher->threads = matcher->spare;
	matcher->spare = old;
	matcher->count = 0;
	matcher->round++;
	matcher->at++;
	for (int i = 0; i < count && (!matcher->end || old[i].start <= matcher->start); i++)
		add_threads(matcher, old[i].index + 1, old[i].start);
}

/* Finds the leftmost-longest match that is not empty, from `at` on. */
static bool find_match(struct matcher *matcher, size_t at)
{
	matcher->end = 0;
	matcher->count = 0;
	for (size_t start = next_start(matcher, at); !matcher->end && matcher->budget >= 0;) {
		if (start == matcher->length)
			return false;
		matcher->at = start;
		matcher->round++;
		do {
			if (!matcher->end && matcher->at == start) {
				add_threads(matcher, 0, start);
				start = next_start(matcher, start + 1);
			}
			advance(matcher);
		} while (matcher->count && matcher->budget >= 0);
	}
	return matcher->budget >= 0;
}

static bool run(const struct pattern *pattern, const uint8_t *text, size_t length, bool *matched,
		int64_t *budget)
{
	size_t size = MAX(pattern->main.length, pattern->before.length);
	size_t thread_bytes = 2 * size * sizeof(struct thread),
	       visited_bytes = size * sizeof(uint32_t);
	CLEANUP(freep) char *memory = calloc(thread_bytes + visited_bytes + length + 1, 1);

	if (!memory)
		return false;

	struct matcher matcher = {
		.text = text,
		.length = length,
		.budget = *budget,
		.threads = (struct thread *)memory,
		.spare = (struct thread *)memory + size,
		.visited = (uint32_t *)(memory + thread_bytes),
	};

	if (pattern->before.length) {
		matcher.program = &pattern->before;
		matcher.ends = (bool *)(memory + thread_bytes + visited_bytes);
		find_match(&matcher, 0);
		matcher.may_start = TAKE(matcher.ends);
	}
	matcher.program = &pattern->main;
	for (size_t at = 0; find_match(&matcher, at); at = matcher.end)
		memset(matched + matcher.start, true, matcher.end - matcher.start);
	*budget = matcher.budget;
	return matcher.budget >= 0;
}

bool pattern_mark(const struct pattern *pattern, const char *text, size_t length, bool *matched,
		  int64_t *budget)
{
	const uint8_t *bytes = (const uint8_t *)text;

	if ((pattern->main.required && !memchr(text, pattern->main.required, length)) ||
	    next_candidate(&pattern->main, bytes, length, 0) == length ||
	    (pattern->before.length &&
	     next_candidate(&pattern->before, bytes, length, 0) == length))
		return true;
	return run(pattern, bytes, length, matched, budget);
}
