#include "process/tracker_need.h"

#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "filter/filter.h"
#include "process/exec_stack.h"

/* The pointers and the auxiliary vector come first on the stack. */
#define COPY_BYTES_FOR_IDS (4 * KIB)

uint32_t tracker_need_copy_bytes(const struct tracker_need *need)
{
	if (need->attrs & ATTR(ARGV))
		return exec_stack_copy_bytes(getpagesize());
	return need->attrs & ATTR(EXEC_IDS) ? COPY_BYTES_FOR_IDS : 0;
}

static bool copies_all_of(const struct tracker_need *need, const struct tracker_need *part)
{
	return !tracker_need_copy_bytes(part) ||
	       (tracker_need_copy_bytes(need) &&
		(!need->exec_filter ||
		 (part->exec_filter && strcmp(need->exec_filter, part->exec_filter) == 0)));
}

/* The kernel's records give paths from a process's own root. NAMESPACES brings a preload. */
void tracker_need_complete(struct tracker_need *need)
{
	if (need->attrs & (ATTR(EXE) | ATTR(MAPS) | ATTR(SEES_PASSWD) | ATTR(CWD)))
		need->attrs |= ATTR(ROOT) | ATTR(NAMESPACES);
}

int tracker_need_add(struct tracker_need *need, const struct tracker_need *from, unsigned attrs)
{
	bool widens_filter = attrs & ATTRS_IN_SCOPE && !copies_all_of(need, from);
	char *filter = NULL;

	need->attrs |= from->attrs & attrs;
	if (!(attrs & ATTRS_IN_SCOPE))
		return 0;
	need->ring_bytes = MAX(need->ring_bytes, from->ring_bytes);
	if (widens_filter) {
		if (from->exec_filter &&
		    (need->exec_filter ? asprintf(&filter, "(%s) || (%s)", need->exec_filter,
						  from->exec_filter)
				       : asprintf(&filter, "%s", from->exec_filter)) < 0)
			return -ENOMEM;
		if (filter && strlen(filter) > FILTER_KERNEL_MAX)
			free(TAKE(filter));
		free(need->exec_filter);
		need->exec_filter = filter;
	}

	int r = strv_add_all(&need->prefetch_filters, &from->prefetch_filters);

	strv_sort_unique(&need->prefetch_filters);
	return r;
}

void tracker_need_clear(struct tracker_need *need)
{
	free(need->exec_filter);
	strv_clear(&need->prefetch_filters);
	*need = (struct tracker_need){ 0 };
}

bool tracker_need_covers(const struct tracker_need *need, const struct tracker_need *part)
{
	STRV_EACH(filter, &part->prefetch_filters)
		if (!strv_contains(&need->prefetch_filters, filter) &&
		    !strv_contains(&need->prefetch_filters, ""))
			return false;
	return need->tasks >= part->tasks && !(part->attrs & ~need->attrs) &&
	       copies_all_of(need, part);
}
