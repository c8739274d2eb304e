/*
 * The first line of the input is a filter for --keep, and the rest is a stream. An event passes
 * either the filter or its negation, and what is left of a summary is JSON.
 */
#include "ctl/input/keep.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_record(const struct tpd_record *record, struct filter *keep,
			 struct filter *opposite)
{
	const struct tpd_record *kept = keep->apply(keep, record);
	int64_t pid, wanted;

	if (record->type != TPD_EVENT && record->type != TPD_SUMMARY && kept != record)
		abort();
	if (kept && (strlen(kept->json) != kept->length ||
		     tpd_record_json(kept, "type", &(const char *){ NULL }) < 0))
		abort();
	if (record->type != TPD_EVENT)
		return;
	if (opposite && !kept == !opposite->apply(opposite, record))
		abort();
	/* An index must not hide an event that passes. */
	if (kept && keep_requires_number(keep, "pid", &wanted) &&
	    keep_read_number(record, "pid", &pid) && pid != wanted)
		abort();
}

static void close_filter(struct filter *filter)
{
	if (filter)
		filter->close(filter);
	free(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *newline = memchr(data, '\n', size);
	size_t length = newline ? (size_t)(newline - data) : size;
	CLEANUP(freep) char *text = must(strndup((const char *)data, length));
	CLEANUP(freep) char *negation = xasprintf("not (%s)", text);
	struct error error;
	struct filter *keep = keep_parse(text, &error);

	if (!keep)
		return 0;

	struct filter *opposite = keep_parse(negation, &error);
	struct tpd_parser *parser = must(tpd_parser_open());
	const struct tpd_record *record;
	static FILE *silence;
	FILE *saved = stderr;

	tpd_parser_feed(parser, data + length, size - length);
	tpd_parser_finish(parser);
	for (enum tpd_state state; (state = tpd_parser_read(parser, &record)) != TPD_END;)
		if (state == TPD_OK)
			check_record(record, keep, opposite);
	tpd_parser_close(parser);

	/* Closing a filter tells of the names that no record had. */
	stderr = silence = silence ?: must(fopen("/dev/null", "we"));
	close_filter(keep);
	close_filter(opposite);
	stderr = saved;
	return 0;
}
