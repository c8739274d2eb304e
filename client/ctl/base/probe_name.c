#include "ctl/base/probe_name.h"

#include <fnmatch.h>
#include <unistd.h>

#include "ctl/base/ctl.h"

static bool has_file(const char *name)
{
	return fnmatch("@(uprobe|uretprobe|usdt):*", name, FNM_EXTMATCH) == 0;
}

bool probe_name_is_probe(const char *name)
{
	return has_file(name) || fnmatch("k?(ret)probe:*", name, FNM_EXTMATCH) == 0;
}

/* A file without a slash is a short name, such as libc, which the daemon searches for. */
char *probe_name_absolute(const char *name)
{
	bool is_watch = fnmatch("watch:?*", name, 0) == 0;
	const char *file = is_watch || has_file(name) ? strchr(name, ':') + 1 : "";
	bool is_relative = file[0] != '/' && (is_watch || file[strcspn(file, ":/")] == '/');
	CLEANUP(freep) char *directory = is_relative ? get_current_dir_name() : NULL;

	if (!directory)
		return must(strdup(name));
	return xasprintf("%.*s%s/%s", (int)(file - name), name, directory[1] ? directory : "",
			 strncmp(file, "./", 2) == 0 ? file + 2 : file);
}

char *probe_name_widen(const char *name)
{
	const char *rest = strchr(name, ':') + 1, *colon = strchr(rest, ':');
	const char *word = colon ? colon + 1 : rest;

	if (has_file(name) && !colon)
		return xasprintf("%s:*", name);
	return xasprintf("%.*s*%s*", (int)(word - name), name, word);
}
