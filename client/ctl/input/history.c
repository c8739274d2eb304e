/* Stored records. For tail --since, the daemon's follow them, from the cursor that was stored. */
#include "ctl/base/wait.h"
#include "ctl/history/coverage.h"
#include "ctl/input/input.h"

struct history_input {
	struct input input;
	struct reader reader;
	bool is_explained, was_overtaken;
	uint64_t lost, gaps;
	char run[256], *cursor;

	/* These are for tail. */
	const struct ctl *ctl;
	struct input *daemon;
	json_object *resumed; /* subscriptions of which the daemon has sent a numbered record */
};

static void explain(struct history_input *self)
{
	if (self->is_explained || self->reader.db.code)
		return;
	self->is_explained = true;
	coverage_explain(&self->reader, self->ctl);
	if (self->was_overtaken)
		notify("retention removed records while they were being read");
	coverage_explain_losses(self->lost, self->gaps);
}

static enum tpd_state read_stored(struct history_input *self, const struct tpd_record **ret)
{
	enum tpd_state state;

	while ((state = tpd_parser_read(self->input.parser, ret)) == TPD_ERROR)
		input_complain(&self->input, "a stored record is damaged");
	if (state == TPD_END && self->reader.db.code) {
		reader_fail(&self->reader);
		return TPD_ERROR;
	}
	if (state != TPD_OK)
		return state;
	if ((*ret)->type == TPD_HELLO)
		snprintf(self->run, sizeof(self->run), "%s", (*ret)->run);
	self->lost += (*ret)->type == TPD_LOST ? (*ret)->count : 0;
	self->gaps += (*ret)->type == TPD_GAP;
	self->was_overtaken |= (*ret)->check == TPD_AFTER_HOLE && !self->reader.selection.has_pid;
	return TPD_OK;
}

/* The daemon sends a gap again to a reader that resumes just after it. */
static bool is_repeat(struct history_input *self, const struct tpd_record *record)
{
	if (!record->sub[0] || value_member(self->resumed, record->sub))
		return false;
	if (record->count)
		value_set_uint64(self->resumed, record->sub, 1);
	return !record->count && reader_has_notice(&self->reader, record);
}

static enum tpd_state history_read(struct input *input, const struct tpd_record **ret)
{
	struct history_input *self = (struct history_input *)input;
	enum tpd_state state;

	if (!self->daemon) {
		if (wait_stop_signal())
			return TPD_END;
		state = read_stored(self, ret);
		if (state != TPD_END || !self->ctl)
			return state;
		explain(self);
		self->daemon = input_open_daemon(
			self->ctl, self->reader.selection.subs,
			&(struct cursor_file){ .text = self->reader.cursor,
					       .complete_ns = self->reader.complete_ns },
			TPD_FROM_OLDEST);
		if (!self->daemon)
			return TPD_ERROR;
	}
	while ((state = self->daemon->read(self->daemon, ret)) == TPD_OK && is_repeat(self, *ret))
		continue;
	return state;
}

static void history_wait(struct input *input, uint64_t deadline_ns)
{
	struct history_input *self = (struct history_input *)input;

	if (self->daemon)
		self->daemon->wait(self->daemon, deadline_ns);
	else if (!reader_feed(&self->reader, input->parser))
		tpd_parser_finish(input->parser);
}

static void add_position(const struct tpd_ledger *ledger, void *userdata)
{
	json_object *cursor = userdata;

	if (strcmp(ledger->run, value_string(cursor, "run")) == 0)
		value_set_uint64(value_at(cursor, "seq"), ledger->sub, ledger->next_seq);
}

static const char *history_cursor(struct input *input)
{
	struct history_input *self = (struct history_input *)input;

	if (self->daemon)
		return self->daemon->cursor(self->daemon);
	if (!self->run[0])
		return NULL;

	OWNED *cursor = must(json_object_new_object());

	value_set_uint64(cursor, "version", 1);
	value_set_string(cursor, "run", self->run);
	value_set(cursor, "seq", json_object_new_object());
	tpd_parser_ledgers(input->parser, add_position, cursor);
	free(self->cursor);
	return self->cursor = must(strdup(value_json(cursor)));
}

static int history_close(struct input *input)
{
	struct history_input *self = (struct history_input *)input;
	int status = self->daemon ? self->daemon->close(self->daemon) : 0;

	explain(self);
	reader_close(&self->reader);
	tpd_parser_close(input->parser);
	json_object_put(self->resumed);
	free(self->daemon);
	free(self->cursor);
	return status;
}

static struct history_input *new_input(const struct reader *reader)
{
	return NEW(struct history_input,
		   { history_read, history_wait, history_close, history_cursor,
		     .name = reader->db.path, .parser = must(tpd_parser_open()) },
		   .reader = *reader);
}

struct input *input_open_history(const struct selection *selection)
{
	struct reader reader;

	if ((reader_open(&reader, selection) ? reader_check_names(&reader)
					     : reader_fail(&reader)) == 0)
		return &new_input(&reader)->input;
	reader_close(&reader);
	return NULL;
}

struct input *input_open_history_then_daemon(const struct ctl *ctl,
					     const struct selection *selection,
					     json_object **ret_stored_subs)
{
	struct reader reader;

	if (!reader_open(&reader, selection) || !reader.cursor) {
		/* A host need not keep the history that nobody named. */
		if (reader.db.code && (reader.db.code != SQLITE_NOTFOUND ||
				       strcmp(selection->directory, HISTORY_SYSTEM_DIR) != 0))
			reader_fail(&reader);
		reader_close(&reader);
		return NULL;
	}

	struct history_input *self = new_input(&reader);
	OWNED *cursor = json_tokener_parse(reader.cursor);

	self->ctl = ctl;
	self->resumed = must(json_object_new_object());
	*ret_stored_subs = json_object_get(value_at(cursor, "seq"));
	return &self->input;
}
