/*
 * Makes a process's arguments fit to publish: first redacted, then cut. Raw or not, arguments are
 * held as /proc has them, with a NUL after each but perhaps the last.
 */
#pragma once

#include "base/blob.h"
#include "process/redactor.h"

#define CMDLINE_MAX_BYTES (4 * KIB)
/* Matching can take the square of the length, and longer arguments are withheld. */
#define CMDLINE_REDACT_MAX_BYTES (32 * KIB)

struct cmdline {
	struct blob *arguments; /* NULL if they are withheld */
	bool is_cut;
};

/*
 * redactor may be NULL. Without is_whole, more followed raw; a secret may then have lost the part
 * that makes it match, so a redactor withholds everything.
 */
struct cmdline cmdline_make(const char *raw, size_t size, bool is_whole,
			    const struct redactor *redactor);
