#include "engine/subscription_counters.h"

#include "base/cleanup.h"

/* A busy host has a reading for each switch, so the groups of recent cgroups are kept at hand. */
#define CACHE_BITS 11
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct cached_group {
	uint64_t key; /* or 0 */
	struct group *group;
};

bool subscription_splits_only_by_cgroup(const struct subscription *sub)
{
	for (size_t i = 0; i < sub->spec->by.count; i++) {
		const struct key_expr *key = &sub->summary->keys[i];

		if (key->member != MEMBER_CPU && key_expr_context(key) != CONTEXT_CGROUP)
			return false;
	}
	return true;
}

bool subscription_splits_by_task(const struct subscription *sub)
{
	for (size_t i = 0; i < sub->spec->by.count; i++)
		if (sub->summary->keys[i].member != MEMBER_CPU)
			return true;
	return false;
}

/* Returns false if more may be known of the task in a moment. */
static bool look_up_group(struct subscription *sub, const struct sample *task, struct group **ret)
{
	const struct event_source *source = &sub->sources.items[0].source;
	struct sample sample = *task;

	source->rewrite(source, &sample);

	bool is_final = !sub->config.ring_bytes || enricher_enrich(&sub->enricher, &sample, true);

	*ret = summary_find_group(sub->summary,
				  &(struct hit){ &sample, .context = &sub->enricher.context });
	return is_final;
}

static struct group *find_group(struct subscription *sub, const struct sample *task)
{
	uint64_t key = task->cgroup_id * CPUSET_MAX + (sub->is_by_cpu ? task->cpu : 0);
	struct group *group;

	if (!sub->config.with_tasks && task->cgroup_id && !sub->group_cache)
		sub->group_cache = calloc(1 << CACHE_BITS, sizeof(*sub->group_cache));
	if (!sub->group_cache) {
		look_up_group(sub, task, &group);
		return group;
	}

	struct cached_group *cached = &sub->group_cache[key * GOLDEN_RATIO >> (64 - CACHE_BITS)];

	if (LIKELY(cached->key == key))
		return cached->group;
	if (look_up_group(sub, task, &group))
		*cached = (struct cached_group){ key, group };
	return group;
}

static void on_counters(void *userdata, const struct counter_reading *reading)
{
	struct subscription *sub = userdata;
	struct group_table *table = &sub->summary->interval;

	group_table_add_reading(
		table,
		table->shape.has_groups && reading->task ? find_group(sub, reading->task) : NULL,
		reading);
}

static void on_loss(void *userdata, const struct evlist_loss *loss)
{
	channel_add_gap(((struct subscription *)userdata)->channel,
			(struct gap){ "uncounted", -1 });
}

const struct evlist_handler subscription_counter_handler = { .counters = on_counters,
							     .loss = on_loss };

void subscription_read_counters(struct subscription *sub)
{
	evlist_read_counters(sub->evlist);
	free(TAKE(sub->group_cache));
	group_table_close_counters(&sub->summary->interval, &sub->summary->totals);
}
