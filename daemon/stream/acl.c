#include "stream/acl.h"

#include <string.h>

bool viewer_in_group(const struct viewer *viewer, gid_t group)
{
	for (size_t i = 0; i < viewer->group_count; i++)
		if (viewer->groups[i] == group)
			return true;
	return false;
}

bool audience_admits(const struct audience *audience, const struct viewer *viewer)
{
	for (unsigned i = 0; i < audience->count; i++)
		if (viewer_in_group(viewer, audience->groups[i]))
			return true;
	return viewer->is_admin || !audience->count;
}

bool audience_equal(const struct audience *a, const struct audience *b)
{
	return a->count == b->count && memcmp(a->groups, b->groups, a->count * sizeof(gid_t)) == 0;
}
