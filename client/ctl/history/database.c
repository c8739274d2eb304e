#include "ctl/history/database.h"

#include <uthash.h>

/* SQLite holds a lock against the other side only while it recovers or removes the log. */
#define BUSY_TIMEOUT_MS 5000

struct statement {
	const char *sql;
	sqlite3_stmt *compiled;
	UT_hash_handle hh;
};

bool database_fail(struct database *db, int code, const char *format, ...)
{
	if (!db->code) {
		db->code = code;
		VFORMAT(db->error.text, format);
	}
	return false;
}

bool database_check(struct database *db, int code)
{
	if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
		return !db->code;

	bool is_system = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
	int cause = is_system ? sqlite3_system_errno(db->handle) : 0;

	return database_fail(db, code, "%s%s%s", sqlite3_errmsg(db->handle), cause ? ": " : "",
			     cause ? strerror(cause) : "");
}

static bool open_file(struct database *db, const char *name, int flags)
{
	/* SQLite's count of memory takes a lock. This acts only before its first use. */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, false);
	if (!database_check(db,
			    sqlite3_open_v2(name, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL)))
		return false;
	sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
	return true;
}

/* Without "./", SQLite would take a directory named file:x for a URI. */
static char *path_in(const char *directory)
{
	return xasprintf("%s%s/" DATABASE_NAME, strncmp(directory, "file:", 5) == 0 ? "./" : "",
			 directory);
}

bool database_open_writable(struct database *db, const char *directory)
{
	*db = (struct database){ .path = path_in(directory) };
	return open_file(db, db->path, SQLITE_OPEN_READWRITE);
}

bool database_open_read_only(struct database *db, const char *directory)
{
	*db = (struct database){ .path = path_in(directory) };

	CLEANUP(freep) char *log = xasprintf("%s-wal", db->path);
	CLEANUP(freep) char *uri = NULL;

	if (access(db->path, R_OK) < 0)
		return database_fail(db, errno == ENOENT ? SQLITE_NOTFOUND : SQLITE_PERM, "%m");
	if (access(log, F_OK) == 0 || access(directory, W_OK) == 0)
		return open_file(db, db->path, SQLITE_OPEN_READONLY);

	/*
	 * This is a copy, or its writer is away. SQLite would want to create the log, which this
	 * user cannot, unless it is told that the file does not change.
	 */
	FILE *out = memstream_open(&uri);

	fputs("file:", out);
	for (const char *at = db->path; *at; at++)
		fprintf(out, "%%%02x", (unsigned char)*at);
	fputs("?immutable=1", out);
	fclose(out);
	return open_file(db, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
}

void database_close(struct database *db, bool untouched)
{
	struct statement *statement = db->statements;

	HASH_CLEAR(hh, db->statements);
	while (statement) {
		struct statement *next = statement->hh.next;

		sqlite3_finalize(statement->compiled);
		free(statement);
		statement = next;
	}
	if (db->handle && untouched)
		sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sqlite3_close(db->handle);
	free(db->path);
	db->handle = NULL;
	db->path = NULL;
}

void database_execute(struct database *db, const char *format, ...)
{
	char sql[4096];

	VFORMAT(sql, format);
	if (!db->code)
		database_check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

void database_begin(struct database *db, bool writes)
{
	db->code = SQLITE_OK;
	database_run(db, writes ? "BEGIN IMMEDIATE" : "BEGIN");
}

bool database_finish(struct database *db)
{
	/* A statement that was left at a row would keep its snapshot, and so make the log grow. */
	for (struct statement *each = db->statements; each; each = each->hh.next)
		sqlite3_reset(each->compiled);
	database_run(db, "COMMIT");
	if (!sqlite3_get_autocommit(db->handle))
		sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
	return !db->code;
}

static sqlite3_stmt *compile(struct database *db, const char *sql)
{
	struct statement *statement;
	sqlite3_stmt *compiled;

	HASH_FIND_PTR(db->statements, &sql, statement);
	if (statement) {
		sqlite3_reset(statement->compiled);
		return statement->compiled;
	}
	if (!database_check(db, sqlite3_prepare_v2(db->handle, sql, -1, &compiled, NULL)))
		return NULL;
	statement = NEW(struct statement, .sql = sql, .compiled = compiled);
	HASH_ADD_PTR(db->statements, sql, statement);
	return compiled;
}

sqlite3_stmt *database_bind(struct database *db, const char *sql, const struct sql_value *values)
{
	sqlite3_stmt *query = db->code ? NULL : compile(db, sql);

	for (int i = sqlite3_bind_parameter_count(query); i > 0; i--)
		database_check(db, values[i].is_number
					   ? sqlite3_bind_int64(query, i, values[i].number)
					   : sqlite3_bind_text(query, i, values[i].text, -1,
							       SQLITE_STATIC));
	return query;
}

bool database_step(struct database *db, sqlite3_stmt *query)
{
	if (db->code)
		return false;

	int code = sqlite3_step(query);

	return database_check(db, code) && code == SQLITE_ROW;
}

bool database_fetch(struct database *db, sqlite3_stmt *query, int64_t *ret, int count)
{
	bool found = database_step(db, query);

	for (int i = 0; i < count; i++)
		ret[i] = found ? sqlite3_column_int64(query, i) : 0;
	if (found)
		sqlite3_reset(query);
	return found;
}

int64_t database_fetch_one(struct database *db, sqlite3_stmt *query)
{
	int64_t number;

	database_fetch(db, query, &number, 1);
	return number;
}
