/* The commands that change the daemon: reload, pause, resume, trigger and mark. */
#include "ctl/base/args.h"
#include "ctl/net/request.h"
#include "ctl/view/print.h"

static void print(json_object *result)
{
	print_reload(stdout, result);
	putchar('\n');
}

static int run_reload(struct ctl *ctl)
{
	args_parse(ctl, &(struct syntax){ 0 });
	return request_run(ctl, "reload", NULL, print);
}

const struct command command_reload = {
	"reload", "", "Make the daemon read its config again",
	"Waits for the result. A bad config changes nothing, and fails with its errors.\n",
	run_reload
};

static int run_pause(struct ctl *ctl)
{
	OWNED *params = must(json_object_new_object());

	args_parse(ctl, &(struct syntax){ .min_operands = 1, .max_operands = 1 });
	value_set_string(params, "sub", ctl->args[0]);
	return request_run(ctl, ctl->command->name, params, NULL);
}

const struct command command_pause = {
	"pause", "SUB", "Stop a subscription in the kernel",
	"Events are neither recorded nor counted meanwhile; readers are told by a gap.\n", run_pause
};

const struct command command_resume = { "resume", "SUB", "Start a paused subscription", NULL,
					run_pause };

static void print_capture(json_object *result)
{
	printf("Events published: %" PRIu64 ". 'tracepointctl tail --since 1m' shows them.\n",
	       value_uint64(result, "events"));
	if (!json_object_get_boolean(value_at(result, "complete")))
		puts("The window is incomplete: 'backlog' was too small for it, or the "
		     "subscription is not active.");
}

static int run_trigger(struct ctl *ctl)
{
	OWNED *params = must(json_object_new_object());

	args_parse(ctl, &(struct syntax){ .min_operands = 1, .max_operands = 1 });
	value_set_string(params, "sub", ctl->args[0]);
	return request_run(ctl, "trigger", params, print_capture);
}

const struct command command_trigger = {
	"trigger", "SUB", "Make a flight recorder publish what it holds",
	"SUB is a subscription with the key 'trigger'. Its cool-down does not apply.\n", run_trigger
};

static int run_mark(struct ctl *ctl)
{
	OWNED *params = must(json_object_new_object());

	args_parse(ctl, &(struct syntax){ .min_operands = 1, .max_operands = ANY_NUMBER });

	CLEANUP(freep) char *text = NULL;
	FILE *out = memstream_open(&text);

	for (char **word = ctl->args; *word; word++)
		fprintf(out, "%s%s", word == ctl->args ? "" : " ", *word);
	fclose(out);
	value_set_string(params, "text", text);
	return request_run(ctl, "mark", params, NULL);
}

const struct command command_mark = {
	"mark", "TEXT...", "Put a note, such as \"deploy 42\", into every reader's stream", NULL,
	run_mark
};
