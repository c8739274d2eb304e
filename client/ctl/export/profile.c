/*
 * Frames are most of a profile's text, and the same ones come again and again. So they are left out
 * of the records' trees, and each is parsed and named once, and then known by its text.
 */
#include "ctl/export/profile.h"

#include "ctl/symbols/symbols.h"
#include "ctl/view/members.h"
#include "ctl/view/summary.h"

/* uthash's own functions take a byte at a time. The last word here overlaps the one before. */
static unsigned hash_words(const char *text, size_t length)
{
	uint64_t hash = length, word;

	for (size_t at = 0; at < length && length >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, text + MIN(at, length - sizeof(word)), sizeof(word));
		hash = (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15;
	}
	return hash >> 32;
}

#define HASH_FUNCTION(key, length, hash) ((hash) = hash_words(key, length))
#include <uthash.h>

/* Past this, all known frames are forgotten. */
#define KNOWN_MAX_BYTES (64 << 20)
/* About what json-c takes for the tree of a frame. */
#define FRAME_TREE_BYTES 1500

struct known_frame {
	UT_hash_handle hh;
	json_object *tree;
	struct frame_label label;
	uint64_t labeled_for; /* the number of a stack */
	char text[];
};

static bool is_truncated(json_object *event, const char *path)
{
	json_object *paths = value_at(event, "truncated");

	for (size_t i = 0; i < value_length(paths); i++)
		if (strcmp(json_object_get_string(value_item(paths, i)) ?: "", path) == 0)
			return true;
	return false;
}

/*
 * Returns where a member's value starts, or "". Unlike scan_find(), it does not run through that
 * value too. The text has been checked. Names in a group's key may be in capitals.
 */
static const char *find_start(const char *object, const char *quoted_name)
{
	for (struct scan scan = scan_open(*object == '{' ? object : ""); scan.at;) {
		const char *name = scan_skip_space(scan.at);

		name = scan_skip_space(name + (*name == ','));
		if (strncasecmp(name, quoted_name, strlen(quoted_name)) == 0)
			return scan_skip_space(scan_skip_space(name + strlen(quoted_name)) + 1);
		if (!scan_next(&scan))
			break;
	}
	return "";
}

/* Returns the span of a member that is an object or an array, or SPAN_NONE. */
static struct json_span find_member(const char *object, const char *quoted_name)
{
	const char *start = find_start(object, quoted_name);
	struct scan scan = scan_open(start);

	while (scan_next(&scan))
		continue;
	return scan.at ? (struct json_span){ start, scan.at } : SPAN_NONE;
}

/* Returns the tree of an object in which `part`, an object or an array, is empty. */
static json_object *parse_without(struct json_span whole, struct json_span part)
{
	CLEANUP(freep) char *text = must(malloc(span_length(whole) + 1));
	char *end = text;

	if (part.start) {
		end = mempcpy(end, whole.start, part.start + 1 - whole.start);
		whole.start = part.end - 1;
	}
	*(char *)mempcpy(end, whole.start, span_length(whole)) = '\0';
	return json_tokener_parse(text);
}

static void forget_frames(struct profile *profile)
{
	for (size_t i = 0; i < ARRAY_SIZE(profile->known); i++) {
		struct known_frame *known = profile->known[i];

		HASH_CLEAR(hh, profile->known[i]);
		for (struct known_frame *next; known; known = next) {
			next = known->hh.next;
			json_object_put(known->tree);
			free(known->label.text);
			free(known);
		}
	}
	profile->known_bytes = 0;
}

static struct known_frame *get_frame(struct profile *profile, struct json_span text,
				     enum frame_place place)
{
	size_t length = span_length(text);
	struct known_frame *known;

	HASH_FIND(hh, profile->known[place], text.start, length, known);
	if (known)
		return known;
	known = must(calloc(1, sizeof(*known) + length + 1));
	known->tree = json_tokener_parse(memcpy(known->text, text.start, length));
	HASH_ADD_KEYPTR(hh, profile->known[place], known->text, length, known);
	profile->known_bytes += 2 * length + FRAME_TREE_BYTES;
	return known;
}

static struct profile_frame *push(struct profile *profile)
{
	if (profile->frame_count == profile->frame_capacity) {
		profile->frame_capacity = 2 * profile->frame_capacity + 64;
		profile->frames = must(reallocarray(profile->frames, profile->frame_capacity,
						    sizeof(*profile->frames)));
	}
	return &profile->frames[profile->frame_count++];
}

static void push_label(struct profile *profile, const char *text)
{
	*push(profile) =
		(struct profile_frame){ FRAME_LABEL, .name = text[0] ? text : "[unknown]" };
}

static void push_kernel_frames(struct profile *profile, const char *frames)
{
	for (struct scan scan = scan_open(frames); scan_next(&scan);) {
		struct known_frame *known = get_frame(profile, scan.value, PLACE_KERNEL);

		if (!known->label.text) {
			const char *name = json_object_get_string(known->tree) ?: "";
			size_t length = strcspn(name, "+");

			known->label = (struct frame_label){ must(length ? strndup(name, length)
									 : strdup("[unknown]")),
							     length, true };
		}
		*push(profile) = (struct profile_frame){ FRAME_KERNEL, known->label.text,
							 .has_function = known->label.is_function };
	}
}

/* A label that is not final is found again for each stack, and once in it. */
static void push_user_frames(struct profile *profile, const char *frames, json_object *event,
			     const char *host)
{
	bool is_innermost = true;

	for (struct scan scan = scan_open(frames); scan_next(&scan); is_innermost = false) {
		struct known_frame *known = get_frame(profile, scan.value,
						      is_innermost ? PLACE_INNERMOST : PLACE_OUTER);

		if (!known->label.is_final && known->labeled_for != profile->stacks) {
			free(known->label.text);
			known->label = symbols_label(known->tree, is_innermost, event, host);
			known->labeled_for = profile->stacks;
		}
		*push(profile) = (struct profile_frame){ FRAME_USER, known->label.text,
							 known->label.is_function, known->tree,
							 is_innermost };
	}
}

/* event has all but the frames, which are in `stack`. */
static void add_stack(struct profile *profile, json_object *event, struct json_span stack,
		      const char *host, uint64_t weight)
{
	if (profile->known_bytes > KNOWN_MAX_BYTES)
		forget_frames(profile);
	profile->frame_count = 0;
	push_kernel_frames(profile, find_start(stack.start ?: "", "\"kernel\""));
	if (is_truncated(event, ".stack.kernel"))
		push_label(profile, "[truncated]");
	push_user_frames(profile, find_start(stack.start ?: "", "\"user\""), event, host);
	if (is_truncated(event, ".stack.user"))
		push_label(profile, "[truncated]");
	push_label(profile, value_string(event, "comm"));
	for (size_t low = 0, high = profile->frame_count - 1; low < high; low++, high--) {
		struct profile_frame inner = profile->frames[low];

		profile->frames[low] = profile->frames[high];
		profile->frames[high] = inner;
	}
	profile->add(profile, &(struct profile_stack){ profile->frames, profile->frame_count,
						       weight, event });
}

/* amount is the member that holds the weight, or NULL. */
static void weigh(struct profile *profile, json_object *event, struct json_span stack,
		  const char *host, json_object *amount, uint64_t factor)
{
	uint64_t weight;

	if (!json_object_is_type(amount, json_type_int) || json_object_get_int64(amount) < 0 ||
	    __builtin_mul_overflow(json_object_get_uint64(amount), factor, &weight)) {
		profile->unweighed++;
		return;
	}
	profile->stacks++;
	if (weight)
		add_stack(profile, event, stack, host, weight);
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

/*
 * Returns whether the summary is by stack. Its last group may have what was past its limit. If it
 * has no other, only an earlier summary of the subscription can tell.
 */
static bool add_summary(struct profile *profile, json_object *summary, struct json_span groups,
			const char *host)
{
	const char *sub = value_string(summary, "sub");
	bool was_by_stack = value_member(profile->subs_by_stack, sub), has_stacks = false;

	for (struct scan scan = scan_open(groups.start); scan_next(&scan);) {
		const char *key = find_start(scan.value.start, "\"key\"");
		struct json_span stack = find_member(key, "\"stack\"");

		has_stacks |= stack.start && *stack.start == '{';
		if (!has_stacks && (*key == '{' || !was_by_stack))
			return false;

		OWNED *group = parse_without(scan.value, stack);
		OWNED *event = summary_group_as_event(summary, group);

		profile->past_limit += stack.start ? 0 : value_uint64(group, "count");
		weigh(profile, event, stack, host, group_amount(profile, summary, group),
		      summary_weight(summary));
	}
	if (!has_stacks && !was_by_stack)
		return false;
	value_set_uint64(profile->subs_by_stack, sub, 1);
	profile->lost += value_uint64(summary, "lost");
	return true;
}

static bool add_event(struct profile *profile, json_object *event, struct json_span stack,
		      const char *host)
{
	OWNED *one = must(json_object_new_int(1));
	json_object *amounts[] = { [WEIGHT_COUNT] = one,
				   [WEIGHT_DURATION] = value_at(event, "duration_ns"),
				   [WEIGHT_SUM] = NULL };

	weigh(profile, event, stack, host, amounts[profile->weight],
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

	struct json_span whole = { record->json, record->json + record->length };
	struct json_span part = find_member(scan_skip_space(whole.start),
					    record->type == TPD_EVENT ? "\"stack\"" : "\"groups\"");
	OWNED *tree = part.start ? parse_without(whole, part) : NULL;
	uint64_t end_ns;

	if (!tree ||
	    !(record->type == TPD_EVENT ? add_event : add_summary)(profile, tree, part,
								   record->host) ||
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
	forget_frames(profile);
	free(profile->frames);
	json_object_put(profile->subs_by_stack);
	if (!status && !profile->stacks && profile->unweighed)
		return fail("no stack has a %s", lacking[profile->weight]);
	if (!status && !profile->stacks)
		return fail("no event has a stack; record with 'stack = kernel, user'");
	if (profile->unweighed)
		notify("left out %" PRIu64 " stacks without a %s", profile->unweighed,
		       lacking[profile->weight]);
	if (profile->past_limit)
		notify("%" PRIu64
		       " events were past a summary's limit, and have no stack; record with a "
		       "shorter interval or a larger backlog",
		       profile->past_limit);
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
	return (struct profile){ { profile_write, .close = profile_close },
				 weight,
				 add,
				 .finish = finish,
				 .subs_by_stack = must(json_object_new_object()) };
}
