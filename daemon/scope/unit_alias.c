#include "scope/unit_alias.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

/* The system manager's search path, in its order. */
static const char *const directories[] = {
	"/run/systemd/transient",      "/run/systemd/generator.early",
	"/etc/systemd/system",         "/etc/systemd/system.attached",
	"/run/systemd/system",         "/run/systemd/system.attached",
	"/run/systemd/generator",      "/usr/local/lib/systemd/system",
	"/lib/systemd/system",         "/usr/lib/systemd/system",
	"/run/systemd/generator.late",
};

/* Returns -ENOENT if no directory has the name, and -EINVAL if the first that does has no link. */
static int read_unit_link(const char *name, char target[PATH_MAX])
{
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		snprintf(path, sizeof(path), "%s/%s", directories[i], name);

		ssize_t length = readlink(path, target, PATH_MAX - 1);

		if (length >= 0) {
			target[length] = '\0';
			return 0;
		}
		if (errno == EINVAL)
			return -EINVAL;
	}
	return -ENOENT;
}

/* A link that leads out of the search path only says where a unit's file is, or masks it. */
static bool is_alias_target(const char *target)
{
	size_t length = basename(target) - target;

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		size_t own = strlen(directories[i]);

		if (length > own && strncmp(target + length - own - 1, directories[i], own) == 0)
			return true;
	}
	return length == 0;
}

/* An instance, NAME@INSTANCE.TYPE, without a file of its own takes that of NAME@.TYPE. */
bool unit_alias_follow(char unit[NAME_MAX + 1])
{
	const char *at = strchr(unit, '@'), *type = strrchr(unit, '.');
	char name[NAME_MAX + 1], target[PATH_MAX];
	int r = read_unit_link(unit, target);

	if (r == -ENOENT && at && type > at) {
		snprintf(name, sizeof(name), "%.*s@%s", (int)(at - unit), unit, type);
		r = read_unit_link(name, target);
	}
	if (r < 0 || !is_alias_target(target))
		return false;

	const char *real = basename(target),
		   *template = at && type > at ? strstr(real, "@.") : NULL;
	int length =
		template ? snprintf(name, sizeof(name), "%.*s%s", (int)(template - real), real, at)
			 : snprintf(name, sizeof(name), "%s", real);

	if (length >= (int)sizeof(name) || !length || strcmp(name, unit) == 0)
		return false;
	strcpy(unit, name);
	return true;
}
