
#include <limits.h>

#include "base/put.h"
#include "encode/field_value.h"
#include "format/bits.h"

/* The kernel copies this much of a path or a buffer, and marks a longer path with ELLIPSIS. */
#define COPY_BYTES_MAX 63
#define ELLIPSIS "..."

void field_text_bound(const struct field *field, const struct field_context *context,
		      struct size_bound *bound)
{
	const struct value_names *names = &field->names;
	size_t longest = 0, all = 0;

	for (size_t i = 0; i < names->count; i++) {
		longest = MAX(longest, names->labels[i].length);
		all += names->labels[i].length + VALUE_NAMES_AFFIX_MAX;
	}
	bound->fixed += KSYMS_TEXT_MAX + 2 * PUT_NUMBER_MAX;
	bound->fixed += names->kind == NAMES_FLAGS ? all : PUT_STRING_MAX(longest);
	if (field->copy) {
		bound->fixed += JSON_EXTRAS_ENTRY_MAX(
			strlen(context->text_prefix) + strlen(field->name), 0);
		bound->per_byte += 8;
	}
	if (names->kind == NAMES_CPUS)
		bound->per_byte += CHAR_BIT * sizeof("524287");
}

static char *put_label(char *out, const struct label *label)
{
	return label ? put_bytes(out, label->name, label->length) : out;
}

static char *put_affix(char *out, const char *affix)
{
	while (*affix)
		*out++ = *affix++;
	return out;
}

/*
 * As in the kernel, each flag that matches clears its bits, and the remaining bits follow in hex.
 */
static char *put_flags(char *out, const struct value_names *names, uint64_t value)
{
	uint64_t rest = value & names->mask;
	char *start = out;

	if (!names->labels[0].value && !(value & names->no_flags))
		out = put_label(out, &names->labels[0]);
	for (size_t i = 0; rest && i < names->count; i++) {
		const struct label *label = &names->labels[i];

		if (!label->value || (rest & label->value) != label->value)
			continue;
		rest &= ~label->value;
		out = put_label(out == start ? out : put_affix(out, names->separator), label);
	}
	if (out == start)
		return out;
	if (rest)
		out = put_hex(PUT_LITERAL(put_affix(out, names->separator), "0x"), rest);
	return value & names->suffix_mask ? put_affix(out, names->suffix) : out;
}

static char *put_errno(char *out, const struct value_names *names, uint64_t value)
{
	if ((int64_t)value < 0)
		return put_label(out, value_names_find(names, -value));
	return value && names->either_sign ? put_label(out, value_names_find(names, value)) : out;
}

/* Writes without quotes, and nothing if the number has no name. */
static char *put_name(char *out, const struct field *field, const struct ksyms *ksyms,
		      uint64_t value)
{
	const struct value_names *names = &field->names;

	switch (names->kind) {
	case NAMES_FLAGS:
		return put_flags(out, names, value);
	case NAMES_ERRNO:
		return put_errno(out, names, value);
	case NAMES_DEVICE:
		out = PUT_LITERAL(put_unsigned(out, value >> DEVICE_MINOR_BITS), ":");
		return put_unsigned(out, value & ((1U << DEVICE_MINOR_BITS) - 1));
	case NAMES_SYMBOL:
		return ksyms ? ksyms_put(ksyms, value, out) : out;
	default:
		return put_label(out, value_names_find(names, value & names->mask));
	}
}

static bool has_bit(const uint8_t *words, unsigned width, size_t bit)
{
	size_t word_bits = CHAR_BIT * width;

	return bits_load(words + bit / word_bits * width, width) >> bit % word_bits & 1;
}

static char *put_cpus(char *out, const struct field *field, const void *raw, size_t size)
{
	char *start = out;
	const void *words;
	size_t length;

	if (!field_read_bytes(field, raw, size, &words, &length))
		return NULL;
	for (size_t cpu = 0, count = (length - length % field->width) * CHAR_BIT; cpu < count;
	     cpu++) {
		size_t first = cpu;

		while (cpu < count && has_bit(words, field->width, cpu))
			cpu++;
		if (cpu == first)
			continue;
		*out = out == start ? '"' : ',';
		out = put_unsigned(out + 1, first);
		if (cpu - 1 > first)
			out = put_unsigned(PUT_LITERAL(out, "-"), cpu - 1);
	}
	return out == start ? out : PUT_LITERAL(out, "\"");
}

/*
 * Returns whether the kernel truncated its copy. A buffer's full size is the next argument. A
 * truncated path ends in an ellipsis, which is removed from *length.
 */
static bool is_cut(const struct field *field, const void *raw, size_t size, const char *bytes,
		   size_t *length)
{
	const size_t dots = strlen(ELLIPSIS);
	uint64_t whole;

	if (field->copy == field->string)
		return field_is_cut(field->copy, raw, size);
	if (field->names.kind == NAMES_BUFFER)
		return field < field->copy && field[1].type == FIELD_INTEGER &&
		       field_read_integer(&field[1], raw, size, &whole) && whole > *length;
	if (*length <= COPY_BYTES_MAX || memcmp(bytes + *length - dots, ELLIPSIS, dots) != 0)
		return false;
	*length -= dots;
	return true;
}

static char *put_copy(char *out, const struct field *field, const char *prefix, const void *raw,
		      size_t size, struct json_extras *extras)
{
	bool invalid = false;
	const void *bytes;
	size_t length;

	if (!field_read_bytes(field->copy, raw, size, &bytes, &length))
		return NULL;
	/* An empty string has its NUL. No bytes at all: the kernel could not follow the pointer. */
	if (!(bits_load((const char *)raw + field->copy->offset, field->copy->size) >> 16))
		return out;
	if (is_cut(field, raw, size, bytes, &length) && extras)
		json_extras_add_truncated(extras, prefix, field->name);
	out = put_string(out, bytes, length, &invalid);
	if (UNLIKELY(invalid) && extras)
		json_extras_add_bytes(extras, prefix, field->name, bytes, length);
	return out;
}

char *field_text_put(const struct field *field, const struct field_context *context,
		     const void *raw, size_t size, char *out, struct json_extras *extras)
{
	uint64_t value;

	if (field->names.kind == NAMES_NONE || field_is_null(field, raw, size))
		return out;
	if (field->copy)
		return put_copy(out, field, context->text_prefix, raw, size, extras);
	if (field->names.kind == NAMES_CPUS)
		return put_cpus(out, field, raw, size);
	if (!field_read_integer(field, raw, size, &value))
		return NULL;
	if (field->names.kind == NAMES_CONSTANT) {
		const struct label *label = value_names_find(&field->names, value);

		return label ? put_string(out, label->name, label->length, NULL) : out;
	}

	char *end = put_name(out + 1, field, context->ksyms, value);

	*out = '"';
	return end == out + 1 ? out : PUT_LITERAL(end, "\"");
}
