#include "process/history.h"

struct old_version {
	struct version version;
	struct version *later;
	uint64_t until_ns;
	size_t bytes;
	struct list link;
};

void history_clear(struct history *history, struct version *current)
{
	ref_drop(TAKE(current->value));
	for (struct old_version *old = TAKE(current->earlier), *next; old; old = next) {
		next = old->version.earlier;
		ref_drop(old->version.value);
		list_remove(&old->link);
		history->count--;
		history->bytes -= old->bytes;
		if (history->spare_count < HISTORY_SPARE_MAX)
			history->spare[history->spare_count++] = old;
		else
			free(old);
	}
}

void history_trim(struct history *history, uint64_t oldest_ns)
{
	while (history->count) {
		struct old_version *old =
			CONTAINER_OF(history->versions.next, struct old_version, link);

		if (old->until_ns >= oldest_ns && history->count <= HISTORY_MAX &&
		    history->bytes <= HISTORY_MAX_BYTES)
			break;
		history_clear(history, &(struct version){ .earlier = TAKE(old->later->earlier) });
	}
}

/* A change can be told of after a later one, and still ends the version of its own time. */
static void end_earlier(struct old_version *old, uint64_t until_ns, uint64_t since_ns)
{
	for (int depth = 0; old && old->until_ns > until_ns && depth < HISTORY_DEPTH_MAX;
	     depth++, old = old->version.earlier)
		if (old->version.since_ns < since_ns)
			old->until_ns = until_ns;
}

bool history_change(struct history *history, struct version *current, uint64_t until_ns,
		    uint64_t since_ns)
{
	bool is_of_use = current->value || current->is_awaited || current->is_inherited;

	if (since_ns < current->since_ns) {
		end_earlier(current->earlier, until_ns, since_ns);
		return false;
	}

	struct old_version *old = NULL;

	if (is_of_use)
		old = history->spare_count ? history->spare[--history->spare_count]
					   : malloc(sizeof(*old));
	if (old) {
		*old = (struct old_version){ *current, current, until_ns,
					     .bytes = ref_bytes(current->value) };
		if (current->earlier)
			current->earlier->later = &old->version;
		list_append(&history->versions, &old->link);
		history->count++;
		history->bytes += old->bytes;
	} else {
		ref_drop(current->value);
	}
	*current = (struct version){ .since_ns = since_ns, .earlier = old ?: current->earlier };
	if (history->count > HISTORY_MAX || history->bytes > HISTORY_MAX_BYTES)
		history_trim(history, 0);
	return true;
}

struct version *history_find_earlier(const struct version *current, uint64_t time_ns)
{
	struct old_version *old = current->earlier;

	for (int depth = 0; old && depth < HISTORY_DEPTH_MAX; depth++, old = old->version.earlier)
		if (old->version.since_ns <= time_ns)
			return time_ns < old->until_ns ? &old->version : NULL;
	return NULL;
}
