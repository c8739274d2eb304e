/*
 * Walks NUL-terminated JSON text in place. It checks the text strictly and allocates nothing:
 * building a tree for each event would cost more than the daemon spends on making the event.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The text of one value, quotes and brackets included. */
struct json_span {
	const char *start, *end;
};

/* Tests a span against JSON text: SPAN_IS(name, "\"seq\""). */
#define SPAN_IS(span, literal)                                                                     \
	((span).end - (span).start == sizeof(literal) - 1 &&                                       \
	 memcmp((span).start, literal, sizeof(literal) - 1) == 0)

/* An iterator over the members of an object or the elements of an array. */
struct scan {
	struct json_span name, value; /* the current one; an element has no name */
	const char *at; /* in the end: past the closing bracket, or NULL for bad JSON */
	char closer;
	unsigned depth;
};

/* text starts with a bracket; anything else counts as bad JSON. */
struct scan scan_open(const char *text);
bool scan_next(struct scan *scan);

const char *scan_skip_space(const char *text);

/* Each of these fails as the tpd_record_*() functions do. */
int scan_find(const char *text, const char *path, struct json_span *ret);
int scan_uint64(struct json_span value, uint64_t *ret);
int scan_int64(struct json_span value, int64_t *ret);
int scan_string(struct json_span value, char *buffer, size_t size);

int scan_find_uint64(const char *text, const char *path, uint64_t *ret);
int scan_find_string(const char *text, const char *path, char *buffer, size_t size);
