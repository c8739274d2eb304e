/*
 * otlp+http:// and otlp+https://. Each record is packed once, into the queue for logs or that for
 * metrics, and the queues are sent in requests of a bounded size. A failure that OTLP's
 * specification calls retryable leaves the queues as they are for the next call. After any other,
 * the records are lost, and log records that say so take their place.
 */
#include "ctl/base/gzip.h"
#include "ctl/base/wait.h"
#include "ctl/metric/summary_metrics.h"
#include "ctl/net/http.h"
#include "ctl/otlp/logs.h"
#include "ctl/otlp/metrics.h"
#include "ctl/otlp/request.h"
#include "ctl/sink/refusals.h"
#include "ctl/sink/sink.h"

/* Before compression. With the envelope, it is within the 1 MiB that nginx takes by default. */
#define REQUEST_BYTES_MAX (960 << 10)
/* After a 413, requests stay smaller for this long. */
#define SMALLER_FOR_NS (600 * NS_PER_S)
#define COMPLAINT_PERIOD_NS (60 * NS_PER_S)
#define PROTOBUF "application/x-protobuf"

/* A packed log record or data point. */
struct entry {
	otlp_bytes packed;
	const struct metric *metric; /* of a data point */
	struct refusal if_refused;   /* It has a reason already if the entry tells of a refusal. */
};

/* Logs or metrics. */
struct queue {
	char *url;
	const char *noun; /* for its entries */
	struct entry *entries;
	size_t count, sent;

	/* Refusals are logged when their cause changes, and otherwise added up for a while. */
	struct error cause;
	long status; /* negative after a warning */
	uint64_t unlogged, logged_ns;
};

struct otlp_sink {
	struct sink sink;
	struct http *http;
	bool is_gzipped;
	struct otlp_metrics encoder;
	json_object *given_resource;
	struct obstack of_run; /* holds the next two */
	otlp_bytes resource;
	const char *run;

	size_t next_item;      /* of the batch: the first that has not been queued */
	struct obstack queued; /* holds the entries of both queues */
	size_t queued_bytes;
	struct queue logs, metrics;
	const struct tpd_record *summary; /* the one whose points are being queued */
	size_t request_bytes_max;
	uint64_t smaller_until_ns;
	long retried_status; /* 0 unless the last answer asked for a retry */
	struct error retried_cause;

	struct refusals refusals;
	bool refuses_reports; /* so they wait until some log record is accepted */
};

static void enqueue(struct otlp_sink *self, struct queue *queue, struct entry entry)
{
	OTLP_APPEND(&self->queued, queue->entries, queue->count, entry);
	self->queued_bytes += entry.packed.len;
}

static void enqueue_log(struct otlp_sink *self, const struct tpd_record *record,
			struct refusal if_refused, uint64_t now_ns)
{
	struct tpd_record named = *record;

	/* Without numbers to name it, a record is known by its text. */
	if (!if_refused.has_seq)
		named.count = 0;
	enqueue(self, &self->logs,
		(struct entry){
			otlp_log_record(&self->queued, record, record_id(&named).text, now_ns),
			.if_refused = if_refused });
}

static void enqueue_point(void *userdata, const struct metric *metric, otlp_bytes point)
{
	struct otlp_sink *self = userdata;

	enqueue(self, &self->metrics, (struct entry){ point, metric, refusal_of(self->summary) });
}

static void enqueue_reports(struct otlp_sink *self, uint64_t now_ns)
{
	for (size_t i = 0; i < self->refusals.count; i++) {
		struct tpd_record record = refusal_as_record(&self->refusals.list[i], self->run);

		enqueue_log(self, &record, self->refusals.list[i], now_ns);
		free((char *)record.json);
	}
	self->refusals.count = 0;
}

/* Another run is another resource, to which the totals and losses of the last do not belong. */
static void start_run(struct otlp_sink *self, const struct tpd_record *hello)
{
	if (strcmp(self->run, hello->run) != 0) {
		otlp_metrics_clear(&self->encoder);
		self->refusals.count = 0;
	}
	otlp_arena_reset(&self->of_run);
	self->run = otlp_copy(&self->of_run, hello->run, strlen(hello->run) + 1);
	self->resource = otlp_resource(&self->of_run, hello, self->given_resource);
}

/* Refills the queues, which have been sent. Returns whether there is anything in them. */
static bool fill_queues(struct otlp_sink *self, const struct batch *batch)
{
	uint64_t now_ns = clock_wall_ns();

	otlp_arena_reset(&self->queued);
	self->queued_bytes = 0;
	self->logs.count = self->logs.sent = self->metrics.count = self->metrics.sent = 0;
	if (!self->refuses_reports)
		enqueue_reports(self, now_ns);
	/* Leave room for the record that passes the mark, so that a request mostly takes all. */
	for (;
	     self->next_item < batch->count && self->queued_bytes < REQUEST_BYTES_MAX - (64 << 10);
	     self->next_item++) {
		const struct tpd_record *record = &batch->items[self->next_item].record;

		if (record->type == TPD_HELLO && self->queued_bytes)
			break;
		if (record->type == TPD_LOST)
			otlp_metrics_restart(&self->encoder, record->sub);
		if (record->type == TPD_HELLO)
			start_run(self, record);
		else if (record->type == TPD_SUMMARY)
			otlp_metrics_add(&self->encoder, self->summary = record, &self->queued,
					 enqueue_point, self);
		else if (record->type != TPD_BYE)
			enqueue_log(self, record, refusal_of(record), now_ns);
	}
	return self->queued_bytes > 0;
}

/* Packs a request for these entries. Data points go under one Metric for each name. */
static otlp_bytes pack_request(const struct otlp_sink *self, struct obstack *arena,
			       const struct entry *entries, size_t count)
{
	otlp_bytes *items = otlp_alloc(arena, count * sizeof(*items));
	otlp_bytes *points = otlp_alloc(arena, count * sizeof(*points));
	size_t item_count = 0;

	for (size_t i = 0; i < count && !entries[i].metric; i++)
		items[item_count++] = entries[i].packed;
	for (const struct metric *metric = summary_metrics;
	     entries->metric && metric->prometheus_name; metric++) {
		size_t point_count = 0;

		for (size_t i = 0; i < count; i++)
			if (entries[i].metric == metric)
				points[point_count++] = entries[i].packed;
		if (point_count)
			items[item_count++] = otlp_metrics_pack(&self->encoder, arena, metric,
								points, point_count);
	}
	return otlp_request(arena, self->resource, items, item_count);
}

static void log_refusals(struct queue *queue)
{
	if (!queue->unlogged)
		return;
	notify("%s refused %" PRIu64 " %s%s, now lost: %s", queue->url, queue->unlogged,
	       queue->noun, queue->unlogged == 1 ? "" : "s", queue->cause.text);
	queue->unlogged = 0;
	queue->logged_ns = clock_mono_ns();
}

static void count_refusals(struct queue *queue, uint64_t count, long status,
			   const struct error *cause)
{
	bool is_new = status != queue->status;

	if (is_new)
		log_refusals(queue);
	queue->status = status;
	queue->cause = *cause;
	queue->unlogged += count;
	if (is_new)
		log_refusals(queue);
}

static const char *remedy_for(long status)
{
	if (status >= 300 && status < 400)
		return "; a redirect is not followed, so give the receiver's own address";
	if (status == 401 || status == 403)
		return "; check the token in --header-file";
	if (status == 404 || status == 405)
		return "; check the address, and forward only what this receiver takes";
	if (status == 413)
		return "; raise the receiver's limit on a request";
	if (status == 415)
		return "; the receiver must take protobuf, and may need --otlp-compression none";
	return "";
}

/* Gives the status and the first line of the server's message, which this frees. */
static struct error describe(const struct otlp_sink *self, long status, char *message)
{
	struct error cause;

	http_hide_secrets(self->http, message);
	message[strcspn(message, "\r\n")] = '\0';
	error_set(&cause, "HTTP %ld%s%.300s%s", status, message[0] ? ": " : "", message,
		  remedy_for(status));
	free(message);
	return cause;
}

/* A partial success gives a count, and does not say which records it means. */
static void take_success(struct otlp_sink *self, struct queue *queue, size_t count,
			 const struct http_response *response)
{
	const struct entry *entries = queue->entries + queue->sent;
	char *message;
	uint64_t rejected = otlp_read_success(response->body, response->size, &message);
	bool has_message = message[0];
	struct error cause = describe(self, response->status, message);
	struct refusal loss = entries->if_refused;

	if (queue == &self->logs)
		self->refuses_reports = false;
	if (!rejected && has_message && queue->status != -response->status) {
		log_refusals(queue);
		notify("%s warns: %s", queue->url, cause.text);
		queue->status = -response->status;
	}
	if (!rejected)
		return;
	rejected = MIN(rejected, count);
	count_refusals(queue, rejected, response->status, &cause);
	/* Reports come first. If there was nothing else, a report on them could go on for ever. */
	if (entries[count - 1].if_refused.reason)
		return;
	for (size_t i = 0; i < count; i++)
		if (strcmp(entries[i].if_refused.sub, loss.sub) != 0)
			loss.sub[0] = '\0';
	loss.has_seq = false;
	loss.count = queue == &self->logs ? rejected : 0;
	loss.reason = "refused";
	loss.time_ns = clock_wall_ns();
	refusals_add(&self->refusals, loss);
}

static void take_refusal(struct otlp_sink *self, struct queue *queue, size_t count, long status,
			 const struct error *cause)
{
	uint64_t now_ns = clock_wall_ns(), lost = 0;

	for (size_t i = 0; i < count; i++) {
		struct refusal loss = queue->entries[queue->sent + i].if_refused;

		if (loss.reason) {
			self->refuses_reports = true;
		} else {
			loss.reason = status == 413 ? "too_large" : "refused";
			loss.time_ns = now_ns;
			lost++;
		}
		refusals_add(&self->refusals, loss);
	}
	if (lost)
		count_refusals(queue, lost, status, cause);
}

/* A redirect, and a proxy's demand for a password, are no answer of the receiver's. */
static bool is_retryable(long status)
{
	return status < 400 || status == 407 || status == 429 || (status >= 502 && status <= 504);
}

/* Sends one request from the front of a queue. Returns false if it must be sent again later. */
static bool send_request(struct otlp_sink *self, struct queue *queue)
{
	const struct entry *entries = queue->entries + queue->sent;
	size_t count = 1, bytes = entries->packed.len;
	struct http_response response;
	OTLP_ARENA arena;

	otlp_arena_init(&arena);
	if (clock_mono_ns() >= self->smaller_until_ns)
		self->request_bytes_max = REQUEST_BYTES_MAX;
	while (queue->sent + count < queue->count &&
	       bytes + entries[count].packed.len <= self->request_bytes_max)
		bytes += entries[count++].packed.len;

	otlp_bytes request = pack_request(self, &arena, entries, count);
	CLEANUP(freep)
	char *gzipped =
		self->is_gzipped ? gzip_compress(request.data, request.len, &request.len) : NULL;

	if (gzipped)
		request.data = (uint8_t *)gzipped;
	if (!sink_may_wait(&self->sink) || !http_post(self->http, queue->url, request.data,
						      request.len, &response, &self->sink.error))
		return false;
	if (response.status / 100 == 2) {
		take_success(self, queue, count, &response);
	} else if (response.status == 413 && count > 1) {
		self->request_bytes_max = bytes / 2;
		self->smaller_until_ns = clock_mono_ns() + SMALLER_FOR_NS;
		return true;
	} else {
		bool is_protobuf = strstr(response.content_type, "protobuf");
		struct error cause =
			describe(self, response.status,
				 otlp_read_failure(response.body, response.size, is_protobuf));

		if (is_retryable(response.status)) {
			/* Messages may differ each time, and each new one is logged. */
			if (response.status != self->retried_status)
				self->retried_cause = cause;
			self->retried_status = response.status;
			self->sink.error = self->retried_cause;
			self->sink.retry_ns = clock_mono_ns() + response.retry_after_ns;
			return false;
		}
		take_refusal(self, queue, count, response.status, &cause);
	}
	self->retried_status = 0;
	queue->sent += count;
	return true;
}

/* Logs the refusals that have been added up for long enough. Returns when the next are due. */
static uint64_t log_due_refusals(struct queue *queue)
{
	if (clock_mono_ns() - queue->logged_ns >= COMPLAINT_PERIOD_NS)
		log_refusals(queue);
	return queue->unlogged ? queue->logged_ns + COMPLAINT_PERIOD_NS : WAIT_FOREVER;
}

static bool send_queue(struct otlp_sink *self, struct queue *queue)
{
	while (queue->sent < queue->count)
		if (!send_request(self, queue))
			return false;
	log_due_refusals(queue);
	return true;
}

static bool deliver(struct sink *sink, struct batch *batch)
{
	struct otlp_sink *self = (struct otlp_sink *)sink;

	do {
		if (!send_queue(self, &self->logs) || !send_queue(self, &self->metrics))
			return false;
	} while (fill_queues(self, batch));
	self->next_item = 0;
	return true;
}

static uint64_t idle(struct sink *sink)
{
	struct otlp_sink *self = (struct otlp_sink *)sink;
	uint64_t logs_ns = log_due_refusals(&self->logs);
	uint64_t metrics_ns = log_due_refusals(&self->metrics);

	return MIN(logs_ns, metrics_ns);
}

static int close_sink(struct sink *sink, int status)
{
	struct otlp_sink *self = (struct otlp_sink *)sink;

	log_refusals(&self->logs);
	log_refusals(&self->metrics);
	free(self->logs.url);
	free(self->metrics.url);
	otlp_metrics_clear(&self->encoder);
	otlp_arena_close(&self->queued);
	otlp_arena_close(&self->of_run);
	json_object_put(self->given_resource);
	http_close(self->http);
	return status;
}

static bool may_wait(void *sink)
{
	return sink_may_wait(sink);
}

static char *url_for(const char *base, const char *signal)
{
	return xasprintf("%s%sv1/%s", base, base[strlen(base) - 1] == '/' ? "" : "/", signal);
}

struct sink *sink_open_otlp(const struct destination *destination)
{
	const struct otlp_config *config = &destination->otlp;
	struct otlp_sink *self = must(calloc(1, sizeof(*self)));

	self->sink = (struct sink){ .deliver = deliver,
				    .close = close_sink,
				    .idle = idle,
				    .delay_ns = destination->batch_delay_ns };
	self->given_resource = otlp_resource_from_environment(destination->ctl);
	self->is_gzipped = strcmp(config->compression, "gzip") == 0;
	self->encoder.is_delta = strcmp(config->temporality, "delta") == 0;
	self->encoder.fixed_buckets = strcmp(config->buckets, "fixed") == 0;
	self->logs = (struct queue){ url_for(config->url, "logs"), .noun = "log record" };
	self->metrics = (struct queue){ url_for(config->url, "metrics"), .noun = "data point" };
	self->run = "";
	otlp_arena_init(&self->queued);
	otlp_arena_init(&self->of_run);
	self->http =
		http_open(&(struct http_config){ config->header_file, config->proxy, config->tls,
						 PROTOBUF, self->is_gzipped, may_wait, self });
	if (self->http)
		return &self->sink;
	close_sink(&self->sink, EXIT_FAILURE);
	free(self);
	return NULL;
}
