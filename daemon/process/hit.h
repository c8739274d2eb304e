/* A sample with its context; or, with `end`, a pair. It is what gets published or counted. */
#pragma once

#include "process/context.h"

struct hit {
	const struct sample *sample;
	const struct sample *end;      /* or NULL */
	const struct context *context; /* of `sample` */
};
