/* Chooses the arguments and the field for a number, a string or an address. */
#include <stdio.h>

#include "base/cleanup.h"
#include "fetch/plan.h"
#include "format/bits.h"

int plan_add_argument(struct compiler *compiler, const struct value *value, const char *type)
{
	struct fetch_plan *plan = compiler->plan;
	char text[2 * sizeof(value->base)];

	if (value->offset && !value->in_memory)
		return error_set(compiler->err, EINVAL,
				 "the kernel can read at a computed address, but cannot record it");
	value_write(compiler, value, text, sizeof(text));
	if (strlen(text) + 1 + strlen(type) > ARGUMENT_LENGTH_MAX)
		return error_set(
			compiler->err, E2BIG,
			"it follows %u pointers, which do not fit in the kernel's limit of "
			"%d characters; probe a function that has one of them as a parameter",
			value->reads + value->in_memory, ARGUMENT_LENGTH_MAX);
	if (plan->argument_count == PLAN_ARGUMENTS_MAX)
		return error_set(compiler->err, ENOSPC,
				 "together, the fields need more than the kernel's limit of %d "
				 "arguments",
				 PLAN_ARGUMENTS_MAX);
	text_printf(&plan->text, "%s__%d=%s:%s", plan->argument_count ? " " : "",
		    plan->argument_count, text, type);
	plan->arguments[plan->argument_count].is_string = strstr(type, "string");
	plan->needs_rewrite |= plan->arguments[plan->argument_count].is_string;
	return plan->argument_count++;
}

int plan_add_string(struct compiler *compiler, const struct value *value)
{
	return plan_add_argument(compiler, value,
				 compiler->target->system_call ? "ustring" : "string");
}

static int add_number(struct compiler *compiler, const struct value *value, unsigned size,
		      bool is_signed, struct output *output)
{
	char type[sizeof("b4294967295@4294967295/4294967295")];

	if (value->bits)
		snprintf(type, sizeof(type), "b%u@%u/%u", value->bits, value->bit_offset, 8 * size);
	else
		snprintf(type, sizeof(type), "%c%u", is_signed ? 's' : 'u', 8 * size);
	output->reads = value->reads + value->in_memory;
	output->field.size = output->field.width = size;
	output->field.is_signed = output->field.kernel_signed = is_signed;
	if (value->in_memory && (output->fault_check = plan_add_string(compiler, value)) < 0)
		return output->fault_check;
	output->argument = plan_add_argument(compiler, value, type);
	return MIN(output->argument, 0);
}

static int set_type(struct compiler *compiler, struct output *output, enum field_type type,
		    const char *c_type)
{
	output->field.type = type;
	output->field.c_type = strdup(c_type);
	return output->field.c_type ? 0 : error_no_memory(compiler->err);
}

/* It is the whole register, as in the tracepoint, so that filters and texts mean the same. */
static int output_argument(struct compiler *compiler, const struct value *value,
			   struct output *output)
{
	const struct field *own = value->argument;
	struct field *field = &output->field;
	int r = add_number(compiler, value, sizeof(long), false, output);

	field->is_argument = true;
	field->is_signed = own->is_signed;
	field->width = own->width;
	if (r == 0 && !own->copy && value_names_copy(&field->names, &own->names) < 0)
		return error_no_memory(compiler->err);
	return r ?: set_type(compiler, output, own->type, own->c_type);
}

int output_value(struct compiler *compiler, struct value *value, struct output *output)
{
	const struct type *type = &value->type;
	char name[TYPE_NAME_MAX + 32];

	if (value->argument)
		return output_argument(compiler, value, output);
	value_write_type(type, name, sizeof(name));
	value_unwrap(compiler, value);
	if (type->is_array && type->is_char && !type->pointers)
		return output_str(compiler, value, output);
	if (type->is_array)
		return error_set(compiler->err, EINVAL, "'%s' is an array; take an element, as [0]",
				 name);
	if (type_is(type, TYPE_STRUCT)) {
		error_set(compiler->err, EINVAL, "'%s' is not a single value; take a member", name);
		return value_list_members(compiler, type, "");
	}
	if (type_is(type, TYPE_OPAQUE) || !bits_is_width(type_size(type)))
		return error_set(compiler->err, EINVAL,
				 "'%s' is neither an integer nor a pointer; add a cast", name);

	bool is_integer = type_is(type, TYPE_INTEGER);
	int r = add_number(compiler, value, type_size(type), is_integer && type->is_signed, output);

	output->is_swapped = is_integer && type->is_big_endian && !value->bits &&
			     __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
	output->signed_bits = output->field.is_signed ? value->bits : 0;
	compiler->plan->needs_rewrite |= output->is_swapped;
	if (r == 0 && is_integer && type->id &&
	    kernel_types_enum_names(compiler->btf, type, &output->field.names) < 0)
		return error_no_memory(compiler->err);
	return r
		       ?: set_type(compiler, output,
				   is_integer       ? FIELD_INTEGER
				   : type->pointers ? FIELD_POINTER
						    : FIELD_BOOLEAN,
				   name);
}

/* Takes an array, a pointer or a bare register, and makes value the first byte there. */
static int first_byte(struct compiler *compiler, struct value *value, const char *function)
{
	static const struct type bytes = { TYPE_INTEGER, "char", .size = 1, .pointers = 1 };
	const struct type *type = &value->type;
	char name[TYPE_NAME_MAX + 32];

	value_write_type(type, name, sizeof(name));
	if (!type->is_array && !type->pointers &&
	    (type->kind != TYPE_INTEGER || type->size != sizeof(long)))
		return error_set(compiler->err, EINVAL, "%s() cannot take '%s'", function, name);
	return value_cast(compiler, value, &bytes) ?: value_index(compiler, value, 0);
}

int output_str(struct compiler *compiler, struct value *value, struct output *output)
{
	const struct type *type = &value->type;

	if (type->kind == TYPE_STRUCT && type->pointers <= 1) {
		error_set(compiler->err, EINVAL, "%s is not a string; give str() a member",
			  type->name);
		return value_list_members(compiler, type, "");
	}
	/* An array of one element is the old way to declare one of any length. */
	if (type->is_array && type->count > 1)
		output->length_max = type_size(type);

	int r = first_byte(compiler, value, "str");

	if (r < 0 || (r = plan_add_string(compiler, value)) < 0)
		return r;
	output->argument = output->fault_check = r;
	output->reads = value->reads + 1;
	output->field.storage = STORED_DATA_LOC;
	output->field.size = sizeof(uint32_t);
	output->field.width = 1;
	return set_type(compiler, output, FIELD_STRING, "char[]");
}

int output_ipv4(struct compiler *compiler, struct value *value, struct output *output)
{
	const struct type *type = &value->type;
	bool is_register = !value->in_memory && type_is(type, TYPE_INTEGER) && type->size >= 4;
	int r = 0;

	if (type->pointers ? type_is_pointer(type) : type->is_array)
		r = first_byte(compiler, value, "ipv4");
	else if (value->bits || (type_size(type) != 4 && !is_register))
		r = error_set(compiler->err, EINVAL, "ipv4() takes 4 bytes, or a pointer to them");
	if (r < 0 || (r = add_number(compiler, value, 4, false, output)) < 0)
		return r;
	output->field.address = ADDRESS_IPV4;
	return set_type(compiler, output, FIELD_ADDRESS, "struct in_addr");
}

int output_ipv6(struct compiler *compiler, struct value *value, struct output *output)
{
	int r = 0;

	if (!value->in_memory || type_size(&value->type) != 16)
		r = first_byte(compiler, value, "ipv6");
	if (r < 0 || (r = add_number(compiler, value, 8, false, output)) < 0)
		return r;
	/* The kernel lays arguments side by side, so two halves make one field. */
	value->offset += 8;
	if ((r = plan_add_argument(compiler, value, "u64")) < 0)
		return r;
	output->field.size = 16;
	output->field.address = ADDRESS_IPV6;
	return set_type(compiler, output, FIELD_ADDRESS, "struct in6_addr");
}
