/*
 * A field encoder is a list of JSON members. Each has a key that is ready to copy, and a kind that
 * says how to write its value. Most fields are integers, so those are written inline, after a
 * single check of the record's size.
 */
#include "encode/field_encoder.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/put.h"
#include "encode/field_value.h"
#include "format/bits.h"

/* Keys are copied in one block of this size, which the compiler turns into two moves. */
#define KEY_BLOCK 32
#define CACHE_BLOCK 32

#define FIELDS_OPEN "\"fields\":{"
#define TEXT_OPEN ",\"text\":{"

enum member_kind {
	MEMBER_UNSIGNED_32,
	MEMBER_SIGNED_32,
	MEMBER_64,
	MEMBER_OTHER,
};

struct member {
	char key[KEY_BLOCK]; /* "name": or as much of it as fits */
	uint16_t key_length;
	uint16_t offset; /* of the significant bytes */
	enum member_kind kind;
	const struct field *field;

	uint64_t last_bits;
	size_t cached_length;     /* or 0 */
	char cached[CACHE_BLOCK]; /* "name":value, for last_bits */
};

struct field_encoder {
	struct field_context context;
	struct size_bound bound;
	size_t min_size; /* of a record that holds all the chosen fields */
	size_t value_count, text_count;
	struct member members[]; /* those for "fields", then those for "text" */
};

DEFINE_CLEANUP(struct field_encoder *, field_encoder_free);

static bool wants_value(const struct field_encoder_config *config, const struct field *field)
{
	if (config->fields && config->fields->count)
		return strv_contains(config->fields, field->name) ||
		       (field->alias && strv_contains(config->fields, field->alias));
	return !field_is_internal(field) && !field->is_buffer;
}

static bool wants_text(const struct field_encoder_config *config, const struct field *field)
{
	if (field->names.kind == NAMES_BUFFER)
		return config->fields && strv_contains(config->fields, field->name);
	return field->names.kind != NAMES_NONE && wants_value(config, field);
}

static struct member make_member(struct field_encoder *encoder, const struct field *field)
{
	struct member member = { .kind = MEMBER_OTHER, .field = field, .offset = field->offset };
	bool is_integer = field->type == FIELD_INTEGER && !field_may_be_null(field);

	member.key_length = snprintf(member.key, sizeof(member.key), "\"%s\":", field->name);
	if (is_integer && field->width == 8)
		member.kind = MEMBER_64;
	else if (is_integer && field->width == 4)
		member.kind = field->is_signed ? MEMBER_SIGNED_32 : MEMBER_UNSIGNED_32;
	if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
		member.offset += field->size - field->width;
	encoder->min_size = MAX(encoder->min_size, field->offset + field->size);
	encoder->bound.fixed += member.key_length + 1;
	return member;
}

static void add_members(struct field_encoder *encoder, const struct field_encoder_config *config)
{
	const struct field *fields = config->format->fields, *field;
	const struct field *end = fields + config->format->field_count;

	encoder->bound.fixed = sizeof(FIELDS_OPEN TEXT_OPEN "}}") + KEY_BLOCK;
	for (field = fields; field < end; field++) {
		if (!wants_value(config, field))
			continue;
		encoder->members[encoder->value_count++] = make_member(encoder, field);
		field_value_bound(field, &encoder->context, &encoder->bound);
	}
	for (field = fields; field < end; field++) {
		if (!wants_text(config, field))
			continue;
		encoder->members[encoder->value_count + encoder->text_count++] =
			make_member(encoder, field);
		field_text_bound(field, &encoder->context, &encoder->bound);
		if (field->names.kind == NAMES_SYMBOL && config->ksyms)
			ksyms_load(config->ksyms);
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

int field_encoder_new(const struct field_encoder_config *config, struct field_encoder **ret,
		      struct error *err)
{
	const char *prefix = config->path_prefix ? config->path_prefix : "";
	CLEANUP(field_encoder_freep)
	struct field_encoder *encoder = calloc(
		1, sizeof(*encoder) + 2 * config->format->field_count * sizeof(struct member));

	if (!encoder)
		return error_no_memory(err);
	encoder->context =
		(struct field_context){ config->ksyms, strdup(prefix), text_prefix(prefix) };
	if (!encoder->context.value_prefix || !encoder->context.text_prefix)
		return error_no_memory(err);
	add_members(encoder, config);
	*ret = TAKE(encoder);
	return 0;
}

void field_encoder_free(struct field_encoder *encoder)
{
	if (!encoder)
		return;
	free(encoder->context.value_prefix);
	free(encoder->context.text_prefix);
	free(encoder);
}

size_t field_encoder_max_bytes(const struct field_encoder *encoder, size_t raw_size)
{
	return encoder->bound.fixed + encoder->bound.per_byte * raw_size;
}

static inline char *put_key(char *out, const struct member *member)
{
	memcpy(out, member->key, KEY_BLOCK);
	if (UNLIKELY(member->key_length >= KEY_BLOCK))
		PUT_LITERAL(put_bytes(out + 1, member->field->name, member->key_length - 3), "\":");
	return out + member->key_length;
}

static __attribute__((noinline)) char *put_texts(const struct field_encoder *encoder,
						 const void *raw, size_t size, char *out,
						 struct json_extras *extras)
{
	const struct member *member = encoder->members + encoder->value_count,
			    *last = member + encoder->text_count;
	char *first = PUT_LITERAL(out, TEXT_OPEN), *at = first;

	for (; member < last; member++) {
		char *value = put_key(at, member);
		char *end =
			field_text_put(member->field, &encoder->context, raw, size, value, extras);

		if (UNLIKELY(!end))
			return NULL;
		if (end != value)
			at = PUT_LITERAL(end, ",");
	}
	return at == first ? out : PUT_LITERAL(at - 1, "}");
}

static inline char *put_integer(char *out, const struct member *member, uint64_t bits)
{
	out = put_key(out, member);
	if (member->kind == MEMBER_SIGNED_32)
		bits = (int64_t)(int32_t)bits;
	if ((int64_t)bits < 0 && member->field->is_signed) {
		*out++ = '-';
		bits = -bits;
	}
	return PUT_LITERAL(put_unsigned(out, bits), ",");
}

/*
 * Many fields keep their value from event to event. When a value repeats, its text is cached and
 * copied from then on.
 */
static inline char *put_integer_member(char *out, struct member *member, uint64_t bits)
{
	if (bits == member->last_bits && LIKELY(member->cached_length)) {
		memcpy(out, member->cached, CACHE_BLOCK);
		return out + member->cached_length;
	}

	char *end = put_integer(out, member, bits);

	member->cached_length = 0;
	if (bits == member->last_bits && end - out <= CACHE_BLOCK) {
		memcpy(member->cached, out, CACHE_BLOCK);
		member->cached_length = end - out;
	}
	member->last_bits = bits;
	return end;
}

char *field_encoder_put(struct field_encoder *encoder, const void *raw, size_t size, char *out,
			struct json_extras *extras)
{
	struct member *member = encoder->members, *last = member + encoder->value_count;

	if (UNLIKELY(size < encoder->min_size))
		return NULL;
	for (out = PUT_LITERAL(out, FIELDS_OPEN); member < last; member++) {
		const char *at = (const char *)raw + member->offset;

		if (LIKELY(member->kind != MEMBER_OTHER)) {
			out = put_integer_member(out, member,
						 member->kind == MEMBER_64 ? bits_load(at, 8)
									   : bits_load(at, 4));
			continue;
		}
		out = field_value_put(member->field, &encoder->context, raw, size,
				      put_key(out, member), extras);
		if (UNLIKELY(!out))
			return NULL;
		*out++ = ',';
	}
	out = PUT_LITERAL(encoder->value_count ? out - 1 : out, "}");
	return encoder->text_count ? put_texts(encoder, raw, size, out, extras) : out;
}

char *field_encoder_put_value(const struct field_encoder *encoder, const struct field *field,
			      const void *raw, size_t size, char *out, struct json_extras *extras)
{
	return field_value_put(field, &encoder->context, raw, size, out, extras);
}

char *field_encoder_put_text(const struct field_encoder *encoder, const struct field *field,
			     const void *raw, size_t size, char *out)
{
	return field_text_put(field, &encoder->context, raw, size, out, NULL);
}
