/* verify. The library's parser keeps the ledgers, and this reports what it found. */
#include "ctl/base/output.h"
#include "ctl/sink/sink.h"
#include "ctl/view/table.h"

struct verify {
	struct sink sink;
	bool json;
	uint64_t records, gaps;
	json_object *ledgers;
};

static void verify_write(struct sink *sink, const struct tpd_record *record)
{
	struct verify *verify = (struct verify *)sink;

	verify->records++;
	verify->gaps += record->type == TPD_GAP;
	if (record->check == TPD_IN_ORDER)
		return;
	/*
	 * A forwarded record, which names its run, may fill a hole later. take_ledger() checks
	 * those.
	 */
	if (record->check == TPD_REPEAT || record->check == TPD_OUT_OF_TIME ||
	    tpd_record_json(record, "run", &(const char *){ NULL }) < 0)
		input_complain(sink->input, "line %" PRIu64 ": %s", record->line,
			       input_describe_check(record));
}

static void take_ledger(const struct tpd_ledger *ledger, void *userdata)
{
	struct verify *verify = userdata;

	if (ledger->first_seq == ledger->next_seq)
		return;

	json_object *entry = must(json_object_new_object());

	value_set_string(entry, "host", ledger->host);
	value_set_string(entry, "run", ledger->run);
	value_set_string(entry, "sub", ledger->sub);
	value_set_uint64(entry, "first_seq", ledger->first_seq);
	value_set_uint64(entry, "next_seq", ledger->next_seq);
	value_set_uint64(entry, "delivered", ledger->delivered);
	value_set_uint64(entry, "lost", ledger->lost);
	value_set_uint64(entry, "missing", ledger->missing);
	value_set_uint64(entry, "repeated", ledger->repeated);
	json_object_array_add(verify->ledgers, entry);
	if (ledger->missing)
		input_complain(verify->sink.input,
			       "%s%s%s: %" PRIu64 " neither delivered nor reported lost",
			       ledger->host, *ledger->host ? " " : "", ledger->sub,
			       ledger->missing);
}

static void print_json(const struct verify *verify, uint64_t problems)
{
	OWNED *verdict = must(json_object_new_object());

	value_set(verdict, "ok", json_object_new_boolean(problems == 0));
	value_set_uint64(verdict, "records", verify->records);
	value_set_uint64(verdict, "gaps", verify->gaps);
	value_set_uint64(verdict, "problems", problems);
	value_set(verdict, "ledgers", json_object_get(verify->ledgers));
	output_json(verdict);
}

static void print_text(const struct verify *verify, uint64_t problems)
{
	static const struct column columns[] = {
		{ "HOST", .drop_order = 1 },
		{ "RUN", .drop_order = 2 },
		{ .title = "SUBSCRIPTION" },
		{ "FIRST", .right = true, .drop_order = 3 },
		{ "DELIVERED", .right = true },
		{ "LOST", .right = true },
		{ "MISSING", .right = true },
		{ "REPEATED", .right = true },
		{ 0 },
	};
	static const char *const numbers[] = { "first_seq", "delivered", "lost", "missing",
					       "repeated" };
	CLEANUP(table_clear) struct table table = { .columns = columns };

	for (size_t i = 0; i < value_length(verify->ledgers); i++) {
		json_object *ledger = value_item(verify->ledgers, i);

		table_add(&table, "%s", value_string(ledger, "host"));
		table_add(&table, "%.8s", value_string(ledger, "run"));
		table_add(&table, "%s", value_string(ledger, "sub"));
		for (size_t n = 0; n < ARRAY_SIZE(numbers); n++)
			table_add(&table, "%" PRIu64, value_uint64(ledger, numbers[n]));
	}
	table_print(&table, stdout, terminal_size().columns);
	printf("%s%s. Records: %" PRIu64 ", gaps of unknown size: %" PRIu64 ", problems: %" PRIu64
	       "\n",
	       table.count ? "\n" : "", problems ? "FAILED" : "OK", verify->records, verify->gaps,
	       problems);
}

static int verify_close(struct sink *sink, int status)
{
	struct verify *verify = (struct verify *)sink;

	if (status)
		return status;
	verify->ledgers = must(json_object_new_array());
	tpd_parser_ledgers(sink->input->parser, take_ledger, verify);
	/* Even an idle stream has a hello, so an empty file is what a failed copy leaves. */
	if (!verify->records && !sink->input->problems)
		input_complain(sink->input, "there are no records");
	(verify->json ? print_json : print_text)(verify, sink->input->problems);
	json_object_put(verify->ledgers);
	return 0;
}

struct sink *sink_open_verify(const struct ctl *ctl)
{
	return NEW(struct verify, { verify_write, .close = verify_close }, .json = ctl->json);
}
