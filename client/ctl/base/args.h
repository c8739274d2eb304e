/* The command line. Options may stand anywhere before "--", as --name VALUE or --name=VALUE. */
#pragma once

#include "ctl/base/ctl.h"

/* An option of one command. It has one of the three places; a number must be above zero. */
struct arg {
	const char *name;
	const char **text;
	uint64_t *number;
	uint64_t *duration_ns;
};

struct syntax {
	const struct arg *options; /* ends with { 0 }; may be NULL */
	size_t min_operands, max_operands;
	/* If set, takes the options that are not listed. */
	int (*other)(const char *name, const char *value, void *userdata);
	void *userdata;
	/* If set, takes the words after "--", which otherwise are operands. */
	char ***rest;
};

#define ANY_NUMBER SIZE_MAX

/* Takes the options before the command's name. */
int args_parse_leading(struct ctl *ctl);

/* Takes a command's options out of ctl->args. --help and --version print, then exit. */
int args_parse(struct ctl *ctl, const struct syntax *syntax);

/* Explains a mistake, points to the help and returns EXIT_USAGE. */
int usage_error(const struct ctl *ctl, const char *format, ...) PRINTF(2, 3);
