/*
 * A run is read by merging ids: those of each selected stream, in each of the two tables.
 *
 * An event is found by its own time, however late it was published. To keep the ledger whole, a
 * stream gives every numbered record from its first in the span to its last, and the losses next to
 * those that may lie in the span.
 */
#include "ctl/history/reader.h"

#include "ctl/history/directory.h"
#include "ctl/history/schema.h"

#define IDS_PER_QUERY 256
#define FEED_BYTES (128 * 1024)

/* The queries of an id_source. They share their parameters, which refill() binds. */
#define NEXT_IDS " AND id BETWEEN ?2 AND ?3 ORDER BY id LIMIT 256"
static const char all_records[] = "SELECT id FROM records WHERE stream_id = ?1" NEXT_IDS;
/* These serve all streams at once. Testing a stream or time here would read each page twice. */
static const char *const records_of_pid[] = {
	"SELECT id FROM records INDEXED BY records_by_pid WHERE pid = ?6" NEXT_IDS,
	"SELECT id FROM records INDEXED BY records_by_field_pid WHERE field_pid = ?6" NEXT_IDS,
	/* A summary has no pid, but its groups may. */
	"SELECT id FROM records INDEXED BY records_by_pid "
	"WHERE pid IS NULL AND field_pid IS NULL" NEXT_IDS,
};
static const char some_notices[] =
	"SELECT id FROM notices INDEXED BY notices_in_order WHERE stream_id = ?1 AND "
	"CASE WHEN count THEN id BETWEEN ?7 AND ?8 "
	"ELSE id = ?9 OR (until_ns >= ?4 AND from_ns <= ?5) END" NEXT_IDS;

/* Ids, both included. It is empty if `first` is 0. */
struct id_range {
	int64_t first, last;
};

/* What to read of one stream. */
struct stream_plan {
	int64_t id;
	struct id_range numbered; /* events, summaries and losses */
	struct id_range others;
	int64_t pause_id; /* a gap from before the span that lasts into it, or 0 */
};

struct id_source {
	const char *sql;
	struct stream_plan stream;
	struct id_range unread;
	int64_t ids[IDS_PER_QUERY];
	size_t at, count;
};

bool reader_open(struct reader *reader, const struct selection *selection)
{
	struct database *db = &reader->db;

	*reader = (struct reader){ .selection = *selection,
				   .opened_ns = clock_wall_ns(),
				   .is_live = directory_is_live(selection->directory) };
	if (!database_open_read_only(db, selection->directory))
		return false;
	/* Most pages are read once, and reusing a few is quicker than touching new memory. */
	database_execute(db, "PRAGMA cache_size = 32");
	database_begin(db, false);
	if (!schema_check(db))
		database_fail(db, SQLITE_NOTFOUND, "it is empty");

	sqlite3_stmt *state = database_query(db, "SELECT last_id, cursor, id, until_ns FROM state "
						 "LEFT JOIN runs ORDER BY id DESC LIMIT 1");

	if (database_step(db, state)) {
		reader->last_id = sqlite3_column_int64(state, 0);
		if (database_text(state, 1)[0])
			reader->cursor = must(strdup(database_text(state, 1)));
		reader->last_run_id = sqlite3_column_int64(state, 2);
		reader->complete_ns = sqlite3_column_int64(state, 3);
	}
	return database_finish(db);
}

void reader_close(struct reader *reader)
{
	database_close(&reader->db, false);
	json_object_put(reader->hello);
	free(reader->sources);
	free(reader->cursor);
}

int reader_fail(const struct reader *reader)
{
	const struct database *db = &reader->db;
	const char *directory = reader->selection.directory, *remedy = "";
	bool is_system = strcmp(directory, HISTORY_SYSTEM_DIR) == 0;

	if (db->code == SQLITE_NOTFOUND)
		return fail("there is no history in %s; %s", directory,
			    is_system
				    ? "'systemctl enable --now tracepointd-history' keeps one, and "
				      "--dir names another"
				    : "'tracepointctl forward history:DIR' keeps one");
	if (db->code == SQLITE_PERM)
		remedy = is_system ? "; join the group tracepointd, or run as root"
				   : "; run as its owner";
	if (database_is_damaged(db))
		remedy = "; move it away to start a new history, and see '.recover' in sqlite3";
	return fail("cannot read %s: %s%s", db->path, db->error.text, remedy);
}

int reader_check_names(struct reader *reader)
{
	struct database *db = &reader->db;

	for (char **name = reader->selection.subs; *name; name++) {
		if (strpbrk(*name, "*?[") ||
		    database_number(db, "SELECT 1 FROM streams WHERE sub = ?", SQL_TEXT(*name)))
			continue;

		sqlite3_stmt *others = database_query(
			db, "SELECT ', only ' || group_concat(sub, ', ') FROM (SELECT DISTINCT sub "
			    "FROM streams WHERE sub != '' ORDER BY sub)");

		if (!database_step(db, others))
			return reader_fail(reader);
		return fail("the history has no subscription '%s'%s\nA subscription is stored only "
			    "if its 'readers' admit the writer.",
			    *name, database_text(others, 0));
	}
	return 0;
}

static struct id_range fetch_range(struct database *db, sqlite3_stmt *query)
{
	int64_t ids[2];

	database_fetch(db, query, ids, ARRAY_SIZE(ids));
	return (struct id_range){ ids[0], ids[1] };
}

static struct id_range join(struct id_range a, struct id_range b)
{
	if (!a.first || !b.first)
		return a.first ? a : b;
	return (struct id_range){ MIN(a.first, b.first), MAX(a.last, b.last) };
}

/* The ids of a stream's first and last event or summary in the span. */
static struct id_range find_published(struct reader *reader, const struct sql_value *values)
{
	static const char first_and_last[] =
		"SELECT (SELECT min(id) FROM records WHERE stream_id = ?1), "
		"(SELECT max(id) FROM records WHERE stream_id = ?1 AND id <= ?4)";
	static const char in_span[] =
		"SELECT min(id), max(id) FROM records INDEXED BY records_by_time "
		"WHERE stream_id = ?1 AND time_ns BETWEEN ?2 AND ?3 AND id <= ?4";
	const struct time_span *span = &reader->selection.span;
	bool is_open = !span->since_ns && span->until_ns == TIME_SPAN_NO_END;
	struct id_range range =
		fetch_range(&reader->db,
			    database_bind(&reader->db, is_open ? first_and_last : in_span, values));

	return range.last ? range : (struct id_range){ 0 };
}

static struct stream_plan plan_stream(struct reader *reader, int64_t id, bool reaches_span)
{
	enum {
		STREAM = 1,
		SINCE,
		UNTIL,
		LAST_ID,
		BEFORE, /* the event or summary before those in the span, */
		AFTER,  /* and the one after them */
		COUNT
	};
	struct database *db = &reader->db;
	struct sql_value values[COUNT] = { [STREAM] = SQL_INT(id),
					   [SINCE] = SQL_INT(reader->selection.span.since_ns),
					   [UNTIL] = SQL_INT(reader->selection.span.until_ns),
					   [LAST_ID] = SQL_INT(reader->last_id) };
	struct stream_plan plan = { id, .numbered = find_published(reader, values) };
	int64_t before =
		plan.numbered.first
			? database_number(
				  db, "SELECT max(id) FROM records WHERE stream_id = ? AND id < ?",
				  values[STREAM], SQL_INT(plan.numbered.first))
			: database_number(
				  db,
				  "SELECT id FROM records WHERE stream_id = ? AND time_ns < ? "
				  "ORDER BY time_ns DESC LIMIT 1",
				  values[STREAM], values[SINCE]);
	int64_t after =
		database_number(db, "SELECT min(id) FROM records WHERE stream_id = ? AND id > ?",
				values[STREAM], SQL_INT(plan.numbered.last ?: before));

	values[BEFORE] = SQL_INT(before);
	values[AFTER] = SQL_INT(after ? MIN(after, reader->last_id + 1) : reader->last_id + 1);

	sqlite3_stmt *losses =
		database_bind(db,
			      "SELECT min(id), max(id) FROM notices INDEXED BY notices_in_order "
			      "WHERE stream_id = ?1 AND id > ?5 AND id < ?6 AND count AND until_ns "
			      ">= ?2 AND from_ns <= ?3",
			      values);

	plan.numbered = join(plan.numbered, fetch_range(db, losses));
	plan.others = fetch_range(
		db,
		database_bind(
			db,
			"SELECT min(id), max(id) FROM notices INDEXED BY notices_by_time "
			"WHERE stream_id = ?1 AND until_ns >= ?2 AND from_ns <= ?3 AND id <= ?4",
			values));
	/* Nothing marks the end of a pause but the next event. */
	if (reaches_span)
		plan.pause_id = database_fetch_one(
			db, database_bind(db,
					  "SELECT max(id) FROM notices INDEXED BY notices_in_order "
					  "WHERE stream_id = ?1 AND id > ?5 AND id < ?6 AND "
					  "until_ns < ?2 AND "
					  "json_extract(record, '$.reason') = 'paused'",
					  values));
	return plan;
}

static void add_source(struct reader *reader, const char *sql, const struct stream_plan *stream,
		       struct id_range range)
{
	if (!range.first)
		return;
	reader->sources = must(
		reallocarray(reader->sources, reader->source_count + 1, sizeof(*reader->sources)));
	reader->sources[reader->source_count++] =
		(struct id_source){ sql, *stream, .unread = range };
}

static void add_sources(struct reader *reader, const struct stream_plan *stream)
{
	struct id_range pause = { stream->pause_id, stream->pause_id };

	add_source(reader, some_notices, stream,
		   join(join(stream->numbered, stream->others), pause));
	if (!reader->selection.has_pid)
		add_source(reader, all_records, stream, stream->numbered);
}

/* Makes the hello say where the ledger of each selected subscription starts in the output. */
static void set_start(struct reader *reader, const char *sub, const struct stream_plan *stream,
		      int64_t next_seq, json_object *settled)
{
	json_object *entry = must(json_object_new_object());

	if (stream->numbered.first) {
		next_seq = database_number(&reader->db,
					   "SELECT seq FROM records WHERE id = ?1 UNION ALL "
					   "SELECT seq FROM notices WHERE id = ?1",
					   SQL_INT(stream->numbered.first));
		value_set_uint64(settled, sub, 1);
	}
	value_set_uint64(entry, "next_seq", next_seq);
	value_set(value_at(reader->hello, "subscriptions"), sub, entry);
}

/* Moves on to the next run. Returns false if there is none. */
static bool plan_run(struct reader *reader)
{
	struct database *db = &reader->db;
	sqlite3_stmt *run = database_query(
		db,
		"SELECT id, hello, until_ns FROM runs WHERE id > ? AND id <= ? ORDER BY id LIMIT 1",
		SQL_INT(reader->run_id), SQL_INT(reader->last_run_id));

	if (!database_step(db, run))
		return false;
	json_object_put(reader->hello);
	reader->run_id = sqlite3_column_int64(run, 0);
	reader->hello = json_tokener_parse(database_text(run, 1));
	reader->source_count = 0;
	if (!json_object_is_type(reader->hello, json_type_object))
		return database_fail(db, SQLITE_CORRUPT, "a run's hello is not JSON");
	value_set(reader->hello, "subscriptions", json_object_new_object());

	bool is_last = reader->run_id == reader->last_run_id;
	sqlite3_stmt *streams =
		database_query(db,
			       "SELECT id, sub, next_seq, coalesce(until_ns, ?) >= ? FROM streams "
			       "WHERE run_id = ? ORDER BY id",
			       SQL_INT(is_last ? INT64_MAX : sqlite3_column_int64(run, 2)),
			       SQL_INT(reader->selection.span.since_ns), SQL_INT(reader->run_id));
	OWNED *settled = must(json_object_new_object());
	struct stream_plan all = { 0 };

	while (database_step(db, streams)) {
		const char *sub = database_text(streams, 1);

		if (sub[0] && !globs_select(reader->selection.subs, sub))
			continue;

		struct stream_plan stream = plan_stream(reader, sqlite3_column_int64(streams, 0),
							sqlite3_column_int(streams, 3));

		add_sources(reader, &stream);
		all.numbered = join(all.numbered, stream.numbered);
		if (sub[0] && !value_member(settled, sub))
			set_start(reader, sub, &stream, sqlite3_column_int64(streams, 2), settled);
	}
	for (size_t i = 0; reader->selection.has_pid && i < ARRAY_SIZE(records_of_pid); i++)
		add_source(reader, records_of_pid[i], &all, all.numbered);
	return true;
}

static void refill(struct reader *reader, struct id_source *source)
{
	const struct selection *selection = &reader->selection;
	const struct stream_plan *stream = &source->stream;
	sqlite3_stmt *ids =
		database_query(&reader->db, source->sql, SQL_INT(stream->id),
			       SQL_INT(source->unread.first), SQL_INT(source->unread.last),
			       SQL_INT(selection->span.since_ns), SQL_INT(selection->span.until_ns),
			       SQL_INT(selection->pid), SQL_INT(stream->numbered.first),
			       SQL_INT(stream->numbered.last), SQL_INT(stream->pause_id));

	for (source->at = source->count = 0; database_step(&reader->db, ids);)
		source->ids[source->count++] = sqlite3_column_int64(ids, 0);
	source->unread.first =
		source->count == IDS_PER_QUERY ? source->ids[source->count - 1] + 1 : 0;
}

/* Returns the source that has the lowest id, or NULL at the end of the run. */
static struct id_source *next_source(struct reader *reader)
{
	struct id_source *lowest = NULL;

	for (size_t i = 0; i < reader->source_count; i++) {
		struct id_source *each = &reader->sources[i];

		if (each->at == each->count && each->unread.first)
			refill(reader, each);
		if (each->at < each->count &&
		    (!lowest || each->ids[each->at] < lowest->ids[lowest->at]))
			lowest = each;
	}
	return lowest;
}

static size_t feed_line(struct tpd_parser *parser, const char *line)
{
	size_t length = strlen(line);

	if (tpd_parser_feed(parser, line, length) < 0 || tpd_parser_feed(parser, "\n", 1) < 0)
		must(NULL);
	return length;
}

/* A reload also says where ledgers start, and must not name a record that the output leaves out. */
static size_t feed_notice(struct reader *reader, struct tpd_parser *parser, const char *line)
{
	OWNED *tree = strstr(line, "\"subscriptions\":{\"") ? json_tokener_parse(line) : NULL;
	json_object *starts = value_at(reader->hello, "subscriptions");

	MEMBERS_EACH(entry, value_at(tree, "subscriptions")) {
		uint64_t first_seq =
			value_uint64(value_member(starts, MEMBER_NAME(entry)), "next_seq");

		if (value_at(MEMBER_VALUE(entry), "next_seq") &&
		    value_uint64(MEMBER_VALUE(entry), "next_seq") < first_seq)
			value_set_uint64(MEMBER_VALUE(entry), "next_seq", first_seq);
	}
	return feed_line(parser, tree ? value_json(tree) : line);
}

/* Stepping to the next row costs far less than a search, so `*rows` is left at each one found. */
static const char *find_record(struct database *db, sqlite3_stmt **rows, int64_t id)
{
	if (!*rows || sqlite3_column_int64(*rows, 0) + 1 != id)
		*rows = database_query(db,
				       "SELECT id, record, stream_id, time_ns FROM records "
				       "WHERE id >= ? ORDER BY id",
				       SQL_INT(id));
	if (!database_step(db, *rows) || sqlite3_column_int64(*rows, 0) != id) {
		*rows = NULL;
		return NULL;
	}
	return database_text(*rows, 1);
}

/* Whether a row that was found by its pid lies in the span, and in a stream that is being read. */
static bool is_wanted(const struct reader *reader, sqlite3_stmt *row)
{
	const struct time_span *span = &reader->selection.span;
	int64_t stream_id = sqlite3_column_int64(row, 2);
	uint64_t time_ns = sqlite3_column_int64(row, 3);

	for (size_t i = 0; i < reader->source_count; i++)
		if (reader->sources[i].stream.id == stream_id)
			return time_ns >= span->since_ns && time_ns <= span->until_ns;
	return false;
}

/* A row may be gone, if retention has removed it since its id was read. */
static size_t feed_row(struct reader *reader, struct tpd_parser *parser, struct id_source *source,
		       sqlite3_stmt **rows)
{
	struct database *db = &reader->db;
	int64_t id = source->ids[source->at++];

	if (source->sql != some_notices) {
		const char *record = find_record(db, rows, id);

		/* A row that is left out counts too, so that the transaction stays short. */
		if (!record || (reader->selection.has_pid && !is_wanted(reader, *rows)))
			return SCHEMA_ROW_BYTES;
		return feed_line(parser, record);
	}

	sqlite3_stmt *row =
		database_query(db, "SELECT record FROM notices WHERE id = ?", SQL_INT(id));

	return database_step(db, row) ? feed_notice(reader, parser, database_text(row, 0)) : 0;
}

bool reader_feed(struct reader *reader, struct tpd_parser *parser)
{
	sqlite3_stmt *rows = NULL;
	bool has_more = true;

	database_begin(&reader->db, false);
	for (size_t bytes = 0; bytes < FEED_BYTES && has_more && !reader->db.code;) {
		struct id_source *source = next_source(reader);

		if (source) {
			bytes += feed_row(reader, parser, source, &rows);
			continue;
		}
		has_more = plan_run(reader);
		/* A run without records has no hello, unless the output would be empty. */
		if (has_more ? next_source(reader) != NULL
			     : !reader->has_greeted && reader->hello && !reader->db.code) {
			bytes += feed_line(parser, value_json(reader->hello));
			reader->has_greeted = true;
		}
	}
	return database_finish(&reader->db) && has_more;
}

bool reader_has_notice(struct reader *reader, const struct tpd_record *record)
{
	return database_number(&reader->db,
			       "SELECT 1 FROM streams CROSS JOIN notices ON stream_id = streams.id "
			       "WHERE run_id = ? AND sub = ? AND notices.id <= ? AND record = ? "
			       "ORDER BY notices.id DESC",
			       SQL_INT(reader->last_run_id), SQL_TEXT(record->sub),
			       SQL_INT(reader->last_id), SQL_TEXT(record->json));
}
