#include "ctl/base/args.h"

#include "ctl/base/output.h"

/* About 31 years, so that adding a duration to a time cannot overflow. */
#define DURATION_MAX_NS (NS_PER_S * NS_PER_S)

void args_print_help(const struct ctl *ctl)
{
	const struct command *command = ctl->command;

	if (command) {
		printf("Usage: tracepointctl %s%s%s\n\n%s.\n", command->name,
		       command->operands[0] ? " " : "", command->operands, command->summary);
		if (command->details)
			printf("\n%s", command->details);
		return;
	}
	puts("Usage: tracepointctl [OPTION]... COMMAND [ARGUMENT]...\n\n"
	     "Read kernel events from tracepointd, and control it.\n\nCommands:");
	for (size_t i = 0; ctl->commands[i]; i++)
		printf("  %-9s %s\n", ctl->commands[i]->name, ctl->commands[i]->summary);
	puts("\nOptions:\n"
	     "  --runtime-dir DIR  where the daemon's sockets are (default:\n"
	     "                     $TRACEPOINTD_RUNTIME_DIR, then /run/tracepointd)\n"
	     "  --json             print JSON lines (the default for a pipe or a file)\n"
	     "  --text             print for people (the default for a terminal)\n"
	     "  -v, --verbose      in that form, leave nothing out of an event\n"
	     "  -h, --help         print this help; after a command, that command's\n"
	     "  --version          print the version");
}

void usage_error(const struct ctl *ctl, const char *format, ...)
{
	char message[1024];

	VFORMAT(message, format);
	fail("%s\nSee 'tracepointctl %s%s--help'.", message, ctl->command ? ctl->command->name : "",
	     ctl->command ? " " : "");
	exit(EXIT_USAGE);
}

static bool parse_positive(enum units_kind kind, const char *text, uint64_t max, uint64_t *ret)
{
	return units_parse(kind, text, ret) == 0 && *ret > 0 && *ret <= max;
}

bool args_parse_duration(const char *text, uint64_t *ret_ns)
{
	return parse_positive(UNITS_DURATION, text, DURATION_MAX_NS, ret_ns);
}

void args_choose(const struct ctl *ctl, const char *name, const char **value, const char *usual,
		 const char *other)
{
	if (!*value)
		*value = usual;
	if (strcmp(*value, usual) != 0 && strcmp(*value, other) != 0)
		usage_error(ctl, "--%s takes %s or %s, not '%s'", name, usual, other, *value);
}

static void set_option(const struct ctl *ctl, const struct arg *option, const char *value)
{
	if (option->text)
		*option->text = value;
	if (option->number && !parse_positive(UNITS_COUNT, value, UINT64_MAX, option->number))
		usage_error(ctl, "--%s takes a number above zero, not '%s'", option->name, value);
	if (option->size_bytes && !parse_positive(UNITS_SIZE, value, INT64_MAX, option->size_bytes))
		usage_error(ctl, "--%s takes a size such as 500M or 2G, not '%s'", option->name,
			    value);
	if (option->duration_ns && !args_parse_duration(value, option->duration_ns))
		usage_error(ctl, "--%s takes a time such as 500ms, 10s, 5m or 2h, not '%s'",
			    option->name, value);
}

static bool take_global_flag(struct ctl *ctl, const char *word)
{
	if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
		args_print_help(ctl);
		exit(output_flush());
	}
	if (strcmp(word, "--version") == 0) {
		puts("tracepointctl " PACKAGE_VERSION);
		exit(output_flush());
	}
	if (strcmp(word, "--verbose") == 0 || strcmp(word, "-v") == 0)
		return ctl->verbose = true;
	if (strcmp(word, "--json") != 0 && strcmp(word, "--text") != 0)
		return false;
	ctl->json = strcmp(word, "--json") == 0;
	ctl->format_chosen = true;
	return true;
}

/* Takes the option at **words, and leaves *words at its last word. */
static void take_option(struct ctl *ctl, const struct syntax *syntax, char ***words)
{
	const struct arg runtime_dir = { "runtime-dir", .text = &ctl->runtime_dir }, *option = NULL;
	const char *word = **words, *equals = strchrnul(word, '=');

	if (take_global_flag(ctl, word))
		return;
	if (word[1] != '-')
		usage_error(ctl, "unknown option '%s'", word);

	CLEANUP(freep) char *name = must(strndup(word + 2, equals - word - 2));

	if (strcmp(name, runtime_dir.name) == 0)
		option = &runtime_dir;
	for (const struct arg *each = syntax->options; each && each->name; each++)
		if (strcmp(name, each->name) == 0)
			option = each;
	if (!option && !syntax->other)
		usage_error(ctl, "unknown option '%s'", word);
	if (option && option->flag && *equals)
		usage_error(ctl, "--%s takes no value", name);
	if (option && option->flag) {
		*option->flag = true;
		return;
	}

	const char *value = *equals ? equals + 1 : *++*words;

	if (!value || (!*equals && strcmp(value, "--") == 0))
		usage_error(ctl, "--%s needs a value", name);
	if (option)
		set_option(ctl, option, value);
	else
		syntax->other(ctl, name, value, syntax->userdata);
}

static bool is_option(const char *word)
{
	return word[0] == '-' && word[1];
}

void args_parse_leading(struct ctl *ctl)
{
	for (; *ctl->args && is_option(*ctl->args); ctl->args++)
		take_option(ctl, &(struct syntax){ 0 }, &ctl->args);
}

void args_parse(struct ctl *ctl, const struct syntax *syntax)
{
	char **words = ctl->args;
	size_t count = 0;

	for (; *words && strcmp(*words, "--") != 0; words++) {
		if (is_option(*words))
			take_option(ctl, syntax, &words);
		else
			ctl->args[count++] = *words;
	}
	if (*words && syntax->rest)
		*syntax->rest = words + 1;
	else if (*words)
		while (*++words)
			ctl->args[count++] = *words;
	ctl->args[count] = NULL;

	if (count > syntax->max_operands)
		usage_error(ctl, "unexpected argument '%s'", ctl->args[syntax->max_operands]);
	if (count < syntax->min_operands)
		usage_error(ctl, "usage: tracepointctl %s %s", ctl->command->name,
			    ctl->command->operands);
}
