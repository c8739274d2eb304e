#include "ctl/base/args.h"
#include "ctl/base/probe_name.h"
#include "ctl/cmd/pipeline.h"
#include "ctl/cmd/recipe.h"

static void append(json_object *params, const char *key, const char *text)
{
	if (!value_member(params, key))
		value_set(params, key, json_object_new_array());
	json_object_array_add(value_member(params, key), must(json_object_new_string(text)));
}

static void append_event(json_object *params, const char *key, const char *name)
{
	CLEANUP(freep) char *absolute = probe_name_absolute(name);

	append(params, key, absolute);
}

/* The daemon checks the keys and their values. Only a repeated option has to be handled here. */
static void take_key(struct ctl *ctl, const char *name, const char *value, void *params)
{
	CLEANUP(freep) char *key = must(strdup(name));

	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (strcmp(key, "event") == 0 || (strcmp(key, "until") == 0 && !value_member(params, key)))
		append_event(params, key, value);
	else if (strcmp(key, "fetch") == 0 || strcmp(key, "redact") == 0)
		append(params, key, value);
	else if (value_member(params, key))
		usage_error(ctl, "--%s is given twice", name);
	else
		value_set_string(params, key, value);
}

static int run(struct ctl *ctl)
{
	OWNED *params = must(json_object_new_object());
	CLEANUP(freep) char *config = NULL;
	struct trace_options trace = { .params = params };
	struct pipeline pipeline = { 0 };
	const char *recipe = NULL;
	bool as_tree = false;
	const struct arg options[] = {
		{ "recipe", .text = &recipe },
		{ "tree", .flag = &as_tree },
		{ "output", .text = &trace.output },
		{ "count", .number = &pipeline.max_count },
		{ "duration", .duration_ns = &trace.duration_ns },
		{ 0 },
	};

	args_parse(ctl, &(struct syntax){ options, .max_operands = ANY_NUMBER, .other = take_key,
					  .userdata = params, .rest = &trace.command });
	for (char **event = ctl->args; *event; event++)
		append_event(params, "event", *event);
	if (as_tree && !recipe && !value_member(params, "event"))
		recipe = "processes";
	if (as_tree && !recipe && !value_member(params, "context"))
		value_set_string(params, "context", "process, cmdline");
	if (!recipe && !value_member(params, "event"))
		usage_error(ctl, "name an event, or give --recipe");
	if (trace.command && !trace.command[0])
		usage_error(ctl, "a command is missing after --");
	if (trace.command && value_member(params, "pid"))
		usage_error(ctl, "give either --pid or a command");
	if (recipe && recipe_read(recipe, &config))
		return EXIT_FAILURE;
	if (config)
		value_set_string(params, "config", config);

	CLEANUP(freep)
	char *asked = xasprintf("%s %s", value_string(params, "fields"),
				value_json(value_member(params, "fetch")));

	ctl->asked_fields = asked;
	ctl->json |= trace.output && !ctl->format_chosen;
	pipeline.sink = as_tree ? sink_open_tree(ctl) : sink_open_stdout(ctl);
	pipeline.input = input_open_trace(ctl, &trace);
	return pipeline_run(&pipeline);
}

const struct command command_trace = {
	"trace", "EVENT... [--KEY VALUE]... [-- COMMAND [ARGUMENT]...]",
	"Follow tracepoints, probes or counters now, with no change to the config",
	"With COMMAND, only that command and its children are traced, and the exit status\n"
	"is the command's. KEY is any key of a subscription; see tracepointd.conf(5):\n\n"
	"  what     --filter --keep --fields --fetch --frequency --sample-every --max-rate\n"
	"  where    --pid --unit --cgroup --cpus\n"
	"  who      --context --subject --redact --stack --unwind --unwind-size\n"
	"  pairs    --until --until-filter --match --timeout --min-duration\n"
	"  counts   --interval --by --sum --histogram --having\n"
	"  capture  --trigger --before --after --cooldown\n"
	"  memory   --buffer --backlog\n\n"
	"  --recipe NAME    trace an installed recipe, or a file; keys given here win\n"
	"  --tree           at the end, print execs and exits as a tree of processes\n"
	"  --and FILTER     narrow a recipe, whose own filter and keep still hold\n"
	"  --count N        stop after N events or summaries\n"
	"  --duration TIME  stop after this time (10s, 5m)\n"
	"  --output FILE    write the records here, apart from the command's output\n\n"
	"Examples:\n"
	"  tracepointctl trace --recipe opens --and 'path ~ \"/etc/*\"' -- id\n"
	"  tracepointctl trace sched_switch --interval 1s --by next_comm\n"
	"  tracepointctl trace kprobe:vfs_fsync_range --fetch 'path(file)' --until return\n",
	run
};
