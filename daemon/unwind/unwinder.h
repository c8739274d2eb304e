/*
 * `unwind = dwarf`. It keeps the rules of the pages of code that stacks have passed through, for
 * all subscriptions and processes. Rules that it lacks are fetched from the helper in the
 * background. All calls are for the loop.
 */
#pragma once

#include "base/worker.h"
#include "perf/drain.h"
#include "stack/stack.h"
#include "unwind/mapped_file.h"
#include "unwind/walk.h"

/* No sample waits for rules once it is this old. */
#define UNWIND_WAIT_MAX_NS (2 * NS_PER_S)

struct unwinder;

/* It takes at most one thread of worker, which must be freed first. Returns NULL without memory. */
struct unwinder *unwinder_new(struct drain *drain, struct worker *worker, int proc_fd);
void unwinder_free(struct unwinder *unwinder);

/*
 * Gives the chain its user frames, which hold until the next call. maps may be NULL, and tids is
 * that of struct mapped_file. Returns false if rules that lead further are on their way.
 */
bool unwinder_unwind(struct unwinder *unwinder, const struct sample *sample,
		     const struct maps *maps, const int32_t *tids, struct chain *chain);
