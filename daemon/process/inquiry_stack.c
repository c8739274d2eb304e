/* Writes a sample's call chain. */
#include "process/inquiry_state.h"

struct frames {
	const uint64_t *addresses;
	size_t count;
};

/* The frames after a marker, up to the next. A guest's frames have markers of their own. */
static struct frames frames_after(const struct sample *sample, uint64_t marker)
{
	size_t start = 0, end;

	while (start < sample->frame_count && sample->frames[start++] != marker)
		;
	for (end = start; end < sample->frame_count && sample->frames[end] < PERF_CONTEXT_MAX;)
		end++;
	return (struct frames){ end > start ? sample->frames + start : NULL, end - start };
}

static void put_kernel_frames(const struct ksyms *ksyms, struct frames frames, struct text *json)
{
	char *out = text_reserve(json, 16 + frames.count * (KSYMS_TEXT_MAX + 3));

	if (!out)
		return;
	out = PUT_LITERAL(out, "\"kernel\":[");
	for (size_t i = 0; i < frames.count; i++) {
		char *name = i ? PUT_LITERAL(out, ",\"") : PUT_LITERAL(out, "\"");

		out = ksyms_put(ksyms, frames.addresses[i], name);
		if (out == name)
			out = put_hex(PUT_LITERAL(out, "0x"), frames.addresses[i]);
		*out++ = '"';
	}
	text_commit(json, PUT_LITERAL(out, "]"));
}

static void put_user_frame(const struct mapping *mapping, uint64_t address, size_t index,
			   const struct json_out *to)
{
	char name[sizeof("stack.user..file") + PUT_NUMBER_MAX];

	strcpy(put_unsigned(PUT_LITERAL(name, "stack.user."), index), ".file");
	value_put(to, index ? ",{\"file\":" : "{\"file\":", name,
		  mapping ? mapping->file->data : NULL);

	char *out = text_reserve(to->json, 64 + PUT_NUMBER_MAX + 2 * BUILD_ID_MAX);

	if (!out)
		return;
	if (!mapping) {
		out = PUT_LITERAL(out, ",\"offset\":null,\"build_id\":null,\"address\":\"0x");
		text_commit(to->json, PUT_LITERAL(put_hex(out, address), "\"}"));
		return;
	}
	out = put_unsigned(PUT_LITERAL(out, ",\"offset\":"),
			   address - mapping->start + mapping->offset);
	if (mapping->build_id_size) {
		out = PUT_LITERAL(out, ",\"build_id\":\"");
		out = PUT_LITERAL(put_hex_bytes(out, mapping->build_id, mapping->build_id_size),
				  "\"}");
	} else {
		out = PUT_LITERAL(out, ",\"build_id\":null}");
	}
	text_commit(to->json, out);
}

void inquiry_put_stack(const struct inquiry *inquiry, const struct sample *sample,
		       const struct maps *maps, const struct json_out *to)
{
	struct frames kernel = frames_after(sample, PERF_CONTEXT_KERNEL);
	struct frames user = frames_after(sample, PERF_CONTEXT_USER);
	unsigned wanted = inquiry->spec->stack;

	text_puts(to->json, ",\"stack\":{");
	if (wanted & STACK_KERNEL)
		put_kernel_frames(inquiry->witness->ksyms, kernel, to->json);
	if (wanted & STACK_USER) {
		text_puts(to->json, wanted & STACK_KERNEL ? ",\"user\":[" : "\"user\":[");
		for (size_t i = 0; i < user.count; i++)
			put_user_frame(maps_find(maps, user.addresses[i]), user.addresses[i], i,
				       to);
		text_puts(to->json, "]");
	}
	text_puts(to->json, "}");

	/* The two parts share one limit. */
	if (kernel.count + user.count >= inquiry->frames_max)
		json_extras_add_truncated(to->extras, to->prefix,
					  user.count ? "stack.user" : "stack.kernel");
}
