#include "aggregate/key_expr.h"

#include <stdlib.h>

#include "base/put.h"
#include "base/suggest.h"
#include "common/span.h"

#define SUBJECT_PREFIX "subject."
#define GLOBAL_TID "common_pid"

static const char *const member_names[] = {
	[MEMBER_PID] = "pid",
	[MEMBER_TID] = "tid",
	[MEMBER_CPU] = "cpu",
	[MEMBER_DURATION] = "duration_ns",
	[MEMBER_SUBJECT_PID] = "subject.pid",
	[MEMBER_EVENT] = "event",
	[MEMBER_STACK] = "stack",
};

/* Leaves MEMBER_FIELD in expr if near->wanted is no member's name. */
static void find_member(struct key_expr *expr, struct suggestion *near)
{
	const char *name = near->wanted;

	expr->of_subject = strncasecmp(name, SUBJECT_PREFIX, strlen(SUBJECT_PREFIX)) == 0;
	for (size_t member = MEMBER_PID; member < ARRAY_SIZE(member_names); member++) {
		if (strcasecmp(name, member_names[member]) == 0) {
			expr->member = member;
			return;
		}
		suggest_offer(near, member_names[member]);
	}

	struct suggestion in_subject = { .wanted =
						 name + strlen(SUBJECT_PREFIX) * expr->of_subject };
	char whole[sizeof(SUBJECT_PREFIX) + SUGGEST_WORD_MAX];

	expr->context_member =
		context_member_find(in_subject.wanted, expr->of_subject ? &in_subject : near);
	if (expr->context_member)
		expr->member = MEMBER_CONTEXT;
	if (in_subject.best[0]) {
		strcpy(stpcpy(whole, SUBJECT_PREFIX), in_subject.best);
		suggest_offer(near, whole);
	}
}

static int check_member(const struct key_expr *expr, const char *name, enum key_use use,
			const struct spec *spec, struct error *err)
{
	/* Ends come from the whole host, so no more than their comm and cgroup is looked up. */
	bool end_has_it = expr->member != MEMBER_DURATION && expr->member != MEMBER_EVENT &&
			  !(key_expr_context(expr) & ~CONTEXT_CGROUP);

	if (use < USE_GROUP_KEY && !end_has_it)
		return error_set(err, EINVAL, "%s cannot tell which end belongs to a start", name);
	if (expr->member == MEMBER_DURATION && !spec->until.count)
		return error_set(err, EINVAL, "only pairs have duration_ns; add until and match");
	if (expr->member == MEMBER_STACK && use != USE_GROUP_KEY)
		return error_set(err, EINVAL, "%s is a call chain, which only by can take", name);
	if (expr->member == MEMBER_STACK && !spec->stack)
		return error_set(err, EINVAL,
				 "%s needs the key stack, such as 'stack = kernel, user'", name);
	if (expr->of_subject && !spec->subject)
		return error_set(err, EINVAL, "%s needs subject, the field with that task's pid",
				 name);
	if (expr->context_member && !expr->context_member->get && use != USE_TEST)
		return error_set(err, EINVAL, "%s is a list, which only keep can test", name);
	return 0;
}

static bool any_end_has(const struct source_list *sources, const char *name)
{
	for (size_t i = sources->start_count; i < sources->count; i++)
		if (event_format_field(source_list_format(sources, i), name, NULL))
			return true;
	return false;
}

static int refuse_name(const struct key_expr *expr, size_t event, enum key_use use,
		       struct suggestion *near, struct error *err)
{
	const struct source_list *sources = expr->sources;
	const struct event_format *format = source_list_format(sources, event);
	const char *name = near->wanted;

	if (event < sources->start_count && any_end_has(sources, name))
		return error_set(err, EINVAL, "%s has no field '%s'; for the end's, write %s%s",
				 source_list_name(sources, event), name,
				 use == USE_START_KEY ? "NAME:" : END_PREFIX, name);
	if (event >= sources->start_count && expr->member != MEMBER_FIELD)
		return error_set(err, EINVAL, "an end has no '%s'; leave out '" END_PREFIX "'",
				 name);
	for (size_t i = 0; i < format->field_count; i++)
		if (!field_is_internal(&format->fields[i]))
			suggest_offer(near, format->fields[i].name);
	return error_set(err, EINVAL,
			 "'%.60s' is neither a field of %s nor a member of its record%s", name,
			 source_list_name(sources, event), suggest_hint(near));
}

/* An end's task is not looked up, so it has only the members that its sample holds. */
static bool has_member(const struct key_expr *expr)
{
	if (expr->of_end && expr->member > MEMBER_CPU)
		return expr->member == MEMBER_EVENT;
	return expr->member != MEMBER_FIELD;
}

static void bind_field(struct key_expr *expr, size_t event, const struct field *field,
		       enum key_use use)
{
	/* People who group by a path mean its text, and not where it lay in memory. */
	if (field->copy && !field->copy->is_buffer && use == USE_GROUP_KEY)
		field = field->copy;
	expr->fields[event] = field;
	expr->has_fields = true;
	expr->is_signed |= field->is_signed;
	expr->has_numbers |= field_is_number(field);
	expr->has_text |= !field_is_number(field);
}

static bool member_is_text(const struct key_expr *expr)
{
	return expr->member == MEMBER_CONTEXT ? expr->context_member->type == MEMBER_IS_TEXT
					      : expr->member == MEMBER_EVENT;
}

static void bind_member(struct key_expr *expr, size_t event, enum key_use use)
{
	const struct event_format *format = source_list_format(expr->sources, event);

	/* A sample's tid does not tell apart tasks that are reaped, or in another pid namespace. */
	if (expr->member == MEMBER_TID && use < USE_GROUP_KEY)
		expr->fields[event] = event_format_field(format, GLOBAL_TID, NULL);
	if (member_is_text(expr))
		expr->has_text = true;
	else
		expr->has_numbers = true;
}

int key_expr_init(struct key_expr *expr, const char *name, enum key_use use,
		  const struct spec *spec, const struct source_list *sources, struct error *err)
{
	bool of_end = use >= USE_GROUP_KEY && starts_with(name, END_PREFIX);
	bool in_ends = of_end || use == USE_END_KEY, uses_member = false;
	struct suggestion near = { .wanted = of_end ? name + strlen(END_PREFIX) : name };

	if (of_end && !spec->until.count)
		return error_set(err, EINVAL, "only pairs have an end; add until and match");
	*expr = (struct key_expr){
		.sources = sources,
		.fields = calloc(sources->count + 1, sizeof(void *)),
		.of_end = of_end,
	};
	if (!expr->fields)
		return error_no_memory(err);
	find_member(expr, &near);

	for (size_t i = in_ends ? sources->start_count : 0;
	     i < (in_ends ? sources->count : sources->start_count); i++) {
		const struct event_format *format = source_list_format(sources, i);
		const struct field *field = event_format_field(format, near.wanted, NULL);

		if (field && field->is_buffer && field_is_internal(field))
			return error_set(err, EINVAL,
					 "%s holds a program's data, and is never published",
					 field->name);
		if (field)
			bind_field(expr, i, field, use);
		else if (has_member(expr))
			bind_member(expr, i, use);
		else if (strv_contains(&sources->missing_fields, name))
			continue;
		else
			return refuse_name(expr, i, use, &near, err);
		uses_member |= !field;
	}
	if (use == USE_MEASURE && expr->has_text)
		return error_set(err, EINVAL, "'%s' is not a number", name);
	if (!uses_member)
		expr->member = MEMBER_FIELD;
	return uses_member ? check_member(expr, name, use, spec, err) : 0;
}

int key_expr_init_member(struct key_expr *expr, struct suggestion *near, bool of_end,
			 const struct spec *spec, const struct source_list *sources,
			 struct error *err)
{
	*expr = (struct key_expr){ sources, .of_end = of_end };
	find_member(expr, near);
	if (expr->member == MEMBER_FIELD)
		return 0;
	if (!has_member(expr))
		return refuse_name(expr, sources->start_count, USE_TEST, near, err);
	bind_member(expr, 0, USE_TEST);
	return check_member(expr, near->wanted, USE_TEST, spec, err);
}

void key_expr_clear(struct key_expr *expr)
{
	free(expr->fields);
	expr->fields = NULL;
}

unsigned key_expr_context(const struct key_expr *expr)
{
	return expr->member == MEMBER_CONTEXT ? expr->context_member->context : 0;
}

/* Id 0 is the idle task's, and also that of every task outside the daemon's pid namespace. */
static bool is_outsider(const struct key_expr *expr, const struct sample *sample)
{
	const struct event_format *format = source_list_format(expr->sources, sample->event);
	const struct field *field =
		!sample->tid ? event_format_field(format, GLOBAL_TID, NULL) : NULL;
	uint64_t tid;

	return field && field_read_integer(field, sample->raw, sample->raw_size, &tid) && tid;
}

static struct member_value number_unless_negative(int64_t number)
{
	return (struct member_value){ number >= 0, .number = MAX(number, 0) };
}

static const struct task_context *task_of(const struct key_expr *expr, const struct hit *hit)
{
	return expr->of_subject ? &hit->context->subject : &hit->context->task;
}

size_t key_expr_count_items(const struct key_expr *expr, const struct hit *hit)
{
	const struct context_member *member = expr->context_member;

	return member && member->count ? member->count(task_of(expr, hit)) : 1;
}

struct member_value key_expr_read_member(const struct key_expr *expr, const struct hit *hit,
					 size_t item)
{
	const struct sample *sample = expr->of_end ? hit->end : hit->sample;
	const struct context_member *member = expr->context_member;

	switch (expr->member) {
	case MEMBER_PID:
		return number_unless_negative(is_outsider(expr, sample) ? -1 : sample->pid);
	case MEMBER_TID:
		return number_unless_negative(is_outsider(expr, sample) ? -1 : sample->tid);
	case MEMBER_CPU:
		return number_unless_negative(sample->cpu);
	case MEMBER_DURATION:
		return number_unless_negative((int64_t)(hit->end->time_ns - hit->sample->time_ns));
	case MEMBER_SUBJECT_PID:
		return number_unless_negative(hit->context->subject_pid);
	case MEMBER_EVENT:
		return (struct member_value){ true, .text = source_list_name(expr->sources,
									     sample->event) };
	default:
		return member->get ? member->get(task_of(expr, hit))
				   : member->get_item(task_of(expr, hit), item);
	}
}

bool key_expr_read(const struct key_expr *expr, const struct hit *hit, struct key_value *ret)
{
	const struct sample *sample = expr->of_end ? hit->end : hit->sample;
	const struct field *field = expr->fields[sample->event];

	*ret = (struct key_value){ .field = field, .sample = sample, .kind = VALUE_NUMBER };
	if (field ? field_is_null(field, sample->raw, sample->raw_size)
		  : expr->member == MEMBER_FIELD) {
		ret->kind = VALUE_UNKNOWN;
		return true;
	}
	if (field && field_is_number(field))
		return field_read_integer(field, sample->raw, sample->raw_size, &ret->number);
	if (field) {
		ret->kind = VALUE_BYTES;
		return field_read_bytes(field, sample->raw, sample->raw_size, &ret->data,
					&ret->size);
	}
	if (expr->member == MEMBER_STACK) {
		ret->stack = hit->context->stack;
		ret->kind = ret->stack ? VALUE_BYTES : VALUE_UNKNOWN;
		ret->data = ret->stack ? stack_key(ret->stack, &ret->size) : NULL;
		return true;
	}

	struct member_value value = key_expr_read_member(expr, hit, 0);

	ret->kind = !value.is_known ? VALUE_UNKNOWN : value.text ? VALUE_BYTES : VALUE_NUMBER;
	ret->number = value.number;
	ret->data = value.text;
	ret->size = value.text ? strlen(value.text) : 0;
	return true;
}

int key_exprs_make_key(const struct key_expr *exprs, size_t count, const struct hit *hit,
		       struct text *key)
{
	struct key_value value;
	int unknown = 0;
	char *out;

	text_reset(key);
	for (size_t i = 0; i < count; i++) {
		if (!key_expr_read(&exprs[i], hit, &value))
			return -EBADMSG;
		if (!(out = text_reserve(key, 1 + sizeof(uint64_t) + value.size)))
			return -ENOMEM;
		unknown += value.kind == VALUE_UNKNOWN;

		uint64_t word = value.kind == VALUE_NUMBER ? value.number : value.size;

		*out++ = (char)value.kind;
		out = put_bytes(out, &word, sizeof(word));
		text_commit(key, value.size ? put_bytes(out, value.data, value.size) : out);
	}
	return unknown;
}
