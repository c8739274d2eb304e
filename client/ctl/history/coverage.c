/*
 * A time is covered for a subscription if it lies within a run, and within one of that run's
 * streams, after what retention has removed. Holes between runs are told once for all.
 */
#include "ctl/history/coverage.h"

#include <fnmatch.h>

#include "ctl/history/directory.h"
#include "ctl/view/format.h"

#define NOTES_MAX 12

struct coverage {
	struct reader *reader;
	int64_t since_ns, until_ns; /* the span, cut off at the present */
	int64_t end_ns;             /* of the last run */
	unsigned notes;
};

/* A part of one subscription's span that is not covered. */
struct hole {
	int64_t from_ns, until_ns;
	const char *cause;
};

static const char not_stored[] = "it was not subscribed to, or not being stored";
static const char removed[] = "those records were removed for their age or size";

static void note(struct coverage *coverage, const char *sub, struct hole hole)
{
	hole.from_ns = MAX(hole.from_ns, coverage->since_ns);
	hole.until_ns = MIN(hole.until_ns, coverage->until_ns);
	if (hole.from_ns >= hole.until_ns || ++coverage->notes > NOTES_MAX)
		return;
	notify("%s%sthe history does not cover %s to %s: %s", sub, *sub ? ": " : "",
	       format_time(hole.from_ns).text, format_end_time(hole.until_ns, hole.from_ns).text,
	       hole.cause);
}

static void explain_runs(struct coverage *coverage, bool daemon_follows)
{
	struct reader *reader = coverage->reader;
	sqlite3_stmt *runs = database_query(
		&reader->db, "SELECT from_ns, until_ns FROM runs WHERE id <= ? ORDER BY id",
		SQL_INT(reader->last_run_id));
	struct hole hole = { .cause = "it begins later" };

	while (database_step(&reader->db, runs)) {
		hole.until_ns = sqlite3_column_int64(runs, 0);
		if (!coverage->since_ns && (int64_t)reader->selection.span.until_ns < hole.until_ns)
			notify("the history does not cover the span: it begins later, at %s",
			       format_time(hole.until_ns).text);
		if (!coverage->since_ns)
			coverage->since_ns = hole.until_ns;
		note(coverage, "", hole);
		hole = (struct hole){
			sqlite3_column_int64(runs, 1),
			.cause = "the daemon, or the storing of its records, was down"
		};
	}
	if (!reader->last_run_id)
		notify("the history is empty: its forwarder has not reached the daemon yet");
	else if (!daemon_follows)
		note(coverage, "",
		     (struct hole){ coverage->end_ns, INT64_MAX, "nothing has been stored since" });
}

/* Holes with one cause are told as one, unless something between them is covered. */
static void add_hole(struct coverage *coverage, const char *sub, struct hole *pending,
		     struct hole hole)
{
	if (hole.from_ns >= hole.until_ns)
		return;
	if (hole.cause == pending->cause) {
		pending->until_ns = hole.until_ns;
		return;
	}
	if (pending->cause)
		note(coverage, sub, *pending);
	*pending = hole;
}

static void explain_sub(struct coverage *coverage, const char *sub)
{
	struct reader *reader = coverage->reader;
	sqlite3_stmt *streams = database_query(
		&reader->db,
		"SELECT r.id, r.from_ns, r.end_ns, coalesce(s.from_ns, r.end_ns), s.removed_ns, "
		"coalesce(s.until_ns, r.end_ns) FROM (SELECT id, from_ns, "
		"CASE id WHEN ?1 THEN ?2 ELSE until_ns END AS end_ns FROM runs WHERE id <= ?1) r "
		"LEFT JOIN streams s ON s.run_id = r.id AND s.sub = ?3 ORDER BY r.id, s.id",
		SQL_INT(reader->last_run_id), SQL_INT(coverage->end_ns), SQL_TEXT(sub));
	struct hole pending = { 0 };
	int64_t run_id = 0, at_ns = 0, run_end_ns = 0;

	while (database_step(&reader->db, streams)) {
		if (sqlite3_column_int64(streams, 0) != run_id) {
			add_hole(coverage, sub, &pending,
				 (struct hole){ at_ns, run_end_ns, not_stored });
			run_id = sqlite3_column_int64(streams, 0);
			at_ns = sqlite3_column_int64(streams, 1);
			run_end_ns = sqlite3_column_int64(streams, 2);
		}

		int64_t from_ns = MAX(sqlite3_column_int64(streams, 3), at_ns);
		int64_t kept_ns = MAX(sqlite3_column_int64(streams, 4), from_ns);

		add_hole(coverage, sub, &pending, (struct hole){ at_ns, from_ns, not_stored });
		add_hole(coverage, sub, &pending, (struct hole){ from_ns, kept_ns, removed });
		at_ns = MAX(sqlite3_column_int64(streams, 5), kept_ns);
		add_hole(coverage, sub, &pending, (struct hole){ kept_ns, at_ns, NULL });
	}
	add_hole(coverage, sub, &pending, (struct hole){ at_ns, run_end_ns, not_stored });
	if (pending.cause)
		note(coverage, sub, pending);
}

static bool is_named(const struct reader *reader, const char *sub)
{
	for (char **name = reader->selection.subs; *name; name++)
		if (strcmp(*name, sub) == 0)
			return true;
	return false;
}

/* A subscription that did not exist at any time in the span matters only if it was named. */
static void explain_subs(struct coverage *coverage)
{
	struct reader *reader = coverage->reader;
	sqlite3_stmt *subs = database_query(
		&reader->db,
		"SELECT sub, max(s.from_ns <= ? AND ? <= coalesce(s.until_ns, "
		"CASE r.id WHEN ? THEN ? ELSE r.until_ns END)) "
		"FROM streams s JOIN runs r ON r.id = run_id WHERE sub != '' GROUP BY sub",
		SQL_INT(coverage->until_ns), SQL_INT(coverage->since_ns),
		SQL_INT(reader->last_run_id), SQL_INT(coverage->end_ns));

	while (database_step(&reader->db, subs)) {
		const char *sub = database_text(subs, 0);

		if (sqlite3_column_int(subs, 1) ? globs_select(reader->selection.subs, sub)
						: is_named(reader, sub))
			explain_sub(coverage, sub);
	}
}

/* A name that was never stored is an error before the search. A glob may match nothing. */
static void explain_globs(struct reader *reader)
{
	for (char **glob = reader->selection.subs; *glob; glob++) {
		sqlite3_stmt *subs =
			database_query(&reader->db, "SELECT sub FROM streams WHERE sub != ''");
		bool matches = false;

		while (!matches && database_step(&reader->db, subs))
			matches = fnmatch(*glob, database_text(subs, 0), 0) == 0;
		if (!matches && !reader->db.code)
			notify("the history has no subscription that matches '%s'", *glob);
	}
}

void coverage_explain(struct reader *reader, bool daemon_follows)
{
	const struct selection *selection = &reader->selection;
	struct coverage coverage = { reader, selection->span.since_ns,
				     MIN(selection->span.until_ns, reader->opened_ns),
				     .end_ns = reader->complete_ns };

	/* A writer that has missed its heartbeats holds its lock, but is stopped or stuck. */
	if (reader->opened_ns < reader->complete_ns + 2 * HEARTBEAT_NS && reader->is_live)
		coverage.end_ns = MAX(reader->opened_ns, reader->complete_ns);
	database_begin(&reader->db, false);
	explain_runs(&coverage, daemon_follows);
	explain_subs(&coverage);
	explain_globs(reader);
	database_finish(&reader->db);
	if (coverage.notes > NOTES_MAX)
		notify("%u more parts of the span are not covered; narrow it to see them",
		       coverage.notes - NOTES_MAX);
}

void coverage_explain_losses(uint64_t lost, uint64_t gaps)
{
	if (lost || gaps)
		notify("the span is not complete: %" PRIu64 " reported lost, and %" PRIu64
		       " gap%s of unknown size",
		       lost, gaps, gaps == 1 ? "" : "s");
}
