#include "ctl/base/terminal.h"
#include "ctl/export/export.h"
#include "ctl/symbols/symbols.h"

/* Past this much text the stacks are written out. The format lets a stack appear again. */
#define HELD_BYTES_MAX (64 << 20)

struct folded {
	struct sink sink;
	json_object *counts; /* by stack */
	size_t held_bytes;
	uint64_t samples, lost;
};

/* A semicolon would start another frame. */
static void put_frame(FILE *out, const char *name, size_t length)
{
	CLEANUP(freep) char *copy = must(strndup(name, length));

	for (char *at = copy; (at = strchr(at, ';'));)
		*at = ':';
	terminal_puts(out, copy[0] ? copy : "[unknown]");
}

static void put_stack(FILE *out, json_object *event, const char *host)
{
	json_object *kernel = value_at(event, "stack.kernel"),
		    *user = value_at(event, "stack.user");

	put_frame(out, value_string(event, "comm"), SIZE_MAX);
	for (size_t i = value_length(user); i-- > 0;) {
		const char *name = symbols_name(event, host, i);
		const char *file = basename(value_string(value_item(user, i), "file"));
		CLEANUP(freep) char *fallback = xasprintf("[%s]", *file ? file : "unknown");

		fputc(';', out);
		put_frame(out, name ? name : fallback, SIZE_MAX);
	}
	for (size_t i = value_length(kernel); i-- > 0;) {
		json_object *frame = value_item(kernel, i);
		const char *name = frame ? json_object_get_string(frame) : "";

		fputc(';', out);
		put_frame(out, name, strcspn(name, "+"));
		fputs("_[k]", out);
	}
}

static void write_out(struct folded *folded)
{
	MEMBERS_EACH(entry, folded->counts)
		printf("%s %s\n", MEMBER_NAME(entry), value_json(MEMBER_VALUE(entry)));
	json_object_put(folded->counts);
	folded->counts = NULL;
	folded->held_bytes = 0;
}

static void folded_write(struct sink *sink, const struct tpd_record *record)
{
	struct folded *folded = (struct folded *)sink;

	if (record->type == TPD_LOST)
		folded->lost += record->count - record->repeated;
	if (record->type != TPD_EVENT || record->check == TPD_REPEAT)
		return;

	OWNED *event = json_tokener_parse(record->json);
	CLEANUP(freep) char *stack = NULL;

	if (!value_at(event, "stack"))
		return;

	FILE *out = memstream_open(&stack);

	put_stack(out, event, record->host);
	fclose(out);
	if (!folded->counts)
		folded->counts = must(json_object_new_object());

	uint64_t before = json_object_get_uint64(value_member(folded->counts, stack));

	value_set_uint64(folded->counts, stack, before + MAX(value_uint64(event, "weight"), 1));
	folded->samples++;
	folded->held_bytes += before ? 0 : strlen(stack);
	if (folded->held_bytes > HELD_BYTES_MAX)
		write_out(folded);
}

static int folded_close(struct sink *sink, int status)
{
	struct folded *folded = (struct folded *)sink;

	write_out(folded);
	if (!status && folded->samples == 0)
		return fail("no event has a stack; record with 'stack = kernel, user'");
	if (folded->lost)
		notify("the stream reports %" PRIu64 " lost events, which these counts lack",
		       folded->lost);
	return status;
}

struct sink *export_open_folded(void)
{
	return NEW(struct folded, .sink = { folded_write, .close = folded_close });
}
