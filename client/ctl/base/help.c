#include "ctl/base/help.h"

static const struct command *const commands[] = {
	&command_tail, &command_trace,   &command_list,   &command_describe, &command_status,
	&command_top,  &command_metrics, &command_reload, &command_pause,    &command_resume,
	&command_mark, &command_show,    &command_verify, &command_export,   &command_forward,
};

const struct command *help_find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(commands[i]->name, name) == 0)
			return commands[i];
	return NULL;
}

void help_print(const struct command *command)
{
	if (command) {
		printf("Usage: tracepointctl %s%s%s\n\n%s.\n", command->name,
		       command->operands[0] ? " " : "", command->operands, command->job);
		if (command->details)
			printf("\n%s", command->details);
		return;
	}
	puts("Usage: tracepointctl [OPTION]... COMMAND [ARGUMENT]...\n\n"
	     "Read kernel events from tracepointd, and control it.\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-9s %s\n", commands[i]->name, commands[i]->job);
	puts("\nOptions:\n"
	     "  --runtime-dir DIR  where the daemon's sockets are (default:\n"
	     "                     $TRACEPOINTD_RUNTIME_DIR, then /run/tracepointd)\n"
	     "  --json             print JSON lines (the default for a pipe or a file)\n"
	     "  --text             print for people (the default for a terminal)\n"
	     "  -h, --help         print this help; after a command, that command's\n"
	     "  --version          print the version");
}
