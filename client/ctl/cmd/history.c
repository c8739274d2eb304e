#include "ctl/base/args.h"
#include "ctl/cmd/pipeline.h"
#include "ctl/history/sql.h"
#include "ctl/input/keep.h"

static int run(struct ctl *ctl)
{
	const char *directory = NULL, *since = NULL, *until = NULL, *keep = NULL, *sql = NULL;
	struct pipeline pipeline = { 0 };
	bool as_tree = false;
	const struct arg options[] = {
		{ "dir", .text = &directory },
		{ "since", .text = &since },
		{ "until", .text = &until },
		{ "keep", .text = &keep },
		{ "count", .number = &pipeline.max_count },
		{ "tree", .flag = &as_tree },
		{ "sql", .text = &sql },
		{ 0 },
	};

	args_parse(ctl, &(struct syntax){ options, .max_operands = ANY_NUMBER });

	struct selection selection = { selection_named_directory(directory) ?: HISTORY_SYSTEM_DIR,
				       ctl->args, .span = time_span_from_args(ctl, since, until) };

	if (sql && (keep || as_tree || pipeline.max_count))
		usage_error(ctl,
			    "--sql cannot go with --keep, --count or --tree; use WHERE and LIMIT");
	if (sql)
		return sql_run(ctl, &selection, sql);
	pipeline.filters = filter_open_keep(ctl, keep);
	selection.has_pid = keep_requires_number(pipeline.filters, "pid", &selection.pid) ||
			    keep_requires_number(pipeline.filters, "PID", &selection.pid);
	pipeline.sink = as_tree ? sink_open_tree(ctl) : sink_open_stdout(ctl);
	pipeline.input = input_open_history(&selection);
	return pipeline_run(&pipeline);
}

const struct command command_history = {
	"history", "[SUB]... [OPTION]...", "Print stored records, or query them with SQL",
	"SUB is a name or a glob. Standard error says what the history does not cover.\n\n"
	"  --since T      from this time on\n"
	"  --until T      up to this time\n"
	"  --keep FILTER  " KEEP_HELP "  --count N      stop after N events or summaries\n"
	"  --tree         print execs and exits as a tree of processes\n"
	"  --sql QUERY    read the view events: time, run, sub, seq, event, pid, comm, record\n"
	"  --dir DIR      the history to read (default: $TRACEPOINTD_HISTORY_DIR, then\n"
	"                 " HISTORY_SYSTEM_DIR ")\n\n" TIME_SPAN_HELP,
	run
};
