/* Holds starts until their ends come. Samples must be given in time order. It reads no clock. */
#pragma once

#include "process/hit.h"
#include "source/source_list.h"

#define PAIRS_MAX 65536
#define PAIRS_MAX_BYTES (64 * MIB)

struct pairs;

/* What became of starts that found no end. */
struct pair_counts {
	uint64_t open;
	uint64_t unmatched; /* replaced by a later start, or given up because events were lost */
	uint64_t expired;   /* older than the timeout */
	uint64_t dropped;   /* to keep within the limits */
};

/* It borrows both. */
int pairs_new(const struct spec *spec, const struct source_list *sources, struct pairs **ret,
	      struct error *err);
void pairs_free(struct pairs *pairs);

/* Whether an end needs its task's comm. */
bool pairs_enrich_ends(const struct pairs *pairs);

/* The CONTEXT_* that the keys take. */
unsigned pairs_context(const struct pairs *pairs);

/* Whether a start and its end are always in one thread. */
bool pairs_stay_in_thread(const struct pairs *pairs);

/* Whether `match` names a field whose value no later start has again. */
bool pairs_have_unique_keys(const struct pairs *pairs);

/* Copies the hit. Both return -EBADMSG for a sample that cannot be decoded. */
int pairs_start(struct pairs *pairs, const struct hit *start);

/*
 * Returns 1 and fills pair if end closes one that passes `min_duration`, and 0
 * otherwise. The pair holds until the next call.
 */
int pairs_end(struct pairs *pairs, const struct hit *end, struct hit *pair);

/* Events from now until until_ns may be missing, so no start so far or until then gets an end. */
void pairs_distrust(struct pairs *pairs, uint64_t until_ns);

/* Gives up the starts that have timed out. Returns when the next one will, or 0. */
uint64_t pairs_expire(struct pairs *pairs, uint64_t now_ns);

struct pair_counts *pairs_counts(struct pairs *pairs);
