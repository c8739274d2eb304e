/* A sample and what is known of its task; or, with `end`, a pair. It is published or counted. */
#pragma once

#include "process/witness.h"

struct hit {
	const struct sample *sample;
	const struct sample *end; /* or NULL */
	struct answer answer;
};
