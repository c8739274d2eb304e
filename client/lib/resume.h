/* The subscriptions that a connection follows, and its cursor. The caller frees the results. */
#pragma once

#include "ledger.h"

struct resume {
	char *subs;          /* a JSON array, or NULL for all */
	bool from_oldest;    /* matters only while there is no run */
	char run[NAME_SIZE]; /* the run that the cursor refers to; empty while there is none */
};

int resume_set_subs(struct resume *resume, const char *const *subs);

/* Takes the position from a cursor. Fails as tpd_connection_subscribe() does. */
int resume_load_cursor(struct resume *resume, struct ledger *ledger, const char *cursor);

char *resume_cursor(const struct resume *resume, const struct ledger *ledger);

/* The params of the `subscribe` request. */
char *resume_params(const struct resume *resume, const struct ledger *ledger);

/* The daemon's hello with the subscriptions of its reply, as events.sock would have sent it. */
char *resume_hello(const char *hello, const char *reply);
