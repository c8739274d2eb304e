/* Who may see a subscription. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define ACL_GROUPS_MAX 16

/* With no groups, it admits everyone. */
struct acl {
	gid_t groups[ACL_GROUPS_MAX];
	unsigned count;
};

struct peer_creds {
	bool is_admin;
	gid_t *groups;
	size_t group_count;
};

bool peer_creds_in_group(const struct peer_creds *creds, gid_t group);
bool acl_admits(const struct acl *acl, const struct peer_creds *creds);

/* Whether acl admits everyone whom other does, whatever groups they are in. */
bool acl_includes(const struct acl *acl, const struct acl *other);
bool acl_equal(const struct acl *a, const struct acl *b);
