/* What both sinks for NATS share: the connection, the stream, publishing and acknowledgments. */
#pragma once

#include "ctl/net/nats_client.h"
#include "ctl/sink/sink.h"

#define NATS_STORED_HEADER "Tracepointd-Stored"

/* The first member of each one's own structure. */
struct nats_publisher {
	struct sink sink;
	/* Delivers over a connection that is open. After a failure, the connection is closed. */
	bool (*send)(struct nats_publisher *self, struct batch *batch);

	struct nats_client client;
	natsSubscription *acks;
	char *inbox;          /* a message's acknowledgment comes to INBOX.INDEX */
	unsigned connections; /* how many there have been */
	natsStatus silence;   /* why no stream answered; this makes the publisher create one */
};

struct nats_message {
	const struct tpd_record *record; /* gives the subject */
	const char *id;
	const char *stored; /* the value of NATS_STORED_HEADER, or NULL */
	const char *data;
	size_t length;
	size_t index; /* comes back in the acknowledgment */
	bool is_gzipped;
};

struct nats_ack {
	size_t index;
	bool is_too_large;   /* for the stream, which has not stored it */
	bool is_duplicate;   /* the stream already had a message with this id */
	uint64_t stream_seq; /* of the message that has the id */
};

/* Takes a structure from malloc() that has `send`. Returns it as a sink, or frees it. */
struct sink *nats_publisher_open(struct nats_publisher *self,
				 const struct destination *destination);
int nats_publisher_close(struct sink *sink, int status);

/* The caller frees the result. */
char *nats_publisher_subject(const struct nats_publisher *self, const struct tpd_record *record);

/* How much data the server takes in a message whose id and other header have this many bytes. */
size_t nats_publisher_room(struct nats_publisher *self, size_t header_bytes);

/* Publishes without waiting. */
bool nats_publish(struct nats_publisher *self, const struct nats_message *message);

/* Waits for the next acknowledgment, whose index must be below `count`. */
bool nats_wait_for_ack(struct nats_publisher *self, size_t count, struct nats_ack *ret);
