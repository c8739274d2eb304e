/*
 * Reads through a consumer that lives only as long as the connection. The position is kept here, as
 * the stream's own sequence number, so that after any failure a new consumer can start from it.
 */
#include "ctl/input/nats.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "ctl/base/value.h"
#include "ctl/base/wait.h"
#include "ctl/net/backoff.h"
#include "ctl/net/nats_client.h"

#define CURSOR_VERSION 1
#define WAIT_MS 200
#define PROBE_AFTER_NS (3 * NS_PER_S)
#define HEARTBEAT_NS (5 * NS_PER_S)
#define PENDING_BYTES_MAX (128 << 20)

struct fleet {
	struct source source;
	struct broker broker;
	char **subs;
	uint64_t start_ns;
	uint64_t next_in_stream; /* 0 until it is known */

	natsSubscription *consumer; /* NULL while there is none */
	uint64_t received;          /* from this consumer */
	uint64_t heard_ns, pause_ns, retry_ns;

	struct tpd_parser *parser;
	bool holding; /* the last message is in the parser, unread */
	struct tpd_record trimmed;
	json_object *trimmed_tree;
	char cursor[64];
	bool incomplete;
};

static void hang_up(struct fleet *fleet)
{
	/* The connection goes first, or libnats would wait on a dead server to delete the consumer.
	 */
	natsConnection_Close(fleet->broker.connection);
	natsSubscription_Destroy(fleet->consumer);
	fleet->consumer = NULL;
	broker_drop(&fleet->broker);
}

static void break_off(struct fleet *fleet)
{
	if (!fleet->pause_ns)
		notify("waiting for NATS: %s", fleet->broker.error);
	hang_up(fleet);
	fleet->retry_ns = backoff_next_ns(&fleet->pause_ns);
}

static bool subscribe(struct fleet *fleet)
{
	CLEANUP(freep) char *subjects = text_of("%s.>", fleet->broker.config->prefix);
	jsSubOptions options;

	jsSubOptions_Init(&options);
	options.Config.AckPolicy = js_AckNone;
	options.Config.FlowControl = true;
	options.Config.Heartbeat = HEARTBEAT_NS;
	options.Config.MemoryStorage = true;
	options.Config.DeliverPolicy = js_DeliverNew;
	if (fleet->next_in_stream) {
		options.Config.DeliverPolicy = js_DeliverByStartSequence;
		options.Config.OptStartSeq = fleet->next_in_stream;
	} else if (fleet->start_ns) {
		options.Config.DeliverPolicy = js_DeliverByStartTime;
		options.Config.OptStartTime = fleet->start_ns;
	}

	natsStatus status = js_SubscribeSync(&fleet->consumer, fleet->broker.jetstream, subjects,
					     NULL, &options, NULL);

	if (status && strstr(nats_GetLastError(NULL) ?: "", "no stream")) {
		snprintf(fleet->broker.error, sizeof(fleet->broker.error),
			 "no stream takes %s; the first 'tracepointctl forward' creates one",
			 subjects);
		return false;
	}
	if (!status)
		status = natsSubscription_SetPendingLimits(fleet->consumer, -1, PENDING_BYTES_MAX);
	fleet->received = 0;
	fleet->heard_ns = units_mono_ns();
	return broker_check(&fleet->broker, status, "read the stream");
}

/* Silence may mean that the consumer's server has gone, or that messages were dropped on the way.
 */
static bool probe(struct fleet *fleet)
{
	jsConsumerInfo *info = NULL;
	natsStatus status = natsSubscription_GetConsumerInfo(&info, fleet->consumer, NULL, NULL);

	if (!status && info->Delivered.Consumer == 0 && !fleet->next_in_stream)
		fleet->next_in_stream = info->Delivered.Stream + 1;
	if (!status && info->Delivered.Consumer > fleet->received) {
		int pending = 0;

		natsSubscription_GetPending(fleet->consumer, &pending, NULL);
		if (pending == 0 && units_mono_ns() - fleet->heard_ns >= PROBE_AFTER_NS)
			status = NATS_MISMATCH;
	}
	jsConsumerInfo_Destroy(info);
	fleet->heard_ns = units_mono_ns();
	return broker_check(&fleet->broker, status, "reach the consumer");
}

static bool dial(struct fleet *fleet)
{
	if (!broker_dial(&fleet->broker) || !subscribe(fleet) || !probe(fleet))
		return false;
	notify("reading %s.> from NATS", fleet->broker.config->prefix);
	fleet->pause_ns = 0;
	return true;
}

/*
 * A forwarder that crashed greets with its old cursor, and the server then drops the repeats. To a
 * reader that began in between they would look missing. And a reload may be stored ahead of records
 * that it follows. So only records with a seq move a ledger.
 */
static void feed(struct fleet *fleet, natsMsg *message)
{
	const char *json = natsMsg_GetData(message);
	size_t length = natsMsg_GetDataLength(message);
	bool notice = length && strstr(natsMsg_GetSubject(message), "." NATS_NOTICES_TOKEN);
	OWNED *tree = notice ? json_tokener_parse(json) : NULL;

	if (value_at(tree, "subscriptions")) {
		value_set(tree, "subscriptions", json_object_new_object());
		json = value_json(tree);
		length = strlen(json);
	}
	if (tpd_parser_feed(fleet->parser, json, length) < 0 ||
	    tpd_parser_feed(fleet->parser, "\n", 1) < 0)
		must(NULL);
}

static natsStatus take_message(struct fleet *fleet, natsMsg *message)
{
	jsMsgMetaData *meta = NULL;
	natsStatus status = natsMsg_GetMetaData(&meta, message);

	if (!status && meta->Sequence.Consumer != ++fleet->received)
		status = NATS_MISMATCH;
	if (!status && fleet->next_in_stream && meta->Sequence.Stream > fleet->next_in_stream &&
	    fleet->received == 1) {
		notify("the stream no longer holds %" PRIu64 " messages after the cursor",
		       meta->Sequence.Stream - fleet->next_in_stream);
		fleet->incomplete = true;
	}
	if (!status && meta->Sequence.Stream < fleet->next_in_stream)
		notify("the stream ends before the cursor, so it was replaced or has lost data");
	if (!status) {
		fleet->next_in_stream = meta->Sequence.Stream + 1;
		fleet->heard_ns = units_mono_ns();
		fleet->holding = true;
		feed(fleet, message);
	}
	jsMsgMetaData_Destroy(meta);
	return status;
}

/* Feeds the parser the next message, if one comes in time. */
static bool receive(struct fleet *fleet, int64_t timeout_ms)
{
	natsMsg *message = NULL;
	natsStatus status = natsSubscription_NextMsg(&message, fleet->consumer, timeout_ms);

	if (status == NATS_TIMEOUT)
		return false;
	if (!status)
		status = take_message(fleet, message);
	natsMsg_Destroy(message);
	if (!broker_check(&fleet->broker, status, "read the stream"))
		break_off(fleet);
	return !status;
}

/* A forwarder that came back late reports as lost some records that it had stored after all. */
static const struct tpd_record *trim_loss(struct fleet *fleet, const struct tpd_record *record)
{
	struct tpd_record *trimmed = &fleet->trimmed;

	json_object_put(fleet->trimmed_tree);
	fleet->trimmed_tree = json_tokener_parse(record->json);
	if (!fleet->trimmed_tree)
		return record;
	*trimmed = *record;
	trimmed->seq += record->repeated;
	trimmed->count -= record->repeated;
	value_set(fleet->trimmed_tree, "seq", json_object_new_uint64(trimmed->seq));
	value_set(fleet->trimmed_tree, "count", json_object_new_uint64(trimmed->count));
	trimmed->json = value_json(fleet->trimmed_tree);
	trimmed->length = strlen(trimmed->json);
	return trimmed;
}

static bool is_wanted(const struct fleet *fleet, const char *sub)
{
	for (char **glob = fleet->subs; *glob; glob++)
		if (fnmatch(*glob, sub, 0) == 0)
			return true;
	return !fleet->subs[0] || !sub[0];
}

/* Returns the record to pass on, if any. */
static const struct tpd_record *judge(struct fleet *fleet, const struct tpd_record *record)
{
	if (!is_wanted(fleet, record->sub))
		return NULL;
	if (record->check == TPD_REPEAT)
		return record->repeated < record->count ? trim_loss(fleet, record) : NULL;
	if (record->check == TPD_AFTER_HOLE || record->check == TPD_OUT_OF_TIME) {
		CLEANUP(freep) char *fault = source_describe_check(record);

		notify("%s%s", fault,
		       record->check == TPD_AFTER_HOLE ? "; they may yet be sent again" : "");
	}
	return record;
}

static enum tpd_state fleet_read(struct source *source, const struct tpd_record **ret)
{
	struct fleet *fleet = (struct fleet *)source;

	while (!wait_stop_signal()) {
		enum tpd_state state = tpd_parser_read(fleet->parser, ret);

		fleet->holding = false;
		if (state == TPD_OK && (*ret = judge(fleet, *ret)))
			return TPD_OK;
		if (state == TPD_ERROR)
			notify("skipping message %" PRIu64 " of the stream, which is not a record",
			       fleet->next_in_stream - 1);
		if (state == TPD_NEED_DATA && !(fleet->consumer && receive(fleet, 0)))
			return TPD_NEED_DATA;
	}
	return TPD_END;
}

static void fleet_wait(struct source *source, uint64_t deadline_ns)
{
	struct fleet *fleet = (struct fleet *)source;
	bool sound = true;

	/* libnats has no descriptor to poll, so signals are looked for between its waits. */
	wait_for(-1, 0, fleet->consumer ? 0 : MIN(deadline_ns, fleet->retry_ns));
	if (!fleet->consumer)
		sound = units_mono_ns() < fleet->retry_ns || dial(fleet);
	else if (!receive(fleet, WAIT_MS) && fleet->consumer)
		sound = units_mono_ns() - fleet->heard_ns < PROBE_AFTER_NS || probe(fleet);
	if (!sound)
		break_off(fleet);
}

static const char *fleet_cursor(struct source *source)
{
	struct fleet *fleet = (struct fleet *)source;
	uint64_t next = fleet->next_in_stream - fleet->holding;

	snprintf(fleet->cursor, sizeof(fleet->cursor),
		 "{\"version\":%d,\"stream_seq\":%" PRIu64 "}", CURSOR_VERSION, next);
	return next ? fleet->cursor : NULL;
}

static void report_missing(const struct tpd_ledger *ledger, void *userdata)
{
	struct fleet *fleet = userdata;

	if (!ledger->missing || !is_wanted(fleet, ledger->sub))
		return;
	notify("%s %s: %" PRIu64 " neither delivered nor reported lost", ledger->host, ledger->sub,
	       ledger->missing);
	fleet->incomplete = true;
}

static int fleet_close(struct source *source)
{
	CLEANUP(freep) struct fleet *fleet = (struct fleet *)source;

	tpd_parser_ledgers(fleet->parser, report_missing, fleet);
	tpd_parser_close(fleet->parser);
	json_object_put(fleet->trimmed_tree);
	hang_up(fleet);
	broker_close(&fleet->broker);
	return fleet->incomplete ? EXIT_FAILURE : 0;
}

static int load_cursor(struct fleet *fleet, const struct cursor_file *cursor)
{
	if (!cursor->text)
		return 0;

	OWNED *tree = json_tokener_parse(cursor->text);
	uint64_t version = value_uint64(tree, "version");

	fleet->next_in_stream = value_uint64(tree, "stream_seq");
	if (version != CURSOR_VERSION || !fleet->next_in_stream)
		return cursor_file_reject(cursor, version > CURSOR_VERSION);
	return 0;
}

int fleet_open(const struct nats_config *config, char **subs, const struct cursor_file *cursor,
	       uint64_t start_ns, struct source **ret)
{
	struct fleet *fleet = must(malloc(sizeof(*fleet)));

	*fleet = (struct fleet){
		.source = { fleet_read, fleet_wait, fleet_cursor, fleet_close },
		.subs = subs,
		.start_ns = start_ns,
		.parser = must(tpd_parser_open()),
	};

	int status = broker_init(&fleet->broker, config);

	if (!status)
		status = load_cursor(fleet, cursor);
	if (!status && !dial(fleet))
		status = fail("%s: %s", config->url, fleet->broker.error);
	if (status)
		fleet_close(&fleet->source);
	else
		*ret = &fleet->source;
	return status;
}
