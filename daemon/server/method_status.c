/* `status` and `totals`: the daemon's counts, as far as the asker may see them. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "server/methods.h"
#include "server/visible_subs.h"

static bool is_visible(const struct call *call, const struct instance *instance)
{
	const struct peer_creds *creds = &call->client->peer.creds;

	return instance->tracer.serial ? creds->is_admin
				       : acl_admits(&instance->subscription->channel->acl, creds);
}

static void put_ledger(const struct channel *channel, struct text *out)
{
	size_t readers = 0;

	text_printf(out, ",\"next_seq\":%" PRIu64 ",\"published\":%" PRIu64 ",\"lost\":{",
		    channel_next_seq(channel), channel->published);
	for (enum loss_reason reason = 0; reason < LOSS_REASON_COUNT; reason++) {
		text_separate(out);
		text_printf(out, "\"%s\":%" PRIu64, loss_reason_names[reason],
			    channel->lost[reason]);
	}
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
		readers++;
	text_printf(out, "},\"late\":%" PRIu64 ",\"readers\":%zu,\"backlog_bytes\":%zu",
		    channel->late, readers, channel->backlog.bytes);
}

static void put_pairs(const struct pair_counts *counts, struct text *out)
{
	text_printf(out,
		    ",\"pairs\":{\"open\":%" PRIu64 ",\"unmatched\":%" PRIu64
		    ",\"expired\":%" PRIu64 ",\"dropped\":%" PRIu64 "}",
		    counts->open, counts->unmatched, counts->expired, counts->dropped);
}

static void put_instance(const struct instance *instance, struct text *out)
{
	const struct subscription *subscription = instance->subscription;
	const struct spec *spec = subscription->spec;
	const char *state = subscription->evlist ? "active" : "waiting";
	const char *kind = spec->until.count ? "pairs" : "events";

	text_separate(out);
	text_printf(out, "\"%s\":{\"state\":\"%s\",\"kind\":\"%s\",\"events\":[", spec->name,
		    instance->is_paused ? "paused" : state, spec->interval_ns ? "summary" : kind);
	for (size_t i = 0; i < subscription->sources.start_count; i++) {
		text_separate(out);
		text_put_json(out, source_list_name(&subscription->sources, i));
	}
	text_printf(out, "],\"buffer_bytes\":%zu",
		    subscription->evlist ? evlist_ring_bytes(subscription->evlist) : 0);
	put_ledger(subscription->channel, out);
	if (subscription->pairs)
		put_pairs(pairs_counts(subscription->pairs), out);
	text_puts(out, "}");
}

void method_status(struct call *call)
{
	const struct engine *engine = call->engine;
	struct text *out = &call->result;

	text_printf(out,
		    "\"version\":\"%s\",\"run\":\"%s\",\"pid\":%d,\"uptime_ns\":%" PRIu64
		    ",\"cpus\":%u,\"clients\":%zu,\"reloads\":%" PRIu64
		    ",\"failed_reloads\":%" PRIu64 ",\"subscriptions\":{",
		    PACKAGE_VERSION, call->identity->run, getpid(),
		    clock_mono_ns() - call->identity->start_ns, engine->cpu_count,
		    call->client->clients->count, engine->reloads, engine->failed_reloads);
	LIST_EACH(struct instance, instance, &engine->instances, link)
		if (is_visible(call, instance))
			put_instance(instance, out);
	text_puts(out, "}");
	call_reply(call);
}

void method_totals(struct call *call)
{
	CLEANUP(strv_clear) struct strv patterns = { 0 };
	struct text *out = &call->result;

	if (!visible_subs_read_subs(call, &patterns))
		return;
	text_puts(out, "\"subscriptions\":{");
	LIST_EACH(struct instance, instance, &call->engine->instances, link) {
		const char *name = instance_spec(instance)->name;

		if (!instance->subscription->summary || instance->tracer.serial ||
		    !is_visible(call, instance) || !registry_name_matches(&patterns, name))
			continue;
		text_separate(out);
		text_printf(out, "\"%s\":", name);
		summary_put_totals(instance->subscription->summary, out);
	}
	text_puts(out, "}");
	call_reply(call);
}
