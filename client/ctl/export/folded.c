#include "ctl/base/terminal.h"
#include "ctl/export/profile.h"

/* Past this much text the stacks are written out. The format lets a stack appear again. */
#define HELD_BYTES_MAX (64 << 20)

struct folded {
	struct profile profile;
	json_object *weights; /* by stack */
	size_t held_bytes;
};

static void write_out(struct profile *profile, bool writes)
{
	struct folded *folded = (struct folded *)profile;

	MEMBERS_EACH(entry, folded->weights) {
		terminal_puts(stdout, MEMBER_NAME(entry));
		printf(" %s\n", value_json(MEMBER_VALUE(entry)));
	}
	json_object_put(folded->weights);
	folded->weights = NULL;
	folded->held_bytes = 0;
}

static void add(struct profile *profile, const struct profile_stack *stack)
{
	struct folded *folded = (struct folded *)profile;
	size_t size = 1;

	for (size_t i = 0; i < stack->count; i++)
		size += strlen(stack->frames[i].name) + sizeof("_[k]");

	CLEANUP(freep) char *line = must(malloc(size));
	char *end = line;

	for (size_t i = 0; i < stack->count; i++) {
		char *name = stpcpy(end, i ? ";" : "");

		end = stpcpy(stpcpy(name, stack->frames[i].name),
			     stack->frames[i].kind == FRAME_KERNEL ? "_[k]" : "");
		/* A semicolon would start another frame. */
		while ((name = strchr(name, ';')))
			*name = ':';
	}
	*end = '\0';
	if (!folded->weights)
		folded->weights = must(json_object_new_object());

	uint64_t before = json_object_get_uint64(value_member(folded->weights, line));

	value_set_uint64(folded->weights, line, before + stack->weight);
	folded->held_bytes += before ? 0 : size;
	if (folded->held_bytes > HELD_BYTES_MAX)
		write_out(profile, true);
}

struct sink *export_open_folded(enum export_weight weight)
{
	return NEW(struct folded, .profile = profile_new(weight, add, write_out));
}
