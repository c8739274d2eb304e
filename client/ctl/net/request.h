/* Requests to the daemon that wait for their answer. */
#pragma once

#include "ctl/base/value.h"

/* From here on, gives up on a silent daemon after this long. */
void request_set_timeout(unsigned timeout_s);

/* Opens a connection that is not connected yet. */
int request_open(const struct ctl *ctl, struct tpd_connection **ret);

/* Whether the daemon's socket takes a connection. Says nothing if not. */
bool request_can_connect(const struct ctl *ctl);

/* Connects. ret_hello may be NULL. */
int request_connect(const struct ctl *ctl, struct tpd_connection **ret, json_object **ret_hello);

/* Gives the whole reply, for the caller to release; params may be NULL. A refusal fails. */
int request_call(struct tpd_connection *connection, const char *method, json_object *params,
		 json_object **ret_reply);

/* Returns the result of `status`, from a connection of its own, for the caller to release; or NULL.
 */
json_object *request_status(const struct ctl *ctl);

/* Prints a result for people. */
typedef void request_print_fn(json_object *result);

/*
 * Connects and calls. It then prints the reply as JSON, or passes its result to `print` (or NULL).
 */
int request_run(const struct ctl *ctl, const char *method, json_object *params,
		request_print_fn *print);
