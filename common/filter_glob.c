#include "common/filter_syntax.h"

/*
 * Matches c against the character class at *at, and moves past the class. A [ without a ] is an
 * ordinary character.
 */
static bool class_matches(const char **at, const char *end, unsigned char c)
{
	const char *p = *at + 1;
	bool inverted = p < end && *p == '!', found = false;

	for (const char *first = p += inverted; p < end; p++) {
		if (*p == ']' && p > first) {
			*at = p + 1;
			return found != inverted;
		}
		unsigned char low = *p;

		if (end - p > 2 && p[1] == '-' && p[2] != ']')
			p += 2;
		found |= low <= c && c <= (unsigned char)*p;
	}
	++*at;
	return c == '[';
}

static bool character_matches(const char **at, const char *end, char c)
{
	if (**at == '[')
		return class_matches(at, end, c);
	char wanted = *(*at)++;

	if (wanted == '\\')
		return *at < end && *(*at)++ == c;
	return wanted == '?' || wanted == c;
}

/*
 * Matches as the kernel's glob_match() does. Unlike in fnmatch(), only ! inverts a class, and there
 * are no classes such as [:alpha:].
 */
static bool glob_matches(struct span glob, struct span string)
{
	const char *at = glob.at, *end = at + glob.length, *after_star = NULL;
	size_t i = 0, star_end = 0;

	while (i < string.length || at < end) {
		if (at < end && *at == '*') {
			after_star = ++at;
			star_end = i;
		} else if (at < end && i < string.length &&
			   character_matches(&at, end, string.at[i])) {
			i++;
		} else if (after_star && star_end < string.length) {
			at = after_star;
			i = ++star_end;
		} else {
			return false;
		}
	}
	return true;
}

bool filter_glob_matches(struct span glob, struct span string)
{
	if (glob.length && *glob.at == '!')
		return !glob_matches((struct span){ glob.at + 1, glob.length - 1 }, string);
	return glob_matches(glob, string);
}
