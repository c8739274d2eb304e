#include "config/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

struct unit {
	uint64_t factor;
	const char *names[6]; /* messages use the first */
};

struct scale {
	const char *example;
	struct unit units[8]; /* from the smallest */
};

static const struct scale scales[] = {
	[QUANTITY_COUNT] = { "a whole number such as 1000", { { 1, { "" } } } },
	[QUANTITY_BYTES] = { "a size such as 64K or 4M",
			     {
				     { 1, { "", "B", "bytes" } },
				     { KIB, { "K", "KB", "KiB" } },
				     { MIB, { "M", "MB", "MiB" } },
				     { 1024 * MIB, { "G", "GB", "GiB" } },
			     } },
	[QUANTITY_NANOSECONDS] = { "a time with its unit, such as 500us, 10ms, 5s, 1m or 2h",
				   {
					   { 1, { "ns" } },
					   { NS_PER_US,
					     { "us", "usec", "\xc2\xb5s", "\xce\xbcs" } },
					   { NS_PER_MS, { "ms", "msec" } },
					   { NS_PER_S, { "s", "sec", "second", "seconds" } },
					   { 60 * NS_PER_S, { "m", "min", "minute", "minutes" } },
					   { 3600 * NS_PER_S, { "h", "hour", "hours" } },
				   } },
};

static uint64_t find_factor(const struct scale *scale, const char *name)
{
	for (const struct unit *unit = scale->units; unit->factor; unit++)
		for (const char *const *known = unit->names; *known; known++)
			if (strcasecmp(name, *known) == 0)
				return unit->factor;
	return 0;
}

static const char *format(const struct scale *scale, uint64_t value, char buffer[static 32])
{
	const struct unit *unit = scale->units;

	while (value && unit[1].factor && value % unit[1].factor == 0)
		unit++;
	snprintf(buffer, 32, "%" PRIu64 "%s", value / unit->factor, unit->names[0]);
	return buffer;
}

/* Returns -EINVAL for text that is no quantity, and -ERANGE for one too large to hold. */
static int read_value(const struct scale *scale, const char *text, uint64_t *ret)
{
	uint64_t digits = 0, divisor = 1;
	bool overflow = false, in_fraction = false;

	if (!isdigit((unsigned char)*text))
		return -EINVAL;
	for (;; text++) {
		if (*text == '.' && !in_fraction && isdigit((unsigned char)text[1])) {
			in_fraction = true;
			continue;
		}
		if (!isdigit((unsigned char)*text))
			break;
		overflow |= __builtin_mul_overflow(digits, 10, &digits) ||
			    __builtin_add_overflow(digits, *text - '0', &digits) ||
			    __builtin_mul_overflow(divisor, in_fraction ? 10 : 1, &divisor);
	}
	text += strspn(text, " \t");

	uint64_t factor = !*text && !digits ? 1 : find_factor(scale, text);

	/* "1.000" is a thousand to some people, so a fraction needs a unit that it can be part of.
	 */
	if (!factor || (in_fraction && factor == 1))
		return -EINVAL;
	if (overflow || __builtin_mul_overflow(digits, factor, ret))
		return -ERANGE;
	*ret /= divisor;
	return 0;
}

int quantity_parse(enum quantity kind, const char *text, uint64_t min, uint64_t max, uint64_t *ret,
		   struct error *err)
{
	const struct scale *scale = &scales[kind];
	char low[32], high[32];
	uint64_t value = 0;

	int r = read_value(scale, text, &value);
	if (r == -EINVAL)
		return error_set(err, r, "'%.60s' is not %s", text, scale->example);
	if (r < 0 || value < min || value > max)
		return error_set(err, EINVAL, "%.60s is outside the limits, %s to %s", text,
				 format(scale, min, low), format(scale, max, high));
	*ret = value;
	return 0;
}
