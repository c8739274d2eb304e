/*
 * A connection to NATS. It never reconnects by itself: after any failure its user drops it, dials
 * again and starts from what it knows to be safe, so that there is one way to recover.
 */
#pragma once

#include <nats/nats.h>

#include "ctl/net/nats_config.h"

struct broker {
	const struct nats_config *config;
	char *learned; /* the cluster's servers as last heard, with commas between them */
	int server_count;
	natsConnection *connection; /* NULL while there is none */
	jsCtx *jetstream;
	char error[400];
};

/* Checks that the files of the config can be used. */
int broker_init(struct broker *broker, const struct nats_config *config);

/* Reads those files again, since secrets and certificates are rotated. Sets `error` on failure. */
bool broker_dial(struct broker *broker);

/* Returns whether status is NATS_OK, and otherwise explains it in `error`. */
bool broker_check(struct broker *broker, natsStatus status, const char *doing);

void broker_drop(struct broker *broker);
void broker_close(struct broker *broker);
