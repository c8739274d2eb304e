/*
 * The input is the value of `keep`, `and` and `having`, and also the record that they are run on.
 * A hit that is discarded by its fields alone must fail with its context too.
 */
#include "../unit/formats.h"
#include "aggregate/having.h"
#include "aggregate/keep.h"
#include "base/cleanup.h"

#define RECORD_BYTES 128

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_error(const struct error *err)
{
	if (!strstr(err->message, ": column "))
		abort();
}

static void try_keep(const struct spec *spec, const struct source_list *sources, const void *raw)
{
	struct sample start = { .pid = 7, .tid = 7, .raw = raw, .raw_size = RECORD_BYTES };
	struct sample end = { .time_ns = 9, .event = 1, .raw = raw, .raw_size = RECORD_BYTES };
	struct context context = { .task = { blob_new("sh", 2), .has_ids = true } };
	struct keep *keep = NULL;
	struct error err;

	if (keep_new(spec, sources, &keep, &err) < 0)
		check_error(&err);
	else if (spec->until.count)
		keep_test(keep, &(struct hit){ &start, &end, &context }, "sh");
	for (; !spec->until.count && start.event < sources->count; start.event++)
		if (keep_test(keep, &(struct hit){ &start, NULL, &context }, NULL) &&
		    !keep_test(keep, &(struct hit){ .sample = &start }, NULL))
			abort();
	keep_free(keep);
	ref_drop(context.task.comm);
}

static void try_having(const struct spec *spec)
{
	struct having *having = NULL;
	struct error err;

	if (having_new(spec, &having, &err) < 0)
		check_error(&err);
	having_passes_table(having, &(struct group_table){ .count = 3 });
	having_free(having);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct source_item items[2];
	CLEANUP(freep) char *text = strndup((const char *)data, size);
	char name[] = "sig", *names[] = { name };
	uint8_t raw[RECORD_BYTES] = { 0 };
	struct source_list events = { items, .start_count = 2, .count = 2 };
	struct source_list pairs = { items, .start_count = 1, .count = 2 };

	if (!items[0].source.format &&
	    (format_parse("fuzz:event", EVENT_FORMAT, &items[0].source.format, NULL) < 0 ||
	     format_parse(SYSCALL_NAME, SYSCALL_FORMAT, &items[1].source.format, NULL) < 0))
		abort();
	memcpy(raw, data, MIN(size, sizeof(raw)));
	try_keep(&(struct spec){ .keep = text, .subject = name }, &events, raw);
	try_keep(&(struct spec){ .keep = text, .until = { names, 1 } }, &pairs, raw);
	try_keep(&(struct spec){ .narrowing = text, .until = { names, 1 } }, &pairs, raw);
	try_having(&(struct spec){ .having = text, .sum = name, .histogram = name });
	return 0;
}
