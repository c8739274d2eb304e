#include "fetch/value.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "format/c_type.h"

#define OFFSET_MAX INT32_MAX
#define TYPE_TEXT_MAX (TYPE_NAME_MAX + 32)
#define MEMBER_LIST_MAX 600

int compiler_need_types(struct compiler *compiler, const char *what)
{
	if (compiler->target->is_user)
		return error_set(compiler->err, EINVAL,
				 "%s needs types, which a program's probe lacks; cast to a C "
				 "scalar or a pointer to one, as in ((int *)arg0)[2]",
				 what);
	if (!compiler->btf &&
	    !(compiler->btf = kernel_types_load(compiler->target->module, compiler->err)))
		return error_prefix(compiler->err, EINVAL,
				    "%s needs the kernel's types, while arg0, ret and casts to C "
				    "scalars do not: ",
				    what);
	return 0;
}

void value_write(const struct compiler *compiler, const struct value *value, char *out, size_t size)
{
	/* A system call's pointers come from its caller, and must not lead into the kernel. */
	const char *space = compiler->target->system_call ? "u" : "";

	if (value->in_memory)
		snprintf(out, size, "%c%s%" PRId64 "(%s)", value->offset < 0 ? '-' : '+', space,
			 imaxabs(value->offset), value->base);
	else
		snprintf(out, size, "%s", value->base);
}

void value_write_type(const struct type *type, char *out, size_t size)
{
	char bounds[16] = "";

	if (type->is_array)
		snprintf(bounds, sizeof(bounds), "[%u]", type->count);
	snprintf(out, size, "%s%s%.*s%s", type->name, type->pointers ? " " : "",
		 (int)type->pointers, "********", bounds);
}

static int refuse_type(struct compiler *compiler, const struct type *type, const char *reason)
{
	char text[TYPE_TEXT_MAX];

	value_write_type(type, text, sizeof(text));
	return error_set(compiler->err, EINVAL, "'%s' %s", text, reason);
}

/* Reads a pointer that lies in memory, so that base + offset is the pointer. */
static void load_pointer(const struct compiler *compiler, struct value *value)
{
	char text[2 * sizeof(value->base)];

	if (!value->in_memory)
		return;
	value_write(compiler, value, text, sizeof(text));
	snprintf(value->base, sizeof(value->base), "%.*s", (int)sizeof(value->base) - 1, text);
	value->offset = 0;
	value->in_memory = false;
	value->reads++;
}

static int advance(struct compiler *compiler, struct value *value, int64_t bytes)
{
	value->offset += bytes;
	if (imaxabs(value->offset) > OFFSET_MAX)
		return error_set(compiler->err, EINVAL, "the offset is beyond the limit of 2 GiB");
	return 0;
}

int value_index(struct compiler *compiler, struct value *value, int64_t index)
{
	struct type *type = &value->type;

	/* A tracepoint gives the types of a system call's arguments only by name. */
	if (value->argument && type->pointers && type->kind == TYPE_OPAQUE &&
	    value_parse_type(compiler, span_of(value->argument->c_type), type) < 0)
		return -EINVAL;
	value->argument = NULL;
	if (type->is_array && value->in_memory) {
		if (type->count > 1 && index >= type->count)
			return refuse_type(compiler, type, "has no element of that number");
		type->is_array = false;
	} else if (type_is_pointer(type)) {
		load_pointer(compiler, value);
		type->pointers--;
		value->in_memory = true;
	} else {
		return refuse_type(
			compiler, type,
			"is not a pointer; cast it, as in ((struct file *)arg0)->f_flags "
			"or *(int *)arg0");
	}
	if (index && !type_size(type))
		return refuse_type(compiler, type, "has no known size; cast the pointer");
	return advance(compiler, value, index * (int64_t)MIN(type_size(type), OFFSET_MAX));
}

struct member_list {
	struct suggestion near;
	struct text names;
	bool is_cut;
};

static void list_member(void *userdata, const char *name)
{
	struct member_list *list = userdata;

	suggest_offer(&list->near, name);
	list->is_cut |= list->names.length + strlen(name) > MEMBER_LIST_MAX;
	if (!list->is_cut)
		text_printf(&list->names, "%s%s", list->names.length ? ", " : "", name);
}

int value_list_members(struct compiler *compiler, const struct type *type, const char *wanted)
{
	struct member_list list = { .near.wanted = wanted };
	struct error cause = compiler->err ? *compiler->err : (struct error){ "" };

	kernel_types_each_member(compiler->btf, type->id, list_member, &list);
	error_set(compiler->err, EINVAL, "%s%s%s has %s%s", cause.message,
		  *wanted ? suggest_hint(&list.near) : "",
		  *wanted && list.near.best[0] ? " It" : "; it", list.names.data ?: "none",
		  list.is_cut ? " and more" : "");
	text_clear(&list.names);
	return -EINVAL;
}

static int enter_member(struct compiler *compiler, struct value *value,
			const struct member_type *member)
{
	uint32_t unit = member->bits ? MAX(member->type.size, 1) : 1;
	uint32_t offset = member->bit_offset / 8 / unit * unit;

	value->type = member->type;
	value->bits = member->bits;
	value->bit_offset = member->bits ? member->bit_offset - 8 * offset : 0;
	if (value->bit_offset + value->bits > 8 * unit)
		return error_set(compiler->err, EINVAL,
				 "the kernel cannot fetch a bit field that crosses a word's end");
	if (offset && !value->in_memory)
		return error_set(compiler->err, EINVAL,
				 "of a struct in a register, only the first member can be fetched");
	return advance(compiler, value, offset);
}

int value_member(struct compiler *compiler, struct value *value, struct span name)
{
	char wanted[SUGGEST_WORD_MAX + 1];
	struct member_type member;

	if (type_is_pointer(&value->type))
		return refuse_type(compiler, &value->type, "is a pointer; write -> in place of .");
	if (!type_is(&value->type, TYPE_STRUCT))
		return refuse_type(compiler, &value->type,
				   "has no known members; cast the pointer, as in "
				   "((struct file *)arg0)->f_flags");
	if (kernel_types_member(compiler->btf, value->type.id, name, &member))
		return enter_member(compiler, value, &member);
	snprintf(wanted, sizeof(wanted), "%.*s", SPAN_ARGS(name));
	error_set(compiler->err, EINVAL, "%s has no member '%s'", value->type.name, wanted);
	return value_list_members(compiler, &value->type, wanted);
}

void value_unwrap(struct compiler *compiler, struct value *value)
{
	struct member_type member;

	while (type_is(&value->type, TYPE_STRUCT) &&
	       kernel_types_member(compiler->btf, value->type.id, span_of(""), &member) &&
	       !member.bits && !member.bit_offset)
		value->type = member.type;
}

int value_address(struct compiler *compiler, struct value *value)
{
	if (!value->in_memory || value->bits)
		return error_set(compiler->err, EINVAL, "only what lies in memory has an address");
	value->in_memory = value->type.is_array = false;
	value->type.pointers++;
	return 0;
}

int value_cast(struct compiler *compiler, struct value *value, const struct type *type)
{
	struct type *own = &value->type;

	value->argument = NULL;
	value_unwrap(compiler, value);
	if (own->is_array && value_address(compiler, value) < 0)
		return -EINVAL;
	if (type_is(own, TYPE_STRUCT) || type_is(own, TYPE_OPAQUE))
		return refuse_type(compiler, own, "cannot be cast; cast its address, with &");
	if (!type_is_pointer(type) && !type_is(type, TYPE_INTEGER) && !type_is(type, TYPE_BOOL))
		return refuse_type(compiler, type, "is neither a number nor a pointer");
	if (type->pointers && (type_size(own) != sizeof(long) || value->bits))
		return refuse_type(compiler, own, "is too small to be a pointer");

	bool is_swapped = own->is_big_endian && !own->pointers;

	/* A wider type holds the same number, and the bytes beyond it are not the value's. */
	if (type_size(type) > type_size(own) || (value->bits && value->bits <= 8 * type->size))
		return 0;
	if (value->bits || (is_swapped && type_size(type) < type_size(own)))
		return refuse_type(compiler, own, "cannot be made narrower here");
	*own = *type;
	own->is_big_endian |= is_swapped;
	return 0;
}

int value_parse_type(struct compiler *compiler, struct span text, struct type *ret)
{
	const char *end = text.at + text.length, *star = memchr(text.at, '*', text.length) ?: end;
	struct span base = span_trim(span_between(text.at, star)), tag = span_of(""), word = tag;
	char name[TYPE_NAME_MAX + 1], what[TYPE_NAME_MAX + 16];
	unsigned pointers = 0;

	for (const char *at = star; at < end; at++)
		pointers += *at == '*';
	for (const char *at = base.at; at < star; at += MAX(span_word(at).length, 1)) {
		struct span next = span_word(at);

		if (span_is(next, "struct") || span_is(next, "union") || span_is(next, "enum"))
			tag = next;
		else if (next.length && !span_is(next, "const") && !span_is(next, "__user"))
			word = next;
	}
	snprintf(name, sizeof(name), "%.*s", SPAN_ARGS(word));
	snprintf(what, sizeof(what), "'%.*s%s%s'", SPAN_ARGS(tag), tag.length ? " " : "", name);

	struct c_type scalar = c_type_of(base);

	*ret = (struct type){ .kind = TYPE_OPAQUE, .name = "void" };
	if (!tag.length && word.length && scalar.known && !scalar.is_pointer) {
		*ret = (struct type){
			.kind = scalar.is_bool ? TYPE_BOOL : TYPE_INTEGER,
			.size = scalar.width ?: sizeof(long),
			.is_signed = scalar.is_signed,
			.is_char = scalar.is_char,
			.is_big_endian = starts_with(name + strspn(name, "_"), "be"),
		};
		for (size_t i = 0; i < MIN(base.length, TYPE_NAME_MAX); i++)
			ret->name[i] = is_word_character(base.at[i]) ? base.at[i] : ' ';
	} else if (tag.length || !span_is(word, "void")) {
		if (compiler_need_types(compiler, what) < 0)
			return -EINVAL;
		if (!word.length || !kernel_types_find(compiler->btf, tag, name, ret))
			return error_set(compiler->err, EINVAL, "the kernel has no type %s", what);
	}
	ret->pointers += pointers;
	return 0;
}
