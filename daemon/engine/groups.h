/* Group names, as the config gives them. A look-up may go to the network, so it blocks. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "stream/acl.h"

#define NO_GROUP ((gid_t)-1)

/* Takes a name or a number. NULL gives NO_GROUP. */
int groups_find(const char *name, gid_t *ret, struct error *err);

int groups_find_acl(const struct strv *names, struct acl *ret, struct error *err);
