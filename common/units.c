#include "common/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define NS_PER_HOUR (3600 * NS_PER_S)

/* Each kind's units, from the smallest. units_format() writes a unit's first name. */
static const struct unit {
	uint64_t factor;
	const char *names[5];
} units[][8] = {
	[UNITS_COUNT] = { { 1, { "" } } },
	[UNITS_SIZE] = { { 1, { "", "B", "bytes" } },
			 { 1 << 10, { "K", "KB", "KiB" } },
			 { 1 << 20, { "M", "MB", "MiB" } },
			 { 1 << 30, { "G", "GB", "GiB" } } },
	[UNITS_DURATION] = { { 1, { "ns" } },
			     { NS_PER_US, { "us", "usec", "\xc2\xb5s", "\xce\xbcs" } },
			     { NS_PER_MS, { "ms", "msec" } },
			     { NS_PER_S, { "s", "sec", "second", "seconds" } },
			     { 60 * NS_PER_S, { "m", "min", "minute", "minutes" } },
			     { NS_PER_HOUR, { "h", "hour", "hours" } },
			     { 24 * NS_PER_HOUR, { "d", "day", "days" } } },
};

static uint64_t find_factor(enum units_kind kind, const char *name)
{
	for (const struct unit *unit = units[kind]; unit->factor; unit++)
		for (const char *const *known = unit->names; *known; known++)
			if (strcasecmp(name, *known) == 0)
				return unit->factor;
	return 0;
}

int units_parse(enum units_kind kind, const char *text, uint64_t *ret)
{
	const char *point = text + strspn(text, "0123456789");
	const char *end = *point == '.' ? point + 1 + strspn(point + 1, "0123456789") : point;
	const char *name = end + strspn(end, " \t");
	bool zero = text + strspn(text, "0") == end;
	uint64_t factor = zero && !*name ? 1 : find_factor(kind, name), value = 0, fraction = 0;

	if (!isdigit((unsigned char)text[*text == '.']) || !factor)
		return -EINVAL;
	/* Some people write a thousand as "1.000", so a count or bytes must not have a fraction. */
	if (end != point && factor == 1 && kind != UNITS_DURATION)
		return -EINVAL;
	for (const char *at = end - 1; at > point; at--)
		fraction = (fraction + (*at - '0') * factor) / 10;
	for (; text < point; text++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, (*text - '0') * factor, &value))
			return -ERANGE;
	return __builtin_add_overflow(value, fraction, ret) ? -ERANGE : 0;
}

int units_parse_size_or_time(const char *text, uint64_t *ret)
{
	bool is_minutes = *text && text[strlen(text) - 1] == 'm';
	int r = is_minutes ? -EINVAL : units_parse(UNITS_SIZE, text, ret);

	return r == -EINVAL ? units_parse(UNITS_DURATION, text, ret) : r;
}

const char *units_format(enum units_kind kind, uint64_t value, char buffer[static 32])
{
	const struct unit *unit = units[kind];

	while (value && unit[1].factor && unit->factor < NS_PER_HOUR && value % unit[1].factor == 0)
		unit++;
	snprintf(buffer, 32, "%" PRIu64 "%s", value / unit->factor, unit->names[0]);
	return buffer;
}
