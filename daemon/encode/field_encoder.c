/*
 * A field encoder is a list of steps, each a key that is ready to copy and the way to write its
 * value. Integers, which most fields are, are written in the loop itself, after one check of the
 * size.
 */
#include "encode/field_encoder.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/put.h"
#include "encode/field_value.h"
#include "format/bits.h"

/* Keys are copied in one block of this size, which the compiler turns into two moves. */
#define KEY_BLOCK 32
#define ECHO_BLOCK 32

#define FIELDS_OPEN "\"fields\":{"
#define TEXT_OPEN ",\"text\":{"

enum step_kind {
	STEP_UNSIGNED_32,
	STEP_SIGNED_32,
	STEP_64,
	STEP_OTHER,
};

struct step {
	char key[KEY_BLOCK]; /* "name": or as much of it as fits */
	uint16_t key_length;
	uint16_t offset; /* of the bytes that count */
	enum step_kind kind;
	const struct field *field;

	uint64_t last_bits;
	size_t echo_length;    /* or 0 */
	char echo[ECHO_BLOCK]; /* "name":value, for last_bits */
};

struct field_encoder {
	struct field_encoder_context context;
	struct field_encoder_bound bound;
	size_t min_size; /* of a record that holds all the chosen fields */
	size_t value_count, text_count;
	struct step steps[]; /* those for "fields", then those for "text" */
};

DEFINE_CLEANUP(struct field_encoder *, field_encoder_free);

static bool wants_value(const struct field_encoder_config *spec, const struct field *field)
{
	if (spec->fields && spec->fields->count)
		return strv_contains(spec->fields, field->name);
	return !field_is_internal(field) && !field->is_buffer;
}

static bool wants_text(const struct field_encoder_config *spec, const struct field *field)
{
	if (field->names.kind == NAMES_BUFFER)
		return spec->fields && strv_contains(spec->fields, field->name);
	return field->names.kind != NAMES_NONE && wants_value(spec, field);
}

static struct step make_step(struct field_encoder *field_encoder, const struct field *field)
{
	struct step step = { .kind = STEP_OTHER, .field = field, .offset = field->offset };

	step.key_length = snprintf(step.key, sizeof(step.key), "\"%s\":", field->name);
	if (field->type == FIELD_INTEGER && field->width == 8)
		step.kind = STEP_64;
	else if (field->type == FIELD_INTEGER && field->width == 4)
		step.kind = field->is_signed ? STEP_SIGNED_32 : STEP_UNSIGNED_32;
	if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
		step.offset += field->size - field->width;
	field_encoder->min_size = MAX(field_encoder->min_size, field->offset + field->size);
	field_encoder->bound.fixed += step.key_length + 1;
	return step;
}

static void add_steps(struct field_encoder *field_encoder, const struct field_encoder_config *spec)
{
	const struct field *fields = spec->format->fields, *field;
	const struct field *end = fields + spec->format->field_count;

	field_encoder->bound.fixed = sizeof(FIELDS_OPEN TEXT_OPEN "}}") + KEY_BLOCK;
	for (field = fields; field < end; field++) {
		if (!wants_value(spec, field))
			continue;
		field_encoder->steps[field_encoder->value_count++] =
			make_step(field_encoder, field);
		field_encoder_value_bound(field, &field_encoder->context, &field_encoder->bound);
	}
	for (field = fields; field < end; field++) {
		if (!wants_text(spec, field))
			continue;
		field_encoder->steps[field_encoder->value_count + field_encoder->text_count++] =
			make_step(field_encoder, field);
		field_encoder_text_bound(field, &field_encoder->context, &field_encoder->bound);
		if (field->names.kind == NAMES_SYMBOL && spec->ksyms)
			ksyms_load(spec->ksyms);
	}
}

/* "text" lies beside "fields": "" gives ".text.", and ".end.fields." gives ".end.text.". */
static char *text_prefix(const char *value_prefix)
{
	const char *fields = strstr(value_prefix, ".fields.");
	char *prefix;

	if (asprintf(&prefix, "%.*s.text.", fields ? (int)(fields - value_prefix) : 0,
		     value_prefix) < 0)
		return NULL;
	return prefix;
}

int field_encoder_new(const struct field_encoder_config *spec, struct field_encoder **ret,
		      struct error *err)
{
	const char *prefix = spec->path_prefix ? spec->path_prefix : "";
	CLEANUP(field_encoder_freep)
	struct field_encoder *field_encoder = calloc(
		1, sizeof(*field_encoder) + 2 * spec->format->field_count * sizeof(struct step));

	if (!field_encoder)
		return error_no_memory(err);
	field_encoder->context =
		(struct field_encoder_context){ spec->ksyms, strdup(prefix), text_prefix(prefix) };
	if (!field_encoder->context.value_prefix || !field_encoder->context.text_prefix)
		return error_no_memory(err);
	add_steps(field_encoder, spec);
	*ret = TAKE(field_encoder);
	return 0;
}

void field_encoder_free(struct field_encoder *field_encoder)
{
	if (!field_encoder)
		return;
	free(field_encoder->context.value_prefix);
	free(field_encoder->context.text_prefix);
	free(field_encoder);
}

size_t field_encoder_max_bytes(const struct field_encoder *field_encoder, size_t raw_size)
{
	return field_encoder->bound.fixed + field_encoder->bound.per_byte * raw_size;
}

static inline char *put_key(char *out, const struct step *step)
{
	memcpy(out, step->key, KEY_BLOCK);
	if (UNLIKELY(step->key_length >= KEY_BLOCK))
		PUT_LITERAL(put_bytes(out + 1, step->field->name, step->key_length - 3), "\":");
	return out + step->key_length;
}

static __attribute__((noinline)) char *put_texts(const struct field_encoder *field_encoder,
						 const void *raw, size_t size, char *out,
						 struct json_extras *extras)
{
	const struct step *step = field_encoder->steps + field_encoder->value_count,
			  *last = step + field_encoder->text_count;
	char *first = PUT_LITERAL(out, TEXT_OPEN), *at = first;

	for (; step < last; step++) {
		char *value = put_key(at, step);
		char *end = field_encoder_text_put(step->field, &field_encoder->context, raw, size,
						   value, extras);

		if (UNLIKELY(!end))
			return NULL;
		if (end != value)
			at = PUT_LITERAL(end, ",");
	}
	return at == first ? out : PUT_LITERAL(at - 1, "}");
}

static inline char *put_integer(char *out, const struct step *step, uint64_t bits)
{
	out = put_key(out, step);
	if (step->kind == STEP_SIGNED_32)
		bits = (int64_t)(int32_t)bits;
	if ((int64_t)bits < 0 && step->field->is_signed) {
		*out++ = '-';
		bits = -bits;
	}
	return PUT_LITERAL(put_unsigned(out, bits), ",");
}

/* Many fields keep their value from event to event. One that comes twice is copied from then on. */
static inline char *put_integer_step(char *out, struct step *step, uint64_t bits)
{
	if (bits == step->last_bits && LIKELY(step->echo_length)) {
		memcpy(out, step->echo, ECHO_BLOCK);
		return out + step->echo_length;
	}

	char *end = put_integer(out, step, bits);

	step->echo_length = 0;
	if (bits == step->last_bits && end - out <= ECHO_BLOCK) {
		memcpy(step->echo, out, ECHO_BLOCK);
		step->echo_length = end - out;
	}
	step->last_bits = bits;
	return end;
}

char *field_encoder_put(struct field_encoder *field_encoder, const void *raw, size_t size,
			char *out, struct json_extras *extras)
{
	struct step *step = field_encoder->steps, *last = step + field_encoder->value_count;

	if (UNLIKELY(size < field_encoder->min_size))
		return NULL;
	for (out = PUT_LITERAL(out, FIELDS_OPEN); step < last; step++) {
		const char *at = (const char *)raw + step->offset;

		if (LIKELY(step->kind != STEP_OTHER)) {
			out = put_integer_step(out, step,
					       step->kind == STEP_64 ? bits_load(at, 8)
								     : bits_load(at, 4));
			continue;
		}
		out = field_encoder_value_put(step->field, &field_encoder->context, raw, size,
					      put_key(out, step), extras);
		if (UNLIKELY(!out))
			return NULL;
		*out++ = ',';
	}
	out = PUT_LITERAL(field_encoder->value_count ? out - 1 : out, "}");
	return field_encoder->text_count ? put_texts(field_encoder, raw, size, out, extras) : out;
}

char *field_encoder_put_value(const struct field_encoder *field_encoder, const struct field *field,
			      const void *raw, size_t size, char *out, struct json_extras *extras)
{
	return field_encoder_value_put(field, &field_encoder->context, raw, size, out, extras);
}

char *field_encoder_put_text(const struct field_encoder *field_encoder, const struct field *field,
			     const void *raw, size_t size, char *out)
{
	return field_encoder_text_put(field, &field_encoder->context, raw, size, out, NULL);
}
