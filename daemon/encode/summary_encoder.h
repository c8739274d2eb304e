/* Writes a summary's records and totals. */
#pragma once

#include "aggregate/summary.h"
#include "stack/ksyms.h"
#include "stream/channel.h"

struct summary_encoder;

/* May block. It borrows the summary. The caller frees *ret, also on failure. */
int summary_encoder_new(struct summary *summary, struct ksyms *ksyms, struct summary_encoder **ret,
			struct error *err);
void summary_encoder_free(struct summary_encoder *encoder);

/*
 * Publishes what was counted as the interval between the two times, as far as it passes `having`.
 * All of it is added to the totals.
 */
void summary_encoder_publish(struct summary_encoder *encoder, struct channel *channel,
			     uint64_t start_ns, uint64_t end_ns);

/* Appends the object of all the published intervals together. */
void summary_encoder_put_totals(struct summary_encoder *encoder, struct text *out);
