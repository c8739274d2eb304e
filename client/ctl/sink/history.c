/*
 * forward history:DIR. Each batch is one transaction, which also stores the cursor after it. So
 * after a crash at any moment the daemon is asked for exactly what the file lacks.
 */
#include "ctl/base/args.h"
#include "ctl/base/wait.h"
#include "ctl/history/directory.h"
#include "ctl/history/retention.h"
#include "ctl/history/schema.h"
#include "ctl/history/writer.h"
#include "ctl/input/keep.h"
#include "ctl/input/restart_gap.h"
#include "ctl/net/backoff.h"
#include "ctl/sink/sink.h"

#define DEFAULT_BYTES (UINT64_C(1) << 30)
#define DEFAULT_AGE_NS (NS_PER_S * 86400 * 30)
/* A commit writes half a dozen pages however few its records, so a trickle is collected. */
#define COMMIT_PERIOD_NS (250 * NS_PER_MS)
/* A larger file would take too long to check at each start. Its damage shows when it is reached. */
#define CHECKED_PAGES_MAX 4096

struct history_sink {
	struct sink sink;
	const struct ctl *ctl;
	const char *directory;
	struct retention retention;
	struct database db;
	int lock_fd;
	char *hello;  /* the last one, in case the file has to be started anew */
	bool is_live; /* as readers have been told */
	bool is_behind, syncs;
	uint64_t heartbeat_ns, age_check_ns; /* when each is next due */
	bool is_too_large;
};

static void set_live(struct history_sink *self, bool is_live)
{
	if (is_live != self->is_live)
		directory_set_live(self->lock_fd, is_live);
	self->is_live = is_live;
}

static void close_file(struct history_sink *self, bool untouched)
{
	set_live(self, false);
	database_close(&self->db, untouched);
	if (self->lock_fd >= 0)
		close(self->lock_fd);
	self->lock_fd = -1;
}

static void check_integrity(struct database *db)
{
	if (database_number(db, "PRAGMA page_count") > CHECKED_PAGES_MAX)
		return;

	sqlite3_stmt *check = database_query(db, "PRAGMA quick_check(1)");

	if (database_step(db, check) && strcmp(database_text(check, 0), "ok") != 0)
		database_fail(db, SQLITE_CORRUPT, "it fails SQLite's integrity check");
	sqlite3_reset(check);
}

static void prepare_file(struct history_sink *self)
{
	struct database *db = &self->db;
	struct error error;

	if (schema_check(db))
		check_integrity(db);
	else if (!db->code)
		schema_create(db);
	if (!db->code && !directory_protect(self->directory, &error))
		database_fail(db, SQLITE_PERM, "%s", error.text);
	if (db->code)
		return;
	/* A reader that may not write to the directory needs the log and its index to be there. */
	sqlite3_file_control(db->handle, NULL, SQLITE_FCNTL_PERSIST_WAL, &(int){ true });
	database_execute(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
			     "PRAGMA secure_delete = OFF; PRAGMA cache_size = -16384;"
			     "PRAGMA temp_store = MEMORY");
	self->syncs = false;
	retention_configure(&self->retention, db);
}

/* The lock is kept until the file has its new name. */
static bool set_aside(struct history_sink *self)
{
	struct error cause = self->db.error;

	database_close(&self->db, true);

	CLEANUP(freep) char *path = directory_set_aside(self->directory, &self->db.error);

	if (path)
		notify("the history is damaged (%s); it is kept as %s, and a new one begins",
		       cause.text, path);
	close_file(self, true);
	return path;
}

/* After a failure the file is closed, and self->db has the cause. */
static bool open_file(struct history_sink *self)
{
	CLEANUP(freep) char *log = xasprintf("%s/" DATABASE_NAME "-wal", self->directory);
	bool had_log = access(log, F_OK) == 0;

	for (int tries = 0; tries < 2; tries++) {
		self->lock_fd = directory_lock(self->directory, &self->db.error);
		if (self->lock_fd < 0) {
			self->db.code =
				errno == ENOSPC || errno == EDQUOT ? SQLITE_FULL : SQLITE_PERM;
			return false;
		}
		if (database_open_writable(&self->db, self->directory))
			prepare_file(self);
		if (!self->db.code)
			return true;
		if (!database_is_damaged(&self->db) || !set_aside(self))
			break;
	}
	close_file(self, had_log);
	return false;
}

/* Opens the file anew if it was found damaged, or someone has removed it. */
static bool ensure_open(struct history_sink *self)
{
	int has_moved = false;

	if (self->db.handle && database_is_damaged(&self->db) && !set_aside(self))
		return false;
	if (self->db.handle)
		sqlite3_file_control(self->db.handle, NULL, SQLITE_FCNTL_HAS_MOVED, &has_moved);
	if (has_moved) {
		notify("%s was moved or removed, so a new history begins", self->db.path);
		close_file(self, true);
	}
	return self->db.handle || open_file(self);
}

/*
 * The daemon sends its restart gaps only once, after the hello. A crash in between would lose them,
 * so they are made here, in the hello's transaction.
 */
static void add_restart_gaps(struct writer *writer, json_object *subscriptions, uint64_t from_ns,
			     uint64_t until_ns)
{
	MEMBERS_EACH(entry, subscriptions) {
		struct tpd_record gap = { TPD_GAP, .sub = MEMBER_NAME(entry) };
		OWNED *tree = must(json_object_new_object());

		value_set_string(tree, "type", "gap");
		value_set_string(tree, "sub", gap.sub);
		value_set_string(tree, "reason", "restart");
		value_set_string(tree, "time", clock_format_rfc3339(clock_wall_ns()).text);
		restart_gap_set_times(tree, from_ns, until_ns);
		gap = value_as_record(&gap, tree);
		writer_add(writer, &gap, NULL);
	}
}

/* `is_fresh` says that the daemon has just sent the hello, which is no copy for a new file. */
static void add_hello(struct history_sink *self, struct writer *writer, const char *line,
		      bool is_fresh)
{
	OWNED *hello = json_tokener_parse(line);
	json_object *subscriptions = value_at(hello, "subscriptions");
	const char *run = value_string(hello, "run");
	uint64_t now_ns = clock_wall_ns(), previous_ns = writer->until_ns;
	bool is_reloaded = false;

	if (writer_has_run(writer, run)) {
		if (is_fresh)
			writer_set_subscriptions(writer, subscriptions, now_ns);
		return;
	}

	uint64_t start_ns = is_fresh ? restart_gap_ask_start(self->ctl, run, &is_reloaded) : 0;
	bool is_restart = writer->run_id;

	writer_add_run(writer, run, line, start_ns ?: now_ns);
	/* A reload may have added any of them. */
	writer_set_subscriptions(writer, subscriptions,
				 start_ns && !is_reloaded ? start_ns : now_ns);
	if (is_restart)
		add_restart_gaps(writer, subscriptions, previous_ns, start_ns);
}

/* Most events name a pid only once, and finding that out is far quicker than scanning them. */
static bool read_field_pid(const struct tpd_record *record, int64_t *ret)
{
	const char *own = strstr(record->json, "\"pid\":");

	return own && strstr(own + 1, "\"pid\":") && keep_read_number(record, "pid", ret);
}

static void add_item(struct history_sink *self, struct writer *writer, struct batch_item *item)
{
	struct tpd_record record = item->record;
	char *end = (char *)record.json + item->own_length, saved[2] = { end[-1], end[0] };
	int64_t pid;

	if (record.type == TPD_BYE || restart_gap_is(&record))
		return;
	/* `runs` has the host and the run, so the line is cut before them for a moment. */
	memcpy(end - 1, "}", 2);
	record.length = item->own_length;
	if (record.type == TPD_HELLO)
		add_hello(self, writer, record.json, true);
	else
		writer_add(writer, &record, read_field_pid(&record, &pid) ? &pid : NULL);
	memcpy(end - 1, saved, 2);
}

/* What led up to a crash of the host is worth a wait for the disk, except in a flood. */
static void set_syncs(struct history_sink *self, bool syncs)
{
	if (syncs != self->syncs)
		database_execute(&self->db, "PRAGMA synchronous = %s", syncs ? "FULL" : "NORMAL");
	self->syncs = syncs;
}

/* Without a batch, it stores only the time up to which the history is complete. */
static bool store(struct history_sink *self, struct batch *batch)
{
	struct writer writer;

	self->heartbeat_ns = clock_mono_ns() + HEARTBEAT_NS;
	if (!ensure_open(self) || !retention_check_log(&self->retention, &self->db))
		return false;
	set_syncs(self, batch && !batch_is_full(batch));
	writer_begin(&writer, &self->db, self->sink.input->complete_ns);
	if (self->hello && !writer.run_id && !self->db.code &&
	    !(batch && batch->items[0].record.type == TPD_HELLO))
		add_hello(self, &writer, self->hello, false);
	for (size_t i = 0; batch && i < batch->count && !self->db.code; i++)
		add_item(self, &writer, &batch->items[i]);
	return writer_commit(&writer, batch ? batch->cursor : NULL);
}

/* A failure here costs no record. It is tried again, and damage is dealt with at the next store. */
static void apply_retention(struct history_sink *self)
{
	uint64_t period_ns =
		MIN(MAX(self->retention.max_age_ns / 8, COMMIT_PERIOD_NS), HEARTBEAT_NS);

	if (!self->db.handle || database_is_damaged(&self->db)) {
		self->age_check_ns = clock_mono_ns() + period_ns;
		self->is_too_large = false;
		return;
	}
	self->is_too_large = retention_limit_size(&self->retention, &self->db);
	if (clock_mono_ns() >= self->age_check_ns &&
	    (self->db.code || !retention_limit_age(&self->retention, &self->db)))
		self->age_check_ns = clock_mono_ns() + period_ns;
}

static bool history_deliver(struct sink *sink, struct batch *batch)
{
	struct history_sink *self = (struct history_sink *)sink;

	self->is_behind = !store(self, batch);
	set_live(self, !self->is_behind && sink->input->is_live);
	if (self->is_behind) {
		/* On a full disk, a log that has been copied out can be written over. */
		if (self->db.handle && self->db.code == SQLITE_FULL)
			sqlite3_wal_checkpoint(self->db.handle, NULL);
		return error_set(&sink->error, "%s", self->db.error.text);
	}
	/* The pipeline ends a batch at a hello. */
	const struct tpd_record *last = &batch->items[batch->count - 1].record;

	if (last->type == TPD_HELLO) {
		free(self->hello);
		self->hello = must(strndup(last->json, last->length));
	}
	apply_retention(self);
	return true;
}

static uint64_t history_idle(struct sink *sink)
{
	struct history_sink *self = (struct history_sink *)sink;
	bool is_live = sink->input->is_live;

	if (is_live ? clock_mono_ns() >= self->heartbeat_ns : self->is_live) {
		store(self, NULL);
		set_live(self, is_live && self->db.handle);
	}
	if (self->is_too_large || clock_mono_ns() >= self->age_check_ns)
		apply_retention(self);
	return self->is_too_large
		       ? 0
		       : MIN(self->age_check_ns, is_live ? self->heartbeat_ns : WAIT_FOREVER);
}

static int history_close(struct sink *sink, int status)
{
	struct history_sink *self = (struct history_sink *)sink;

	if (self->hello && !self->is_behind)
		store(self, NULL);
	close_file(self, database_is_damaged(&self->db));
	free(self->hello);
	return status;
}

static bool load_cursor(struct database *db, struct cursor_file *cursor)
{
	database_begin(db, false);

	sqlite3_stmt *state = database_query(db, "SELECT cursor FROM state WHERE cursor NOT NULL");

	if (database_step(db, state))
		cursor->text = must(strdup(database_text(state, 0)));
	return database_finish(db);
}

/* The cursor is needed before anything can be read, so a full disk is waited out here too. */
static bool open_or_wait(struct history_sink *self, const struct destination *destination)
{
	uint64_t pause_ns = 0;

	while (!ensure_open(self) || !load_cursor(&self->db, destination->cursor)) {
		int code = self->db.code;

		if (wait_stop_signal() ||
		    (code != SQLITE_FULL && code != SQLITE_IOERR && code != SQLITE_BUSY))
			return false;
		if (!pause_ns)
			notify("waiting for %s: %s", destination->url, self->db.error.text);
		wait_for(-1, 0, backoff_next_ns(&pause_ns));
	}
	return true;
}

struct sink *sink_open_history(const struct destination *destination)
{
	if (!destination->address[0])
		sink_reject(destination);
	if (destination->cursor->path)
		usage_error(destination->ctl,
			    "a history keeps its own cursor, so drop --cursor-file");
	if (destination->retain_bytes && destination->retain_bytes < RETENTION_MIN_BYTES)
		usage_error(destination->ctl, "--retain-size must be at least 1M");

	struct history_sink *self = NEW(struct history_sink,
					{ .deliver = history_deliver,
					  .idle = history_idle,
					  .close = history_close,
					  .starts_at_oldest = true,
					  .delay_ns = COMMIT_PERIOD_NS },
					destination->ctl, destination->address,
					{ destination->retain_bytes ?: DEFAULT_BYTES,
					  destination->retain_ns ?: DEFAULT_AGE_NS },
					.lock_fd = -1);

	if (open_or_wait(self, destination))
		return &self->sink;
	notify("cannot keep a history in %s: %s", self->directory, self->db.error.text);
	close_file(self, true);
	free(self);
	return NULL;
}
