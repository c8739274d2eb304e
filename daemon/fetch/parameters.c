#include "fetch/parameters.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/suggest.h"

#define ARG_NUMBER_MAX 15
#define SYSTEM_CALL_ARGS 6

/*
 * A register's name is shorter than $arg1, which leaves room for longer expressions, and works in a
 * uprobe too. A system call's wrapper gets the caller's registers as a struct pt_regs.
 */
#if defined(__x86_64__)
static const char *const registers[] = { "%di", "%si", "%dx", "%cx", "%r8", "%r9" };
static const unsigned pt_regs_offsets[SYSTEM_CALL_ARGS] = { 112, 104, 96, 56, 72, 64 };
#define FIRST_STACK_WORD 1 /* The return address comes before it. */
#elif defined(__aarch64__)
static const char *const registers[] = { "%x0", "%x1", "%x2", "%x3", "%x4", "%x5", "%x6", "%x7" };
static const unsigned pt_regs_offsets[SYSTEM_CALL_ARGS] = { 0, 8, 16, 24, 32, 40 };
#define FIRST_STACK_WORD 0
#else
static const char *const registers[] = { "$arg1", "$arg2", "$arg3", "$arg4", "$arg5", "$arg6" };
static const unsigned pt_regs_offsets[SYSTEM_CALL_ARGS]; /* No system call is probed here. */
#define FIRST_STACK_WORD (-1)
#endif

static struct type integer_type(unsigned size, bool is_signed)
{
	struct type type = { .kind = TYPE_INTEGER, .size = size, .is_signed = is_signed };

	snprintf(type.name, sizeof(type.name), "%c%u", is_signed ? 's' : 'u', 8 * size);
	return type;
}

void parameters_load(struct compiler *compiler)
{
	const struct fetch_target *target = compiler->target;

	if (target->function && (compiler->btf = kernel_types_load(target->module, NULL)))
		compiler->has_prototype = kernel_types_function(compiler->btf, target->function,
								&compiler->prototype);
}

static const struct field *call_argument(const struct event_format *format, size_t index)
{
	for (size_t i = 0; i < format->field_count && index < SYSTEM_CALL_ARGS; i++)
		if (format->fields[i].is_argument && !index--)
			return &format->fields[i];
	return NULL;
}

const char *parameters_name(const struct compiler *compiler, size_t index)
{
	const struct fetch_target *target = compiler->target;
	const struct function_type *prototype = &compiler->prototype;

	if (target->system_call) {
		const struct field *field = call_argument(target->system_call, index);

		return field ? field->name : NULL;
	}
	if (target->parameters)
		return index < target->parameter_count ? target->parameters[index].name : NULL;
	if (target->is_return)
		return index || (compiler->has_prototype && !type_size(&prototype->result)) ? NULL
											    : "ret";
	return index < prototype->count ? prototype->parameters[index].name : NULL;
}

static int locate_word(struct compiler *compiler, size_t word, struct value *ret)
{
	if (word < ARRAY_SIZE(registers))
		snprintf(ret->base, sizeof(ret->base), "%s", registers[word]);
	else if (FIRST_STACK_WORD >= 0)
		snprintf(ret->base, sizeof(ret->base), "$stack%zu",
			 word - ARRAY_SIZE(registers) + FIRST_STACK_WORD);
	else
		return error_set(compiler->err, EINVAL,
				 "on this architecture only six arguments can be fetched");
	return 0;
}

static int locate_call_argument(struct compiler *compiler, size_t index, struct value *ret)
{
	const struct field *field = call_argument(compiler->target->system_call, index);

	ret->argument = field;
	ret->type = integer_type(field->width, field->is_signed);
	if (field->type == FIELD_POINTER)
		ret->type = (struct type){ .name = "void", .pointers = 1 };
	snprintf(ret->base, sizeof(ret->base), "+%u(%s)", pt_regs_offsets[index], registers[0]);
	return 0;
}

/* Where a struct that is wider than a register goes, and what follows it, depends on much. */
static int locate_typed(struct compiler *compiler, size_t index, struct value *ret)
{
	const struct function_type *prototype = &compiler->prototype;
	bool is_certain = type_size(&prototype->result) <= 2 * sizeof(long);
	size_t word = 0;

	ret->type = prototype->parameters[index].type;
	for (size_t i = 0; i < index; i++) {
		const struct type *type = &prototype->parameters[i].type;
		uint64_t size = type_size(type);

		word += size > sizeof(long) ? 2 : 1;
		is_certain &= size && (size <= sizeof(long) ||
				       (size <= 2 * sizeof(long) && type->kind == TYPE_STRUCT &&
					word <= ARRAY_SIZE(registers)));
	}
	if (!is_certain || type_size(&ret->type) > sizeof(long))
		return error_set(compiler->err, EINVAL,
				 "the place of '%s' is not known, because the function passes a "
				 "large struct by value; arg0 and the rest are its registers",
				 prototype->parameters[index].name);
	return locate_word(compiler, word, ret);
}

static int locate(struct compiler *compiler, size_t index, struct value *ret)
{
	const struct fetch_target *target = compiler->target;

	if (target->system_call)
		return locate_call_argument(compiler, index, ret);
	if (target->parameters) {
		const struct fetch_parameter *parameter = &target->parameters[index];

		ret->type = integer_type(parameter->size, parameter->is_signed);
		snprintf(ret->base, sizeof(ret->base), "%s", parameter->location);
		return 0;
	}
	if (!target->is_return)
		return locate_typed(compiler, index, ret);
	ret->type = compiler->has_prototype ? compiler->prototype.result
					    : integer_type(sizeof(long), true);
	strcpy(ret->base, "$retval");
	if (type_size(&ret->type) > sizeof(long))
		return error_set(compiler->err, EINVAL, "the result is wider than a register");
	return 0;
}

/* Returns N for "argN", or else -1. */
static int arg_number(struct span name)
{
	char text[sizeof("arg-2147483648")];

	for (int number = 0; number <= ARG_NUMBER_MAX; number++) {
		snprintf(text, sizeof(text), "arg%d", number);
		if (span_is(name, text))
			return number;
	}
	return -1;
}

int parameters_find(struct compiler *compiler, struct span name, struct value *ret)
{
	const struct fetch_target *target = compiler->target;
	int number = arg_number(name);
	const char *own;

	*ret = (struct value){ 0 };
	for (size_t i = 0; (own = parameters_name(compiler, i)); i++) {
		const char *alias =
			target->system_call ? call_argument(target->system_call, i)->alias : NULL;

		if (span_is(name, own) || (alias && span_is(name, alias)))
			return locate(compiler, i, ret);
	}
	if (number < 0 || target->parameters || target->is_return)
		return -ENOENT;
	if (target->system_call)
		return parameters_name(compiler, number) ? locate(compiler, number, ret) : -ENOENT;
	ret->type = integer_type(sizeof(long), false);
	return locate_word(compiler, number, ret);
}

int parameters_refuse(struct compiler *compiler, struct span name)
{
	const struct fetch_target *target = compiler->target;
	CLEANUP(text_clear) struct text names = { 0 };
	char wanted[SUGGEST_WORD_MAX + 1], what[sizeof(wanted) + 32];
	struct suggestion near = { .wanted = wanted };
	struct error *err = compiler->err;
	const char *own;

	snprintf(wanted, sizeof(wanted), "%.*s", SPAN_ARGS(name));
	if (span_is(name, "ret"))
		return error_set(err, EINVAL,
				 target->is_return
					 ? "%s returns nothing"
					 : "%s has no result yet; with until = return, it "
					   "is the end's field ret",
				 target->event);
	if (target->is_return)
		return error_set(err, EINVAL,
				 "%s has only ret; to have '%s' with it, probe the entry and add "
				 "until = return",
				 target->event, wanted);
	snprintf(what, sizeof(what), "the name '%s'", wanted);
	if (target->function && compiler_need_types(compiler, what) < 0)
		return -EINVAL;
	if (!target->parameters && !target->system_call && !compiler->has_prototype)
		return error_set(err, EINVAL,
				 "the parameters of %s have no known names; write arg0 to arg%d, "
				 "with a cast",
				 target->event, ARG_NUMBER_MAX);
	for (size_t i = 0; (own = parameters_name(compiler, i)); i++) {
		suggest_offer(&near, own);
		text_printf(&names, "%s%s", i ? ", " : "", own);
	}
	return error_set(err, EINVAL, "%s has no parameter '%s'%s%s has %s", target->event, wanted,
			 suggest_hint(&near), near.best[0] ? " It" : "; it", names.data ?: "none");
}
