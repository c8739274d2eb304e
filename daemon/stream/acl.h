/* Who may see a subscription. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define AUDIENCE_GROUPS_MAX 16

/* With no groups, it admits everyone. */
struct audience {
	gid_t groups[AUDIENCE_GROUPS_MAX];
	unsigned count;
};

struct viewer {
	bool is_admin;
	gid_t *groups;
	size_t group_count;
};

bool viewer_in_group(const struct viewer *viewer, gid_t group);
bool audience_admits(const struct audience *audience, const struct viewer *viewer);
bool audience_equal(const struct audience *a, const struct audience *b);
