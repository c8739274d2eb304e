#include "stream/notices.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum effect {
	ADDED,
	CHANGED,
	REMOVED,
	UNSEEN,
};

struct notice *notice_new(enum notice_kind kind, const char *text, size_t capacity)
{
	struct notice *notice = calloc(1, sizeof(*notice) + capacity * sizeof(struct sub_change));

	if (!notice || (text && !(notice->text = strdup(text)))) {
		free(notice);
		return NULL;
	}
	notice->kind = kind;
	notice->time_ns = clock_mono_ns();
	return notice;
}

/* A reader who gains or loses access to a subscription sees it as added or removed. */
static enum effect effect_for(const struct sub_change *change, const struct peer_creds *creds)
{
	bool saw = change->existed && acl_admits(&change->before, creds);
	bool sees = change->exists && acl_admits(&change->after, creds);

	if (saw)
		return sees ? CHANGED : REMOVED;
	return sees ? ADDED : UNSEEN;
}

static void put_changes(const struct notice *notice, const struct peer_creds *creds,
			notice_seq_fn *seq_of, void *userdata, struct text *out)
{
	static const char *const names[] = { "added", "changed", "removed" };
	const struct sub_change *end = notice->changes + notice->count;
	uint64_t seq;

	for (enum effect effect = ADDED; effect < UNSEEN; effect++) {
		text_printf(out, ",\"%s\":[", names[effect]);
		for (const struct sub_change *each = notice->changes; each < end; each++) {
			if (effect_for(each, creds) == effect) {
				text_separate(out);
				text_printf(out, "\"%s\"", each->name);
			}
		}
		text_puts(out, "]");
	}
	text_puts(out, ",\"subscriptions\":{");
	for (const struct sub_change *each = notice->changes; each < end; each++) {
		if (effect_for(each, creds) == ADDED && seq_of(userdata, each->name, &seq)) {
			text_separate(out);
			text_printf(out, "\"%s\":{\"next_seq\":%" PRIu64 "}", each->name, seq);
		}
	}
	text_puts(out, "}");
}

void notice_put_members(const struct notice *notice, const struct peer_creds *creds,
			struct wallclock *clock, notice_seq_fn *seq_of, void *userdata,
			struct text *out)
{
	char time[WALLCLOCK_TEXT_BYTES];

	wallclock_put(clock, notice->time_ns, time);
	if (notice->kind == NOTICE_MARK) {
		text_puts(out, "\"text\":");
		text_put_json(out, notice->text);
		text_printf(out, ",\"uid\":%u,\"time\":%.*s,\"mono_ns\":%" PRIu64, notice->uid,
			    (int)sizeof(time), time, notice->time_ns);
		return;
	}
	if (notice->kind == NOTICE_RELOAD) {
		text_puts(out, "\"ok\":true");
	} else {
		/* The reason quotes the config, and so may tell of a hidden subscription. */
		text_puts(out, "\"ok\":false,\"error\":");
		text_put_json(out,
			      creds->is_admin ? notice->text : "the daemon's log has the reason");
	}
	put_changes(notice, creds, seq_of, userdata, out);
	text_printf(out, ",\"time\":%.*s", (int)sizeof(time), time);
}

static size_t notice_bytes(const struct notice *notice)
{
	return notice->count * sizeof(struct sub_change) +
	       (notice->text ? strlen(notice->text) : 0);
}

static void drop_oldest(struct notices *notices)
{
	struct notice *notice = TAKE(notices->kept[notices->first_index % NOTICES_MAX]);

	notices->first_index++;
	notices->bytes -= notice_bytes(notice);
	free(notice->text);
	free(notice);
}

void notices_add(struct notices *notices, struct notice *notice, uint64_t wanted_index)
{
	while (notices->first_index < notices->next_index &&
	       (notices->first_index < wanted_index ||
		notices->next_index - notices->first_index == NOTICES_MAX ||
		notices->bytes + notice_bytes(notice) > NOTICES_MAX_BYTES))
		drop_oldest(notices);
	notices->kept[notices->next_index++ % NOTICES_MAX] = notice;
	notices->bytes += notice_bytes(notice);
}

void notices_clear(struct notices *notices)
{
	while (notices->first_index < notices->next_index)
		drop_oldest(notices);
}
