#include "source/probe_format.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "format/format.h"

#define COMMON_FIELDS                                                                              \
	"ID: 0\n"                                                                                  \
	"field:unsigned short common_type; offset:0; size:2; signed:0;\n"                          \
	"field:unsigned char common_flags; offset:2; size:1; signed:0;\n"                          \
	"field:unsigned char common_preempt_count; offset:3; size:1; signed:0;\n"                  \
	"field:int common_pid; offset:4; size:4; signed:1;\n"
#define COMMON_BYTES 8

/* type is such as u32, x8[16], string, symbol, or b3@4/32 for a bit field. Returns its size. */
static unsigned put_field(struct text *out, const char *name, const char *type, unsigned offset)
{
	const char *container = strchr(type, '/'), *bounds = strchr(type, '[');
	unsigned bits = strtoul(container ? container + 1 : type + 1, NULL, 10) ?: 8 * sizeof(long);
	unsigned size = bits / 8 * (bounds ? strtoul(bounds + 1, NULL, 10) : 1);
	bool is_signed = type[0] == 's' && strcmp(type, "symbol") != 0;

	if (strstr(type, "str")) {
		size = sizeof(uint32_t);
		text_printf(out, "field:__data_loc char[] %s;", name);
	} else {
		text_printf(out, "field:%c%u %s%s;", is_signed ? 's' : 'u', bits, name,
			    bounds ?: "");
	}
	text_printf(out, " offset:%u; size:%u; signed:%d;\n", offset, size, is_signed);
	return size;
}

int probe_format_predict(const char *name, bool is_return, const char *args,
			 struct event_format **ret, struct error *err)
{
	CLEANUP(text_clear) struct text out = { 0 };
	CLEANUP(freep) char *copy = strdup(args);
	unsigned offset = COMMON_BYTES + (is_return ? 2 : 1) * sizeof(long);

	text_puts(&out, COMMON_FIELDS);
	for (char *next = copy, *arg; (arg = strsep(&next, " "));) {
		const char *field = strsep(&arg, "="), *colon = arg ? strrchr(arg, ':') : NULL;

		if (colon && colon[1])
			offset += put_field(&out, field, colon + 1, offset);
	}
	return !copy || out.failed ? error_no_memory(err) : format_parse(name, out.data, ret, err);
}
