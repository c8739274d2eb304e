/* The members of a JSON object, as spans of its text. It allocates nothing, unlike a tree. */
#pragma once

#include "lib/scan.h"

/* This is more than an event has fields. Any further members are left out. */
#define MEMBERS_MAX 640

struct member {
	struct json_span name, value;
	bool is_taken; /* It has been shown, or is not to be. */
};

struct members {
	size_t count;
	struct member list[MEMBERS_MAX];
};

/* The value of what is absent. */
#define SPAN_NONE ((struct json_span){ 0 })

#define SPAN_OF(literal) ((struct json_span){ literal, &(literal)[sizeof(literal) - 1] })

static inline size_t span_length(struct json_span span)
{
	return span.start ? span.end - span.start : 0;
}

static inline bool span_equal(struct json_span a, struct json_span b)
{
	return a.start && b.start && a.end - a.start == b.end - b.start &&
	       memcmp(a.start, b.start, a.end - a.start) == 0;
}

/* Whether it is absent, null, or an empty string or array. */
static inline bool span_is_empty(struct json_span value)
{
	return !value.start || *value.start == 'n' ||
	       (span_length(value) == 2 && (*value.start == '"' || *value.start == '['));
}

/* What is no object has no members. */
static inline void members_read(struct members *members, struct json_span object)
{
	members->count = 0;
	if (!object.start || *object.start != '{')
		return;
	for (struct scan scan = scan_open(object.start);
	     members->count < MEMBERS_MAX && scan_next(&scan);)
		members->list[members->count++] = (struct member){ scan.name, scan.value, false };
}

#define MEMBERS_FOR(each, members)                                                                 \
	for (struct member * (each) = (members)->list;                                             \
	     (each) < (members)->list + (members)->count; (each)++)

/* The name has its quotes. */
static inline struct json_span members_find(struct members *members, struct json_span name,
					    bool takes)
{
	MEMBERS_FOR(member, members) {
		if (span_equal(member->name, name)) {
			member->is_taken |= takes;
			return member->value;
		}
	}
	return SPAN_NONE;
}

#define members_get(members, name) members_find(members, SPAN_OF("\"" name "\""), false)
#define members_take(members, name) members_find(members, SPAN_OF("\"" name "\""), true)
