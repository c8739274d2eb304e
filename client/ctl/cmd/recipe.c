#include "ctl/cmd/recipe.h"

#include <glob.h>

#include "ctl/base/ctl.h"

#define RECIPE_BYTES_MAX 65536
#define SUFFIX ".conf"

static void list_recipes(FILE *out, const char *directory)
{
	CLEANUP(freep) char *pattern = xasprintf("%s/*" SUFFIX, directory);
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	fprintf(out, "\n%s has%s", directory, found.gl_pathc ? ":" : " none");
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = basename(found.gl_pathv[i]);

		fprintf(out, " %.*s", (int)(strlen(name) - strlen(SUFFIX)), name);
	}
	globfree(&found);
}

static int unreadable(const char *path)
{
	if (errno == EFBIG)
		return fail("the recipe %s is longer than the limit of 64 KiB", path);
	return fail("cannot read the recipe %s: %m", path);
}

int recipe_read(const char *name, char **ret_text)
{
	const char *directories[] = { getenv("TRACEPOINTD_RECIPES"), PKGDATADIR "/recipes" };
	const char *dot = strrchr(name, '.');
	bool suffixed = dot && strcmp(dot, SUFFIX) == 0;

	if (strchr(name, '/') || suffixed)
		return read_text_file(name, RECIPE_BYTES_MAX, ret_text) ? 0 : unreadable(name);

	size_t first = directories[0] && directories[0][0] ? 0 : 1;

	for (size_t i = first; i < ARRAY_SIZE(directories); i++) {
		CLEANUP(freep) char *path = xasprintf("%s/%s" SUFFIX, directories[i], name);

		if (read_text_file(path, RECIPE_BYTES_MAX, ret_text))
			return 0;
		if (errno != ENOENT)
			return unreadable(path);
	}

	CLEANUP(freep) char *known = NULL;
	FILE *out = memstream_open(&known);

	for (size_t i = first; i < ARRAY_SIZE(directories); i++)
		list_recipes(out, directories[i]);
	fclose(out);
	return fail("there is no recipe '%s'%s", name, known);
}
