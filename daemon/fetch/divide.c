/* With `until = return`, one `fetch` serves two probes. */
#include "common/span.h"
#include "fetch/fetch.h"

/* `ret` after `->`, `.` or `as` is the name of a member or of a field. */
static bool uses_result(const char *at, const char *end)
{
	bool is_name = false;

	for (struct span word; at < end; at += MAX(word.length, 1)) {
		word = span_word(at);
		if (span_is(word, "ret") && !is_name)
			return true;
		if (*at != ' ' && *at != '\t')
			is_name = *at == '.' || *at == '>' || span_is(word, "as");
	}
	return false;
}

int fetch_divide(const struct strv *texts, struct strv *at_entry, struct strv *at_return)
{
	STRV_EACH(text, texts) {
		for (const char *item = text, *end; *item; item = end + !!*end) {
			end = strchrnul(item, ',');
			if (strv_add_n(uses_result(item, end) ? at_return : at_entry, item,
				       end - item) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}
