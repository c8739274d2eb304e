/* The input is a format file, a NUL and a record. Whatever is decoded must be strict JSON. */
#include <json.h>

#include "../unit/encode.h"
#include "base/cleanup.h"
#include "base/json_strict.h"
#include "encode/describe.h"
#include "format/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_json(const char *text)
{
	struct json_tokener *tokener = json_tokener_new();

	json_set_strict(tokener);
	struct json_object *object = json_tokener_parse_ex(tokener, text, strlen(text));

	if (!object)
		abort();
	for (; *text; text++)
		if ((unsigned char)*text < ' ')
			abort();
	json_object_put(object);
	json_tokener_free(tokener);
}

static void encode(const struct event_format *format, const struct strv *fields, const uint8_t *raw,
		   size_t size)
{
	struct field_encoder *field_encoder;

	if (field_encoder_new(&(struct field_encoder_config){ format, fields, "", NULL },
			      &field_encoder, NULL) < 0)
		abort();
	CLEANUP(freep) char *json = encode_record(field_encoder, raw, size);

	if (json)
		require_json(json);
	field_encoder_free(field_encoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(freep) char *text = strndup((const char *)data, size);
	CLEANUP(strv_clear) struct strv fields = { 0 };
	const char *name = strstr(text, "sys_enter") ? "syscalls:sys_enter_openat" : "fuzz:fuzz";
	size_t start = MIN(strlen(text) + 1, size);
	struct event_format *format;

	if (format_parse(name, text, &format, NULL) < 0)
		return 0;
	format_add_constants(format, text);
	CLEANUP(text_clear) struct text schema = { 0 };

	text_puts(&schema, "{");
	describe_event_format(format, &schema);
	text_puts(&schema, "}");
	require_json(schema.data);
	encode(format, &fields, data + start, size - start);
	for (size_t i = 0; i < format->field_count; i++)
		strv_add(&fields, format->fields[i].name);
	encode(format, &fields, data + start, size - start);
	event_format_free(format);
	return 0;
}
