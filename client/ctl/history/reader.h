/* Reads stored records back as a stream: in the order of their publishing, after their hello. */
#pragma once

#include "ctl/base/value.h"
#include "ctl/history/database.h"
#include "ctl/history/selection.h"

struct id_source;

struct reader {
	struct database db;
	struct selection selection;

	/* The history as it was when it was opened. Nothing newer is read. */
	int64_t last_id, last_run_id;
	char *cursor; /* the position after its last record, or NULL */
	uint64_t complete_ns, opened_ns;
	bool is_live; /* its writer was connected, and storing */

	int64_t run_id;
	json_object *hello;
	bool has_greeted;
	struct id_source *sources;
	size_t source_count;
};

/* After a failure, reader->db has the cause: SQLITE_NOTFOUND if there is no history. */
bool reader_open(struct reader *reader, const struct selection *selection);
void reader_close(struct reader *reader);

/* Prints why the history cannot be read, and what to do about it. */
int reader_fail(const struct reader *reader);

/* Fails, with the reason printed, if a subscription is named that was never stored. */
int reader_check_names(struct reader *reader);

/*
 * Gives the parser the next lines, within one short transaction, so that a reader who pauses keeps
 * no snapshot. Returns false at the end, and after a failure.
 */
bool reader_feed(struct reader *reader, struct tpd_parser *parser);

/* Whether the file has this gap, or other record without a seq, of the newest run. */
bool reader_has_notice(struct reader *reader, const struct tpd_record *record);
