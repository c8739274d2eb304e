#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int error_set(struct error *err, int code, const char *format, ...)
{
	va_list arguments;

	if (err) {
		errno = abs(code);
		va_start(arguments, format);
		vsnprintf(err->message, sizeof(err->message), format, arguments);
		va_end(arguments);
	}
	return -abs(code);
}

int error_prefix(struct error *err, int code, const char *format, ...)
{
	va_list arguments;

	if (err) {
		struct error cause = *err;

		va_start(arguments, format);
		vsnprintf(err->message, sizeof(err->message), format, arguments);
		va_end(arguments);
		size_t used = strlen(err->message);
		size_t size = strnlen(cause.message, sizeof(err->message) - used - 1);

		memcpy(err->message + used, cause.message, size);
		err->message[used + size] = '\0';
	}
	return -abs(code);
}
