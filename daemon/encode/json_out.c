#include "encode/json_out.h"

#include "base/put.h"

void value_put(const struct json_out *to, const char *before, const char *name, const char *string)
{
	size_t length = string ? strlen(string) : 0;
	char *out = text_reserve(to->json, strlen(before) + PUT_STRING_MAX(length + 1));
	bool invalid = false;

	if (!out)
		return;
	out = stpcpy(out, before);
	text_commit(to->json,
		    string ? put_string(out, string, length, &invalid) : PUT_LITERAL(out, "null"));
	if (invalid)
		json_extras_add_bytes(to->extras, to->prefix, name, string, length);
}

void value_put_number(const struct json_out *to, const char *before, int64_t number)
{
	char *out = text_reserve(to->json, strlen(before) + PUT_NUMBER_MAX);

	if (!out)
		return;
	out = stpcpy(out, before);
	text_commit(to->json, number < 0 ? PUT_LITERAL(out, "null") : put_unsigned(out, number));
}
