#include "ctl/export/profile.h"

#include "ctl/symbols/symbols.h"
#include "ctl/view/summary.h"

static bool is_truncated(json_object *event, const char *path)
{
	json_object *paths = value_at(event, "truncated");

	for (size_t i = 0; i < value_length(paths); i++)
		if (strcmp(json_object_get_string(value_item(paths, i)) ?: "", path) == 0)
			return true;
	return false;
}

static struct profile_frame label(const char *text)
{
	return (struct profile_frame){ FRAME_LABEL,
				       .name = must(strdup(text[0] ? text : "[unknown]")) };
}

static struct profile_frame user_frame(json_object *event, const char *host, json_object *frame,
				       size_t index)
{
	struct profile_frame result = { FRAME_USER, .frame = frame, .is_innermost = index == 0 };

	result.name = symbols_label(event, host, index, &result.has_function);
	return result;
}

static struct profile_frame kernel_frame(json_object *frame)
{
	const char *name = json_object_get_string(frame) ?: "";
	size_t length = strcspn(name, "+");

	return (struct profile_frame){ FRAME_KERNEL,
				       must(length ? strndup(name, length) : strdup("[unknown]")),
				       .has_function = length };
}

static void add_stack(struct profile *profile, json_object *event, const char *host,
		      uint64_t weight)
{
	json_object *kernel = value_at(event, "stack.kernel"),
		    *user = value_at(event, "stack.user");
	CLEANUP(freep)
	struct profile_frame *frames =
		must(calloc(value_length(kernel) + value_length(user) + 3, sizeof(*frames)));
	size_t count = 0;

	frames[count++] = label(value_string(event, "comm"));
	if (is_truncated(event, ".stack.user"))
		frames[count++] = label("[truncated]");
	for (size_t i = value_length(user); i-- > 0;)
		frames[count++] = user_frame(event, host, value_item(user, i), i);
	if (is_truncated(event, ".stack.kernel"))
		frames[count++] = label("[truncated]");
	for (size_t i = value_length(kernel); i-- > 0;)
		frames[count++] = kernel_frame(value_item(kernel, i));
	profile->add(profile, &(struct profile_stack){ frames, count, weight, event });
	while (count)
		free(frames[--count].name);
}

/* amount is the member that holds the weight, or NULL. */
static void weigh(struct profile *profile, json_object *event, const char *host,
		  json_object *amount, uint64_t factor)
{
	uint64_t weight;

	if (!json_object_is_type(amount, json_type_int) || json_object_get_int64(amount) < 0 ||
	    __builtin_mul_overflow(json_object_get_uint64(amount), factor, &weight)) {
		profile->unweighed++;
		return;
	}
	profile->stacks++;
	if (weight)
		add_stack(profile, event, host, weight);
}

static json_object *group_amount(const struct profile *profile, json_object *summary,
				 json_object *group)
{
	if (profile->weight == WEIGHT_COUNT)
		return value_at(group, "count");
	if (profile->weight == WEIGHT_SUM ||
	    strcasecmp(value_string(summary, "sum"), "duration_ns") == 0)
		return value_at(group, "sum");
	return strcasecmp(value_string(summary, "histogram"), "duration_ns") == 0
		       ? value_at(group, "histogram.sum")
		       : NULL;
}

/* Returns whether the summary is by stack. Its last group may have what was past its limit. */
static bool add_summary(struct profile *profile, json_object *summary, const char *host)
{
	json_object *groups = value_at(summary, "groups");

	if (!summary_group_stack(value_item(groups, 0)))
		return false;
	for (size_t i = 0; i < value_length(groups); i++) {
		OWNED *event = summary_group_as_event(summary, value_item(groups, i));

		weigh(profile, event, host, group_amount(profile, summary, value_item(groups, i)),
		      summary_weight(summary));
	}
	profile->lost += value_uint64(summary, "lost");
	return true;
}

static bool add_event(struct profile *profile, json_object *event, const char *host)
{
	OWNED *one = must(json_object_new_int(1));
	json_object *amounts[] = { [WEIGHT_COUNT] = one,
				   [WEIGHT_DURATION] = value_at(event, "duration_ns"),
				   [WEIGHT_SUM] = NULL };

	if (!value_at(event, "stack"))
		return false;
	weigh(profile, event, host, amounts[profile->weight],
	      MAX(value_uint64(event, "weight"), 1));
	return true;
}

static void profile_write(struct sink *sink, const struct tpd_record *record)
{
	struct profile *profile = (struct profile *)sink;

	if (record->type == TPD_LOST)
		profile->lost += record->count - record->repeated;
	profile->gaps += record->type == TPD_GAP;
	if ((record->type != TPD_EVENT && record->type != TPD_SUMMARY) ||
	    record->check == TPD_REPEAT)
		return;

	OWNED *tree = json_tokener_parse(record->json);
	uint64_t end_ns;

	if (!(record->type == TPD_EVENT ? add_event : add_summary)(profile, tree, record->host) ||
	    !clock_parse_rfc3339(value_string(tree, "time"), &end_ns))
		return;

	uint64_t start_ns = end_ns - MIN(end_ns, value_uint64(tree, "interval_ns"));

	profile->first_ns = MIN(profile->first_ns ?: start_ns, start_ns);
	profile->last_ns = MAX(profile->last_ns, end_ns);
}

static int profile_close(struct sink *sink, int status)
{
	static const char *const lacking[] = {
		[WEIGHT_COUNT] = "count",
		[WEIGHT_DURATION] =
			"duration, which pairs have, and summaries with 'sum = duration_ns'",
		[WEIGHT_SUM] =
			"sum of zero or more, which summaries with 'sum' and 'by = stack' have",
	};
	struct profile *profile = (struct profile *)sink;

	profile->finish(profile, profile->stacks);
	if (!status && !profile->stacks && profile->unweighed)
		return fail("no stack has a %s", lacking[profile->weight]);
	if (!status && !profile->stacks)
		return fail("no event has a stack; record with 'stack = kernel, user'");
	if (profile->unweighed)
		notify("left out %" PRIu64 " stacks without a %s", profile->unweighed,
		       lacking[profile->weight]);
	if (profile->lost)
		notify("the stream reports %" PRIu64 " lost events, which these counts lack",
		       profile->lost);
	if (profile->gaps)
		notify("the stream has %" PRIu64 " gaps, whose events these counts lack",
		       profile->gaps);
	return status;
}

struct profile profile_new(enum export_weight weight,
			   void (*add)(struct profile *profile, const struct profile_stack *stack),
			   void (*finish)(struct profile *profile, bool writes))
{
	return (struct profile){
		{ profile_write, .close = profile_close }, weight, add, .finish = finish
	};
}
