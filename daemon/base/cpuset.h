/* A set of CPU numbers, which may be sparse. All zeros is the empty set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CPUSET_MAX 8192

struct cpuset {
	uint64_t words[CPUSET_MAX / 64];
};

/* Reads a list such as "0-11,16-27". Returns -EINVAL, or -ERANGE for a number past the limit. */
int cpuset_parse(const char *text, struct cpuset *ret);

/* Returns the first member at or after cpu, or -1. */
int cpuset_next(const struct cpuset *set, int cpu);
unsigned cpuset_count(const struct cpuset *set);
void cpuset_intersect(struct cpuset *set, const struct cpuset *with);
void cpuset_add_all(struct cpuset *set, const struct cpuset *from);

static inline bool cpuset_has(const struct cpuset *set, int cpu)
{
	return set->words[cpu / 64] >> cpu % 64 & 1;
}

static inline void cpuset_add(struct cpuset *set, int cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

#define CPUSET_EACH(cpu, set)                                                                      \
	for (int(cpu) = cpuset_next(set, 0); (cpu) >= 0; (cpu) = cpuset_next(set, (cpu) + 1))
