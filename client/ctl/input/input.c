#include "ctl/input/input.h"

#define PROBLEMS_SHOWN 20

void input_erase_progress(struct input *input)
{
	if (input->progress_shown) {
		fputs("\r\033[K", stderr);
		fflush(stderr);
	}
	input->progress_shown = false;
}

void input_complain(struct input *input, const char *format, ...)
{
	char problem[1024];

	if (++input->problems > PROBLEMS_SHOWN + 1)
		return;
	VFORMAT(problem, format);
	input_erase_progress(input);
	notify("%s: %s", input->name,
	       input->problems > PROBLEMS_SHOWN ? "further problems are not listed" : problem);
}

void input_explain_feedback(const struct tpd_record *record)
{
	char type[16];

	if (record->type == TPD_UNKNOWN &&
	    tpd_record_string(record, "type", type, sizeof(type)) > 0 &&
	    strcmp(type, "feedback") == 0)
		notify("feedback loop: this output causes the events of %s, so they now come once "
		       "a second; leave out the programs that handle it, with a filter such as "
		       "COMM != \"jq\"",
		       record->sub);
}

const char *input_describe_check(const struct tpd_record *record)
{
	static const char *const faults[] = {
		[TPD_FILLS_HOLE] = "comes behind its successors",
		[TPD_REPEAT] = "is repeated",
		[TPD_OUT_OF_TIME] = "is older than the event before it, and not marked late",
	};
	static char text[768];
	char skipped[80];
	bool hole = record->check == TPD_AFTER_HOLE;

	snprintf(skipped, sizeof(skipped), "to %" PRIu64 " skipped, with no loss reported",
		 record->seq - 1);
	snprintf(text, sizeof(text), "%s%s%s: seq %" PRIu64 " %s", record->host,
		 *record->host ? " " : "", record->sub, hole ? record->expected_seq : record->seq,
		 hole ? skipped : faults[record->check]);
	return text;
}

#ifndef HAVE_NATS
struct input *input_open_nats(const struct nats_config *config, char **subs,
			      const struct cursor_file *cursor, uint64_t start_ns)
{
	notify(NATS_LEFT_OUT);
	return NULL;
}
#endif

#ifndef HAVE_SQLITE
struct input *input_open_history(const struct selection *selection)
{
	notify(HISTORY_LEFT_OUT);
	return NULL;
}

struct input *input_open_history_then_daemon(const struct ctl *ctl,
					     const struct selection *selection,
					     json_object **ret_stored_subs)
{
	return NULL;
}
#endif
