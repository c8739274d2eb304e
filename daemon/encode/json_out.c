#include "encode/json_out.h"

#include "base/put.h"

void value_put(const struct sheet *sheet, const char *before, const char *name, const char *string)
{
	size_t length = string ? strlen(string) : 0;
	char *out = text_reserve(sheet->json, strlen(before) + PUT_STRING_MAX(length + 1));
	bool invalid = false;

	if (!out)
		return;
	out = stpcpy(out, before);
	text_commit(sheet->json,
		    string ? put_string(out, string, length, &invalid) : PUT_LITERAL(out, "null"));
	if (invalid)
		annex_add_bytes(sheet->annex, sheet->prefix, name, string, length);
}

void value_put_number(const struct sheet *sheet, const char *before, int64_t number)
{
	char *out = text_reserve(sheet->json, strlen(before) + PUT_NUMBER_MAX);

	if (!out)
		return;
	out = stpcpy(out, before);
	text_commit(sheet->json, number < 0 ? PUT_LITERAL(out, "null") : put_unsigned(out, number));
}
