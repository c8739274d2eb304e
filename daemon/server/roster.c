#include "server/roster.h"

#include <inttypes.h>
#include <string.h>

#include "base/suggest.h"

void roster_refuse_name(struct call *call, const char *name)
{
	struct suggestion near = { .wanted = name };
	struct error err;

	LIST_EACH(struct channel, channel, &call->engine->hub.listed, link)
		if (call->client && audience_admits(&channel->audience, &call->client->peer.viewer))
			suggest_offer(&near, channel->name);
	error_set(&err, ENOENT, "there is no subscription '%.80s'%s", name, suggest_hint(&near));
	call_fail(call, "no_such_subscription", err.message);
}

bool roster_read_subs(struct call *call, struct strv *patterns)
{
	struct error err;

	if (request_get_strings(&call->request, "subs", patterns, &err) < 0) {
		call_fail(call, "invalid_params", err.message);
		return false;
	}
	if (patterns->count > ROSTER_PATTERNS_MAX) {
		call_fail(call, "invalid_params", "subs has more than the limit of 1024 names");
		return false;
	}
	STRV_EACH(pattern, patterns) {
		if (strlen(pattern) > 2 * (size_t)SPEC_NAME_MAX ||
		    (!strpbrk(pattern, "*?[") &&
		     !hub_find(&call->engine->hub, pattern, &call->client->peer.viewer))) {
			roster_refuse_name(call, pattern);
			return false;
		}
	}
	return true;
}

static void put_entry(const char *name, uint64_t seq, struct text *out)
{
	text_separate(out);
	text_printf(out, "\"%s\":{\"next_seq\":%" PRIu64 "}", name, seq);
}

void roster_put_followed(const struct reader *reader, struct text *out)
{
	text_puts(out, "\"subscriptions\":{");
	LIST_EACH(struct cursor, cursor, &reader->cursors, reader_link)
		if (cursor->channel->is_listed)
			put_entry(cursor->channel->name, cursor->place.seq, out);
	text_puts(out, "}");
}

void roster_put_visible(const struct hub *hub, const struct viewer *viewer, struct text *out)
{
	text_puts(out, "\"subscriptions\":{");
	LIST_EACH(struct channel, channel, &hub->listed, link)
		if (audience_admits(&channel->audience, viewer))
			put_entry(channel->name, channel_next_seq(channel), out);
	text_puts(out, "}");
}
