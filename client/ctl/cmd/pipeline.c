/*
 * Each round reads what the input has ready, flushes the sink, and only then moves the cursor. So
 * the cursor never passes a record that has not arrived. While a destination is away nothing more
 * is read: the daemon's backlog is the queue, and the daemon reports what falls off its end.
 */
#include "ctl/cmd/pipeline.h"

#include "ctl/base/output.h"
#include "ctl/base/wait.h"
#include "ctl/net/backoff.h"

/* In a flood the input is never empty, so a round also ends after this many records. */
#define RECORDS_PER_ROUND 16384

/* Returns the input's last state, which is TPD_OK if the round ended for another reason. */
static enum tpd_state read_records(struct pipeline *pipeline)
{
	for (unsigned i = 0;
	     i < RECORDS_PER_ROUND && !batch_is_full(pipeline->batch) && !output_broken(); i++) {
		const struct tpd_record *record;
		enum tpd_state state = pipeline->input->read(pipeline->input, &record);

		if (state != TPD_OK)
			return state;
		for (struct filter *each = pipeline->filters; each && record; each = each->next)
			record = each->apply(each, record);
		if (!record)
			continue;
		if (pipeline->sink->write)
			pipeline->sink->write(pipeline->sink, record);
		else
			batch_add(pipeline->batch, record);
		if ((record->type == TPD_EVENT || record->type == TPD_SUMMARY) &&
		    ++pipeline->count == pipeline->max_count)
			return TPD_END;
		if (record->type == TPD_BYE && pipeline->ends_at_bye)
			return TPD_END;
		/* A hello ends its round, so that flush() can save the starting point. */
		if (pipeline->sink->deliver &&
		    (record->type == TPD_HELLO || pipeline->sink->takes_single_records))
			break;
	}
	return TPD_OK;
}

/* Tries until the batch is delivered, and then clears it. A stop signal leaves it as it is. */
static void deliver(struct pipeline *pipeline)
{
	struct sink *sink = pipeline->sink;
	struct error reported = { "" };
	uint64_t pause_ns = 0;

	while (!sink->deliver(sink, pipeline->batch)) {
		if (strcmp(reported.text, sink->error.text) != 0)
			notify("waiting for %s: %s", pipeline->destination, sink->error.text);
		reported = sink->error;

		uint64_t retry_ns = backoff_next_ns(&pause_ns);

		for (retry_ns = MAX(retry_ns, sink->retry_ns); clock_mono_ns() < retry_ns;) {
			if (wait_stop_signal())
				return;
			cursor_file_advance(&pipeline->cursor, NULL);
			wait_for(-1, 0, MIN(retry_ns, cursor_file_due_ns(&pipeline->cursor)));
		}
	}
	if (reported.text[0])
		notify("delivering to %s", pipeline->destination);
	if (sink->delay_ns)
		sink->hold_until_ns = clock_mono_ns() + sink->delay_ns;
	batch_clear(pipeline->batch);
}

static int flush(struct pipeline *pipeline)
{
	struct batch *batch = pipeline->batch;
	int status = output_flush();

	if (pipeline->cursor.path || batch->count)
		batch->cursor = pipeline->input->cursor(pipeline->input);
	/* Save the start first, or a restart before the first delivery would skip records. */
	if (batch->count && !pipeline->cursor.text)
		cursor_file_advance(&pipeline->cursor, batch->cursor);
	if (batch->count)
		deliver(pipeline);
	if (!batch->count && !output_broken())
		cursor_file_advance(&pipeline->cursor, batch->cursor);
	return status;
}

static int loop(struct pipeline *pipeline)
{
	uint64_t end_ns = wait_deadline(pipeline->duration_ns);
	struct sink *sink = pipeline->sink;

	for (;;) {
		enum tpd_state state = read_records(pipeline);

		if (state == TPD_NEED_DATA && pipeline->batch->count &&
		    clock_mono_ns() < sink->hold_until_ns) {
			cursor_file_advance(&pipeline->cursor, NULL);
			pipeline->input->wait(
				pipeline->input,
				MIN(sink->hold_until_ns, cursor_file_due_ns(&pipeline->cursor)));
			continue;
		}

		int status = flush(pipeline);

		if (status || state == TPD_ERROR)
			return EXIT_FAILURE;
		if (state == TPD_END || pipeline->batch->count || output_broken() ||
		    clock_mono_ns() >= end_ns)
			return 0;
		if (state != TPD_NEED_DATA)
			continue;

		uint64_t wake_ns = sink->idle ? sink->idle(sink) : WAIT_FOREVER;

		wake_ns = MIN(wake_ns, cursor_file_due_ns(&pipeline->cursor));
		pipeline->input->wait(pipeline->input, MIN(end_ns, wake_ns));
	}
}

int pipeline_run(struct pipeline *pipeline)
{
	CLEANUP(freep) struct batch *batch = pipeline->batch = must(calloc(1, sizeof(*batch)));
	CLEANUP(freep) struct input *input = pipeline->input;
	CLEANUP(freep) struct sink *sink = pipeline->sink;

	if (sink)
		sink->input = input;

	int status = input && sink ? loop(pipeline) : EXIT_FAILURE;

	batch_clear(batch);
	status |= cursor_file_close(&pipeline->cursor);
	for (struct filter *filter; (filter = pipeline->filters); free(filter)) {
		pipeline->filters = filter->next;
		filter->close(filter);
	}
	if (sink && sink->close)
		status = sink->close(sink, status);
	status |= output_flush();

	int closed = input ? input->close(input) : 0;

	return status || (input && input->problems) ? EXIT_FAILURE : closed;
}
