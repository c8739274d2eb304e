/*
 * js_PublishAsync() would publish without waiting too, but reports on another thread, for a
 * connection that may have been dropped since. Reading the acknowledgments here keeps `forward`
 * sequential.
 */
#include "ctl/sink/nats_publisher.h"

#include <ctype.h>

/* A stream that is electing a leader drops publishes silently. */
#define ACK_TIMEOUT_NS (5 * NS_PER_S)
#define STREAM_MAX_AGE_NS (24 * 3600 * NS_PER_S)
#define HEADER_BYTES 64 /* around the id */

static void disconnect(struct nats_publisher *self)
{
	natsSubscription_Destroy(self->acks);
	natsInbox_Destroy(self->inbox);
	self->acks = NULL;
	self->inbox = NULL;
	nats_client_disconnect(&self->client);
}

static bool connect_to_server(struct nats_publisher *self)
{
	if (!nats_client_connect(&self->client) ||
	    !nats_client_check(&self->client, natsInbox_Create(&self->inbox), "make an inbox"))
		return false;
	self->connections++;

	CLEANUP(freep) char *subject = xasprintf("%s.*", self->inbox);

	return nats_client_check(
		&self->client,
		natsConnection_SubscribeSync(&self->acks, self->client.connection, subject),
		"subscribe to acknowledgments");
}

char *nats_publisher_subject(const struct nats_publisher *self, const struct tpd_record *record)
{
	char host[NATS_TOKEN_SIZE], sub[NATS_TOKEN_SIZE] = NATS_NOTICES_TOKEN;

	nats_make_token(host, sizeof(host), record->host);
	if (record->sub[0])
		nats_make_token(sub, sizeof(sub), record->sub);
	return xasprintf("%s.%s.%s", self->client.config->prefix, host, sub);
}

size_t nats_publisher_room(struct nats_publisher *self, size_t header_bytes)
{
	int64_t limit = natsConnection_GetMaxPayload(self->client.connection);

	return limit > 0 ? (size_t)MAX(limit - (int64_t)header_bytes - HEADER_BYTES, 0) : SIZE_MAX;
}

bool nats_publish(struct nats_publisher *self, const struct nats_message *message)
{
	CLEANUP(freep) char *subject = nats_publisher_subject(self, message->record);
	CLEANUP(freep) char *reply = xasprintf("%s.%zu", self->inbox, message->index);
	natsMsg *sent = NULL;
	natsStatus status = natsMsg_Create(&sent, subject, reply, message->data, message->length);

	if (!status)
		status = natsMsgHeader_Set(sent, "Nats-Msg-Id", message->id);
	if (!status && message->stored)
		status = natsMsgHeader_Set(sent, NATS_STORED_HEADER, message->stored);
	if (!status && message->is_gzipped)
		status = natsMsgHeader_Set(sent, "Content-Encoding", "gzip");
	if (!status)
		status = natsConnection_PublishMsg(self->client.connection, sent);
	natsMsg_Destroy(sent);
	return nats_client_check(&self->client, status, "publish");
}

/*
 * Tried only when no stream answers, so that a forwarder whose stream exists needs no right to
 * manage streams. Returns whether there is now a new one.
 */
static bool create_stream(struct nats_publisher *self)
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

static bool read_ack(struct nats_publisher *self, natsMsg *message, size_t count,
		     struct nats_ack *ret)
{
	struct tpd_record ack = { .json = natsMsg_GetData(message) };
	char why[256] = "the answer is not an acknowledgment";
	const char *duplicate = "";
	uint64_t code = 0;

	*ret = (struct nats_ack){
		.index = strtoul(natsMsg_GetSubject(message) + strlen(self->inbox) + 1, NULL, 10)
	};
	if (ret->index >= count || !ack.json)
		return error_set(&self->sink.error, "%s", why);
	tpd_record_json(&ack, "duplicate", &duplicate);
	ret->is_duplicate = *duplicate == 't';
	if (tpd_record_string(&ack, "error.description", why, sizeof(why)) < 0 &&
	    tpd_record_uint64(&ack, "seq", &ret->stream_seq) == 0)
		return true;
	tpd_record_uint64(&ack, "error.err_code", &code);
	ret->is_too_large = code == JSStreamMessageExceedsMaximumErr;
	return ret->is_too_large ||
	       error_set(&self->sink.error, "the stream refused a record: %s", why);
}

bool nats_wait_for_ack(struct nats_publisher *self, size_t count, struct nats_ack *ret)
{
	uint64_t deadline_ns = clock_mono_ns() + ACK_TIMEOUT_NS;
	natsMsg *message = NULL;
	natsStatus status;

	while ((status = natsSubscription_NextMsg(&message, self->acks, SINK_WAIT_MS)) ==
		       NATS_TIMEOUT &&
	       clock_mono_ns() < deadline_ns)
		if (!sink_may_wait(&self->sink))
			return false;
	self->silence = status;

	bool good = nats_client_check(&self->client, status, "get an acknowledgment") &&
		    read_ack(self, message, count, ret);

	natsMsg_Destroy(message);
	return good;
}

static bool attempt(struct nats_publisher *self, struct batch *batch, bool *created)
{
	bool fresh = !self->acks;

	self->silence = NATS_OK;

	bool done = (!fresh || connect_to_server(self)) && self->send(self, batch);

	/* Without a stream a publish gets "no responders", or times out if a subscriber listens. */
	*created =
		(self->silence == NATS_NO_RESPONDERS || (self->silence == NATS_TIMEOUT && fresh)) &&
		create_stream(self);
	/* Reconnect with a new inbox, so that a late acknowledgment cannot match another record. */
	if (!done)
		disconnect(self);
	return done;
}

static bool deliver(struct sink *sink, struct batch *batch)
{
	struct nats_publisher *self = (struct nats_publisher *)sink;
	bool created;

	return attempt(self, batch, &created) || (created && attempt(self, batch, &created));
}

int nats_publisher_close(struct sink *sink, int status)
{
	struct nats_publisher *self = (struct nats_publisher *)sink;

	disconnect(self);
	nats_client_close(&self->client);
	return status;
}

struct sink *nats_publisher_open(struct nats_publisher *self, const struct destination *destination)
{
	self->sink = (struct sink){ .deliver = deliver,
				    .close = nats_publisher_close,
				    .delay_ns = destination->batch_delay_ns };
	if (nats_client_init(&self->client, &destination->nats, &self->sink.error) == 0)
		return &self->sink;
	nats_client_close(&self->client);
	free(self);
	return NULL;
}
