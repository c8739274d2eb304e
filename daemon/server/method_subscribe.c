/* `subscribe`: which subscriptions a connection follows, and where each of its ledgers starts. */
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "server/methods.h"
#include "server/visible_subs.h"

struct start {
	bool from_oldest, is_restart;
	struct json_object *seqs; /* of this run, by name; or NULL */
};

static int check_seqs(const struct call *call, const struct start *start, struct error *err)
{
	json_object_object_foreach(start->seqs, name, seq) {
		struct channel *channel = registry_find(engine_registry(call->engine), name,
							&call->client->peer.creds);

		if (!json_object_is_type(seq, json_type_int) || json_object_get_int64(seq) < 0)
			return error_set(err, EINVAL, "from: the seq of '%.80s' is not a count",
					 name);
		if (channel && !start->is_restart &&
		    json_object_get_uint64(seq) > channel_next_seq(channel))
			return error_set(err, EINVAL,
					 "from: seq %" PRIu64
					 " of %s is in the future; its next is %" PRIu64,
					 json_object_get_uint64(seq), name,
					 channel_next_seq(channel));
	}
	return 0;
}

static int read_start(const struct call *call, struct start *start, struct error *err)
{
	static const char *const members[] = { "run", "seq", NULL };
	struct json_object *from = json_object_object_get(call->request.params, "from");
	struct json_object *run = json_object_object_get(from, "run");
	const char *word =
		json_object_is_type(from, json_type_string) ? json_object_get_string(from) : "";

	*start = (struct start){ .from_oldest = from && strcmp(word, "now") != 0,
				 .seqs = json_object_object_get(from, "seq") };
	if (!start->from_oldest || strcmp(word, "oldest") == 0)
		return 0;
	if (!json_object_is_type(run, json_type_string) ||
	    (start->seqs && !json_object_is_type(start->seqs, json_type_object)))
		return error_set(err, EINVAL,
				 "from must be \"now\", \"oldest\" or "
				 "{\"run\":\"...\",\"seq\":{\"NAME\":42}}");
	start->is_restart = strcmp(json_object_get_string(run), call->identity->run) != 0;

	int r = request_check_names(from, members, "member of from", err);

	return r == 0 && start->seqs ? check_seqs(call, start, err) : r;
}

static void seek(struct cursor *cursor, const struct start *start)
{
	const struct channel *channel = cursor->channel;
	uint64_t floor_seq = cursor->reader->creds->is_admin ? 0 : channel->acl_seq;
	struct json_object *seq = json_object_object_get(start->seqs, channel->name);

	if (seq && !start->is_restart)
		cursor_seek(cursor, json_object_get_uint64(seq), floor_seq);
	else
		cursor_seek(cursor, MAX(channel->backlog.first_seq, floor_seq), floor_seq);
	if (!cursor->reader->creds->is_admin)
		cursor_pass_notes(cursor, channel->acl_index);
	cursor->unsent_restart = start->is_restart;
	reader_notify(cursor);
}

void method_subscribe(struct call *call)
{
	CLEANUP(strv_clear) struct strv patterns = { 0 };
	struct reader *reader = &call->client->reader;
	struct json_object *damping = json_object_object_get(call->request.params, "damping");
	struct start start;
	struct error err;

	if (reader->notices) {
		call_fail(call, "already_subscribed",
			  "this connection has subscribed; open another for other subscriptions");
		return;
	}
	if (!visible_subs_read_subs(call, &patterns))
		return;
	if (read_start(call, &start, &err) < 0) {
		call_fail(call, "invalid_params", err.message);
		return;
	}
	if (damping && !json_object_is_type(damping, json_type_boolean)) {
		call_fail(call, "invalid_params", "damping must be true or false");
		return;
	}
	reader->refuses_damping = damping && !json_object_get_boolean(damping);
	call->result.failed =
		registry_subscribe(engine_registry(call->engine), reader, &patterns) < 0;
	LIST_EACH(struct cursor, cursor, &reader->cursors, reader_link)
		if (start.from_oldest && cursor->channel->is_listed)
			seek(cursor, &start);
	engine_identify_reader(call->engine, reader);
	visible_subs_put_followed(reader, &call->result);
	call_reply(call);
}
