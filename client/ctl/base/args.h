/* The command line. Options may stand anywhere before "--", as --name VALUE or --name=VALUE. */
#pragma once

#include "ctl/base/ctl.h"

/* An option of one command. One of the pointers is set, and receives the value. */
struct arg {
	const char *name;
	const char **text;
	uint64_t *number; /* must be above zero */
	uint64_t *duration_ns;
	uint64_t *size_bytes;
	bool *flag; /* for an option that takes no value */
};

struct syntax {
	const struct arg *options; /* ends with { 0 }; may be NULL */
	size_t min_operands, max_operands;
	/* If set, takes the options that are not listed. */
	void (*other)(struct ctl *ctl, const char *name, const char *value, void *userdata);
	void *userdata;
	/* If set, takes the words after "--", which otherwise are operands. */
	char ***rest;
};

#define ANY_NUMBER SIZE_MAX

/* Takes the options before the command's name. */
void args_parse_leading(struct ctl *ctl);

/* Takes a command's options out of ctl->args. It exits after --help, --version or a mistake. */
void args_parse(struct ctl *ctl, const struct syntax *syntax);

/* Checks an option that takes one of two words, and gives it the usual one if it has none. */
void args_choose(const struct ctl *ctl, const char *name, const char **value, const char *usual,
		 const char *other);

/* Reads a duration such as 10ms or 5min, and refuses zero. */
bool args_parse_duration(const char *text, uint64_t *ret_ns);

/* Prints the help of ctl->command, or that of the program if no command was named. */
void args_print_help(const struct ctl *ctl);

/* Explains a mistake, points to the help and exits with EXIT_USAGE. */
_Noreturn void usage_error(const struct ctl *ctl, const char *format, ...) PRINTF(2, 3);
