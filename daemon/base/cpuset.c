#include "base/cpuset.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static int parse_cpu(const char **text)
{
	char *end;

	*text += strspn(*text, " \t");
	if (!isdigit((unsigned char)**text))
		return -EINVAL;
	unsigned long cpu = strtoul(*text, &end, 10);
	*text = end + strspn(end, " \t");
	return cpu < CPUSET_MAX ? (int)cpu : -ERANGE;
}

int cpuset_parse(const char *text, struct cpuset *ret)
{
	*ret = (struct cpuset){ 0 };
	while (*(text += strspn(text, ", \t\n"))) {
		int first = parse_cpu(&text), last = first;

		if (first >= 0 && *text == '-') {
			text++;
			last = parse_cpu(&text);
		}
		if (last < 0)
			return last;
		if (last < first)
			return -EINVAL;
		for (int cpu = first; cpu <= last; cpu++)
			cpuset_add(ret, cpu);
	}
	return 0;
}

int cpuset_next(const struct cpuset *set, int cpu)
{
	for (; cpu < CPUSET_MAX; cpu = (cpu | 63) + 1) {
		uint64_t rest = set->words[cpu / 64] >> cpu % 64;

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

unsigned cpuset_count(const struct cpuset *set)
{
	unsigned count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		count += __builtin_popcountll(set->words[i]);
	return count;
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *with)
{
	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		set->words[i] &= with->words[i];
}

void cpuset_add_all(struct cpuset *set, const struct cpuset *from)
{
	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		set->words[i] |= from->words[i];
}
