#include "process/cmdline.h"

#include "base/cleanup.h"

/* Steps back from a cut inside a character, which would pass for a byte that is not UTF-8. */
static size_t cut_between_characters(const char *text, size_t at)
{
	for (size_t back = 0; back < 4; back++)
		if ((text[at - back] & 0xc0) != 0x80)
			return at - back;
	return at;
}

struct cmdline cmdline_make(const char *raw, size_t size, bool is_whole,
			    const struct redactor *redactor)
{
	CLEANUP(text_clear) struct text redacted = { 0 };

	if (redactor) {
		if (!is_whole || size > CMDLINE_REDACT_MAX_BYTES ||
		    !redactor_apply(redactor, raw, size, &redacted))
			return (struct cmdline){ .is_cut = true };
		raw = redacted.data;
		size = redacted.length;
	}
	if (size <= CMDLINE_MAX_BYTES)
		return (struct cmdline){ blob_new(raw, size), !is_whole };
	return (struct cmdline){ blob_new(raw, cut_between_characters(raw, CMDLINE_MAX_BYTES)),
				 true };
}
