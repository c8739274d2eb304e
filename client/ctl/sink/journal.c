/* journal:. A record is an entry's MESSAGE, with a few fields beside it to select by. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "ctl/sink/sink.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"
#define FIELDS_MAX 8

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
	char value[256];

	if (tpd_record_string(record, member, value, sizeof(value)) > 0)
		add(entry, xasprintf("%s=%s", name, value));
}

static int send_record(const struct tpd_record *record)
{
	bool loss = record->type == TPD_LOST || record->type == TPD_GAP;
	struct entry entry = { .count = 0 };

	add(&entry, xasprintf("MESSAGE=%.*s", (int)record->length, record->json));
	add(&entry, xasprintf("PRIORITY=%d", loss ? LOG_WARNING : LOG_INFO));
	add(&entry, xasprintf("SYSLOG_IDENTIFIER=tracepointd-events"));
	add(&entry, xasprintf("TRACEPOINTD_RUN=%s", record->run));
	add_member(&entry, "TRACEPOINTD_TYPE", record, "type");
	add_member(&entry, "TRACEPOINTD_SUB", record, "sub");
	add_member(&entry, "TRACEPOINTD_EVENT", record, "event");
	if (record->count)
		add(&entry, xasprintf("TRACEPOINTD_SEQ=%" PRIu64, record->seq));

	int r = sd_journal_sendv(entry.fields, entry.count);

	while (entry.count > 0)
		free(entry.fields[--entry.count].iov_base);
	return r;
}

static bool deliver(struct sink *sink, struct batch *batch)
{
	/* Where there is no journal, libsystemd drops entries and reports success. */
	if (access(JOURNAL_SOCKET, W_OK) < 0)
		return error_set(&sink->error, JOURNAL_SOCKET ": %m; is systemd-journald running?");

	for (struct batch_item *item = batch->items; item < batch->items + batch->count; item++) {
		int r = item->delivered ? 0 : send_record(&item->record);

		if (r < 0)
			return error_set(&sink->error, "%s", strerror(-r));
		item->delivered = true;
	}
	return true;
}

struct sink *sink_open_journal(const struct destination *destination)
{
	if (destination->address[0])
		sink_reject(destination);
	return NEW(struct sink, .deliver = deliver);
}
