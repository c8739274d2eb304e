#include "ctl/history/writer.h"

#include <uthash.h>

#include "ctl/history/schema.h"

/* The daemon looks for some causes of a gap only once a second. */
#define GAP_DELAY_NS (2 * (int64_t)NS_PER_S)

/* A row of `streams`. */
struct stream {
	int64_t id, from_ns, last_ns, next_seq, added_bytes;
	bool is_closed;
	UT_hash_handle hh;
	char sub[];
};

void writer_begin(struct writer *writer, struct database *db, uint64_t complete_ns)
{
	int64_t run[3];

	database_begin(db, true);
	database_fetch(db,
		       database_query(db, "SELECT id, from_ns, until_ns FROM runs "
					  "ORDER BY id DESC LIMIT 1"),
		       run, ARRAY_SIZE(run));
	*writer = (struct writer){ db, database_number(db, "SELECT last_id FROM state"), run[0],
				   run[1], .until_ns = MAX(run[2], (int64_t)complete_ns) };
}

/* Writes back what has changed in the run and its streams, and forgets the streams. */
static void save_run(struct writer *writer)
{
	struct stream *stream = writer->streams;

	HASH_CLEAR(hh, writer->streams);
	while (stream) {
		struct stream *next = stream->hh.next;

		database_run(writer->db,
			     "UPDATE streams SET from_ns = ?, last_ns = ?, next_seq = ?, "
			     "bytes = bytes + ? WHERE id = ?",
			     SQL_INT(stream->from_ns), SQL_INT(stream->last_ns),
			     SQL_INT(stream->next_seq), SQL_INT(stream->added_bytes),
			     SQL_INT(stream->id));
		free(stream);
		stream = next;
	}
	database_run(writer->db, "UPDATE runs SET from_ns = ?, until_ns = ? WHERE id = ?",
		     SQL_INT(writer->from_ns), SQL_INT(writer->until_ns), SQL_INT(writer->run_id));
}

bool writer_has_run(struct writer *writer, const char *run)
{
	return database_number(writer->db, "SELECT run = ? FROM runs WHERE id = ?", SQL_TEXT(run),
			       SQL_INT(writer->run_id));
}

void writer_add_run(struct writer *writer, const char *run, const char *hello, uint64_t from_ns)
{
	save_run(writer);
	writer->from_ns = writer->until_ns = from_ns;
	database_run(writer->db, "INSERT INTO runs VALUES (?1, ?2, ?3, ?3, ?4)",
		     SQL_INT(++writer->run_id), SQL_TEXT(run), SQL_INT(from_ns), SQL_TEXT(hello));
}

/* Returns the newest stream of a subscription in this run. Its id is 0 if there is none. */
static struct stream *find_stream(struct writer *writer, const char *sub)
{
	struct stream *stream;
	int64_t row[5];

	HASH_FIND_STR(writer->streams, sub, stream);
	if (stream)
		return stream;
	database_fetch(writer->db,
		       database_query(writer->db,
				      "SELECT id, from_ns, last_ns, next_seq, until_ns IS NOT NULL "
				      "FROM streams WHERE run_id = ? AND sub = ? "
				      "ORDER BY id DESC LIMIT 1",
				      SQL_INT(writer->run_id), SQL_TEXT(sub)),
		       row, ARRAY_SIZE(row));
	stream = must(malloc(sizeof(*stream) + strlen(sub) + 1));
	*stream = (struct stream){ row[0], row[1], row[2], row[3], .is_closed = row[4] };
	memcpy(stream->sub, sub, strlen(sub) + 1);
	HASH_ADD_STR(writer->streams, sub, stream);
	return stream;
}

/* A subscription that comes back gets a new stream, since the time in between is not covered. */
static struct stream *open_stream(struct writer *writer, const char *sub, int64_t from_ns,
				  int64_t next_seq)
{
	struct stream *stream = find_stream(writer, sub);

	if (stream->id && !stream->is_closed) {
		stream->from_ns = MIN(stream->from_ns, from_ns);
		return stream;
	}
	if (stream->id) {
		save_run(writer);
		stream = find_stream(writer, sub);
	}
	database_run(writer->db,
		     "INSERT INTO streams (run_id, sub, from_ns, next_seq) VALUES (?, ?, ?, ?)",
		     SQL_INT(writer->run_id), SQL_TEXT(sub), SQL_INT(from_ns), SQL_INT(next_seq));
	stream->id = sqlite3_last_insert_rowid(writer->db->handle);
	stream->from_ns = from_ns;
	stream->last_ns = 0;
	stream->next_seq = next_seq;
	stream->is_closed = false;
	return stream;
}

static void close_stream(struct writer *writer, const char *sub, int64_t until_ns)
{
	struct stream *stream = find_stream(writer, sub);

	stream->is_closed = true;
	database_run(writer->db,
		     "UPDATE streams SET until_ns = ? WHERE id = ? AND until_ns IS NULL",
		     SQL_INT(until_ns), SQL_INT(stream->id));
}

void writer_set_subscriptions(struct writer *writer, json_object *subscriptions, uint64_t opened_ns)
{
	save_run(writer);
	database_run(writer->db,
		     "UPDATE streams SET until_ns = ? WHERE run_id = ? AND until_ns IS NULL AND "
		     "sub != '' AND sub NOT IN (SELECT key FROM json_each(?))",
		     SQL_INT(writer->until_ns), SQL_INT(writer->run_id),
		     SQL_TEXT(value_json(subscriptions)));
	MEMBERS_EACH(entry, subscriptions) {
		uint64_t next_seq = value_uint64(MEMBER_VALUE(entry), "next_seq");

		open_stream(writer, MEMBER_NAME(entry), next_seq ? clock_wall_ns() : opened_ns,
			    next_seq);
	}
}

static void follow_reload(struct writer *writer, const struct tpd_record *record, int64_t time_ns)
{
	OWNED *tree = json_tokener_parse(record->json);
	json_object *removed = value_at(tree, "removed");

	for (size_t i = 0; i < value_length(removed); i++)
		close_stream(writer, json_object_get_string(value_item(removed, i)) ?: "", time_ns);
	MEMBERS_EACH(entry, value_at(tree, "subscriptions"))
		open_stream(writer, MEMBER_NAME(entry), time_ns,
			    value_uint64(MEMBER_VALUE(entry), "next_seq"));
}

static int64_t read_time(const struct tpd_record *record, const char *name, int64_t fallback_ns)
{
	char text[64];
	uint64_t ns;

	if (tpd_record_string(record, name, text, sizeof(text)) > 0 &&
	    clock_parse_rfc3339(text, &ns))
		return ns;
	return fallback_ns;
}

static void add_published(struct writer *writer, struct stream *stream,
			  const struct tpd_record *record, int64_t time_ns,
			  const int64_t *field_pid)
{
	int64_t pid = 0;
	bool has_pid = tpd_record_int64(record, "pid", &pid) == 0;
	bool has_field_pid = field_pid && (!has_pid || *field_pid != pid);

	database_run(writer->db, "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		     SQL_INT(++writer->last_id), SQL_INT(stream->id), SQL_INT(time_ns),
		     SQL_INT(record->seq), SQL_INT(record->type == TPD_SUMMARY),
		     SQL_INT_IF(has_pid, pid),
		     SQL_INT_IF(has_field_pid, field_pid ? *field_pid : 0), SQL_TEXT(record->json));
	stream->from_ns = MIN(stream->from_ns, time_ns);
	writer->from_ns = MIN(writer->from_ns, time_ns);
	writer->until_ns = MAX(writer->until_ns, time_ns);
}

/*
 * A gap is reported afterwards too, except at the start of a pause. It may lie anywhere since the
 * record or gap before it, or among the records that the writer has just been told it missed.
 */
static int64_t find_gap_start(struct writer *writer, const struct stream *stream,
			      const struct tpd_record *gap, int64_t time_ns)
{
	enum {
		FROM,
		UNTIL,
		WAS_MISSED,
		COUNT
	};
	int64_t previous[COUNT];
	char reason[32] = "";

	database_fetch(
		writer->db,
		database_query(writer->db,
			       "SELECT from_ns, until_ns, id = ? AND "
			       "json_extract(record, '$.reason') IN "
			       "('slow_reader', 'expired', 'feedback') "
			       "FROM notices INDEXED BY notices_in_order WHERE stream_id = ? "
			       "AND json_extract(record, '$.type') IN ('lost', 'gap') "
			       "ORDER BY id DESC LIMIT 1",
			       SQL_INT(writer->last_id), SQL_INT(stream->id)),
		previous, COUNT);
	if (previous[WAS_MISSED])
		return previous[FROM];
	tpd_record_string(gap, "reason", reason, sizeof(reason));
	if (strcmp(reason, "paused") == 0)
		return time_ns;
	return MIN(MAX(stream->last_ns ?: stream->from_ns, previous[UNTIL]),
		   time_ns - GAP_DELAY_NS);
}

/* Returns false for a repeat, as of a gap that a reader has resumed just after. */
static bool add_notice(struct writer *writer, struct stream *stream,
		       const struct tpd_record *record, int64_t time_ns)
{
	bool is_lost = record->type == TPD_LOST;
	int64_t from_ns = read_time(record, "from", time_ns);
	int64_t until_ns = read_time(record, "until", time_ns);

	/* A loss is reported afterwards, and may lie anywhere since the record before it. */
	if (is_lost)
		from_ns = stream->last_ns ?: writer->from_ns;
	/* Only a restart says when it was. */
	if (record->type == TPD_GAP && from_ns == time_ns && until_ns == time_ns)
		from_ns = find_gap_start(writer, stream, record, time_ns);
	if (!is_lost &&
	    database_number(writer->db,
			    "SELECT 1 FROM notices WHERE stream_id = ? AND "
			    "until_ns = ? AND record = ?",
			    SQL_INT(stream->id), SQL_INT(until_ns), SQL_TEXT(record->json)))
		return false;
	database_run(writer->db, "INSERT INTO notices VALUES (?, ?, ?, ?, ?, ?, ?)",
		     SQL_INT(++writer->last_id), SQL_INT(stream->id),
		     SQL_INT(MIN(from_ns, until_ns)), SQL_INT(until_ns),
		     SQL_INT_IF(is_lost, record->seq), SQL_INT_IF(is_lost, record->count),
		     SQL_TEXT(record->json));
	return true;
}

void writer_add(struct writer *writer, const struct tpd_record *record, const int64_t *field_pid)
{
	int64_t time_ns = read_time(record, "time", 0) ?: (int64_t)clock_wall_ns();
	struct stream *stream = find_stream(writer, record->sub);

	/* A new subscription's first records can come before the reload that announces it. */
	if (!stream->id)
		stream = open_stream(writer, record->sub, time_ns, record->seq);
	if (record->count && (int64_t)record->seq < stream->next_seq)
		return;
	if (record->type == TPD_EVENT || record->type == TPD_SUMMARY)
		add_published(writer, stream, record, time_ns, field_pid);
	else if (!add_notice(writer, stream, record, time_ns))
		return;
	stream->added_bytes += record->length + SCHEMA_ROW_BYTES;
	if (record->count) {
		stream->next_seq = record->seq + record->count;
		stream->last_ns = time_ns;
	}
	if (record->type == TPD_RELOAD)
		follow_reload(writer, record, time_ns);
}

bool writer_commit(struct writer *writer, const char *cursor)
{
	save_run(writer);
	database_run(writer->db, "UPDATE state SET cursor = coalesce(?, cursor), last_id = ?",
		     SQL_TEXT(cursor), SQL_INT(writer->last_id));
	return database_finish(writer->db);
}
