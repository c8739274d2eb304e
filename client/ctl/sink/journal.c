/* journal:. A record is an entry's MESSAGE, with a few fields beside it to select by. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "ctl/base/library.h"
#include "ctl/base/terminal.h"
#include "ctl/sink/journald.h"
#include "ctl/sink/sink.h"

#define FIELDS_MAX 8
/* journald drops an entry that does not fit in one of its files. */
#define RECORD_BYTES_MAX (4 << 20)
/* No sender reaches a rate limit that allows this many entries a second. */
#define UNREACHABLE_RATE 1000000
#define BURST_MAX 1000000

struct journal_sink {
	struct sink sink;
	struct journald_limits limits;
	uint64_t *sent_ns;    /* a ring: when each of the last `allowed` entries was sent */
	size_t allowed, next; /* allowed is 0 if there is no rate limit */
};

struct entry {
	struct iovec fields[FIELDS_MAX];
	int count;
};

/* sd_journal_sendv() frames each field by its length, so no value can pose as another field. */
static void add(struct entry *entry, char *field)
{
	entry->fields[entry->count++] = (struct iovec){ field, strlen(field) };
}

static void add_member(struct entry *entry, const char *name, const struct tpd_record *record,
		       const char *member)
{
	char value[4096];

	if (tpd_record_string(record, member, value, sizeof(value)) <= 0)
		return;

	CLEANUP(freep) char *field = xasprintf("%s=%s", name, value);

	add(entry, terminal_escape(field));
}

static int send_record(const struct tpd_record *record)
{
	bool loss = record->type == TPD_LOST || record->type == TPD_GAP;
	struct entry entry = { .count = 0 };
	char *message;
	FILE *out = memstream_open(&message);

	fputs("MESSAGE=", out);
	terminal_write_json(out, record->json, record->length);
	fclose(out);
	add(&entry, must(message));
	add(&entry, xasprintf("PRIORITY=%d", loss ? LOG_WARNING : LOG_INFO));
	add(&entry, xasprintf("SYSLOG_IDENTIFIER=tracepointd-events"));
	add(&entry, xasprintf("TRACEPOINTD_RUN=%s", record->run));
	add_member(&entry, "TRACEPOINTD_TYPE", record, "type");
	add_member(&entry, "TRACEPOINTD_SUB", record, "sub");
	add_member(&entry, "TRACEPOINTD_EVENT", record, "event");
	if (record->count)
		add(&entry, xasprintf("TRACEPOINTD_SEQ=%" PRIu64, record->seq));

	int r = LIBSYSTEMD(sd_journal_sendv)(entry.fields, entry.count);

	while (entry.count > 0)
		free(entry.fields[--entry.count].iov_base);
	return r;
}

/*
 * Stays under journald's rate limit. Records then wait in the daemon's backlog, which reports what
 * it loses. The extra second is for entries that journald reads late.
 */
static bool may_send(struct journal_sink *self)
{
	if (!self->allowed)
		return true;

	uint64_t *oldest_ns = &self->sent_ns[self->next];

	if (*oldest_ns && clock_mono_ns() - *oldest_ns < self->limits.interval_ns + NS_PER_S)
		return error_set(
			&self->sink.error,
			"journald's rate limit is %" PRIu64 " entries in %s; "
			"run tracepointd-forward@.service, or raise RateLimitBurst",
			self->limits.burst,
			units_format(UNITS_DURATION, self->limits.interval_ns, (char[32]){ "" }));
	*oldest_ns = clock_mono_ns();
	self->next = (self->next + 1) % self->allowed;
	return true;
}

static bool deliver(struct sink *sink, struct batch *batch)
{
	if (!journald_is_ready(&sink->error))
		return false;
	for (struct batch_item *item = batch->items; item < batch->items + batch->count; item++) {
		if (!item->delivered && item->record.length > RECORD_BYTES_MAX)
			batch_replace_oversized(item);
		if (item->delivered)
			continue;
		if (!may_send((struct journal_sink *)sink))
			return false;

		int r = send_record(&item->record);

		if (r < 0)
			return error_set(&sink->error, "%s", strerror(-r));
		item->delivered = true;
	}
	return true;
}

static int close_sink(struct sink *sink, int status)
{
	free(((struct journal_sink *)sink)->sent_ns);
	return status;
}

struct sink *sink_open_journal(const struct destination *destination)
{
	if (destination->address[0])
		sink_reject(destination);

	struct journald_limits limits = journald_read_limits();
	bool reachable = (double)limits.burst * 1e9 < (double)limits.interval_ns * UNREACHABLE_RATE;
	/* A tenth is left for the unit's other messages. */
	size_t allowed = reachable ? MIN(limits.burst - limits.burst / 10, BURST_MAX) : 0;

	if (!limits.stores_info)
		notify("journald will not store the records: see Storage and MaxLevelStore in "
		       "journald.conf(5)");
	return NEW(struct journal_sink, { .deliver = deliver, close_sink }, limits,
		   must(calloc(allowed + 1, sizeof(uint64_t))), .allowed = allowed);
}
