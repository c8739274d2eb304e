#include <inttypes.h>

#include "ctl/base/args.h"
#include "ctl/base/terminal.h"
#include "ctl/base/value.h"
#include "ctl/input/file.h"
#include "ctl/input/input.h"
#include "ctl/view/table.h"

struct verify {
	struct saved saved;
	uint64_t records, gaps;
	json_object *ledgers;
};

static void take(const struct tpd_record *record, void *userdata)
{
	struct verify *verify = userdata;

	verify->records++;
	verify->gaps += record->type == TPD_GAP;
	if (record->check == TPD_IN_ORDER)
		return;
	/* A broker may store a record behind its successors, so its holes are judged at the end. */
	if (record->check != TPD_REPEAT && record->check != TPD_OUT_OF_TIME &&
	    tpd_record_json(record, "run", &(const char *){ NULL }) >= 0)
		return;

	CLEANUP(freep) char *fault = input_describe_check(record);
	CLEANUP(freep) char *problem = xasprintf("line %" PRIu64 ": %s", record->line, fault);

	saved_complain(&verify->saved, problem);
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
	value_set(entry, "first_seq", json_object_new_uint64(ledger->first_seq));
	value_set(entry, "next_seq", json_object_new_uint64(ledger->next_seq));
	value_set(entry, "delivered", json_object_new_uint64(ledger->delivered));
	value_set(entry, "lost", json_object_new_uint64(ledger->lost));
	value_set(entry, "missing", json_object_new_uint64(ledger->missing));
	value_set(entry, "repeated", json_object_new_uint64(ledger->repeated));
	json_object_array_add(verify->ledgers, entry);
	if (ledger->missing) {
		CLEANUP(freep)
		char *problem = xasprintf("%s%s%s: %" PRIu64 " neither delivered nor reported lost",
					  ledger->host, *ledger->host ? " " : "", ledger->sub,
					  ledger->missing);

		saved_complain(&verify->saved, problem);
	}
}

static void print_json(const struct verify *verify)
{
	OWNED *verdict = must(json_object_new_object());

	value_set(verdict, "ok", json_object_new_boolean(verify->saved.problems == 0));
	value_set(verdict, "records", json_object_new_uint64(verify->records));
	value_set(verdict, "gaps", json_object_new_uint64(verify->gaps));
	value_set(verdict, "problems", json_object_new_uint64(verify->saved.problems));
	value_set(verdict, "ledgers", json_object_get(verify->ledgers));
	puts(value_json(verdict));
}

static void print_text(const struct verify *verify)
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
	       table.count ? "\n" : "", verify->saved.problems ? "FAILED" : "OK", verify->records,
	       verify->gaps, verify->saved.problems);
}

static int run(struct ctl *ctl)
{
	OWNED *ledgers = must(json_object_new_array());
	int status = args_parse(ctl, &(struct syntax){ .min_operands = 1, .max_operands = 1 });
	struct verify verify = {
		.saved = { ctl->args[0], take, take_ledger, .userdata = &verify },
		.ledgers = ledgers,
	};

	if (!status)
		status = saved_read(&verify.saved);
	if (status)
		return status;
	/* Even an idle stream has its hello, so this is what a failed copy leaves. */
	if (!verify.records && !verify.saved.problems)
		saved_complain(&verify.saved, "there are no records");
	if (ctl->json)
		print_json(&verify);
	else
		print_text(&verify);
	return verify.saved.problems > 0;
}

const struct command command_verify = {
	"verify", "FILE", "Check that a saved stream adds up",
	"Every number of every subscription must be delivered or reported lost, once, and\n"
	"events must be in time order. Otherwise the exit status is 1. Losses and gaps\n"
	"that the daemon reported are counted, and are no failure. - is standard input.\n",
	run
};
