/*
 * The input is a filter, and also the record that it is run on. What the compiler writes must be
 * a filter too and, for an ordinary tracepoint, one with the same result.
 */
#include <string.h>

#include "../unit/formats.h"
#include "base/cleanup.h"
#include "filter/filter.h"

#define RECORD_BYTES 128

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns 0 or 1, or a negative errno if the daemon cannot run the filter. */
static int run(const struct event_format *format, const char *text, const uint8_t *raw,
	       struct error *err)
{
	struct predicate *predicate;

	int r = predicate_new(format, text, &predicate, err);
	if (r < 0)
		return r;
	r = predicate_test(predicate, raw, RECORD_BYTES, &(struct predicate_task){ "7zsh", 1 });
	predicate_free(predicate);
	return r;
}

static void try_filter(const struct event_format *format, const char *text, const uint8_t *raw,
		       bool compare)
{
	CLEANUP(freep) char *compiled = NULL;
	struct error err;

	if (filter_compile(format, text, &compiled, &err) < 0) {
		if (strncmp(err.message, "column ", strlen("column ")) != 0)
			abort();
		return;
	}
	filter_has_warning(format, text, &err);
	int before = run(format, text, raw, &err), after = run(format, compiled, raw, &err);

	if (strlen(compiled) > FILTER_KERNEL_MAX)
		abort();
	/* The compiler's own parentheses may pass the limit on nesting, which the kernel lacks. */
	if (before >= 0 &&
	    (after < 0 ? !strstr(err.message, "nesting") : compare && before != after))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct event_format *event, *call;
	CLEANUP(freep) char *text = strndup((const char *)data, size);
	uint8_t raw[RECORD_BYTES] = { 0 };

	if (!event && (format_parse("fuzz:event", EVENT_FORMAT, &event, NULL) < 0 ||
		       format_parse(SYSCALL_NAME, SYSCALL_FORMAT, &call, NULL) < 0))
		abort();
	memcpy(raw, data, MIN(size, sizeof(raw)));
	try_filter(event, text, raw, true);
	try_filter(call, text, raw, false);
	return 0;
}
