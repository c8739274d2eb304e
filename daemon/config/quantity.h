/* Numbers with units: "250", "4 MiB", "1.5s". */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum quantity {
	QUANTITY_COUNT,
	QUANTITY_BYTES,
	QUANTITY_NANOSECONDS,
};

/* The error says what is expected, limits included. */
int quantity_parse(enum quantity kind, const char *text, uint64_t min, uint64_t max, uint64_t *ret,
		   struct error *err);
