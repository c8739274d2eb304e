#include "encode/describe.h"

#include <json.h>

static const char *const type_names[] = {
	[FIELD_INTEGER] = "integer", [FIELD_BOOLEAN] = "boolean", [FIELD_STRING] = "string",
	[FIELD_POINTER] = "pointer", [FIELD_ADDRESS] = "address", [FIELD_ARRAY] = "array",
};

static const char *const kind_names[] = {
	[NAMES_ENUM] = "enum",         [NAMES_FLAGS] = "flags",   [NAMES_SIGNAL] = "signal",
	[NAMES_ERRNO] = "errno",       [NAMES_DEVICE] = "device", [NAMES_SYMBOL] = "symbol",
	[NAMES_CONSTANT] = "constant", [NAMES_PATH] = "path",     [NAMES_BUFFER] = "buffer",
	[NAMES_CPUS] = "cpus",
};

/* Gives value to parent, under key or, without one, as its last element. Either may be NULL. */
static bool add(struct json_object *parent, const char *key, struct json_object *value)
{
	if (parent && value &&
	    (key ? json_object_object_add(parent, key, value)
		 : json_object_array_add(parent, value)) == 0)
		return true;
	json_object_put(value);
	return false;
}

static struct json_object *whole_or_null(struct json_object *object, bool whole)
{
	if (whole)
		return object;
	json_object_put(object);
	return NULL;
}

static struct json_object *describe_values(const struct field *field)
{
	struct json_object *values = json_object_new_object();
	bool ok = true;

	for (size_t i = 0; ok && i < field->names.count; i++) {
		const struct label *label = &field->names.labels[i];

		ok = add(values, label->name,
			 field->is_signed ? json_object_new_int64(label->value)
					  : json_object_new_uint64(label->value));
	}
	return whole_or_null(values, ok);
}

static struct json_object *describe_field(const struct field *field)
{
	struct json_object *object = json_object_new_object();
	enum value_kind kind = field->names.kind;
	bool ok = add(object, "name", json_object_new_string(field->name)) &&
		  add(object, "type", json_object_new_string(type_names[field->type])) &&
		  add(object, "c_type", json_object_new_string(field->c_type));

	if (ok && kind != NAMES_NONE)
		ok = add(object, "text", json_object_new_string(kind_names[kind]));
	if (ok && (kind == NAMES_ENUM || kind == NAMES_FLAGS || kind == NAMES_SIGNAL))
		ok = add(object, "values", describe_values(field));
	if (ok && field->is_buffer)
		ok = add(object, "buffer", json_object_new_boolean(true));
	return whole_or_null(object, ok);
}

static struct json_object *describe_fields(const struct event_format *format)
{
	struct json_object *fields = json_object_new_array();
	bool ok = true;

	for (size_t i = 0; ok && i < format->field_count; i++)
		if (!field_is_internal(&format->fields[i]))
			ok = add(fields, NULL, describe_field(&format->fields[i]));
	return whole_or_null(fields, ok);
}

void describe_event_format(const struct event_format *format, struct text *out)
{
	struct json_object *fields = describe_fields(format);
	const char *json =
		fields ? json_object_to_json_string_ext(
				 fields, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)
		       : NULL;

	text_puts(out, "\"event\":");
	text_put_json(out, format->name);
	text_printf(out, ",\"id\":%u,\"fields\":%s", format->id, json ?: "");
	out->failed |= !json;
	json_object_put(fields);
}

void describe_counter_unit(const struct counter *counter, struct text *out)
{
	if (counter && counter->scale > 0)
		text_printf(out, ",\"scale\":%.17g", counter->scale);
	if (counter && counter->unit[0]) {
		text_puts(out, ",\"unit\":");
		text_put_json(out, counter->unit);
	}
}
