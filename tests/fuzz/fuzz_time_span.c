/* For any two lines as --since and --until: a span is in order, and fits SQLite's integers. */
#include "ctl/base/time_span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(freep) char *text = must(strndup((const char *)data, size));
	char *until = text, *since = strsep(&until, "\n");
	struct error error = { "" };
	struct time_span span;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	if (time_span_parse(since, until, 1798000000 * NS_PER_S, &span, &error)
		    ? !span.since_ns || span.since_ns > span.until_ns || span.until_ns > INT64_MAX
		    : !error.text[0])
		abort();
	return 0;
}
