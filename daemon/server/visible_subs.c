#include "server/visible_subs.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/suggest.h"

#define NAMES_SHOWN 4
#define PATTERNS_MAX 1024
/* The loop tries each glob on each name, at a cost of the product of their lengths. */
#define GLOBS_MAX_BYTES KIB

void visible_subs_refuse_name(struct call *call, const char *name)
{
	CLEANUP(text_clear) struct text others = { 0 };
	struct suggestion near = { .wanted = name };
	struct error err;
	size_t count = 0;

	LIST_EACH(struct channel, channel, &engine_registry(call->engine)->listed, link) {
		if (!call->client || !acl_admits(&channel->acl, &call->client->peer.creds))
			continue;
		suggest_offer(&near, channel->name);
		if (count++ < NAMES_SHOWN)
			text_printf(&others, "%s%s", count > 1 ? ", " : ", only ", channel->name);
	}
	if (count > NAMES_SHOWN)
		text_printf(&others, " and %zu more", count - NAMES_SHOWN);
	if (*suggest_hint(&near))
		error_set(&err, ENOENT, "there is no subscription '%.80s'%s", name, near.hint);
	else
		error_set(&err, ENOENT,
			  "there is no subscription '%.80s'%s; add it to the config, or link a "
			  "recipe into conf.d, and reload",
			  name, others.data ?: "");
	call_fail(call, "no_such_subscription", err.message);
}

bool visible_subs_read_subs(struct call *call, struct strv *patterns)
{
	size_t glob_bytes = 0;
	struct error err;

	if (request_get_strings(&call->request, "subs", patterns, &err) < 0) {
		call_fail(call, "invalid_params", err.message);
		return false;
	}
	if (patterns->count > PATTERNS_MAX) {
		call_fail(call, "invalid_params", "subs has more than the limit of 1024 names");
		return false;
	}
	STRV_EACH(pattern, patterns) {
		if (strpbrk(pattern, "*?[")) {
			glob_bytes += strlen(pattern);
		} else if (!registry_find(engine_registry(call->engine), pattern,
					  &call->client->peer.creds)) {
			visible_subs_refuse_name(call, pattern);
			return false;
		}
	}
	if (glob_bytes > GLOBS_MAX_BYTES) {
		call_fail(call, "invalid_params",
			  "the globs in subs are together longer than the limit of 1 KiB");
		return false;
	}
	return true;
}

static void put_entry(const char *name, uint64_t seq, struct text *out)
{
	text_separate(out);
	text_printf(out, "\"%s\":{\"next_seq\":%" PRIu64 "}", name, seq);
}

void visible_subs_put_followed(const struct reader *reader, struct text *out)
{
	text_puts(out, "\"subscriptions\":{");
	LIST_EACH(struct cursor, cursor, &reader->cursors, reader_link)
		if (cursor->channel->is_listed)
			put_entry(cursor->channel->name, cursor->place.seq, out);
	text_puts(out, "}");
}

void visible_subs_put_visible(const struct channel_registry *registry,
			      const struct peer_creds *creds, struct text *out)
{
	text_puts(out, "\"subscriptions\":{");
	LIST_EACH(struct channel, channel, &registry->listed, link)
		if (acl_admits(&channel->acl, creds))
			put_entry(channel->name, channel_next_seq(channel), out);
	text_puts(out, "}");
}
