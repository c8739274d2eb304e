/* Counts a subscription's hits by `by`, `sum` and `histogram`, and publishes each interval. */
#pragma once

#include "aggregate/hit.h"
#include "source/source_list.h"
#include "stream/channel.h"

struct summary;

/* May block. It borrows spec and source list. */
int summary_new(const struct spec *spec, const struct source_list *sources, struct ksyms *ksyms,
		struct summary **ret, struct error *err);
void summary_free(struct summary *summary);

/* The CONTEXT_* that its keys take. */
unsigned summary_context(const struct summary *summary);

/* Returns -EBADMSG, and counts nothing, for a hit that cannot be decoded. */
int summary_add(struct summary *summary, const struct hit *hit);
void summary_count(struct summary *summary, int cpu, uint64_t count);
void summary_lose(struct summary *summary, uint64_t count);

/* Publishes what was counted as the interval between the two times, and starts afresh. */
void summary_publish(struct summary *summary, struct channel *channel, uint64_t start_ns,
		     uint64_t end_ns);

/* Appends the object of all the published intervals together. */
void summary_put_totals(struct summary *summary, struct text *out);

/* Takes over the totals of an earlier summary, if that counted the same kind of thing for the same
 * readers. */
void summary_inherit(struct summary *summary, struct summary *from);
