#include "encode/json_extras.h"

#include "base/put.h"

static char *put_path(char *out, const char *prefix, const char *name)
{
	out = PUT_LITERAL(out, ",\"");
	out = put_bytes(out, prefix, strlen(prefix));
	out = put_bytes(out, name, strlen(name));
	return PUT_LITERAL(out, "\"");
}

void annex_add_bytes(struct annex *annex, const char *prefix, const char *name, const void *data,
		     size_t size)
{
	char *out = text_reserve(&annex->bytes, strlen(prefix) + strlen(name) + 2 * size + 6);

	if (!out)
		return;
	out = PUT_LITERAL(put_path(out, prefix, name), ":\"");
	text_commit(&annex->bytes, PUT_LITERAL(put_hex_bytes(out, data, size), "\""));
}

void annex_add_truncated(struct annex *annex, const char *prefix, const char *name)
{
	char *out = text_reserve(&annex->truncated, strlen(prefix) + strlen(name) + 3);

	if (out)
		text_commit(&annex->truncated, put_path(out, prefix, name));
}

void annex_add_all(struct annex *annex, const struct annex *from)
{
	if (from->bytes.length)
		text_append(&annex->bytes, from->bytes.data, from->bytes.length);
	if (from->truncated.length)
		text_append(&annex->truncated, from->truncated.data, from->truncated.length);
}

char *annex_put_members(struct annex *annex, char *out)
{
	if (annex->bytes.length) {
		out = PUT_LITERAL(out, ",\"bytes\":{");
		out = put_bytes(out, annex->bytes.data + 1, annex->bytes.length - 1);
		*out++ = '}';
	}
	if (annex->truncated.length) {
		out = PUT_LITERAL(out, ",\"truncated\":[");
		out = put_bytes(out, annex->truncated.data + 1, annex->truncated.length - 1);
		*out++ = ']';
	}
	annex_reset(annex);
	return out;
}

void annex_reset(struct annex *annex)
{
	text_reset(&annex->bytes);
	text_reset(&annex->truncated);
}

void annex_clear(struct annex *annex)
{
	text_clear(&annex->bytes);
	text_clear(&annex->truncated);
}
