/*
 * Reads through a consumer that lives only as long as the connection. The position is kept here, as
 * the stream's own sequence number, so that after any failure a new consumer can start from it. A
 * message may hold many lines, so the position also has an offset in it.
 */
#include "ctl/base/gzip.h"
#include "ctl/base/wait.h"
#include "ctl/input/input.h"
#include "ctl/net/backoff.h"
#include "ctl/net/nats_client.h"
#include "ctl/view/format.h"

#define CURSOR_VERSION 1
#define WAIT_MS 200
#define CHECK_AFTER_NS (3 * NS_PER_S)
#define HEARTBEAT_NS (5 * NS_PER_S)
#define PENDING_BYTES_MAX (128 << 20)

struct nats_input {
	struct input input;
	struct nats_client client;
	struct error error;
	char **subs;
	uint64_t start_ns;
	uint64_t next_in_stream; /* 0 until it is known */
	uint64_t offset;         /* in that message, of the next line */
	natsMsg *message;        /* that message, once it has come */
	char *expanded;          /* its data without gzip, or NULL if it had none */
	const char *text;        /* its lines, with a NUL */
	size_t size;

	natsSubscription *consumer; /* NULL while there is none */
	uint64_t received;          /* from this consumer */
	uint64_t last_heard_ns, pause_ns, retry_ns;

	struct tpd_record trimmed;
	json_object *trimmed_tree;
	char cursor[96];
};

static void disconnect(struct nats_input *self)
{
	/* Close the connection first, or libnats waits for a dead server to delete the consumer. */
	natsConnection_Close(self->client.connection);
	natsSubscription_Destroy(self->consumer);
	self->consumer = NULL;
	nats_client_disconnect(&self->client);
}

static void disconnect_and_retry(struct nats_input *self)
{
	if (!self->pause_ns)
		notify("waiting for NATS: %s", self->error.text);
	disconnect(self);
	self->retry_ns = backoff_next_ns(&self->pause_ns);
}

static bool subscribe(struct nats_input *self)
{
	CLEANUP(freep) char *subjects = xasprintf("%s.>", self->client.config->prefix);
	jsSubOptions options;

	jsSubOptions_Init(&options);
	options.Config.AckPolicy = js_AckNone;
	options.Config.FlowControl = true;
	options.Config.Heartbeat = HEARTBEAT_NS;
	options.Config.MemoryStorage = true;
	options.Config.DeliverPolicy = js_DeliverNew;
	if (self->next_in_stream) {
		options.Config.DeliverPolicy = js_DeliverByStartSequence;
		options.Config.OptStartSeq = self->next_in_stream;
	} else if (self->start_ns) {
		options.Config.DeliverPolicy = js_DeliverByStartTime;
		options.Config.OptStartTime = self->start_ns;
	}

	natsStatus status = js_SubscribeSync(&self->consumer, self->client.jetstream, subjects,
					     NULL, &options, NULL);

	if (status && strstr(nats_GetLastError(NULL) ?: "", "no stream"))
		return error_set(
			&self->error,
			"no stream takes %s; the first 'tracepointctl forward' creates one",
			subjects);
	if (!status)
		status = natsSubscription_SetPendingLimits(self->consumer, -1, PENDING_BYTES_MAX);
	self->received = 0;
	self->last_heard_ns = clock_mono_ns();
	return nats_client_check(&self->client, status, "read the stream");
}

/* Asks the server about a quiet consumer, which may be gone or may have lost messages. */
static bool check_consumer(struct nats_input *self)
{
	jsConsumerInfo *info = NULL;
	natsStatus status = natsSubscription_GetConsumerInfo(&info, self->consumer, NULL, NULL);

	if (!status && info->Delivered.Consumer == 0 && !self->next_in_stream)
		self->next_in_stream = info->Delivered.Stream + 1;
	if (!status && info->Delivered.Consumer > self->received) {
		int pending = 0;

		natsSubscription_GetPending(self->consumer, &pending, NULL);
		if (pending == 0 && clock_mono_ns() - self->last_heard_ns >= CHECK_AFTER_NS)
			status = NATS_MISMATCH;
	}
	jsConsumerInfo_Destroy(info);
	self->last_heard_ns = clock_mono_ns();
	return nats_client_check(&self->client, status, "reach the consumer");
}

/* Says so if --since asks for more than the stream holds. */
static void check_reach(struct nats_input *self)
{
	jsConsumerInfo *consumer = NULL;
	jsStreamInfo *stream = NULL;

	if (natsSubscription_GetConsumerInfo(&consumer, self->consumer, NULL, NULL) == NATS_OK &&
	    js_GetStreamInfo(&stream, self->client.jetstream, consumer->Stream, NULL, NULL) ==
		    NATS_OK &&
	    stream->State.Msgs && stream->State.FirstTime > (int64_t)self->start_ns)
		notify("the stream reaches back only to %s",
		       format_time(stream->State.FirstTime).text);
	jsStreamInfo_Destroy(stream);
	jsConsumerInfo_Destroy(consumer);
}

static bool connect_and_subscribe(struct nats_input *self)
{
	if (!nats_client_connect(&self->client) || !subscribe(self) || !check_consumer(self))
		return false;
	notify("reading %s.> from NATS", self->client.config->prefix);
	self->pause_ns = 0;
	return true;
}

static void release_message(struct nats_input *self)
{
	natsMsg_Destroy(self->message);
	free(self->expanded);
	self->message = NULL;
	self->expanded = NULL;
}

/*
 * Feeds the parser one line, without the starts that a hello or reload announces. Those can be
 * wrong for this reader: after a crash, a forwarder's hello names its old cursor, while the server
 * drops the repeated records. A reload may also be stored ahead of the records before it.
 */
static void feed_line(struct nats_input *self)
{
	size_t size = self->size;
	const char *json = self->text + self->offset;
	const char *newline = memchr(json, '\n', size - self->offset);
	size_t length = newline ? (size_t)(newline - json) : size - self->offset;
	bool notice = length && strstr(natsMsg_GetSubject(self->message), "." NATS_NOTICES_TOKEN);
	OWNED *tree = notice ? json_tokener_parse(json) : NULL;

	self->offset += length + 1;
	if (value_at(tree, "subscriptions")) {
		value_set(tree, "subscriptions", json_object_new_object());
		json = value_json(tree);
		length = strlen(json);
	}
	if (tpd_parser_feed(self->input.parser, json, length) < 0 ||
	    tpd_parser_feed(self->input.parser, "\n", 1) < 0)
		must(NULL);
	if (self->offset < size)
		return;
	release_message(self);
	self->next_in_stream++;
	self->offset = 0;
}

/* Makes a message the current one. An offset from the cursor holds only at the start of a line. */
static void hold_message(struct nats_input *self, natsMsg *message, uint64_t stream_seq)
{
	const char *encoding;
	size_t size;

	self->message = message;
	self->text = natsMsg_GetData(message) ?: "";
	self->size = natsMsg_GetDataLength(message);
	if (natsMsgHeader_Get(message, "Content-Encoding", &encoding) == NATS_OK &&
	    strcmp(encoding, "gzip") == 0) {
		self->expanded = gzip_expand(self->text, self->size, TPD_LINE_MAX, &size);
		self->text = self->expanded ?: "";
		self->size = self->expanded ? size : 0;
		if (!self->expanded)
			input_complain(&self->input,
				       "skipping message %" PRIu64
				       " of the stream: its gzip is damaged, holds over 64 MiB, or "
				       "needs a build with zlib",
				       stream_seq);
	}
	if (stream_seq != self->next_in_stream || self->offset >= self->size ||
	    (self->offset && self->text[self->offset - 1] != '\n'))
		self->offset = 0;
	self->next_in_stream = stream_seq;
}

static natsStatus take_message(struct nats_input *self, natsMsg *message)
{
	jsMsgMetaData *meta = NULL;
	natsStatus status = natsMsg_GetMetaData(&meta, message);

	if (!status && meta->Sequence.Consumer != ++self->received)
		status = NATS_MISMATCH;
	if (!status && self->next_in_stream && meta->Sequence.Stream > self->next_in_stream &&
	    self->received == 1) {
		notify("the stream no longer holds %" PRIu64 " messages after the cursor",
		       meta->Sequence.Stream - self->next_in_stream);
		self->input.problems++;
	}
	if (!status && meta->Sequence.Stream < self->next_in_stream)
		notify("the stream ends before the cursor, so it was replaced or has lost data");
	if (!status) {
		self->last_heard_ns = clock_mono_ns();
		hold_message(self, message, meta->Sequence.Stream);
	}
	jsMsgMetaData_Destroy(meta);
	return status;
}

/* Takes the next message, if one comes in time. */
static bool receive(struct nats_input *self, int64_t timeout_ms)
{
	natsMsg *message = NULL;
	natsStatus status = natsSubscription_NextMsg(&message, self->consumer, timeout_ms);

	if (status == NATS_TIMEOUT)
		return false;
	if (!status)
		status = take_message(self, message);
	if (status)
		natsMsg_Destroy(message);
	if (!nats_client_check(&self->client, status, "read the stream"))
		disconnect_and_retry(self);
	return !status;
}

/*
 * After a long outage, a forwarder may report as lost some records that it had delivered. This cuts
 * those from the range of the loss.
 */
static const struct tpd_record *trim_loss(struct nats_input *self, const struct tpd_record *record)
{
	json_object_put(self->trimmed_tree);
	self->trimmed_tree = json_tokener_parse(record->json);
	if (!self->trimmed_tree)
		return record;
	value_set_uint64(self->trimmed_tree, "seq", record->seq + record->repeated);
	value_set_uint64(self->trimmed_tree, "count", record->count - record->repeated);
	self->trimmed = value_as_record(record, self->trimmed_tree);
	self->trimmed.seq += record->repeated;
	self->trimmed.count -= record->repeated;
	return &self->trimmed;
}

static bool is_wanted(const struct nats_input *self, const char *sub)
{
	return !sub[0] || globs_select(self->subs, sub);
}

/* Returns the record to pass on, if any. */
static const struct tpd_record *filter_record(struct nats_input *self,
					      const struct tpd_record *record)
{
	if (!is_wanted(self, record->sub))
		return NULL;
	if (record->check == TPD_REPEAT)
		return record->repeated < record->count ? trim_loss(self, record) : NULL;
	if (record->check == TPD_AFTER_HOLE || record->check == TPD_OUT_OF_TIME)
		notify("%s%s", input_describe_check(record),
		       record->check == TPD_AFTER_HOLE ? "; they may yet be sent again" : "");
	return record;
}

static enum tpd_state nats_input_read(struct input *input, const struct tpd_record **ret)
{
	struct nats_input *self = (struct nats_input *)input;

	while (!wait_stop_signal()) {
		if (!self->message && !(self->consumer && receive(self, 0)))
			return TPD_NEED_DATA;

		uint64_t stream_seq = self->next_in_stream;

		feed_line(self);

		enum tpd_state state = tpd_parser_read(self->input.parser, ret);

		if (state == TPD_OK && (*ret = filter_record(self, *ret)))
			return TPD_OK;
		if (state == TPD_ERROR)
			notify("skipping a line in message %" PRIu64
			       " of the stream, which is not a record",
			       stream_seq);
	}
	return TPD_END;
}

static void nats_input_wait(struct input *input, uint64_t deadline_ns)
{
	struct nats_input *self = (struct nats_input *)input;
	bool healthy = true;

	/* libnats has no descriptor to poll, so check for signals between its short waits. */
	wait_for(-1, 0, self->consumer ? 0 : MIN(deadline_ns, self->retry_ns));
	if (!self->consumer)
		healthy = clock_mono_ns() < self->retry_ns || connect_and_subscribe(self);
	else if (!receive(self, WAIT_MS) && self->consumer)
		healthy = clock_mono_ns() - self->last_heard_ns < CHECK_AFTER_NS ||
			  check_consumer(self);
	if (!healthy)
		disconnect_and_retry(self);
}

static const char *nats_input_cursor(struct input *input)
{
	struct nats_input *self = (struct nats_input *)input;
	char offset[32] = "";

	if (self->offset)
		snprintf(offset, sizeof(offset), ",\"offset\":%" PRIu64, self->offset);
	snprintf(self->cursor, sizeof(self->cursor),
		 "{\"version\":%d,\"stream_seq\":%" PRIu64 "%s}", CURSOR_VERSION,
		 self->next_in_stream, offset);
	return self->next_in_stream ? self->cursor : NULL;
}

static void report_missing(const struct tpd_ledger *ledger, void *userdata)
{
	struct nats_input *self = userdata;

	if (!ledger->missing || !is_wanted(self, ledger->sub))
		return;
	notify("%s %s: %" PRIu64 " neither delivered nor reported lost", ledger->host, ledger->sub,
	       ledger->missing);
	self->input.problems++;
}

static int nats_input_close(struct input *input)
{
	struct nats_input *self = (struct nats_input *)input;

	tpd_parser_ledgers(self->input.parser, report_missing, self);
	tpd_parser_close(self->input.parser);
	json_object_put(self->trimmed_tree);
	release_message(self);
	disconnect(self);
	nats_client_close(&self->client);
	return 0;
}

static int load_cursor(struct nats_input *self, const struct cursor_file *cursor)
{
	if (!cursor->text)
		return 0;

	OWNED *tree = json_tokener_parse(cursor->text);
	uint64_t version = value_uint64(tree, "version");

	self->next_in_stream = value_uint64(tree, "stream_seq");
	self->offset = value_uint64(tree, "offset");
	if (version != CURSOR_VERSION || !self->next_in_stream)
		return cursor_file_reject(cursor, version > CURSOR_VERSION);
	return 0;
}

struct input *input_open_nats(const struct nats_config *config, char **subs,
			      const struct cursor_file *cursor, uint64_t start_ns)
{
	struct input input = {
		nats_input_read,   nats_input_wait, nats_input_close,
		nats_input_cursor, config->url,     .parser = must(tpd_parser_open())
	};
	struct nats_input *self = NEW(struct nats_input, input, .subs = subs, .start_ns = start_ns);

	if (nats_client_init(&self->client, config, &self->error) == 0 &&
	    load_cursor(self, cursor) == 0) {
		if (connect_and_subscribe(self)) {
			if (start_ns)
				check_reach(self);
			return &self->input;
		}
		notify("%s: %s", config->url, self->error.text);
	}
	nats_input_close(&self->input);
	free(self);
	return NULL;
}
