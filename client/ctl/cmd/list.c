#include <fnmatch.h>

#include "ctl/base/args.h"
#include "ctl/base/output.h"
#include "ctl/base/probe_name.h"
#include "ctl/base/terminal.h"
#include "ctl/net/request.h"

static void keep_containing(json_object *result, const char *word)
{
	json_object *events = value_at(result, "events"), *kept = must(json_object_new_array());

	for (size_t i = 0; i < value_length(events); i++)
		if (strcasestr(json_object_get_string(value_item(events, i)), word))
			json_object_array_add(kept, json_object_get(value_item(events, i)));
	value_set(result, "events", kept);
}

static int run(struct ctl *ctl)
{
	CLEANUP(connection_closep) struct tpd_connection *connection = NULL;
	OWNED *params = must(json_object_new_object());
	OWNED *reply = NULL;

	args_parse(ctl, &(struct syntax){ .max_operands = 1 });

	/* The daemon matches whole names, so a plain word is searched for here. */
	const char *pattern = ctl->args[0] ? ctl->args[0] : "";
	bool is_probe = probe_name_is_probe(pattern);
	/* A tracepoint may be written system/name, and a name that ends in a slash is a PMU's. */
	bool is_pmu = fnmatch("*/", pattern, 0) == 0;
	bool is_glob = strpbrk(pattern, is_probe || is_pmu ? "*?[" : "*?[/");
	CLEANUP(freep) char *absolute = probe_name_absolute(pattern);
	CLEANUP(freep) char *widened = is_probe && !is_glob ? probe_name_widen(absolute) : NULL;
	int status;

	if (is_glob || is_probe)
		value_set_string(params, "pattern", widened ?: absolute);
	if ((status = request_connect(ctl, &connection, NULL)) ||
	    (status = request_call(connection, "list", params, &reply)))
		return status;
	if (!is_glob && !is_probe)
		keep_containing(value_at(reply, "result"), pattern);

	json_object *events = value_at(reply, "result.events");

	if (value_length(events) == 0)
		return fail("no %s matches '%s'", is_probe ? "probe" : "tracepoint", pattern);
	if (ctl->json)
		output_json(reply);
	for (size_t i = 0; !ctl->json && i < value_length(events); i++) {
		terminal_puts(stdout, json_object_get_string(value_item(events, i)));
		putchar('\n');
	}
	return 0;
}

const struct command command_list = {
	"list", "[PATTERN]", "List tracepoints and counters, or what can be probed",
	"PATTERN is a part of the name, such as tcp, or a glob, such as 'sched:*wake*'.\n"
	"For probes, begin it with their kind: kprobe:fsync, uprobe:libc:getaddr.\n"
	"For one name a line in a pipe, add --text.\n",
	run
};
