/*
 * A connection to NATS. It never reconnects by itself. After any failure the caller disconnects,
 * connects again and resumes from its last confirmed position, so there is only one way to recover.
 */
#pragma once

#include "ctl/net/libnats.h"
#include "ctl/net/nats_config.h"

struct nats_client {
	const struct nats_config *config;
	char *learnt;    /* the addresses that the cluster last announced, each with a comma */
	bool via_learnt; /* the connection is to one of those */
	natsConnection *connection; /* NULL while there is none */
	jsCtx *jetstream;
	struct error *error; /* receives the cause of each failure */
};

/* Checks that the files of the config can be used. */
int nats_client_init(struct nats_client *client, const struct nats_config *config,
		     struct error *error);

/* Connects, and reads those files again, since secrets and certificates are rotated. */
bool nats_client_connect(struct nats_client *client);

/*
 * Counts the servers of a connected client's cluster by their ids, since one server can have many
 * addresses. A configured address that does not answer counts as a server that is down.
 */
int nats_client_count_servers(struct nats_client *client);

/* Returns whether status is NATS_OK, and otherwise explains it in `error`. */
bool nats_client_check(struct nats_client *client, natsStatus status, const char *doing);

void nats_client_disconnect(struct nats_client *client);
void nats_client_close(struct nats_client *client);
