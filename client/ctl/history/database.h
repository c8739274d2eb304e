/*
 * One connection to a history's SQLite file.
 *
 * A failure is sticky: after it, statements do nothing and give no rows, until database_finish().
 * So a caller runs a whole transaction, and checks once at the end.
 */
#pragma once

#include <sqlite3.h>

#include "ctl/base/ctl.h"

/* The name of the file in a history's directory. */
#define DATABASE_NAME "history.db"

struct statement;

struct database {
	sqlite3 *handle;
	char *path;
	int code; /* SQLite's primary result code of the first failure, or SQLITE_OK */
	struct error error;
	struct statement *statements;
};

/* Neither prints anything. Close the database after a failure too. */
bool database_open_writable(struct database *db, const char *directory);
bool database_open_read_only(struct database *db, const char *directory);

/* With `untouched`, the write-ahead log is not copied into the file. Accepts all zeros. */
void database_close(struct database *db, bool untouched);

static inline bool database_is_damaged(const struct database *db)
{
	return db->code == SQLITE_CORRUPT || db->code == SQLITE_NOTADB;
}

/* Records a failure, unless there is one already, and returns false. */
bool database_fail(struct database *db, int code, const char *format, ...) PRINTF(3, 4);

/* Takes the result of a call to SQLite, and returns whether all has gone well so far. */
bool database_check(struct database *db, int code);

/* Runs statements that are not kept: a schema, or pragmas that act when they are compiled. */
void database_execute(struct database *db, const char *format, ...) PRINTF(2, 3);

/* Forgets an earlier failure, and starts a transaction. */
void database_begin(struct database *db, bool writes);

/* Commits, or after a failure rolls back. Returns whether it committed. */
bool database_finish(struct database *db);

/* The value of a parameter. Text must stay valid for as long as its statement is stepped. */
struct sql_value {
	int64_t number;
	const char *text;
	bool is_number;
};

#define SQL_INT(value) ((struct sql_value){ .number = (value), .is_number = true })
#define SQL_INT_IF(condition, value)                                                               \
	((struct sql_value){ .number = (value), .is_number = (condition) })
#define SQL_TEXT(value) ((struct sql_value){ .text = (value) })

/*
 * Binds values[1] to ?1 and so on, as far as the statement has parameters. `sql` must be a
 * constant: it is compiled once, so two uses of one statement cannot be nested. Returns NULL after
 * a failure.
 */
sqlite3_stmt *database_bind(struct database *db, const char *sql, const struct sql_value *values);
#define database_query(db, sql, ...)                                                               \
	database_bind(db, sql, (const struct sql_value[]){ { 0 }, __VA_ARGS__ })

/* Moves to the next row, and returns whether there is one. Accepts NULL. */
bool database_step(struct database *db, sqlite3_stmt *query);

/* Runs a statement, and stores the first `count` columns of its first row. NULL and no row are 0.
 */
bool database_fetch(struct database *db, sqlite3_stmt *query, int64_t *ret, int count);

/* Returns the first column of the first row in the same way. */
int64_t database_fetch_one(struct database *db, sqlite3_stmt *query);

#define database_number(db, ...) database_fetch_one(db, database_query(db, __VA_ARGS__))
#define database_run(db, ...) ((void)database_number(db, __VA_ARGS__))

/* A column of the current row. NULL reads as "". */
static inline const char *database_text(sqlite3_stmt *query, int column)
{
	return (const char *)sqlite3_column_text(query, column) ?: "";
}
