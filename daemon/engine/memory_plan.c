#include "engine/memory_plan.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "base/memory.h"
#include "process/tracker_input.h"

#define RING_MIN_BYTES (16 * KIB)
#define USERS_SHOWN 3
/* Side-band rings shrink to what is left, so only their least size is set aside. */
#define SIDEBAND_RINGS 3

struct sums {
	size_t opened; /* by the transaction */
	size_t peak;   /* while the old rings and the new overlap */
	size_t after;
};

static size_t ring_under(const struct subscription *sub, size_t cap_bytes)
{
	const struct evlist_config *config = &sub->config;

	return config->ring_is_default
		       ? MIN(config->ring_bytes, MAX(cap_bytes, config->ring_min_bytes))
		       : config->ring_bytes;
}

/* A running default ring is replaced by a smaller one only when the budget has been lowered. */
static bool opens(const struct memory_plan *plan, const struct planned_sub *candidate,
		  size_t cap_bytes)
{
	if (!candidate->keeps_evlist)
		return !subscription_is_waiting(candidate->to);
	return plan->limits[LIMIT_BUDGET].bytes < memory_budget() &&
	       candidate->to->config.ring_is_default &&
	       evlist_ring_bytes(candidate->from->evlist) >
		       MAX(cap_bytes, candidate->to->config.ring_min_bytes);
}

static size_t bytes_of(const struct subscription *sub, size_t cap_bytes)
{
	struct evlist_config config = sub->config;

	config.ring_bytes = ring_under(sub, cap_bytes);
	return evlist_memory_needed(&config, &sub->runtime->online, 1);
}

static struct sums add_up(const struct memory_plan *plan, size_t cap_bytes)
{
	size_t opened = 0, freed = plan->freed_bytes, sideband = 0;

	LIST_EACH(struct planned_sub, candidate, &plan->candidates, link) {
		const struct subscription *from = candidate->from, *to = candidate->to;

		if (!opens(plan, candidate, cap_bytes))
			continue;
		opened += bytes_of(to, cap_bytes);
		freed += from && from->evlist ? evlist_memory(from->evlist) : 0;
		if (to->config.ring_bytes)
			sideband = MAX(sideband, (to->enricher.need.attrs ? SIDEBAND_RINGS : 1) *
							 (TRACKER_INPUT_RING_MIN_BYTES + 16 * KIB) *
							 cpuset_count(&to->runtime->online));
	}
	opened += sideband;
	return (struct sums){ opened, plan->rings_before + opened,
			      plan->rings_before + opened - freed };
}

/* Returns the limit that the sums pass, or LIMIT_KIND_COUNT. */
static enum memory_limit_kind find_passed(const struct memory_plan *plan, struct sums sums,
					  size_t spare_bytes, size_t *ret_sum)
{
	size_t budget = plan->limits[LIMIT_BUDGET].bytes;

	*ret_sum = sums.after;
	if ((sums.opened || plan->is_load) && sums.after + spare_bytes > budget)
		return LIMIT_BUDGET;
	*ret_sum = sums.peak;
	if (sums.opened && sums.peak > MAX(budget, memory_budget()))
		return LIMIT_BUDGET;
	if (sums.opened && sums.peak > plan->limits[LIMIT_LOCKED].bytes)
		return LIMIT_LOCKED;
	*ret_sum = sums.opened;
	return sums.opened > plan->limits[LIMIT_AVAILABLE].bytes ? LIMIT_AVAILABLE
								 : LIMIT_KIND_COUNT;
}

struct user {
	const struct subscription *sub;
	size_t bytes, ring_bytes;
};

static void rank(struct user *users, struct user user)
{
	for (size_t i = 0; i < USERS_SHOWN; i++) {
		if (user.bytes > users[i].bytes) {
			struct user smaller = users[i];

			users[i] = user;
			user = smaller;
		}
	}
}

static struct planned_sub *put_users(const struct memory_plan *plan, struct text *out)
{
	struct user users[USERS_SHOWN] = { 0 };
	struct planned_sub *largest = NULL;
	size_t most = 0, count = 0;

	LIST_EACH(struct planned_sub, candidate, &plan->candidates, link) {
		const struct subscription *to = candidate->to;
		size_t bytes = bytes_of(to, RING_MIN_BYTES);

		if (!opens(plan, candidate, RING_MIN_BYTES))
			continue;
		rank(users, (struct user){ to, bytes, ring_under(to, RING_MIN_BYTES) });
		largest = bytes >= most ? candidate : largest;
		most = MAX(most, bytes);
		count++;
	}
	LIST_EACH(struct subscription, sub, plan->running, link) {
		count += sub->evlist != NULL;
		if (sub->evlist)
			rank(users, (struct user){ sub, evlist_memory(sub->evlist),
						   evlist_ring_bytes(sub->evlist) });
	}
	for (const struct user *user = users; user < users + USERS_SHOWN && user->sub; user++)
		text_printf(out, "%s%s%s %.1f MiB (%zu KiB a CPU)", user > users ? ", " : "",
			    user->sub->evlist ? "running " : "", user->sub->spec->name,
			    (double)user->bytes / MIB, user->ring_bytes / KIB);
	if (count > USERS_SHOWN)
		text_printf(out, " and %zu more", count - USERS_SHOWN);
	return largest;
}

static int refuse(const struct memory_plan *plan, struct planned_sub **ret_largest,
		  struct error *err)
{
	CLEANUP(text_clear) struct text users = { 0 };
	struct sums sums = add_up(plan, RING_MIN_BYTES);
	size_t sum;
	enum memory_limit_kind kind = find_passed(plan, sums, 0, &sum);
	const struct memory_limit *limit = &plan->limits[kind];
	bool is_overlap = sum == sums.peak && sums.after < sums.peak && sums.after <= limit->bytes;

	*ret_largest = put_users(plan, &users);
	return error_set(
		err, kind == LIMIT_LOCKED ? EPERM : ENOBUFS,
		"the rings need %.1f MiB%s, and the largest are %s; the limit is %.1f MiB, "
		"from %s; lower `buffer`, %sor %s",
		(double)sum / MIB, is_overlap ? " while the old and the new overlap" : "",
		users.data ?: "", (double)limit->bytes / MIB, limit->origin,
		is_overlap ? "restart, " : "", limit->remedy);
}

static size_t shrink(struct memory_plan *plan, size_t cap_bytes)
{
	size_t count = 0;

	LIST_EACH(struct planned_sub, candidate, &plan->candidates, link) {
		struct evlist_config *config = &candidate->to->config;

		if (!opens(plan, candidate, cap_bytes))
			continue;
		count += ring_under(candidate->to, cap_bytes) < config->ring_bytes;
		config->ring_bytes = ring_under(candidate->to, cap_bytes);
		candidate->keeps_evlist = false;
	}
	return count;
}

int memory_plan_fit(struct memory_plan *plan, struct planned_sub **ret_largest, struct error *err)
{
	/* Default rings leave a quarter of the budget to backlogs, tables and later reloads. */
	size_t spare_bytes = plan->limits[LIMIT_BUDGET].bytes / 4,
	       cap_bytes = EVLIST_DEFAULT_RING_MAX_BYTES, sum;
	enum memory_limit_kind passed, cause = LIMIT_KIND_COUNT;

	plan->rings_before = memory_used_by(MEMORY_RINGS);
	if (find_passed(plan, add_up(plan, RING_MIN_BYTES), 0, &sum) != LIMIT_KIND_COUNT &&
	    find_passed(plan, add_up(plan, cap_bytes), 0, &sum) != LIMIT_KIND_COUNT)
		return refuse(plan, ret_largest, err);
	for (; cap_bytes > RING_MIN_BYTES; cap_bytes /= 2) {
		passed = find_passed(plan, add_up(plan, cap_bytes), spare_bytes, &sum);
		if (passed == LIMIT_KIND_COUNT)
			break;
		cause = passed;
	}

	size_t count = shrink(plan, cap_bytes);

	if (count && cause != LIMIT_KIND_COUNT)
		log_warning(
			"shrinking the default buffer of %zu subscription%s to %zu KiB a CPU to "
			"fit the limit of %.1f MiB, from %s; a burst is lost sooner, so set "
			"`buffer` where that matters, or %s",
			count, count == 1 ? "" : "s", cap_bytes / KIB,
			(double)plan->limits[cause].bytes / MIB, plan->limits[cause].origin,
			plan->limits[cause].remedy);
	return 0;
}

size_t memory_plan_room(const struct memory_plan *plan)
{
	size_t rings = memory_used_by(MEMORY_RINGS), room = SIZE_MAX;

	for (enum memory_limit_kind kind = 0; kind < LIMIT_KIND_COUNT; kind++) {
		size_t limit = plan->limits[kind].bytes;
		size_t used =
			kind == LIMIT_AVAILABLE ? rings - MIN(rings, plan->rings_before) : rings;

		room = MIN(room, limit - MIN(limit, used));
	}
	return room;
}
