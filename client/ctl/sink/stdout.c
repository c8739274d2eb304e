#include "ctl/base/output.h"
#include "ctl/sink/sink.h"
#include "ctl/view/print.h"

static void write_json(struct sink *sink, const struct tpd_record *record)
{
	/* The daemon escapes its own records. Those in a file or in NATS may come from anywhere. */
	output_line(record->json, record->length, sink->input->parser);
}

static void write_text(struct sink *sink, const struct tpd_record *record)
{
	print_record(stdout, record);
}

struct sink *sink_open_stdout(const struct ctl *ctl)
{
	print_set_style((struct print_style){
		ctl->verbose, isatty(STDOUT_FILENO) || getenv("COLUMNS"), ctl->asked_fields });
	return NEW(struct sink, .write = ctl->json ? write_json : write_text);
}
