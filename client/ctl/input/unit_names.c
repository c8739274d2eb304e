#include "ctl/input/unit_names.h"

#include <glob.h>

#include "ctl/base/ctl.h"

/* Unit files, and the cgroups of units that run. */
#define PATTERN                                                                                    \
	"{/{etc,run,lib,usr/lib,usr/local/lib}/systemd/{system,transient,generator},/sys/fs/"      \
	"cgroup{,/*.slice,/*.slice/*.slice}}/*.{service,scope,slice,socket,mount}"
#define NAME_BYTES_MAX 255

/* The number of insertions, deletions, changes and swaps of neighbours that turn a into b. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	static uint16_t cost[NAME_BYTES_MAX + 1][NAME_BYTES_MAX + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			cost[i][j] = i + j;
			if (i > 0 && j > 0)
				cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
						 cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
		}
	}
	return cost[a_length][b_length];
}

char *unit_names_nearest(const char *name)
{
	CLEANUP(freep) char *wanted = xasprintf("%s%s", name, strchr(name, '.') ? "" : ".service");
	/* Past this distance a name is another word, and no hint. */
	size_t best = MIN(1 + strcspn(name, ".") / 4, 3) + 1;
	const char *nearest = NULL;
	glob_t found = { 0 };

	/* An instance of a template needs no file of its own, so its absence means nothing. */
	if (strchr(name, '@'))
		return NULL;
	glob(PATTERN, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *unit = basename(found.gl_pathv[i]);
		size_t distance = edit_distance(wanted, strnlen(wanted, NAME_BYTES_MAX), unit,
						strnlen(unit, NAME_BYTES_MAX));

		if (distance < best) {
			best = distance;
			nearest = unit;
		}
	}

	char *result = nearest && best > 0 ? must(strdup(nearest)) : NULL;

	globfree(&found);
	return result;
}
