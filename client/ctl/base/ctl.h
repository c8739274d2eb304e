/*
 * What every command of tracepointctl shares.
 *
 * Unless it says otherwise, a function that returns int gives 0 or the program's exit status, and
 * has then explained itself on standard error. Running out of memory ends the program.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <tracepointd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

#define EXIT_USAGE 2

struct ctl {
	const struct command *command;
	const char *runtime_dir; /* NULL for the default */
	bool json;               /* print for programs, not for people */
	bool format_chosen;      /* by --json or --text */
	char **args;             /* NULL-terminated; after args_parse(), only the operands */
};

struct command {
	const char *name;
	const char *operands; /* for the usage line */
	const char *job;      /* one line */
	const char *details;  /* the rest of its help, or NULL */
	int (*run)(struct ctl *ctl);
};

extern const struct command command_tail, command_trace, command_list, command_describe,
	command_status, command_top, command_metrics, command_reload, command_pause, command_resume,
	command_mark, command_show, command_verify, command_export, command_forward;

/* Each prints a message, made safe for a terminal. fail() returns EXIT_FAILURE. */
void notify(const char *format, ...) PRINTF(1, 2);
int fail(const char *format, ...) PRINTF(1, 2);

/* Returns the result of an allocation, or exits. */
__attribute__((returns_nonnull)) void *must(void *allocated);

/* sprintf() into memory that the caller frees. */
__attribute__((returns_nonnull)) char *xasprintf(const char *format, ...) PRINTF(1, 2);

/* Reads a text file, less any BOM, for the caller to free. Says nothing; false sets errno. */
bool read_text_file(const char *path, size_t max_bytes, char **ret);

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void connection_closep(struct tpd_connection **connection)
{
	tpd_connection_close(*connection);
}
