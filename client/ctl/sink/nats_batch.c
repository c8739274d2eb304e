/*
 * nats:// with --nats-batch: a message holds consecutive records of one subscription, as lines.
 *
 * The stream drops repeats by their ids, but a forwarder that restarts cuts its messages at other
 * places. Three rules keep each record in the stream exactly once even so:
 *
 * - Each message has a header, "RUN FIRST NEXT", which says that the stream now has all numbers
 *   from FIRST up to NEXT. A forwarder reads the subject's last message after it connects, and
 *   leaves those numbers out.
 * - A subject has one message under way at a time, so that what the header says is true.
 * - An id names only a message's first number. If a message of the crashed forwarder was still
 *   under way, the stream keeps either it or its replacement. In the first case the acknowledgment
 *   says "duplicate", and the forwarder reads that message's header to learn where to go on.
 */
#include <uthash.h>

#include "ctl/base/gzip.h"
#include "ctl/base/value.h"
#include "ctl/sink/nats_publisher.h"

#define MESSAGE_BYTES_MAX (1 << 20)
#define REQUEST_TIMEOUT_MS 3000
/* The names of the headers, the numbers in them, and what stands between those. */
#define HEADER_BYTES (sizeof(NATS_STORED_HEADER) + 120)

/* The numbers from `first` up to, but without, `next`. */
struct range {
	uint64_t first, next;
};

/* One subscription of the current run. */
struct subject {
	struct range found;  /* stored, by the last message when `connection` was new */
	struct range acked;  /* stored, by the last acknowledgment */
	unsigned connection; /* as the publisher counts them */
	bool id_needs_end;   /* the usual id belongs to a message that the stream has removed */

	/* The message that is being put together, or is under way. */
	struct batch_item *first_item; /* NULL if there is none */
	struct range lines;
	char *data;
	size_t length, room;
	FILE *out;
	bool is_full;

	UT_hash_handle hh;
	char sub[];
};

struct nats_batch_sink {
	struct nats_publisher publisher;
	char run[NATS_TOKEN_SIZE];
	struct subject *subjects;
	bool compresses;
	size_t message_bytes_max;                /* it falls if the stream has a lower limit */
	struct subject *open[BATCH_RECORDS_MAX]; /* those that have a message */
	size_t open_count;
};

static bool range_has(struct range range, uint64_t seq)
{
	return range.first <= seq && seq < range.next;
}

static void forget_subjects(struct nats_batch_sink *self)
{
	struct subject *subject = self->subjects;

	HASH_CLEAR(hh, self->subjects);
	for (struct subject *next; subject; subject = next) {
		next = subject->hh.next;
		free(subject);
	}
}

/* Returns the name of the stream that takes a subject, or NULL. The caller frees it. */
static char *find_stream(struct nats_publisher *self, const char *subject)
{
	CLEANUP(freep) char *request = xasprintf("{\"subject\":\"%s\"}", subject);
	natsMsg *answer = NULL;
	natsStatus status =
		natsConnection_RequestString(&answer, self->client.connection,
					     "$JS.API.STREAM.NAMES", request, REQUEST_TIMEOUT_MS);
	OWNED *tree = status ? NULL : json_tokener_parse(natsMsg_GetData(answer) ?: "");
	json_object *name = value_item(value_at(tree, "streams"), 0);

	natsMsg_Destroy(answer);
	if (name)
		return must(strdup(json_object_get_string(name)));
	if (status == NATS_NO_RESPONDERS || (!status && !value_at(tree, "error")))
		self->silence = NATS_NO_RESPONDERS;
	if (nats_client_check(&self->client, status, "find the stream, with $JS.API.STREAM.NAMES"))
		error_set(&self->sink.error, "cannot find the stream: %s",
			  value_at(tree, "error") ? value_string(tree, "error.description")
						  : "none takes its subjects");
	return NULL;
}

static struct range read_header(const struct nats_batch_sink *self, natsMsg *message)
{
	size_t length = strlen(self->run);
	struct range range = { 0 };
	const char *value;
	char *end;

	if (natsMsgHeader_Get(message, NATS_STORED_HEADER, &value) != NATS_OK ||
	    strncmp(value, self->run, length) != 0 || value[length] != ' ')
		return range;
	range.first = strtoull(value + length, &end, 10);
	range.next = strtoull(end, NULL, 10);
	return range;
}

/*
 * Reads the header of a message in the stream, or with a stream_seq of 0, that of the last on the
 * record's subject. The range is empty if there is no such message, or it is of another run.
 */
static bool read_stored(struct nats_batch_sink *self, const struct tpd_record *record,
			uint64_t stream_seq, struct range *ret)
{
	struct nats_client *client = &self->publisher.client;
	CLEANUP(freep) char *subject = nats_publisher_subject(&self->publisher, record);
	CLEANUP(freep) char *stream = find_stream(&self->publisher, subject);
	natsMsg *message = NULL;

	if (!stream)
		return false;

	natsStatus status =
		stream_seq
			? js_GetMsg(&message, client->jetstream, stream, stream_seq, NULL, NULL)
			: js_GetLastMsg(&message, client->jetstream, stream, subject, NULL, NULL);

	*ret = status ? (struct range){ 0 } : read_header(self, message);
	natsMsg_Destroy(message);
	return status == NATS_NOT_FOUND ||
	       nats_client_check(client, status,
				 "read what the stream has, with $JS.API.STREAM.MSG.GET");
}

/* Returns NULL on failure. */
static struct subject *find_subject(struct nats_batch_sink *self, const struct tpd_record *record)
{
	struct subject *subject;

	HASH_FIND_STR(self->subjects, record->sub, subject);
	if (!subject) {
		subject = must(calloc(1, sizeof(*subject) + strlen(record->sub) + 1));
		memcpy(subject->sub, record->sub, strlen(record->sub));
		HASH_ADD_STR(self->subjects, sub, subject);
	}
	if (subject->connection != self->publisher.connections &&
	    !read_stored(self, record, 0, &subject->found))
		return NULL;
	subject->connection = self->publisher.connections;
	return subject;
}

static char *make_header(const struct nats_batch_sink *self, struct range stored)
{
	return xasprintf("%s %" PRIu64 " %" PRIu64, self->run, stored.first, stored.next);
}

static size_t room_for(struct nats_batch_sink *self, const struct tpd_record *record)
{
	return nats_publisher_room(&self->publisher,
				   HEADER_BYTES + 2 * strlen(self->run) + strlen(record->sub));
}

/*
 * A record without a number goes alone, with its usual id. One of a subscription becomes the last
 * message on that subject, so it repeats the header of the one before.
 */
static bool send_notice(struct nats_batch_sink *self, struct batch_item *item)
{
	const struct tpd_record *record = &item->record;
	CLEANUP(freep) char *header = NULL;
	struct nats_ack ack = { .is_too_large = true };
	char run[NATS_TOKEN_SIZE];

	nats_make_token(run, sizeof(run), record->run);
	if (strcmp(run, self->run) != 0)
		forget_subjects(self);
	memcpy(self->run, run, sizeof(run));
	if (record->sub[0]) {
		const struct subject *subject = find_subject(self, record);

		if (!subject)
			return false;
		header = make_header(self, subject->acked.next > subject->found.next
						   ? subject->acked
						   : subject->found);
	}
	if (record->length <= room_for(self, record) &&
	    !(nats_publish(&self->publisher,
			   &(struct nats_message){ record, record_id(record).text, header,
						   record->json, .length = record->length }) &&
	      nats_wait_for_ack(&self->publisher, 1, &ack)))
		return false;
	if (ack.is_too_large)
		batch_replace_oversized(item);
	return item->delivered = true;
}

/* A loss may begin among the stored numbers, and end after them. */
static void leave_out(struct batch_item *item, struct range stored)
{
	if (item->delivered || !range_has(stored, item->record.seq))
		return;
	if (range_has(stored, item->record.seq + item->record.count - 1))
		item->delivered = true;
	else
		batch_trim_loss(item, stored.next);
}

static void start_message(struct nats_batch_sink *self, struct subject *subject,
			  struct batch_item *item)
{
	size_t room = room_for(self, &item->record);

	while (!item->delivered && item->record.length >= room)
		batch_replace_oversized(item);
	if (item->delivered)
		return;
	subject->first_item = item;
	subject->lines = (struct range){ item->record.seq, item->record.seq };
	subject->room = MAX(MIN(room, self->message_bytes_max), item->record.length + 1);
	subject->length = 0;
	subject->is_full = false;
	subject->out = memstream_open(&subject->data);
	self->open[self->open_count++] = subject;
}

/* Puts a record into its subject's message, unless it is stored or must wait for the next. */
static void add_record(struct nats_batch_sink *self, struct subject *subject,
		       struct batch_item *item)
{
	const struct tpd_record *record = &item->record;

	leave_out(item, subject->acked);
	leave_out(item, subject->found);
	if (!item->delivered && !subject->first_item)
		start_message(self, subject, item);
	if (item->delivered)
		return;
	subject->is_full |= record->seq != subject->lines.next ||
			    subject->length + record->length >= subject->room;
	if (subject->is_full)
		return;
	fwrite_unlocked(record->json, 1, record->length + 1, subject->out);
	subject->length += record->length + 1;
	subject->lines.next += record->count;
}

/* What the stream will have once it has the subject's message. */
static struct range stored_with_message(const struct subject *subject)
{
	struct range stored = subject->lines;

	if (subject->acked.next == subject->lines.first)
		stored.first = subject->acked.first;
	if (subject->found.next == subject->lines.first)
		stored.first = MIN(stored.first, subject->found.first);
	return stored;
}

static bool publish(struct nats_batch_sink *self, size_t index)
{
	const struct subject *subject = self->open[index];
	CLEANUP(freep) char *header = make_header(self, stored_with_message(subject));
	/* With a precision of 0, a zero is written as nothing. */
	CLEANUP(freep)
	char *id = xasprintf("%s:%s:%" PRIu64 "..%.0" PRIu64, self->run, subject->sub,
			     subject->lines.first, subject->id_needs_end ? subject->lines.next : 0);

	if (fflush(subject->out) != 0 || ferror(subject->out))
		must(NULL);

	struct nats_message message = { &subject->first_item->record,
					id,
					header,
					subject->data,
					subject->length,
					.index = index };
	size_t size = SIZE_MAX;
	CLEANUP(freep)
	char *gzipped =
		self->compresses ? gzip_compress(message.data, message.length, &size) : NULL;

	if (size < message.length) {
		message.data = gzipped;
		message.length = size;
		message.is_gzipped = true;
	}
	return nats_publish(&self->publisher, &message);
}

/* This only notes what is stored. The next round marks those items as delivered. */
static bool take_ack(struct nats_batch_sink *self)
{
	struct nats_ack ack;

	if (!nats_wait_for_ack(&self->publisher, self->open_count, &ack))
		return false;

	struct subject *subject = self->open[ack.index];
	struct range stored = stored_with_message(subject);

	if (ack.is_too_large) {
		if (subject->length > subject->first_item->record.length + 1)
			self->message_bytes_max = MIN(self->message_bytes_max, subject->length / 2);
		else
			batch_replace_oversized(subject->first_item);
		return true;
	}
	/* A later server gives no number while the first message is still being stored. */
	if (ack.is_duplicate && !ack.stream_seq)
		return error_set(&self->publisher.sink.error,
				 "an earlier message is still under way");
	if (ack.is_duplicate && !subject->id_needs_end &&
	    !read_stored(self, &subject->first_item->record, ack.stream_seq, &stored))
		return false;
	subject->id_needs_end = !range_has(stored, subject->lines.first);
	if (!subject->id_needs_end)
		subject->acked = stored;
	return true;
}

/* Sends a message for each subscription, from the items before the next that has no number. */
static bool send_round(struct nats_batch_sink *self, struct batch_item *item,
		       const struct batch_item *end)
{
	bool good = true;

	for (; good && item < end && item->record.count; item++) {
		struct subject *subject =
			item->delivered ? NULL : find_subject(self, &item->record);

		good = subject || item->delivered;
		if (subject)
			add_record(self, subject, item);
	}
	for (size_t i = 0; good && i < self->open_count; i++)
		good = publish(self, i);
	for (size_t i = 0; good && i < self->open_count; i++)
		good = take_ack(self);
	while (self->open_count) {
		struct subject *subject = self->open[--self->open_count];

		fclose(subject->out);
		free(subject->data);
		subject->first_item = NULL;
	}
	return good;
}

static bool send_batch(struct nats_publisher *publisher, struct batch *batch)
{
	struct nats_batch_sink *self = (struct nats_batch_sink *)publisher;
	const struct batch_item *end = batch->items + batch->count;

	for (struct batch_item *item = batch->items; item < end; item++)
		while (!item->delivered)
			if (!sink_may_wait(&publisher->sink) ||
			    !(item->record.count ? send_round(self, item, end)
						 : send_notice(self, item)))
				return false;
	return true;
}

static int close_sink(struct sink *sink, int status)
{
	forget_subjects((struct nats_batch_sink *)sink);
	return nats_publisher_close(sink, status);
}

struct sink *sink_open_nats_batch(const struct destination *destination)
{
	bool compresses = strcmp(destination->nats_compression, "gzip") == 0;

#ifndef HAVE_ZLIB
	if (compresses) {
		notify("this build cannot compress: install zlib1g-dev and build again");
		return NULL;
	}
#endif
	struct nats_batch_sink *self =
		NEW(struct nats_batch_sink, .publisher.send = send_batch,
		    .message_bytes_max = MESSAGE_BYTES_MAX, .compresses = compresses);
	struct sink *sink = nats_publisher_open(&self->publisher, destination);

	if (sink)
		sink->close = close_sink;
	return sink;
}
