#include "source/own_probe.h"

#include "base/cleanup.h"
#include "fetch/kernel_types.h"
#include "source/probe.h"

#define POINTERS_MAX 8

/* text is what follows the opening brace. */
static int put_member(const char *text, struct text *out, struct error *err)
{
	const struct btf *btf = kernel_types_load(NULL, err);
	struct span word = span_word(text);
	CLEANUP(freep) char *tag = strndup(word.at, word.length);
	struct member_type member = { 0 };
	uint32_t offsets[POINTERS_MAX + 1] = { 0 };
	size_t last = 0;

	if (!tag)
		return error_no_memory(err);
	if (!btf)
		return -ENOTSUP;
	if (!kernel_types_find(btf, span_of("struct"), tag, &member.type))
		return error_set(err, ENOENT, "the kernel has no struct %s", tag);
	while (word.at[word.length] != '}') {
		word = span_word(word.at + word.length + 1);
		last += member.type.pointers;
		if (last > POINTERS_MAX || member.type.kind != TYPE_STRUCT ||
		    !kernel_types_member(btf, member.type.id, word, &member) || member.bits)
			return error_set(err, ENOENT, "the kernel has no member %.*s",
					 SPAN_ARGS(word));
		offsets[last] += member.bit_offset / 8;
	}
	for (size_t i = last + 1; i-- > 0;)
		text_printf(out, "+%u(", offsets[i]);
	text_printf(out, "$arg1%.*s", (int)last + 1, ")))))))))");
	return 0;
}

static int expand(const char *args, struct text *out, struct error *err)
{
	for (const char *brace; (brace = strchr(args, '{')); args = strchr(brace, '}') + 1) {
		text_append(out, args, brace - args);

		int r = put_member(brace + 1, out, err);

		if (r < 0)
			return r;
	}
	text_puts(out, args);
	return out->failed ? error_no_memory(err) : 0;
}

/* Reading BTF takes some milliseconds, which a scope that is being attached cannot spare. */
static int expand_once(const char *args, const char **ret, struct error *err)
{
	static struct expansion {
		struct expansion *next;
		const char *args;
		char *text;
	} * expansions;
	CLEANUP(text_clear) struct text text = { 0 };
	struct expansion *found = expansions;

	while (found && found->args != args)
		found = found->next;
	if (!found) {
		int r = expand(args, &text, err);

		if (r < 0)
			return r;
		if (!(found = malloc(sizeof(*found))))
			return error_no_memory(err);
		*found = (struct expansion){ expansions, args, TAKE(text.data) };
		expansions = found;
	}
	*ret = found->text;
	return 0;
}

static int acquire(struct source_catalog *catalog, const struct own_probe *probe, const char *name,
		   struct event_source *source, struct error *err)
{
	static const struct spec no_keys;
	CLEANUP(strv_clear) struct strv fetch = { 0 };
	struct source_request request = { catalog, &no_keys, .fetch = &fetch };
	struct probe_site site = { .place = probe->function };
	const struct probe_definition definition = { PROBE_KERNEL, probe->is_return, &site, 1 };
	const struct fetch_target target = { name, .is_return = probe->is_return,
					     .function = probe->function };
	int r = dynamic_events_check(catalog->dynamic_events, PROBE_KERNEL, err);

	if (r < 0)
		return r;
	if (probe->fetch)
		return strv_add(&fetch, probe->fetch) < 0
			       ? error_no_memory(err)
			       : probe_acquire(&request, name, &definition, &target, source, err);
	if (probe->args && (r = expand_once(probe->args, &site.args, err)) < 0)
		return r;
	return dynamic_event_acquire(&request, name, &definition, source, err);
}

int own_probe_acquire(struct source_catalog *catalog, const struct own_probe *probe,
		      const char *name, struct event_source *source, struct error *err)
{
	int r = acquire(catalog, probe, name, source, err);

	if (r < 0)
		source_release(source);
	return source_note_lookup(r);
}
