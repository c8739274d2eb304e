/* What a subscription asks for, as plain data. Nothing here has been checked against a kernel. */
#pragma once

#include <stdint.h>

#include "base/cpuset.h"
#include "base/error.h"
#include "base/strv.h"

#define SPEC_NAME_MAX 64
#define SPEC_KEYS_MAX 64
#define SPEC_KEY_NAMES_MAX 8
#define SPEC_TRIGGERS_MAX 32
/* In `trigger`, this name needs no subscription. */
#define SPEC_TRIGGER_MANUAL "manual"

enum {
	CONTEXT_PROCESS = 1 << 0,
	CONTEXT_CMDLINE = 1 << 1,
	CONTEXT_CGROUP = 1 << 2,
	CONTEXT_LOGIN = 1 << 3,
	CONTEXT_CWD = 1 << 4,
	CONTEXT_ANCESTORS = 1 << 5,
};

enum {
	STACK_KERNEL = 1 << 0,
	STACK_USER = 1 << 1,
};

enum {
	UNWIND_FP = 1 << 0,
	UNWIND_DWARF = 1 << 1,
};

/* A key that was not given is NULL, empty or 0, unless it has a default. */
struct spec {
	char name[SPEC_NAME_MAX + 1];
	char title[SPEC_NAME_MAX + 1]; /* a trace's name in the config text that it came from */
	char *file;                    /* NULL for a request */
	unsigned line;
	unsigned key_lines[SPEC_KEYS_MAX]; /* where each key of the key table was given, or 0 */
	unsigned *event_lines;             /* and each of the events */
	size_t event_line_count;

	struct strv events;
	char *filter;
	char *narrowing;     /* the key `and` */
	char *joined_filter; /* the two as one, where the kernel can run both; not a key */
	struct strv fields;
	struct strv
		fetch; /* a text for each time that it is given, with commas between its items */
	uint64_t frequency, sample_every, max_rate;
	uint64_t buffer_bytes, backlog_bytes;
	bool optional, enabled;
	struct strv optional_fields;
	struct strv readers;

	struct cpuset cpus;
	uint64_t pid;
	bool from_exec;
	char *cgroup, *unit;

	unsigned context, stack, unwind;
	uint64_t unwind_bytes;
	char *subject;
	struct strv redact;

	struct strv until, match;
	char *until_filter, *keep;
	uint64_t timeout_ns, min_duration_ns;

	uint64_t interval_ns;
	struct strv by;
	char *sum, *histogram, *having;

	struct strv triggers;
	uint64_t before_ns, after_ns, cooldown_ns;
};

/* file may be NULL. */
struct spec *spec_new(const char *name, const char *file, unsigned line);
struct spec *spec_copy(const struct spec *spec);
void spec_free(struct spec *spec);

/* Parses and stores one key. A key may be given once, apart from `event`, `fetch` and `redact`. */
int spec_set(struct spec *spec, const char *key, const char *value, unsigned line,
	     struct error *err);

/* Forgets a key, so that it can be set afresh. */
void spec_unset(struct spec *spec, const char *key);

/* Checks the keys against each other, once all are set. The error is located. */
int spec_validate(const struct spec *spec, struct error *err);

/* Sets joined_filter. `and` must have been given. Returns false without memory. */
bool spec_join_filters(struct spec *spec);

/* What the kernel has to test, and the `and` that is left to the daemon. Each may be NULL. */
const char *spec_kernel_filter(const struct spec *spec);
const char *spec_daemon_filter(const struct spec *spec);

/* Compares what the two ask for, and not where they were written. */
bool spec_equal(const struct spec *a, const struct spec *b);

/* Whether the totals of a summary with one spec can go on under the other. */
bool spec_counts_the_same(const struct spec *a, const struct spec *b);

/*
 * Puts "FILE:LINE: key: " in front of the message, or just the key for a request. The line is the
 * section's if key is NULL or was not given. Returns -abs(code).
 */
int spec_locate(const struct spec *spec, const char *key, int code, struct error *err);
int spec_locate_event(const struct spec *spec, size_t index, int code, struct error *err);

/* Each returns -EINVAL with a located reason: for key, or for the first of keys that was given. */
int spec_refuse(const struct spec *spec, const char *key, const char *reason, struct error *err);
int spec_refuse_any(const struct spec *spec, const char *const *keys, const char *reason,
		    struct error *err);

/* Whether it has `interval` alone, and so needs nothing but the number of hits. */
bool spec_only_counts(const struct spec *spec);

/* Whether each of its events is paired with its own return. */
bool spec_until_return(const struct spec *spec);

/* Whether it has `unwind = dwarf`. In a build without that, an optional subscription gets fp. */
bool spec_unwinds(const struct spec *spec);
