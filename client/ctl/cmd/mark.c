#include "ctl/base/args.h"
#include "ctl/net/request.h"

static int run(struct ctl *ctl)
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
	run
};
