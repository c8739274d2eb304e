#include "ctl/history/sql.h"

#include <math.h>

#include "ctl/base/output.h"
#include "ctl/history/coverage.h"
#include "ctl/view/table.h"

/* For people, a long result is aligned in parts, which bounds the memory. */
#define TABLE_ROWS_MAX 1000
#define TABLE_COLUMNS_MAX 16

static void is_selected(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const char *sub = (const char *)sqlite3_value_text(arguments[0]);

	sqlite3_result_int(context, globs_select(sqlite3_user_data(context), sub ?: ""));
}

/* A temporary view hides the stored one of the same name. */
static void narrow_views(struct reader *reader)
{
	static const struct {
		const char *name, *from, *until;
	} views[] = {
		{ "events", "time_ns", "time_ns" },
		{ "summaries", "time_ns", "time_ns" },
		{ "losses", "from_ns", "until_ns" },
	};
	const struct time_span *span = &reader->selection.span;
	struct database *db = &reader->db;

	database_check(db, sqlite3_create_function(
				   db->handle, "is_selected", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
				   reader->selection.subs, is_selected, NULL, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		database_execute(db,
				 "CREATE TEMP VIEW %s AS SELECT * FROM main.%s WHERE %s >= %" PRIu64
				 " AND %s <= %" PRIu64 " AND (sub = '' OR is_selected(sub))",
				 views[i].name, views[i].name, views[i].until, span->since_ns,
				 views[i].from, span->until_ns);
}

static sqlite3_stmt *compile(struct database *db, const char *sql)
{
	sqlite3_stmt *query = NULL, *second = NULL;

	sqlite3_limit(db->handle, SQLITE_LIMIT_ATTACHED, 0);
	if (!db->code &&
	    database_check(db, sqlite3_prepare_v2(db->handle, sql, -1, &query, &sql)) &&
	    database_check(db, sqlite3_prepare_v2(db->handle, sql, -1, &second, NULL)) &&
	    (second || !sqlite3_column_count(query) || !sqlite3_stmt_readonly(query)))
		database_fail(db, SQLITE_ERROR,
			      "it takes one statement that only reads, such as SELECT");
	sqlite3_finalize(second);
	return query;
}

/* Returns NULL for SQL's NULL, and for an infinity, which JSON lacks. A blob is given in hex. */
static json_object *read_column(sqlite3_stmt *query, int column)
{
	int type = sqlite3_column_type(query, column);

	if (type == SQLITE_NULL ||
	    (type == SQLITE_FLOAT && !isfinite(sqlite3_column_double(query, column))))
		return NULL;
	if (type == SQLITE_INTEGER)
		return must(json_object_new_int64(sqlite3_column_int64(query, column)));
	if (type == SQLITE_FLOAT)
		return must(json_object_new_double(sqlite3_column_double(query, column)));

	const unsigned char *bytes = sqlite3_column_blob(query, column);
	int size = sqlite3_column_bytes(query, column);

	if (type == SQLITE_TEXT)
		return must(json_object_new_string_len(size ? (const char *)bytes : "", size));

	CLEANUP(freep) char *hex = NULL;
	FILE *out = memstream_open(&hex);

	for (int i = 0; i < size; i++)
		fprintf(out, "%02x", bytes[i]);
	fclose(out);
	return must(json_object_new_string(hex));
}

static void print_json(sqlite3_stmt *query)
{
	OWNED *row = must(json_object_new_object());

	for (int i = 0; i < sqlite3_column_count(query); i++) {
		const char *name = must((void *)sqlite3_column_name(query, i));
		/* A join can give two columns one name. */
		CLEANUP(freep)
		char *other = json_object_object_get_ex(row, name, NULL)
				      ? xasprintf("%s:%d", name, i + 1)
				      : NULL;

		if (json_object_object_add(row, other ?: name, read_column(query, i)) < 0)
			must(NULL);
	}
	output_json(row);
}

static void add_cells(struct table *table, sqlite3_stmt *query)
{
	for (int i = 0; i < sqlite3_column_count(query); i++) {
		bool is_float = sqlite3_column_type(query, i) == SQLITE_FLOAT;
		OWNED *value = read_column(query, i);

		table_add(table, "%s",
			  is_float ? database_text(query, i) : json_object_get_string(value) ?: "NULL");
	}
}

static void print_table(struct database *db, sqlite3_stmt *query)
{
	struct column columns[TABLE_COLUMNS_MAX + 1] = { 0 };
	int count = sqlite3_column_count(query);

	if (count > TABLE_COLUMNS_MAX) {
		database_fail(db, SQLITE_ERROR, "a table has at most %d columns; use --json",
			      TABLE_COLUMNS_MAX);
		return;
	}

	bool has_row = database_step(db, query);

	for (int i = 0; i < count; i++) {
		int type = sqlite3_column_type(query, i);

		columns[i] =
			(struct column){ terminal_escape(sqlite3_column_name(query, i) ?: ""),
					 .right = type == SQLITE_INTEGER || type == SQLITE_FLOAT };
	}
	while (has_row && !output_broken()) {
		CLEANUP(table_clear) struct table table = { .columns = columns };

		for (int rows = 0; has_row && rows < TABLE_ROWS_MAX; rows++) {
			add_cells(&table, query);
			has_row = database_step(db, query);
		}
		table_print(&table, stdout, SIZE_MAX);
	}
	for (int i = 0; i < count; i++)
		free((char *)columns[i].title);
}

/* A pause lasts until the next event, so one from before the span may reach into it. */
static int64_t count_earlier_pauses(struct reader *reader)
{
	return database_number(
		&reader->db,
		"SELECT count(*) FROM streams s JOIN runs r ON r.id = run_id WHERE "
		"is_selected(sub) "
		"AND coalesce(s.until_ns, CASE r.id WHEN ?2 THEN ?1 ELSE r.until_ns END) >= ?1 "
		"AND EXISTS (SELECT 1 FROM notices n WHERE stream_id = s.id AND n.until_ns < ?1 "
		"AND json_extract(record, '$.reason') = 'paused' AND NOT EXISTS (SELECT 1 FROM "
		"records WHERE stream_id = s.id AND time_ns > n.until_ns AND time_ns < ?1))",
		SQL_INT(reader->selection.span.since_ns), SQL_INT(reader->last_run_id));
}

/* A count from the view `events` would otherwise pass for the whole truth. */
static void explain_span(struct reader *reader)
{
	static const char losses[] = "SELECT total(count), total(count IS NULL) FROM losses";
	int64_t totals[2];

	coverage_explain(reader, false);
	database_fetch(&reader->db, database_query(&reader->db, losses), totals,
		       ARRAY_SIZE(totals));
	coverage_explain_losses(totals[0], totals[1] + count_earlier_pauses(reader));
}

static int run_query(const struct ctl *ctl, struct reader *reader, const char *sql)
{
	const struct selection *selection = &reader->selection;
	struct database *db = &reader->db;
	bool has_span = selection->span.since_ns || selection->span.until_ns != TIME_SPAN_NO_END;

	database_execute(db, "PRAGMA cache_size = -16384");
	if (has_span || selection->subs[0])
		narrow_views(reader);

	sqlite3_stmt *query = compile(db, sql);

	if (!ctl->json)
		print_table(db, query);
	while (ctl->json && !output_broken() && database_step(db, query))
		print_json(query);
	sqlite3_finalize(query);
	if (db->code)
		return database_is_damaged(db) ? reader_fail(reader)
					       : fail("--sql: %s", db->error.text);
	if (has_span)
		explain_span(reader);
	return 0;
}

int sql_run(const struct ctl *ctl, const struct selection *selection, const char *sql)
{
	CLEANUP(reader_close) struct reader reader;

	if (!reader_open(&reader, selection))
		return reader_fail(&reader);
	return reader_check_names(&reader) ?: run_query(ctl, &reader, sql);
}
