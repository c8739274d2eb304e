/* Writes a subscription's event records, straight into its backlog. */
#pragma once

#include "process/hit.h"
#include "source/source_list.h"
#include "stack/ksyms.h"
#include "stream/recorder.h"

struct encoder;

/*
 * May block. It borrows the source list. In a pid namespace, pid 0 stands for any task outside it,
 * and is published as null.
 */
int encoder_new(const struct spec *spec, const struct source_list *sources, struct ksyms *ksyms,
		bool in_pid_namespace, struct encoder **ret, struct error *err);
void encoder_free(struct encoder *encoder);

/* Refuses a name in `fields` that no event has, as encoder_new() does. */
int encoder_check_fields(const struct spec *spec, const struct source_list *sources,
			 struct error *err);

/* The first step for each hit. Returns the most bytes that its record can take. */
size_t encoder_prepare(struct encoder *encoder, const struct hit *hit);

/* The hit takes the channel's next seq: as an event or, if it cannot be decoded, as a loss. */
void encoder_publish(struct encoder *encoder, struct channel *channel, const struct hit *hit,
		     size_t max_bytes);

/* In place of that: gives it to a flight recorder. */
void encoder_hold(struct encoder *encoder, struct recorder *recorder, const struct hit *hit,
		  size_t max_bytes);
