/*
 * nats://. A whole batch is published without waiting, then its acknowledgments are gathered. What
 * has none is sent again, and the stream drops a repeat by its id.
 *
 * js_PublishAsync() would do the same, but reports on another thread, for a connection that may
 * have been dropped since. Reading the acknowledgments here keeps `forward` sequential.
 */
#include <ctype.h>

#include "ctl/net/nats_client.h"
#include "ctl/sink/sink.h"

/* A stream that is electing a leader drops publishes silently. */
#define ACK_TIMEOUT_NS (5 * NS_PER_S)
#define STREAM_MAX_AGE_NS (24 * 3600 * NS_PER_S)
#define HEADER_BYTES 64 /* around the id */
#define TOKEN_SIZE 256

struct nats_sink {
	struct sink sink;
	struct nats_client client;
	natsSubscription *acks;
	char *inbox; /* an item's acknowledgment comes to INBOX.INDEX */
};

static void disconnect(struct nats_sink *self)
{
	natsSubscription_Destroy(self->acks);
	natsInbox_Destroy(self->inbox);
	self->acks = NULL;
	self->inbox = NULL;
	nats_client_disconnect(&self->client);
}

static bool connect_to_server(struct nats_sink *self)
{
	if (!nats_client_connect(&self->client) ||
	    !nats_client_check(&self->client, natsInbox_Create(&self->inbox), "make an inbox"))
		return false;

	CLEANUP(freep) char *subject = xasprintf("%s.*", self->inbox);

	return nats_client_check(
		&self->client,
		natsConnection_SubscribeSync(&self->acks, self->client.connection, subject),
		"subscribe to acknowledgments");
}

static uint64_t hash_text(const char *text, size_t length)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
	return hash;
}

/*
 * The id of a loss includes its count. After a restart, a loss can start at a seq that was already
 * stored as an event. With the same id the server would drop it, and hide the rest of its range.
 */
static char *make_id(const struct tpd_record *record, const char *sub)
{
	char run[TOKEN_SIZE];

	nats_make_token(run, sizeof(run), record->run);
	if (record->type == TPD_LOST)
		return xasprintf("%s:%s:%" PRIu64 "+%" PRIu64, run, sub, record->seq,
				 record->count);
	if (record->count)
		return xasprintf("%s:%s:%" PRIu64, run, sub, record->seq);
	return xasprintf("%s#%" PRIx64, run, hash_text(record->json, record->length));
}

static bool publish(struct nats_sink *self, struct batch_item *item, size_t index)
{
	const struct tpd_record *record = &item->record;
	char host[TOKEN_SIZE], sub[TOKEN_SIZE] = NATS_NOTICES_TOKEN;
	natsMsg *message = NULL;

	nats_make_token(host, sizeof(host), record->host);
	if (record->sub[0])
		nats_make_token(sub, sizeof(sub), record->sub);

	CLEANUP(freep) char *id = make_id(record, sub);
	CLEANUP(freep)
	char *subject = xasprintf("%s.%s.%s", self->client.config->prefix, host, sub);
	CLEANUP(freep) char *reply = xasprintf("%s.%zu", self->inbox, index);
	int64_t limit = natsConnection_GetMaxPayload(self->client.connection);

	if (limit > 0 && record->length + strlen(id) + HEADER_BYTES > (uint64_t)limit) {
		batch_replace_oversized(item);
		return item->delivered || publish(self, item, index);
	}

	natsStatus status = natsMsg_Create(&message, subject, reply, record->json, record->length);

	if (!status)
		status = natsMsgHeader_Set(message, "Nats-Msg-Id", id);
	if (!status)
		status = natsConnection_PublishMsg(self->client.connection, message);
	natsMsg_Destroy(message);
	return nats_client_check(&self->client, status, "publish");
}

/*
 * Tried only when no stream answers, so that a forwarder whose stream exists needs no right to
 * manage streams. Returns whether there is now a new one.
 */
static bool create_stream(struct nats_sink *self)
{
	CLEANUP(freep) char *name = must(strdup(self->client.config->prefix));
	CLEANUP(freep) char *subjects = xasprintf("%s.>", name);
	jsStreamInfo *existing = NULL;
	jsStreamConfig config;
	jsErrCode code = 0;

	for (char *at = name; *at; at++)
		*at = toupper((unsigned char)*at);

	natsStatus status = js_GetStreamInfo(&existing, self->client.jetstream, name, NULL, NULL);

	jsStreamInfo_Destroy(existing);
	if (status == NATS_OK)
		return error_set(&self->sink.error,
				 "the stream %s has no leader yet, or does not take %s", name,
				 subjects);
	if (status == NATS_NO_RESPONDERS)
		return error_set(&self->sink.error,
				 "JetStream is not enabled; start the server with -js");
	if (status != NATS_NOT_FOUND)
		return nats_client_check(&self->client, status, "find a stream");

	jsStreamConfig_Init(&config);
	config.Name = name;
	config.Subjects = (const char *[]){ subjects };
	config.SubjectsLen = 1;
	config.MaxAge = STREAM_MAX_AGE_NS;
	config.Replicas = nats_client_count_servers(&self->client) >= 3 ? 3 : 1;
	status = js_AddStream(NULL, self->client.jetstream, &config, NULL, &code);
	/* Whatever else the list of addresses names, this server is in no cluster. */
	if (code == JSStreamReplicasNotSupportedErr) {
		config.Replicas = 1;
		status = js_AddStream(NULL, self->client.jetstream, &config, NULL, NULL);
	}
	if (!nats_client_check(&self->client, status,
			       config.Replicas > 1 ? "create a stream on three servers"
						   : "create a stream"))
		return false;
	notify("created the stream %s for %s: keeps 24 hours, replicas: %d", name, subjects,
	       (int)config.Replicas);
	return true;
}

/* Returns whether the item has been stored, or has been replaced and sent again. */
static bool take_ack(struct nats_sink *self, struct batch *batch, natsMsg *message)
{
	size_t index = strtoul(natsMsg_GetSubject(message) + strlen(self->inbox) + 1, NULL, 10);
	struct tpd_record ack = { .json = natsMsg_GetData(message) };
	char why[256] = "the answer is not an acknowledgment";
	uint64_t number = 0;

	if (index >= batch->count || !ack.json)
		return error_set(&self->sink.error, "%s", why);
	if (tpd_record_string(&ack, "error.description", why, sizeof(why)) < 0 &&
	    tpd_record_uint64(&ack, "seq", &number) == 0)
		return batch->items[index].delivered = true;

	tpd_record_uint64(&ack, "error.err_code", &number);
	if (number != JSStreamMessageExceedsMaximumErr)
		return error_set(&self->sink.error, "the stream refused a record: %s", why);
	batch_replace_oversized(&batch->items[index]);
	return batch->items[index].delivered || publish(self, &batch->items[index], index);
}

/* If no acknowledgment comes, *cause receives the status of libnats. */
static bool wait_for_acks(struct nats_sink *self, struct batch *batch, natsStatus *cause)
{
	uint64_t last_heard_ns = clock_mono_ns();

	for (size_t first_open = 0; first_open < batch->count;) {
		natsMsg *message = NULL;

		if (batch->items[first_open].delivered) {
			first_open++;
			continue;
		}

		natsStatus status = natsSubscription_NextMsg(&message, self->acks, SINK_WAIT_MS);

		if (status == NATS_TIMEOUT && clock_mono_ns() - last_heard_ns < ACK_TIMEOUT_NS) {
			if (!sink_may_wait(&self->sink))
				return false;
			continue;
		}
		*cause = status;

		bool good = nats_client_check(&self->client, status, "get an acknowledgment") &&
			    take_ack(self, batch, message);

		natsMsg_Destroy(message);
		if (!good)
			return false;
		last_heard_ns = clock_mono_ns();
	}
	return true;
}

static bool publish_batch(struct nats_sink *self, struct batch *batch, bool *created)
{
	bool fresh = !self->acks, done = !fresh || connect_to_server(self);
	natsStatus cause = NATS_OK;

	for (size_t i = 0; done && i < batch->count; i++)
		done = batch->items[i].delivered || publish(self, &batch->items[i], i);
	done = done && wait_for_acks(self, batch, &cause);
	/*
	 * Without a stream the publish gets "no responders", or times out if a subscriber listens.
	 */
	*created = (cause == NATS_NO_RESPONDERS || (cause == NATS_TIMEOUT && fresh)) &&
		   create_stream(self);
	/* Reconnect with a new inbox, so that a late acknowledgment cannot match another record. */
	if (!done)
		disconnect(self);
	return done;
}

static bool deliver(struct sink *sink, struct batch *batch)
{
	struct nats_sink *self = (struct nats_sink *)sink;
	bool created;

	return publish_batch(self, batch, &created) ||
	       (created && publish_batch(self, batch, &created));
}

static int close_sink(struct sink *sink, int status)
{
	struct nats_sink *self = (struct nats_sink *)sink;

	disconnect(self);
	nats_client_close(&self->client);
	return status;
}

struct sink *sink_open_nats(const struct destination *destination)
{
	struct nats_sink *self = NEW(struct nats_sink, .sink = { .deliver = deliver, close_sink });

	if (nats_client_init(&self->client, &destination->nats, &self->sink.error) == 0)
		return &self->sink;
	nats_client_close(&self->client);
	free(self);
	return NULL;
}
