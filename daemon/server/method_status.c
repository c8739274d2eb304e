/* `status` and `totals`: the daemon's counts, as far as the asker may see them. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "server/methods.h"
#include "server/visible_subs.h"

static bool is_visible(const struct call *call, const struct subscription_info *sub)
{
	const struct peer_creds *creds = &call->client->peer.creds;

	return sub->is_trace ? creds->is_admin : acl_admits(&sub->channel->acl, creds);
}

static void put_ledger(const struct channel *channel, struct text *out)
{
	size_t readers = 0;

	text_printf(out, ",\"next_seq\":%" PRIu64 ",\"published\":%" PRIu64 ",\"lost\":{",
		    channel_next_seq(channel), channel->published);
	for (enum loss_reason reason = 0; reason < LOSS_REASON_COUNT;
	     reason++) { /* The rare reasons are listed once they have occurred. */
		if (reason > LOSS_UNDECODABLE && !channel->lost[reason])
			continue;
		text_separate(out);
		text_printf(out, "\"%s\":%" PRIu64, loss_reason_names[reason],
			    channel->lost[reason]);
	}
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
		readers++;
	text_printf(out,
		    "},\"discarded\":%" PRIu64 ",\"late\":%" PRIu64
		    ",\"readers\":%zu,\"backlog_bytes\":%zu",
		    channel->discarded, channel->late, readers, channel->backlog.bytes);
	text_printf(out, ",\"gaps\":%" PRIu64, channel->gaps);
}

static void put_pairs(const struct pair_counts *counts, struct text *out)
{
	text_printf(out,
		    ",\"pairs\":{\"open\":%" PRIu64 ",\"unmatched\":%" PRIu64
		    ",\"expired\":%" PRIu64 ",\"dropped\":%" PRIu64 "}",
		    counts->open, counts->unmatched, counts->expired, counts->dropped);
}

static void put_recorder(const struct recorder *recorder, struct text *out)
{
	text_printf(out,
		    ",\"recorder\":{\"held\":%" PRIu64 ",\"held_bytes\":%zu,\"captures\":%" PRIu64
		    ",\"ignored\":%" PRIu64 "}",
		    recorder->held.next_seq - recorder->held.first_seq + recorder->lost,
		    recorder->held.bytes, recorder->captures, recorder->ignored);
}

static void put_subscription(void *userdata, const struct subscription_info *sub)
{
	struct call *call = userdata;
	const char *state = sub->is_waiting ? "waiting" : "active";
	const char *kind = sub->spec->until.count ? "pairs" : "events";
	struct text *out = &call->result;

	if (!is_visible(call, sub))
		return;
	text_separate(out);
	text_printf(out, "\"%s\":{\"state\":\"%s\",\"kind\":\"%s\",\"events\":[", sub->spec->name,
		    sub->is_paused ? "paused" : state, sub->spec->interval_ns ? "summary" : kind);
	for (size_t i = 0; i < sub->sources->start_count; i++) {
		text_separate(out);
		text_put_json(out, source_list_name(sub->sources, i));
	}
	text_printf(out, "],\"buffer_bytes\":%zu", sub->ring_bytes);
	if (sub->spec->sample_every)
		text_printf(out, ",\"weight\":%" PRIu64, sub->spec->sample_every);
	put_ledger(sub->channel, out);
	if (sub->pairs)
		put_pairs(sub->pairs, out);
	if (sub->channel->recorder)
		put_recorder(sub->channel->recorder, out);
	text_puts(out, "}");
}

/* The errors quote the config, which only admins may know. */
static void put_degraded(const struct call *call, const struct strv *errors, struct text *out)
{
	if (!errors->count) {
		text_puts(out, "null");
		return;
	}
	text_puts(out, "{\"errors\":[");
	if (!call->client->peer.creds.is_admin)
		text_put_json(out, "only admins are shown the errors");
	else
		STRV_EACH(message, errors) {
			text_separate(out);
			text_put_json(out, message);
		}
	text_puts(out, "]}");
}

void method_status(struct call *call)
{
	const struct engine_status *status = engine_status(call->engine);
	struct text *out = &call->result;

	text_printf(out, "\"started_ns\":%" PRIu64 ",",
		    clock_read_ns(CLOCK_REALTIME) - (clock_mono_ns() - call->identity->start_ns));
	text_printf(out,
		    "\"version\":\"%s\",\"run\":\"%s\",\"pid\":%d,\"uptime_ns\":%" PRIu64
		    ",\"cpus\":%u,\"clients\":%zu,\"reloads\":%" PRIu64
		    ",\"failed_reloads\":%" PRIu64 ",\"subscriptions\":{",
		    PACKAGE_VERSION, call->identity->run, getpid(),
		    clock_mono_ns() - call->identity->start_ns, cpuset_count(&status->online),
		    call->client->clients->count, status->reloads, status->failed_reloads);
	engine_each_subscription(call->engine, put_subscription, call);
	text_printf(out, "},\"memory\":{\"used_bytes\":%zu,\"budget_bytes\":%zu},\"degraded\":",
		    memory_used(), memory_budget());
	put_degraded(call, &status->start_errors, out);
	call_reply(call);
}

struct totals_query {
	struct call *call;
	const struct strv *patterns;
};

static void put_totals(void *userdata, const struct subscription_info *sub)
{
	const struct totals_query *query = userdata;
	struct text *out = &query->call->result;

	if (!sub->summary || sub->is_trace || !is_visible(query->call, sub) ||
	    !registry_name_matches(query->patterns, sub->spec->name))
		return;
	text_separate(out);
	text_printf(out, "\"%s\":", sub->spec->name);
	summary_encoder_put_totals(sub->summary, out);
}

void method_totals(struct call *call)
{
	CLEANUP(strv_clear) struct strv patterns = { 0 };
	struct text *out = &call->result;

	if (!visible_subs_read_subs(call, &patterns))
		return;
	text_puts(out, "\"subscriptions\":{");
	engine_each_subscription(call->engine, put_totals,
				 &(struct totals_query){ call, &patterns });
	text_puts(out, "}");
	call_reply(call);
}
