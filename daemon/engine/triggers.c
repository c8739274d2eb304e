#include "engine/triggers.h"

#include "engine/engine_state.h"

void triggers_update(struct engine *engine)
{
	LIST_EACH(struct subscription, sub, &engine->subscriptions, link)
		sub->channel->is_trigger = false;
	LIST_EACH(struct subscription, sub, &engine->subscriptions, link) {
		STRV_EACH(name, &sub->spec->triggers) {
			struct subscription *trigger = engine_find(engine, name);

			if (trigger)
				trigger->channel->is_trigger = true;
		}
	}
}

/* A line is written once for all readers, so it can name only what every one of them may see. */
static bool may_name(const struct subscription *recorder, const struct subscription *trigger)
{
	const struct acl *readers = &recorder->channel->acl;

	return recorder->tracer.serial || (acl_includes(&trigger->channel->acl, readers) &&
					   acl_includes(&trigger->acl, readers));
}

/* What a recorder publishes may trigger another. The config has no cycle, so this ends. */
static struct capture capture(const struct subscription *sub, const struct trigger *trigger)
{
	struct capture capture =
		recorder_capture(sub->channel->recorder, trigger, sub->evlist && !sub->is_paused);

	if (capture.events && sub->channel->is_trigger)
		triggers_fire(sub, capture.first_seq, trigger->time_ns);
	return capture;
}

void triggers_fire(const struct subscription *sub, uint64_t seq, uint64_t time_ns)
{
	const struct engine *engine = CONTAINER_OF(sub->runtime, struct engine, runtime);
	const char *name = sub->spec->name;

	LIST_EACH(struct subscription, each, &engine->subscriptions, link)
		if (each->channel->recorder && strv_contains(&each->spec->triggers, name) &&
		    recorder_accept(each->channel->recorder, time_ns))
			capture(each, &(struct trigger){ may_name(each, sub) ? name : NULL, seq,
							 time_ns });
}

int engine_trigger(struct engine *engine, const char *name, uint64_t time_ns, struct capture *ret)
{
	const struct subscription *sub = engine_find(engine, name);

	if (!sub || !sub->channel->recorder)
		return sub ? -EINVAL : -ENOENT;
	*ret = capture(sub, &(struct trigger){ .time_ns = time_ns });
	return 0;
}
