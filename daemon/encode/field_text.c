#include <limits.h>

#include "base/put.h"
#include "format/bits.h"
#include "encode/field_value.h"

/* The kernel copies this much of a path or a buffer, and marks a longer path with CUT_MARK. */
#define COPY_BYTES_MAX 63
#define CUT_MARK "..."

void plan_text_bound(const struct field *field, const struct plan_context *context,
		     struct plan_bound *bound)
{
	const struct legend *legend = &field->legend;
	size_t longest = 0, all = 0;

	for (size_t i = 0; i < legend->count; i++) {
		longest = MAX(longest, legend->labels[i].length);
		all += legend->labels[i].length + LEGEND_MARK_MAX;
	}
	bound->fixed += KSYMS_TEXT_MAX + 2 * PUT_NUMBER_MAX;
	bound->fixed += legend->kind == LEGEND_FLAGS ? all : PUT_STRING_MAX(longest);
	if (field->copy) {
		bound->fixed +=
			ANNEX_ENTRY_MAX(strlen(context->text_prefix) + strlen(field->name), 0);
		bound->per_byte += 8;
	}
	if (legend->kind == LEGEND_CPUS)
		bound->per_byte += CHAR_BIT * sizeof("524287");
}

static char *put_label(char *out, const struct label *label)
{
	return label ? put_bytes(out, label->name, label->length) : out;
}

static char *put_mark(char *out, const char *mark)
{
	while (*mark)
		*out++ = *mark++;
	return out;
}

/* As the kernel does: each name takes its bits away, and what is left follows in hex. */
static char *put_flags(char *out, const struct legend *legend, uint64_t value)
{
	uint64_t rest = value & legend->mask;
	char *start = out;

	if (!legend->labels[0].value && !(value & legend->no_flags))
		out = put_label(out, &legend->labels[0]);
	for (size_t i = 0; rest && i < legend->count; i++) {
		const struct label *label = &legend->labels[i];

		if (!label->value || (rest & label->value) != label->value)
			continue;
		rest &= ~label->value;
		out = put_label(out == start ? out : put_mark(out, legend->separator), label);
	}
	if (out == start)
		return out;
	if (rest)
		out = put_hex(PUT_LITERAL(put_mark(out, legend->separator), "0x"), rest);
	return value & legend->suffix_mask ? put_mark(out, legend->suffix) : out;
}

static char *put_errno(char *out, const struct legend *legend, uint64_t value)
{
	if ((int64_t)value < 0)
		return put_label(out, legend_find(legend, -value));
	return value && legend->either_sign ? put_label(out, legend_find(legend, value)) : out;
}

/* Writes without quotes, and nothing if the number has no name. */
static char *put_name(char *out, const struct field *field, const struct ksyms *ksyms,
		      uint64_t value)
{
	const struct legend *legend = &field->legend;

	switch (legend->kind) {
	case LEGEND_FLAGS:
		return put_flags(out, legend, value);
	case LEGEND_ERRNO:
		return put_errno(out, legend, value);
	case LEGEND_DEVICE:
		out = PUT_LITERAL(put_unsigned(out, value >> DEVICE_MINOR_BITS), ":");
		return put_unsigned(out, value & ((1U << DEVICE_MINOR_BITS) - 1));
	case LEGEND_SYMBOL:
		return ksyms ? ksyms_put(ksyms, value, out) : out;
	default:
		return put_label(out, legend_find(legend, value & legend->mask));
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

/* A buffer's size is the argument after it. A path loses its mark, which is no part of it. */
static bool is_cut(const struct field *field, const void *raw, size_t size, const char *bytes,
		   size_t *length)
{
	const size_t mark = strlen(CUT_MARK);
	uint64_t whole;

	if (field->legend.kind == LEGEND_BUFFER)
		return field < field->copy && field[1].type == FIELD_INTEGER &&
		       field_read_integer(&field[1], raw, size, &whole) && whole > *length;
	if (*length <= COPY_BYTES_MAX || memcmp(bytes + *length - mark, CUT_MARK, mark) != 0)
		return false;
	*length -= mark;
	return true;
}

static char *put_copy(char *out, const struct field *field, const char *prefix, const void *raw,
		      size_t size, struct annex *annex)
{
	bool invalid = false;
	const void *bytes;
	size_t length;

	if (!field_read_bytes(field->copy, raw, size, &bytes, &length))
		return NULL;
	/* An empty string has its NUL. No bytes at all: the kernel could not follow the pointer. */
	if (!(bits_load((const char *)raw + field->copy->offset, field->copy->size) >> 16))
		return out;
	if (is_cut(field, raw, size, bytes, &length) && annex)
		annex_add_truncated(annex, prefix, field->name);
	out = put_string(out, bytes, length, &invalid);
	if (UNLIKELY(invalid) && annex)
		annex_add_bytes(annex, prefix, field->name, bytes, length);
	return out;
}

char *plan_text_put(const struct field *field, const struct plan_context *context, const void *raw,
		    size_t size, char *out, struct annex *annex)
{
	uint64_t value;

	if (field->legend.kind == LEGEND_NONE)
		return out;
	if (field->copy)
		return put_copy(out, field, context->text_prefix, raw, size, annex);
	if (field->legend.kind == LEGEND_CPUS)
		return put_cpus(out, field, raw, size);
	if (!field_read_integer(field, raw, size, &value))
		return NULL;
	if (field->legend.kind == LEGEND_CONSTANT) {
		const struct label *label = legend_find(&field->legend, value);

		return label ? put_string(out, label->name, label->length, NULL) : out;
	}

	char *end = put_name(out + 1, field, context->ksyms, value);

	*out = '"';
	return end == out + 1 ? out : PUT_LITERAL(end, "\"");
}
