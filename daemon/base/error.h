/* A failure's explanation, for a person: the cause and, where there is one, the remedy. */
#pragma once

#include <errno.h>

#include "base/util.h"

struct error {
	char message[1024];
};

/* Fills err, which may be NULL, and returns -abs(code). In format, %m stands for code. */
int error_set(struct error *err, int code, const char *format, ...) PRINTF(3, 4);

/* Puts text in front of the message, and returns -abs(code). */
int error_prefix(struct error *err, int code, const char *format, ...) PRINTF(3, 4);

static inline int error_no_memory(struct error *err)
{
	error_set(err, ENOMEM, "out of memory");
	return -ENOMEM;
}
