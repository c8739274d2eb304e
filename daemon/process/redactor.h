/* Hides what the key `redact` matches in a process's arguments. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "base/text.h"

/* Characters, classes and operators in one expression, with its repeats written out. */
#define REDACT_SIZE_MAX 2048
#define REDACT_NESTING_MAX 64

/* A set of POSIX extended expressions, for one thread at a time. */
struct redactor;

/* *ret is NULL if there are no patterns. */
int redactor_new(const struct strv *patterns, struct redactor **ret, struct error *err);

/* It takes NULL too. */
void redactor_drop(struct redactor *redactor);

/* Appends raw, which has a NUL after each argument, to out. Returns false when out of memory. */
bool redactor_apply(const struct redactor *redactor, const char *raw, size_t size,
		    struct text *out);
