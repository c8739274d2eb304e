/*
 * Makes a process's arguments fit to publish: first redacted, then cut. Raw or not, arguments are
 * held as /proc has them, with a NUL after each but perhaps the last.
 */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "context/blob.h"

#define CMDLINE_MAX_BYTES (4 * KIB)
/* Matching can take the square of the length, and longer arguments are withheld. */
#define CMDLINE_REDACT_MAX_BYTES (32 * KIB)
/* In one expression, with {N} inside {M} as N times M. */
#define REDACT_REPEATS_MAX 2048

struct cmdline {
	struct blob *arguments; /* NULL if they are withheld */
	bool is_cut;
};

/* A set of POSIX extended expressions, for one thread at a time. */
struct redactor;

/* *ret is NULL if there are no patterns. */
int redactor_new(const struct strv *patterns, struct redactor **ret, struct error *err);

/* Both take NULL too. The last to drop it frees it. */
struct redactor *redactor_share(struct redactor *redactor);
void redactor_drop(struct redactor *redactor);

/*
 * redactor may be NULL. Without is_whole, more followed raw; a secret may then have lost the part
 * that makes it match, so a redactor withholds everything.
 */
struct cmdline cmdline_make(const char *raw, size_t size, bool is_whole,
			    const struct redactor *redactor);
