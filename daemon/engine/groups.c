#include "engine/groups.h"

#include <grp.h>
#include <string.h>

#include "base/cleanup.h"

/* An entry lists all of the group's members. */
#define ENTRY_MAX_BYTES (16 * MIB)

static int look_up(const char *name, gid_t *ret)
{
	for (size_t size = 4 * KIB; size <= ENTRY_MAX_BYTES; size *= 4) {
		CLEANUP(freep) char *buffer = malloc(size);
		struct group entry, *found = NULL;

		int r = buffer ? getgrnam_r(name, &entry, buffer, size, &found) : ENOMEM;
		if (found)
			*ret = found->gr_gid;
		if (r != ERANGE)
			return found ? 0 : -(r ?: ENOENT);
	}
	return -ERANGE;
}

int groups_find(const char *name, gid_t *ret, struct error *err)
{
	*ret = NO_GROUP;
	if (!name)
		return 0;
	if (!name[strspn(name, "0123456789")] && strtoull(name, NULL, 10) < NO_GROUP) {
		*ret = strtoull(name, NULL, 10);
		return 0;
	}

	int r = look_up(name, ret);
	if (r == -ENOENT)
		return error_set(
			err, EINVAL,
			"there is no group '%.60s'; create it with groupadd, or name another",
			name);
	if (r < 0) {
		error_set(err, r, "cannot look up the group '%.60s': %m", name);
		return -EIO;
	}
	return 0;
}

int groups_find_acl(const struct strv *names, struct acl *ret, struct error *err)
{
	int r = 0;

	*ret = (struct acl){ 0 };
	if (names->count > ACL_GROUPS_MAX)
		return error_set(err, E2BIG, "more than the limit of %d groups", ACL_GROUPS_MAX);
	for (size_t i = 0; i < names->count && r == 0; i++)
		r = groups_find(names->items[i], &ret->groups[ret->count++], err);
	return r;
}
