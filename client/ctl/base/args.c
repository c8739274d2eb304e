#include "ctl/base/args.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <strings.h>

#include "ctl/base/help.h"
#include "ctl/base/output.h"
#include "ctl/base/units.h"

int usage_error(const struct ctl *ctl, const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fail("%s\nSee 'tracepointctl %s%s--help'.", message, ctl->command ? ctl->command->name : "",
	     ctl->command ? " " : "");
	return EXIT_USAGE;
}

static bool parse_number(const char *text, uint64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !errno && !*end && *ret > 0;
}

static int set_option(const struct ctl *ctl, const struct arg *option, const char *value)
{
	if (option->text)
		*option->text = value;
	if (option->number && !parse_number(value, option->number))
		return usage_error(ctl, "--%s takes a number above zero, not '%s'", option->name,
				   value);
	if (option->duration_ns && !units_parse_duration(value, option->duration_ns))
		return usage_error(ctl, "--%s takes a time such as 500ms, 10s, 5m or 2h, not '%s'",
				   option->name, value);
	return 0;
}

static bool take_global_flag(struct ctl *ctl, const char *word)
{
	if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
		help_print(ctl->command);
		exit(output_flush());
	}
	if (strcmp(word, "--version") == 0) {
		puts("tracepointctl " PACKAGE_VERSION);
		exit(output_flush());
	}
	if (strcmp(word, "--json") != 0 && strcmp(word, "--text") != 0)
		return false;
	ctl->json = strcmp(word, "--json") == 0;
	ctl->format_chosen = true;
	return true;
}

/* Takes the option at **words, and leaves *words at its last word. */
static int take_option(struct ctl *ctl, const struct syntax *syntax, char ***words)
{
	const struct arg runtime_dir = { "runtime-dir", .text = &ctl->runtime_dir }, *option = NULL;
	const char *word = **words, *equals = strchrnul(word, '=');

	if (take_global_flag(ctl, word))
		return 0;
	if (word[1] != '-')
		return usage_error(ctl, "unknown option '%s'", word);

	CLEANUP(freep) char *name = must(strndup(word + 2, equals - word - 2));

	if (strcmp(name, runtime_dir.name) == 0)
		option = &runtime_dir;
	for (const struct arg *each = syntax->options; each && each->name; each++)
		if (strcmp(name, each->name) == 0)
			option = each;
	if (!option && !syntax->other)
		return usage_error(ctl, "unknown option '%s'", word);

	const char *value = *equals ? equals + 1 : *++*words;

	if (!value || (!*equals && strcmp(value, "--") == 0))
		return usage_error(ctl, "--%s needs a value", name);
	return option ? set_option(ctl, option, value)
		      : syntax->other(name, value, syntax->userdata);
}

static bool is_option(const char *word)
{
	return word[0] == '-' && word[1];
}

int args_parse_leading(struct ctl *ctl)
{
	for (; *ctl->args && is_option(*ctl->args); ctl->args++) {
		int status = take_option(ctl, &(struct syntax){ 0 }, &ctl->args);

		if (status)
			return status;
	}
	return 0;
}

int args_parse(struct ctl *ctl, const struct syntax *syntax)
{
	char **words = ctl->args;
	size_t count = 0;
	int status = 0;

	for (; *words && strcmp(*words, "--") != 0; words++) {
		if (!is_option(*words))
			ctl->args[count++] = *words;
		else if ((status = take_option(ctl, syntax, &words)))
			return status;
	}
	if (*words && syntax->rest)
		*syntax->rest = words + 1;
	else if (*words)
		while (*++words)
			ctl->args[count++] = *words;
	ctl->args[count] = NULL;

	if (count > syntax->max_operands)
		return usage_error(ctl, "unexpected argument '%s'",
				   ctl->args[syntax->max_operands]);
	if (count < syntax->min_operands)
		return usage_error(ctl, "usage: tracepointctl %s %s", ctl->command->name,
				   ctl->command->operands);
	return 0;
}
