/* A whole configuration: the main file and conf.d, or the text that came with a request. */
#pragma once

#include <sys/types.h>

#include "config/spec.h"

#define CONFIG_FILE_MAX MIB
#define CONFIG_FILES_MAX 2048
#define CONFIG_SUBSCRIPTIONS_MAX 1024
#define CONFIG_DAEMON_KEYS_MAX 16
#define CONFIG_ERRORS_MAX 100

struct config_entry {
	struct spec *spec; /* the caller may take ownership, and leave NULL */
	bool is_broken;    /* One of the errors is about it, or may be. */
};

struct config {
	char *socket_group, *admin_group;
	uint64_t max_clients, max_memory;      /* max_memory is 0 by default */
	char *origins[CONFIG_DAEMON_KEYS_MAX]; /* "FILE:LINE" of each of those, or NULL */

	struct config_entry entries[CONFIG_SUBSCRIPTIONS_MAX];
	size_t count;

	struct strv errors; /* "FILE:LINE: cause" */
	size_t error_count; /* also those past the limit */
};

struct config *config_new(void);
void config_free(struct config *config);

/* These go on after an error, and add each one to config->errors. */
void config_read(struct config *config, const char *path);
void config_parse(struct config *config, const char *file, const char *text, size_t size);

void config_add_error(struct config *config, const struct error *err);

/* Appends the message to any list of errors, within CONFIG_ERRORS_MAX. Returns -ENOMEM. */
int config_errors_append(struct strv *errors, const struct error *err);

/* The index of the subscription of that name, or -1. */
ssize_t config_find(const struct config *config, const char *name);

typedef bool config_name_fn(void *userdata, const char *name);

/*
 * Adds an error for each cycle of triggers, and for each name that is neither in the config nor
 * known to is_running, which may be NULL. config_read() calls it.
 */
void config_check_triggers(struct config *config, config_name_fn *is_running, void *userdata);

/* Puts the file and line of a [daemon] key in front of the message. Returns -abs(code). */
int config_locate(const struct config *config, const char *key, int code, struct error *err);
