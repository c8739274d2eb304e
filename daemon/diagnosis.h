/* The first half of --self-test: what about this host could stand in the daemon's way. */
#pragma once

#include <stdbool.h>

#include "source/tracefs.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* some feature will not work */
	VERDICT_FAILED,
};

/* Prints one line of the report. Returns whether it is not a failure. */
bool diagnosis_print(enum verdict verdict, const char *subject, const char *format, ...)
	PRINTF(3, 4);

/* Prints a line for each finding, and returns whether the daemon can run. *ret may stay NULL. */
bool diagnosis_run(const char *tracefs_dir, struct tracefs **ret);
