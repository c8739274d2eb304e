#include "stream/acl.h"

#include <string.h>

bool peer_creds_in_group(const struct peer_creds *creds, gid_t group)
{
	for (size_t i = 0; i < creds->group_count; i++)
		if (creds->groups[i] == group)
			return true;
	return false;
}

bool acl_admits(const struct acl *acl, const struct peer_creds *creds)
{
	for (unsigned i = 0; i < acl->count; i++)
		if (peer_creds_in_group(creds, acl->groups[i]))
			return true;
	return creds->is_admin || !acl->count;
}

bool acl_includes(const struct acl *acl, const struct acl *other)
{
	for (unsigned i = 0; i < other->count; i++) {
		gid_t group = other->groups[i];

		if (!acl_admits(acl, &(struct peer_creds){ .groups = &group, .group_count = 1 }))
			return false;
	}
	return other->count || !acl->count;
}

bool acl_equal(const struct acl *a, const struct acl *b)
{
	return a->count == b->count && memcmp(a->groups, b->groups, a->count * sizeof(gid_t)) == 0;
}
