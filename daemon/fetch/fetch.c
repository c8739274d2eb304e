/* Puts a plan together: the target's own parameters, and then what was asked for. */
#include "fetch/fetch.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "fetch/parameters.h"
#include "fetch/parse.h"
#include "format/conventions.h"

DEFINE_CLEANUP(struct fetch_plan *, fetch_plan_free);

struct items {
	struct item list[FETCH_FIELDS_MAX];
	size_t count;
};

static int refuse_item(const struct compiler *compiler, const struct item *item, int r)
{
	if (r == -ENOMEM)
		return r;
	return error_prefix(compiler->err, EINVAL,
			    "fetch: in '%.*s': ", (int)MIN(item->text.length, 120), item->text.at);
}

static const struct item *find_item(const struct items *items, struct span name)
{
	for (const struct item *item = items->list; item < items->list + items->count; item++)
		if (item->name.length == name.length &&
		    !memcmp(item->name.at, name.at, name.length))
			return item;
	return NULL;
}

static int parse_items(struct compiler *compiler, const char *text, struct items *items)
{
	do {
		struct item item;
		int r = parse_item(compiler, &text, &item);

		if (r == 0 && find_item(items, item.name))
			r = error_set(compiler->err, EINVAL,
				      "another item is called '%.*s'; add 'as NAME'",
				      SPAN_ARGS(item.name));
		if (r == 0 && items->count == FETCH_FIELDS_MAX)
			r = error_set(compiler->err, EINVAL, "the limit is %d items",
				      FETCH_FIELDS_MAX);
		if (r < 0)
			return refuse_item(compiler, &item, r);
		items->list[items->count++] = item;
	} while (*text);
	return 0;
}

static int add_output(struct compiler *compiler, const struct item *item)
{
	struct fetch_plan *plan = compiler->plan;
	struct output *outputs =
		reallocarray(plan->outputs, plan->output_count + 1, sizeof(*outputs));
	const struct field *argument = item->value.argument;
	struct value value = item->value;

	if (!outputs)
		return error_no_memory(compiler->err);
	plan->outputs = outputs;

	struct output *output = &outputs[plan->output_count++];

	*output = (struct output){ .field.name = strndup(item->name.at, item->name.length),
				   .fault_check = -1,
				   .string_of = -1 };
	if (!output->field.name)
		return error_no_memory(compiler->err);
	if (argument && span_is(item->name, argument->name))
		output->field.alias = argument->alias;
	for (size_t i = 0; argument && item->output == output_str && i < plan->output_count; i++)
		if (outputs[i].field.is_argument && !strcmp(outputs[i].field.name, argument->name))
			output->string_of = (int)i;

	int r = item->output(compiler, &value, output);

	return r < 0 ? refuse_item(compiler, item, r) : 0;
}

/* A parameter that is no single value is left out. So is one whose name an item has taken. */
static int add_parameters(struct compiler *compiler, const struct items *items)
{
	const struct fetch_target *target = compiler->target;
	const char *name;
	int r = 0;

	if (target->parameters && !target->parameters_are_fields)
		return 0;
	for (size_t i = 0; r == 0 && (name = parameters_name(compiler, i)); i++) {
		struct item item = { span_of(name), span_of(name + strspn(name, "_")),
				     .output = output_value };
		struct value inner;

		if (!item.name.length || find_item(items, item.name) ||
		    parameters_find(compiler, item.text, &item.value) < 0 ||
		    (item.value.argument && item.value.argument->alias &&
		     find_item(items, span_of(item.value.argument->alias))))
			continue;
		inner = item.value;
		value_unwrap(compiler, &inner);
		if (!inner.type.is_array && !type_is(&inner.type, TYPE_STRUCT) &&
		    !type_is(&inner.type, TYPE_OPAQUE))
			r = add_output(compiler, &item);
	}
	return r;
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; text && word && *at; at += MAX(span_word(at).length, 1))
		if (span_is(span_word(at), word))
			return true;
	return false;
}

static bool has_string(const struct fetch_plan *plan, size_t index)
{
	for (size_t i = 0; i < plan->output_count; i++)
		if (plan->outputs[i].string_of == (int)index)
			return true;
	return false;
}

/*
 * A tracepoint's filter can follow a system call's pointer to a string, and a recent kernel records
 * a path as that pointer's text. A probe does neither, so it fetches such strings as hidden fields.
 */
static int add_call_strings(struct compiler *compiler)
{
	const struct fetch_target *target = compiler->target;
	struct fetch_plan *plan = compiler->plan;
	int r = 0;

	for (size_t i = 0, count = plan->output_count; r == 0 && i < count; i++) {
		const struct field *own =
			event_format_field(target->system_call, plan->outputs[i].field.name, NULL);
		struct item item = { .output = output_str };
		char name[FETCH_NAME_MAX + sizeof("___val")];

		if (!own || !plan->outputs[i].field.is_argument || !field_points_to_string(own))
			continue;
		if (own->names.kind == NAMES_PATH)
			plan->outputs[i].field.names.kind = NAMES_PATH;
		else if (!has_word(target->filter, own->name) &&
			 !has_word(target->filter, own->alias))
			continue;
		if (has_string(plan, i))
			continue;
		snprintf(name, sizeof(name), "__%s_val", own->name);
		item.text = span_of(own->name);
		item.name = span_of(name);
		r = parameters_find(compiler, item.text, &item.value)
			    ?: add_output(compiler, &item);
	}
	return r;
}

/*
 * Before Linux 6.16, a kprobe records an empty string in user memory like one that it cannot read,
 * although it has set a byte aside for it. A string whose first pointer always fails is given all
 * the bytes that are left, and so counts those.
 */
static int add_spare(struct compiler *compiler)
{
	static const struct value nowhere = { .base = "+0(+u0(\\-1))" };
	struct fetch_plan *plan = compiler->plan;

	for (size_t i = 0; i < plan->output_count && !compiler->target->is_user; i++)
		if (plan->outputs[i].fault_check >= 0 && !plan->outputs[i].field.is_path)
			return plan->spare = plan_add_argument(compiler, &nowhere, "string");
	return 0;
}

static int add_last_strings(struct compiler *compiler)
{
	static const struct value comm = { .base = "$comm" };
	int r = compiler->plan->comm = plan_add_argument(compiler, &comm, "string");

	return r < 0 ? r : add_spare(compiler);
}

int fetch_compile(const struct fetch_target *target, const struct strv *texts,
		  struct fetch_plan **ret, struct error *err)
{
	CLEANUP(fetch_plan_freep) struct fetch_plan *plan = calloc(1, sizeof(*plan));
	CLEANUP(freep) struct items *items = malloc(sizeof(*items));
	struct compiler compiler = { target, plan, .err = err };
	int r = 0;

	if (!plan || !items)
		return error_no_memory(err);
	items->count = 0;
	parameters_load(&compiler);
	for (size_t i = 0; r == 0 && texts && i < texts->count; i++)
		r = parse_items(&compiler, texts->items[i], items);
	r = r ?: add_parameters(&compiler, items);
	for (size_t i = 0; r == 0 && i < items->count; i++)
		r = add_output(&compiler, &items->list[i]);
	if (r == 0 && target->system_call)
		r = add_call_strings(&compiler);
	if (r == 0 && plan->needs_rewrite)
		r = add_last_strings(&compiler);
	if (r < 0)
		return r == -ENOMEM ? r : -EINVAL;
	if (plan->text.failed)
		return error_no_memory(err);
	*ret = TAKE(plan);
	return 0;
}

void fetch_plan_free(struct fetch_plan *plan)
{
	if (!plan)
		return;
	for (size_t i = 0; i < plan->output_count; i++)
		field_clear(&plan->outputs[i].field);
	free(plan->outputs);
	text_clear(&plan->text);
	predicate_free(plan->predicate);
	mount_table_release(plan->mounts);
	free(plan);
}

const char *fetch_plan_arguments(const struct fetch_plan *plan)
{
	return plan->text.data;
}

bool fetch_plan_needs_rewrite(const struct fetch_plan *plan)
{
	return plan->needs_rewrite;
}

bool fetch_plan_may_reject(const struct fetch_plan *plan)
{
	return plan->predicate;
}

static struct field *move_field(struct output *output, struct event_format *format)
{
	struct field *field = &format->fields[format->field_count++];

	*field = output->field;
	output->field = (struct field){ 0 };
	return field;
}

static int find_arguments(struct fetch_plan *plan, const struct event_format *format,
			  struct error *err)
{
	for (int i = 0; i < plan->argument_count; i++) {
		char name[sizeof("__-2147483648")];

		snprintf(name, sizeof(name), "__%d", i);

		const struct field *field = event_format_field(format, name, err);

		if (!field)
			return -EBADMSG;
		plan->arguments[i].field = field;
		plan->fixed_size = MAX(plan->fixed_size, field->offset + field->size);
	}
	return 0;
}

int fetch_plan_bind(struct fetch_plan *plan, struct event_format *format, struct error *err)
{
	int r = event_format_reserve(format, plan->output_count);

	if (r < 0)
		return error_no_memory(err);
	if ((r = find_arguments(plan, format, err)) < 0)
		return r;
	plan->format = format;
	plan->first_field = format->field_count;
	for (size_t i = 0; i < plan->output_count; i++) {
		struct output *output = &plan->outputs[i];
		struct field *field = move_field(output, format);

		field->offset = plan->arguments[output->argument].field->offset;
		if (output->fault_check >= 0)
			field->state_offset = plan->arguments[output->fault_check].field->offset;
		if (field->names.kind == NAMES_NONE)
			conventions_name_value(format, field);
		if (output->string_of < 0)
			continue;

		struct field *pointer = &format->fields[plan->first_field + output->string_of];

		pointer->string = field;
		if (pointer->names.kind == NAMES_PATH)
			pointer->copy = field;
	}
	return 0;
}

int fetch_plan_bind_null(struct fetch_plan *plan, struct event_format *format, struct error *err)
{
	if (event_format_reserve(format, plan->output_count) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < plan->output_count; i++)
		if (!event_format_field(format, plan->outputs[i].field.name, NULL))
			move_field(&plan->outputs[i], format)->is_absent = true;
	return 0;
}
