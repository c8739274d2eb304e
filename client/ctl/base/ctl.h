/*
 * What every part of tracepointctl shares.
 *
 * Unless its comment says otherwise, a function that returns int gives 0 or the program's exit
 * status, and one that opens something gives NULL on failure. Either has then printed the cause on
 * standard error. A mistake on the command line and a lack of memory end the program at once.
 */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <tracepointd.h>

#include "ctl/base/clock.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

/* In a variadic function, formats the arguments after `format` into an array. */
#define VFORMAT(array, format)                                                                     \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		vsnprintf(array, sizeof(array), format, arguments);                                \
		va_end(arguments);                                                                 \
	} while (0)

/* Allocates a structure with these initialisers. */
#define NEW(type, ...) memcpy(must(malloc(sizeof(type))), &(type){ __VA_ARGS__ }, sizeof(type))

#define EXIT_USAGE 2

struct ctl {
	const struct command *const *commands; /* all of them; ends with NULL */
	const struct command *command;         /* the one that was named */
	const char *runtime_dir;               /* NULL for the default */
	bool json;                             /* print for programs, not for people */
	bool format_chosen;                    /* by --json or --text */
	bool verbose;                          /* Text for people leaves nothing out. */
	const char *asked_fields;              /* what a trace gave as fields and fetch, or NULL */
	char **args; /* NULL-terminated; after args_parse(), only the operands */
};

struct command {
	const char *name;
	const char *operands; /* for the usage line */
	const char *summary;  /* one line of help */
	const char *details;  /* the rest of its help, or NULL */
	int (*run)(struct ctl *ctl);
};

/* Each prints a message on standard error, made safe for a terminal. fail() gives EXIT_FAILURE. */
int fail(const char *format, ...) PRINTF(1, 2);
#define notify(...) ((void)fail(__VA_ARGS__))

/* The cause of a failure that is retried, so that it is not printed each time. */
struct error {
	char text[512];
};

/* Sets the text, and returns false. */
bool error_set(struct error *error, const char *format, ...) PRINTF(2, 3);

/* Returns the result of an allocation, or exits if that is NULL. */
__attribute__((returns_nonnull)) void *must(void *allocated);

/* sprintf() into memory that the caller frees. */
__attribute__((returns_nonnull)) char *xasprintf(const char *format, ...) PRINTF(1, 2);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *xvasprintf(const char *format,
									va_list arguments);

/* Opens a stream into memory. After fclose(), *ret is the text, which the caller frees. */
FILE *memstream_open(char **ret);

/* Cuts the white space off the end of text, and returns what follows that at its start. */
char *trim_spaces(char *text);

/* Whether name matches one of the globs, which end with NULL. An empty list takes any name. */
bool globs_select(char *const *globs, const char *name);

/* Reads a text file without its BOM. The caller frees *ret. A failure only sets errno. */
bool read_text_file(const char *path, size_t max_bytes, char **ret);

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void connection_closep(struct tpd_connection **connection)
{
	tpd_connection_close(*connection);
}
