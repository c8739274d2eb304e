#include <locale.h>

#include "ctl/base/args.h"
#include "ctl/base/output.h"

/* Each is defined in cmd/. */
extern const struct command command_tail, command_trace, command_list, command_describe,
	command_status, command_top, command_metrics, command_reload, command_pause, command_resume,
	command_mark, command_show, command_verify, command_export, command_forward,
	command_history, command_trigger;

static const struct command *const commands[] = {
	&command_tail,   &command_history,  &command_trace,
	&command_list,   &command_describe, &command_status,
	&command_top,    &command_metrics,  &command_reload,
	&command_pause,  &command_resume,   &command_trigger,
	&command_mark,   &command_show,     &command_verify,
	&command_export, &command_forward,  NULL
};

static const struct command *find_command(const struct ctl *ctl, const char *name)
{
	for (size_t i = 0; commands[i]; i++)
		if (strcmp(commands[i]->name, name) == 0)
			return commands[i];
	usage_error(ctl, "unknown command '%s'", name);
}

static int run(struct ctl *ctl)
{
	args_parse_leading(ctl);
	if (!ctl->args[0])
		usage_error(ctl, "a command is missing, such as status, tail or trace");

	bool help = strcmp(ctl->args[0], "help") == 0;

	ctl->args += help;
	if (ctl->args[0])
		ctl->command = find_command(ctl, *ctl->args++);
	if (!help)
		return ctl->command->run(ctl);
	args_print_help(ctl);
	return 0;
}

int main(int argc, char **argv)
{
	struct ctl ctl = { commands, .json = !isatty(STDOUT_FILENO), .args = argv + (argc > 0) };

	setlocale(LC_CTYPE, "");
	output_init();

	int status = run(&ctl);
	int flushed = output_flush();

	return status ? status : flushed;
}
