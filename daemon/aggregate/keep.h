/* The keys `keep` and `and`: a filter that the daemon runs on a hit's fields and context. */
#pragma once

#include "process/hit.h"
#include "source/source_list.h"

/* Each test of a field is compiled for each event that has the field. */
#define KEEP_FIELD_TESTS_MAX 65536

struct keep;

/* It borrows both. *ret stays NULL if spec has neither key, and the other calls accept that. */
int keep_new(const struct spec *spec, const struct source_list *sources, struct keep **ret,
	     struct error *err);
void keep_free(struct keep *keep);

/* The CONTEXT_* that its tests take. */
unsigned keep_context(const struct keep *keep);

/* Whether it tests the comm of a pair's end. */
bool keep_enriches_ends(const struct keep *keep);

/* Whether a hit's context has any part in the result. */
bool keep_reads_context(const struct keep *keep);

/*
 * end_comm is for a pair, and NULL where it is unknown. If hit->context is NULL, the result is
 * whether any context could let the hit pass.
 */
bool keep_test(const struct keep *keep, const struct hit *hit, const char *end_comm);
