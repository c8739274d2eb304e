/* Hides what the key `redact` matches in a process's arguments. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "base/text.h"

/* A set of patterns; see pattern.h. Several threads may apply it at once. */
struct redactor;

/* *ret is NULL if there are no patterns. */
int redactor_new(const struct strv *patterns, struct redactor **ret, struct error *err);

/* It takes NULL too. */
void redactor_free(struct redactor *redactor);

/*
 * Appends raw, which has a NUL after each argument, to out. The time is at most linear in size.
 * Returns false if it needs more time than that, or memory; the arguments must then be withheld.
 */
bool redactor_apply(const struct redactor *redactor, const char *raw, size_t size,
		    struct text *out);
