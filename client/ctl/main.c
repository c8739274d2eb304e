#include <locale.h>
#include <unistd.h>

#include "ctl/base/args.h"
#include "ctl/base/help.h"
#include "ctl/base/output.h"
#include "ctl/symbols/symbols.h"

static int take_command(struct ctl *ctl)
{
	const char *name = *ctl->args++;

	ctl->command = help_find_command(name);
	return ctl->command ? 0 : usage_error(ctl, "unknown command '%s'", name);
}

static int run(struct ctl *ctl)
{
	int status = args_parse_leading(ctl);

	if (status)
		return status;
	if (!ctl->args[0])
		return usage_error(ctl, "a command is missing, such as status, tail or trace");

	bool help = strcmp(ctl->args[0], "help") == 0;

	ctl->args += help;
	if (ctl->args[0] && (status = take_command(ctl)))
		return status;
	if (!help)
		return ctl->command->run(ctl);
	help_print(ctl->command);
	return 0;
}

int main(int argc, char **argv)
{
	struct ctl ctl = { .json = !isatty(STDOUT_FILENO), .args = argv + (argc > 0) };

	setlocale(LC_CTYPE, "");
	output_init();

	int status = run(&ctl);
	int flushed = output_flush();

	symbols_clear_cache();
	return status ? status : flushed;
}
