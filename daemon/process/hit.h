/* A sample with its context; or, with `end`, a pair. It is what gets published or counted. */
#pragma once

#include "process/context.h"

struct hit {
	const struct sample *sample;
	const struct sample *end;      /* or NULL */
	const struct context *context; /* of `sample` */
};

/* A pair is stamped at its end. */
static inline uint64_t hit_time_ns(const struct hit *hit)
{
	return (hit->end ?: hit->sample)->time_ns;
}
