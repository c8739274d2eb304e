#include "ctl/base/output.h"
#include "ctl/sink/sink.h"
#include "ctl/view/print.h"

static void write_json(struct sink *sink, const struct tpd_record *record)
{
	output_line(record->json, record->length);
}

static void write_text(struct sink *sink, const struct tpd_record *record)
{
	print_record(stdout, record);
}

struct sink *sink_open_stdout(const struct ctl *ctl)
{
	return NEW(struct sink, .write = ctl->json ? write_json : write_text);
}
