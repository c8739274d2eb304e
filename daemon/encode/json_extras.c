#include "encode/json_extras.h"

#include "base/put.h"

static char *put_path(char *out, const char *prefix, const char *name)
{
	out = PUT_LITERAL(out, ",\"");
	out = put_bytes(out, prefix, strlen(prefix));
	out = put_bytes(out, name, strlen(name));
	return PUT_LITERAL(out, "\"");
}

void json_extras_add_bytes(struct json_extras *extras, const char *prefix, const char *name,
			   const void *data, size_t size)
{
	char *out = text_reserve(&extras->bytes, strlen(prefix) + strlen(name) + 2 * size + 6);

	if (!out)
		return;
	out = PUT_LITERAL(put_path(out, prefix, name), ":\"");
	text_commit(&extras->bytes, PUT_LITERAL(put_hex_bytes(out, data, size), "\""));
}

void json_extras_add_truncated(struct json_extras *extras, const char *prefix, const char *name)
{
	char *out = text_reserve(&extras->truncated, strlen(prefix) + strlen(name) + 3);

	if (out)
		text_commit(&extras->truncated, put_path(out, prefix, name));
}

void json_extras_add_all(struct json_extras *extras, const struct json_extras *from)
{
	if (from->bytes.length)
		text_append(&extras->bytes, from->bytes.data, from->bytes.length);
	if (from->truncated.length)
		text_append(&extras->truncated, from->truncated.data, from->truncated.length);
}

char *json_extras_put_members(struct json_extras *extras, char *out)
{
	if (extras->bytes.length) {
		out = PUT_LITERAL(out, ",\"bytes\":{");
		out = put_bytes(out, extras->bytes.data + 1, extras->bytes.length - 1);
		*out++ = '}';
	}
	if (extras->truncated.length) {
		out = PUT_LITERAL(out, ",\"truncated\":[");
		out = put_bytes(out, extras->truncated.data + 1, extras->truncated.length - 1);
		*out++ = ']';
	}
	json_extras_reset(extras);
	return out;
}

void json_extras_reset(struct json_extras *extras)
{
	text_reset(&extras->bytes);
	text_reset(&extras->truncated);
}

void json_extras_clear(struct json_extras *extras)
{
	text_clear(&extras->bytes);
	text_clear(&extras->truncated);
}
