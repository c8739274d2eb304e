/* One line of api.sock as a method, its parameters and an id. It knows no method by name. */
#pragma once

#include <json.h>

#include "base/error.h"
#include "base/strv.h"
#include "base/text.h"

#define REQUEST_MAX_BYTES (64 * KIB)
#define REQUEST_NESTING_MAX 32

/* All zeros is an empty one. */
struct request {
	struct json_object *root;
	const char *method;
	struct json_object *params; /* an object, or NULL */
	struct text id;             /* as JSON; empty if there is none */
};

/*
 * Returns -E2BIG past the limit on nesting. The id is set if it could be read, even on failure.
 * Afterwards, no string in the request holds a NUL.
 */
int request_parse(struct request *request, const char *line, size_t length, struct error *err);
void request_clear(struct request *request);

/* Refuses a member of object, which may be NULL, that is not among names. They end in NULL. */
int request_check_names(struct json_object *object, const char *const *names, const char *what,
			struct error *err);

/* *ret is NULL for a parameter that is absent or null, unless it is required. */
int request_get_string(const struct request *request, const char *name, bool required,
		       const char **ret, struct error *err);

/* Appends a string, or an array of them. */
int request_get_strings(const struct request *request, const char *name, struct strv *ret,
			struct error *err);
