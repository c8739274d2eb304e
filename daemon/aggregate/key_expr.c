#include "aggregate/key_expr.h"

#include <stdlib.h>

#include "base/put.h"
#include "base/suggest.h"

#define END_PREFIX "end."
#define GLOBAL_TID "common_pid"

static const char *const member_names[] = {
	[MEMBER_PID] = "pid",
	[MEMBER_TID] = "tid",
	[MEMBER_CPU] = "cpu",
	[MEMBER_DURATION] = "duration_ns",
	[MEMBER_COMM] = "comm",
	[MEMBER_EVENT] = "event",
	[MEMBER_UNIT] = "unit",
	[MEMBER_CONTAINER] = "container",
	[MEMBER_SUBJECT_COMM] = "subject.comm",
	[MEMBER_SUBJECT_UNIT] = "subject.unit",
	[MEMBER_SUBJECT_CONTAINER] = "subject.container",
};

static enum member find_member(const char *name, struct suggestion *near)
{
	for (size_t member = MEMBER_PID; member < ARRAY_SIZE(member_names); member++) {
		if (strcasecmp(name, member_names[member]) == 0)
			return member;
		suggest_offer(near, member_names[member]);
	}
	return MEMBER_FIELD;
}

static int check_member(const struct operand *operand, enum operand_use use,
			const struct spec *spec, struct error *err)
{
	const char *name = member_names[operand->member];
	bool in_match = use < OPERAND_GROUP_KEY;

	if (in_match && (operand->member == MEMBER_DURATION || operand->member == MEMBER_EVENT))
		return error_set(err, EINVAL, "%s cannot tell which end belongs to a start", name);
	if (operand->member == MEMBER_DURATION && !spec->until.count)
		return error_set(err, EINVAL, "only pairs have duration_ns; add until and match");
	if (operand->member >= MEMBER_SUBJECT_COMM && !spec->subject)
		return error_set(err, EINVAL, "%s needs subject, the field with that task's pid",
				 name);
	return 0;
}

static bool any_end_has(const struct selection *selection, const char *name)
{
	for (size_t i = selection->start_count; i < selection->count; i++)
		if (tracepoint_field(selection->tracepoints[i], name, NULL))
			return true;
	return false;
}

static int refuse_name(const struct selection *selection, size_t event, enum operand_use use,
		       struct suggestion *near, struct error *err)
{
	const struct tracepoint *tracepoint = selection->tracepoints[event];
	const char *name = near->wanted;

	if (event < selection->start_count && any_end_has(selection, name))
		return error_set(err, EINVAL, "%s has no field '%s'; for the end's, write %s%s",
				 selection_name(selection, event), name,
				 use == OPERAND_START_KEY ? "NAME:" : END_PREFIX, name);
	if (event >= selection->start_count && find_member(name, near))
		return error_set(err, EINVAL, "an end has no '%s'; leave out '" END_PREFIX "'",
				 name);
	for (size_t i = 0; tracepoint && i < tracepoint->field_count; i++)
		if (!field_is_internal(&tracepoint->fields[i]))
			suggest_offer(near, tracepoint->fields[i].name);
	return error_set(err, EINVAL,
			 "'%.60s' is neither a field of %s nor a member of its record%s", name,
			 selection_name(selection, event), suggest_hint(near));
}

/* An end's task is not looked up, so it has only the members that its sample holds. */
static bool has_member(const struct operand *operand)
{
	if (operand->of_end && operand->member > MEMBER_CPU)
		return operand->member == MEMBER_EVENT;
	return operand->member != MEMBER_FIELD;
}

static void bind_field(struct operand *operand, size_t event, const struct field *field,
		       enum operand_use use)
{
	/* People who group by a path mean its text, and not where it lay in memory. */
	if (field->copy && use == OPERAND_GROUP_KEY)
		field = field->copy;
	operand->fields[event] = field;
	operand->has_fields = true;
	operand->is_signed |= field->is_signed;
	operand->has_numbers |= field_is_number(field);
	operand->has_text |= !field_is_number(field);
}

static void bind_member(struct operand *operand, size_t event, enum operand_use use)
{
	const struct tracepoint *tracepoint = operand->selection->tracepoints[event];

	/* A sample's tid does not tell apart tasks that are reaped, or in another pid namespace. */
	if (operand->member == MEMBER_TID && use < OPERAND_GROUP_KEY && tracepoint)
		operand->fields[event] = tracepoint_field(tracepoint, GLOBAL_TID, NULL);
	operand->has_numbers |= operand->member < MEMBER_COMM;
	operand->has_text |= operand->member >= MEMBER_COMM;
}

int operand_init(struct operand *operand, const char *name, enum operand_use use,
		 const struct spec *spec, const struct selection *selection, struct error *err)
{
	bool of_end =
		use >= OPERAND_GROUP_KEY && strncmp(name, END_PREFIX, strlen(END_PREFIX)) == 0;
	bool in_ends = of_end || use == OPERAND_END_KEY, uses_member = false;
	struct suggestion near = { .wanted = of_end ? name + strlen(END_PREFIX) : name };

	if (of_end && !spec->until.count)
		return error_set(err, EINVAL, "only pairs have an end; add until and match");
	*operand = (struct operand){
		.selection = selection,
		.fields = calloc(selection->count + 1, sizeof(void *)),
		.member = find_member(near.wanted, &near),
		.of_end = of_end,
	};
	if (!operand->fields)
		return error_no_memory(err);

	for (size_t i = in_ends ? selection->start_count : 0;
	     i < (in_ends ? selection->count : selection->start_count); i++) {
		const struct tracepoint *tracepoint = selection->tracepoints[i];
		const struct field *field =
			tracepoint ? tracepoint_field(tracepoint, near.wanted, NULL) : NULL;

		if (field)
			bind_field(operand, i, field, use);
		else if (has_member(operand))
			bind_member(operand, i, use);
		else
			return refuse_name(selection, i, use, &near, err);
		uses_member |= !field;
	}
	if (use == OPERAND_MEASURE && operand->has_text)
		return error_set(err, EINVAL, "'%s' is not a number", name);
	if (!uses_member)
		operand->member = MEMBER_FIELD;
	return uses_member ? check_member(operand, use, spec, err) : 0;
}

void operand_clear(struct operand *operand)
{
	free(operand->fields);
	operand->fields = NULL;
}

unsigned operand_context(const struct operand *operand)
{
	return operand->member >= MEMBER_UNIT && operand->member != MEMBER_SUBJECT_COMM
		       ? CONTEXT_CGROUP
		       : 0;
}

static const char *member_text(const struct operand *operand, const struct hit *hit,
			       const struct sample *sample)
{
	const struct party *party =
		operand->member >= MEMBER_SUBJECT_COMM ? &hit->answer.subject : &hit->answer.task;

	switch (operand->member) {
	case MEMBER_EVENT:
		return selection_name(operand->selection, sample->event);
	case MEMBER_UNIT:
	case MEMBER_SUBJECT_UNIT:
		return party->unit;
	case MEMBER_CONTAINER:
	case MEMBER_SUBJECT_CONTAINER:
		return party->container;
	default:
		return party->comm;
	}
}

/* Id 0 is the idle task's, and also that of every task outside the daemon's pid namespace. */
static bool is_outsider(const struct operand *operand, const struct sample *sample)
{
	const struct tracepoint *tracepoint = operand->selection->tracepoints[sample->event];
	const struct field *field =
		tracepoint && !sample->tid ? tracepoint_field(tracepoint, GLOBAL_TID, NULL) : NULL;
	uint64_t tid;

	return field && field_read_integer(field, sample->raw, sample->raw_size, &tid) && tid;
}

/* Negative where it is unknown. */
static int64_t member_number(const struct operand *operand, const struct hit *hit,
			     const struct sample *sample)
{
	switch (operand->member) {
	case MEMBER_PID:
		return is_outsider(operand, sample) ? -1 : sample->pid;
	case MEMBER_TID:
		return is_outsider(operand, sample) ? -1 : sample->tid;
	case MEMBER_CPU:
		return sample->cpu;
	default:
		return (int64_t)(hit->end->time_ns - hit->sample->time_ns);
	}
}

bool operand_read(const struct operand *operand, const struct hit *hit, struct operand_value *ret)
{
	const struct sample *sample = operand->of_end ? hit->end : hit->sample;
	const struct field *field = operand->fields[sample->event];

	*ret = (struct operand_value){ .field = field, .sample = sample, .kind = VALUE_NUMBER };
	if (field && field_is_number(field))
		return field_read_integer(field, sample->raw, sample->raw_size, &ret->number);
	if (field) {
		ret->kind = VALUE_BYTES;
		return field_read_bytes(field, sample->raw, sample->raw_size, &ret->data,
					&ret->size);
	}
	if (operand->member < MEMBER_COMM) {
		int64_t number = member_number(operand, hit, sample);

		ret->number = MAX(number, 0);
		ret->kind = number < 0 ? VALUE_UNKNOWN : VALUE_NUMBER;
	} else {
		ret->data = member_text(operand, hit, sample);
		ret->size = ret->data ? strlen(ret->data) : 0;
		ret->kind = ret->data ? VALUE_BYTES : VALUE_UNKNOWN;
	}
	return true;
}

int operands_make_key(const struct operand *operands, size_t count, const struct hit *hit,
		      struct text *key)
{
	struct operand_value value;
	int unknown = 0;
	char *out;

	text_reset(key);
	for (size_t i = 0; i < count; i++) {
		if (!operand_read(&operands[i], hit, &value) ||
		    !(out = text_reserve(key, 1 + sizeof(uint64_t) + value.size)))
			return -EBADMSG;
		unknown += value.kind == VALUE_UNKNOWN;

		uint64_t word = value.kind == VALUE_NUMBER ? value.number : value.size;

		*out++ = (char)value.kind;
		out = put_bytes(out, &word, sizeof(word));
		text_commit(key, value.size ? put_bytes(out, value.data, value.size) : out);
	}
	return unknown;
}
