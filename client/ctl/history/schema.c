#include "ctl/history/schema.h"

#define APPLICATION_ID 0x54504448 /* "TPDH" */
#define VERSION_OF_SCHEMA 1

static const char tables[] =
	"CREATE TABLE state (\n"
	"  cursor TEXT,\n"
	"  last_id INTEGER NOT NULL);\n"
	"INSERT INTO state VALUES (NULL, 0);\n"

	"CREATE TABLE runs (\n"
	"  id INTEGER PRIMARY KEY,\n"
	"  run TEXT NOT NULL,\n"
	"  from_ns INTEGER NOT NULL,\n"
	"  until_ns INTEGER NOT NULL,\n"
	"  hello TEXT NOT NULL);\n"

	"CREATE TABLE streams (\n"
	"  id INTEGER PRIMARY KEY,\n"
	"  run_id INTEGER NOT NULL REFERENCES runs,\n"
	"  sub TEXT NOT NULL,\n"
	"  from_ns INTEGER NOT NULL,\n"
	"  until_ns INTEGER,\n"
	"  removed_ns INTEGER NOT NULL DEFAULT 0,\n"
	"  last_ns INTEGER NOT NULL DEFAULT 0,\n"
	"  next_seq INTEGER NOT NULL,\n"
	"  bytes INTEGER NOT NULL DEFAULT 0);\n"
	"CREATE INDEX streams_by_run ON streams (run_id, sub);\n"

	"CREATE TABLE records (\n"
	"  id INTEGER PRIMARY KEY,\n"
	"  stream_id INTEGER NOT NULL REFERENCES streams,\n"
	"  time_ns INTEGER NOT NULL,\n"
	"  seq INTEGER NOT NULL,\n"
	"  is_summary INTEGER NOT NULL,\n"
	"  pid INTEGER,\n"
	"  field_pid INTEGER,\n"
	"  record TEXT NOT NULL);\n"
	"CREATE INDEX records_in_order ON records (stream_id);\n"
	"CREATE INDEX records_by_time ON records (stream_id, time_ns);\n"
	"CREATE INDEX records_by_pid ON records (pid);\n"
	"CREATE INDEX records_by_field_pid ON records (field_pid) WHERE field_pid IS NOT NULL;\n"

	"CREATE TABLE notices (\n"
	"  id INTEGER PRIMARY KEY,\n"
	"  stream_id INTEGER NOT NULL REFERENCES streams,\n"
	"  from_ns INTEGER NOT NULL,\n"
	"  until_ns INTEGER NOT NULL,\n"
	"  seq INTEGER,\n"
	"  count INTEGER,\n"
	"  record TEXT NOT NULL);\n"
	"CREATE INDEX notices_in_order ON notices (stream_id);\n"
	"CREATE INDEX notices_by_time ON notices (stream_id, until_ns, from_ns);\n";

#define MEMBER(name) "json_extract(record, '$." name "') AS " name
#define WITH_ORIGIN(table)                                                                         \
	"\n  FROM " table " JOIN streams ON streams.id = stream_id JOIN runs ON runs.id = "        \
	"run_id\n"

/* clang-format off */
static const char views[] =
	"CREATE VIEW events AS SELECT " MEMBER("time") ", run, sub, seq,\n"
	"  " MEMBER("event") ", pid, " MEMBER("comm") ", record, time_ns"
	WITH_ORIGIN("records") "  WHERE NOT is_summary;\n"

	"CREATE VIEW summaries AS SELECT " MEMBER("time") ", run, sub, seq,\n"
	"  " MEMBER("count") ", record, time_ns"
	WITH_ORIGIN("records") "  WHERE is_summary;\n"

	"CREATE VIEW losses AS SELECT " MEMBER("time") ", run, sub, seq, count,\n"
	"  " MEMBER("reason") ", record, notices.from_ns, notices.until_ns"
	WITH_ORIGIN("notices") "  WHERE json_extract(record, '$.type') IN ('lost', 'gap');\n";
/* clang-format on */

/* The query planner must know that streams are few, or it would not search each one by time. */
static const char statistics[] = "ANALYZE sqlite_master;\n"
				 "INSERT INTO sqlite_stat1 VALUES ('runs', NULL, '4'),"
				 "  ('streams', 'streams_by_run', '16 4 1'),"
				 "  ('records', 'records_in_order', '1000000 62500'),"
				 "  ('records', 'records_by_time', '1000000 62500 1'),"
				 "  ('records', 'records_by_pid', '1000000 20');\n";

bool schema_check(struct database *db)
{
	int64_t application = database_number(db, "PRAGMA application_id");
	int64_t version = database_number(db, "PRAGMA user_version");

	if (!application && !version && !database_number(db, "SELECT count(*) FROM sqlite_master"))
		return false;
	if (application != APPLICATION_ID || version < 1)
		return database_fail(db, SQLITE_MISMATCH,
				     "it is another program's database; name another directory");
	if (version > VERSION_OF_SCHEMA)
		return database_fail(db, SQLITE_MISMATCH,
				     "a later tracepointctl wrote it, with schema %" PRId64
				     " where this one knows %d; upgrade, or name another directory",
				     version, VERSION_OF_SCHEMA);
	return true;
}

void schema_create(struct database *db)
{
	/* With pages of 4 KiB, a record of 2.1 KiB would waste half of one. */
	database_execute(db, "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL");
	if (db->code)
		return;
	database_begin(db, true);
	database_execute(db, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID,
			 VERSION_OF_SCHEMA);
	database_execute(db, "%s", tables);
	database_execute(db, "%s", views);
	database_execute(db, "%s", statistics);
	database_finish(db);
}
