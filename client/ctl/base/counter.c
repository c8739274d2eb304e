#include "ctl/base/counter.h"

#include "common/counter_estimate.h"

/* Replacing one word gives the divisor's name, whatever PMU or modifier stands around it. */
static const struct {
	const char *word, *divisor;
} ratios[] = {
	{ "instructions", "cycles" },
	{ "instructions", "cpu-cycles" },
	{ "cache-misses", "cache-references" },
	{ "branch-misses", "branches" },
	{ "branch-misses", "branch-instructions" },
	{ "load-misses", "loads" },
	{ "store-misses", "stores" },
	{ "prefetch-misses", "prefetches" },
};

long double counter_count(json_object *counter)
{
	if (value_member(counter, "estimate"))
		return value_uint64(counter, "estimate");
	return counter_estimate(value_uint64(counter, "count"), value_double(counter, "enabled_ns"),
				value_double(counter, "running_ns"));
}

bool counter_is_estimate(json_object *counter)
{
	return counter_is_shared(value_double(counter, "enabled_ns"),
				 value_double(counter, "running_ns"));
}

static double latest_count(json_object *counter)
{
	return value_member(counter, "latest") ? value_double(counter, "latest")
					       : (double)counter_count(counter);
}

bool counter_find_ratio(json_object *counters, const char *name, struct counter_ratio *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(ratios); i++) {
		const char *word = strstr(name, ratios[i].word);

		if (!word)
			continue;

		CLEANUP(freep)
		char *other = xasprintf("%.*s%s%s", (int)(word - name), name, ratios[i].divisor,
					word + strlen(ratios[i].word));
		json_object *part = value_member(counters, name);
		json_object *divisor = value_member(counters, other);

		if (!divisor)
			continue;
		*ret = (struct counter_ratio){
			.is_ipc = strcmp(ratios[i].word, "instructions") == 0,
			.is_known = latest_count(divisor) > 0 && value_uint64(part, "running_ns"),
			.is_estimate = counter_is_estimate(part) || counter_is_estimate(divisor),
		};
		ret->value = ret->is_known ? latest_count(part) / latest_count(divisor) : 0;
		return true;
	}
	return false;
}
