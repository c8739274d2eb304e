/*
 * Rows leave each stream from its start, so what remains still adds up. To make room, the
 * subscription that holds the most gives way. One that holds well under an equal share of the size
 * therefore never loses a record to another.
 */
#include "ctl/history/retention.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "ctl/history/schema.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define PAGE_BYTES (8 * KIB)
/* What one transaction removes, so that the log stays small and records do not wait long. */
#define STEP_BYTES (2 * MIB)
#define LOG_MAX_BYTES (32 * MIB)
#define RESERVE_MAX_BYTES (4096 * MIB)
/* A history may grow to this size, or half of its file system, however little is free. */
#define GRANTED_BYTES (64 * MIB)

/* The file system, and the log's part in it. */
struct space {
	int64_t disk_bytes, free_bytes;
	int64_t spare_bytes; /* what is free beyond a tenth of the disk; it may be negative */
	int64_t log_bytes;   /* the size that the log is kept to */
};

static struct space measure_space(const struct retention *retention, const struct database *db)
{
	struct space space = { INT64_MAX / 2, INT64_MAX / 2, .spare_bytes = INT64_MAX / 2 };
	struct statvfs disk;

	/* A tmpfs without a limit has no size. */
	if (statvfs(db->path, &disk) == 0 && disk.f_blocks) {
		space.disk_bytes = disk.f_blocks * disk.f_frsize;
		space.free_bytes = disk.f_bavail * disk.f_frsize;
		space.spare_bytes =
			space.free_bytes - MIN(space.disk_bytes / 10, RESERVE_MAX_BYTES);
	}
	space.log_bytes = MIN((int64_t)retention->max_bytes / 8, space.disk_bytes / 32);
	space.log_bytes = MIN(space.log_bytes, LOG_MAX_BYTES);
	return space;
}

void retention_configure(const struct retention *retention, struct database *db)
{
	int64_t log_bytes = measure_space(retention, db).log_bytes;

	database_execute(db, "PRAGMA journal_size_limit = %" PRId64, log_bytes);
	database_execute(db, "PRAGMA wal_autocheckpoint = %" PRId64,
			 log_bytes / 2 / PAGE_BYTES + 1);
}

/*
 * When the disk runs short, the file stops growing. It does not shrink, since a program that fills
 * the disk would then erase the record of itself.
 */
static int64_t find_limit(const struct retention *retention, const struct database *db)
{
	struct space space = measure_space(retention, db);
	int64_t granted = MIN(GRANTED_BYTES, space.disk_bytes / 2);
	struct stat file = { 0 };

	stat(db->path, &file);

	/* However small its share, the log must be able to take a batch and a removal. */
	int64_t room =
		file.st_size + MAX(space.spare_bytes - MAX(space.log_bytes, 2 * STEP_BYTES), 0);

	return MIN((int64_t)retention->max_bytes - space.log_bytes, MAX(room, granted));
}

/* Removes a stream's first rows that are older than before_ns, up to about max_bytes of them. */
static int64_t trim(struct database *db, int64_t stream_id, int64_t before_ns, int64_t max_bytes)
{
	sqlite3_stmt *rows = database_query(
		db,
		"SELECT id, time_ns, record FROM records WHERE stream_id = ?1 UNION ALL "
		"SELECT id, until_ns, record FROM notices WHERE stream_id = ?1 ORDER BY id",
		SQL_INT(stream_id));
	int64_t bytes = 0, last_id = 0, removed_ns = 0;
	bool has_more;

	while ((has_more = database_step(db, rows)) && bytes < max_bytes &&
	       sqlite3_column_int64(rows, 1) < before_ns) {
		last_id = sqlite3_column_int64(rows, 0);
		removed_ns = MAX(removed_ns, sqlite3_column_int64(rows, 1));
		bytes += sqlite3_column_bytes(rows, 2) + SCHEMA_ROW_BYTES;
	}
	sqlite3_reset(rows);
	if (has_more && !last_id)
		return 0;
	database_run(db, "DELETE FROM records WHERE stream_id = ? AND id <= ?", SQL_INT(stream_id),
		     SQL_INT(last_id));
	database_run(db, "DELETE FROM notices WHERE stream_id = ? AND id <= ?", SQL_INT(stream_id),
		     SQL_INT(last_id));
	database_run(db,
		     "UPDATE streams SET removed_ns = max(removed_ns, ?), "
		     "bytes = CASE WHEN ? THEN max(bytes - ?, 1) ELSE 0 END WHERE id = ?",
		     SQL_INT(removed_ns), SQL_INT(has_more), SQL_INT(bytes), SQL_INT(stream_id));
	return bytes;
}

/* A run that is over, and has no rows, goes too: once it is too old, or if it has been emptied. */
static void remove_empty_runs(struct database *db, int64_t before_ns)
{
	database_run(db,
		     "DELETE FROM runs WHERE id < (SELECT max(id) FROM runs) AND "
		     "(SELECT total(bytes) = 0 AND (runs.until_ns < ? OR min(removed_ns) > 0) "
		     " FROM streams WHERE run_id = runs.id)",
		     SQL_INT(before_ns));
	if (sqlite3_changes(db->handle))
		database_run(db, "DELETE FROM streams WHERE run_id NOT IN (SELECT id FROM runs)");
}

/* Gives free pages back to the file system, beyond those that new rows will soon take. */
static int64_t shrink(struct database *db, int64_t kept_bytes)
{
	int64_t pages = database_number(db, "PRAGMA freelist_count") - kept_bytes / PAGE_BYTES;

	if (pages > 0)
		database_execute(db, "PRAGMA incremental_vacuum(%" PRId64 ")",
				 MIN(pages, STEP_BYTES / PAGE_BYTES));
	return MAX(pages, 0) * PAGE_BYTES;
}

bool retention_limit_age(const struct retention *retention, struct database *db)
{
	uint64_t now_ns = clock_wall_ns();
	int64_t before_ns = now_ns - MIN(retention->max_age_ns, now_ns), budget = STEP_BYTES;

	database_begin(db, true);
	for (int64_t id = 0;
	     budget > 0 &&
	     (id = database_number(db, "SELECT min(id) FROM streams WHERE id > ? AND bytes > 0",
				   SQL_INT(id)));)
		budget -= trim(db, id, before_ns, budget);
	remove_empty_runs(db, before_ns);

	int64_t file_bytes = database_number(db, "PRAGMA page_count") * PAGE_BYTES;
	bool has_more = shrink(db, file_bytes / 8) > STEP_BYTES || budget <= 0;

	return database_finish(db) && has_more;
}

/* Trims the largest subscription, but not far below the next. Returns false if all are empty. */
static bool trim_largest(struct database *db, int64_t max_bytes, int64_t *budget)
{
	sqlite3_stmt *subs = database_query(db, "SELECT min(id), sum(bytes) FROM streams "
						"WHERE bytes > 0 GROUP BY sub ORDER BY 2 DESC");

	if (!database_step(db, subs))
		return false;

	int64_t oldest_stream = sqlite3_column_int64(subs, 0), lead = sqlite3_column_int64(subs, 1);

	if (database_step(db, subs))
		lead -= sqlite3_column_int64(subs, 1);
	sqlite3_reset(subs);
	*budget -= PAGE_BYTES +
		   trim(db, oldest_stream, INT64_MAX, MIN(max_bytes, lead + 2 * PAGE_BYTES));
	if (!database_number(db, "SELECT bytes FROM streams WHERE id = ?", SQL_INT(oldest_stream)))
		remove_empty_runs(db, 0);
	return true;
}

static int64_t used_bytes(struct database *db)
{
	return (database_number(db, "PRAGMA page_count") -
		database_number(db, "PRAGMA freelist_count")) *
	       PAGE_BYTES;
}

bool retention_limit_size(const struct retention *retention, struct database *db)
{
	int64_t limit = find_limit(retention, db), budget = STEP_BYTES, excess;
	/* The next batch must fit without making the file longer. */
	int64_t target = limit - MIN(limit / 8, 2 * STEP_BYTES);

	database_begin(db, true);
	while ((excess = used_bytes(db) - target) > 0 && budget > 0 &&
	       trim_largest(db, MIN(excess + PAGE_BYTES, budget), &budget))
		continue;

	bool has_more = shrink(db, MAX(limit - used_bytes(db), 0)) > STEP_BYTES ||
			(excess > 0 && budget <= 0);

	return database_finish(db) && has_more;
}

static bool log_needs_checkpoint(const struct retention *retention, struct database *db,
				 const char *path)
{
	struct space space = measure_space(retention, db);
	struct stat file, log;

	if (stat(db->path, &file) < 0 || stat(path, &log) < 0)
		return false;

	/* A checkpoint makes the file longer. A log that takes that room can never be emptied. */
	int64_t growth = database_number(db, "PRAGMA page_count") * PAGE_BYTES - file.st_size;

	if (space.free_bytes < MAX(growth, 0) + 4 * STEP_BYTES)
		return growth > 0 || log.st_size > space.log_bytes;
	return space.spare_bytes <= 0 && log.st_size > space.log_bytes + 4 * STEP_BYTES;
}

/* If the checkpoint fails for another cause than a query, the next write reports that cause. */
bool retention_check_log(const struct retention *retention, struct database *db)
{
	CLEANUP(freep) char *path = xasprintf("%s-wal", db->path);

	db->code = SQLITE_OK;
	return !log_needs_checkpoint(retention, db, path) ||
	       sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL) !=
		       SQLITE_BUSY ||
	       database_fail(db, SQLITE_FULL,
			     "the disk is nearly full, and a query that is still running keeps %s "
			     "from being emptied",
			     path);
}
