#include "ctl/base/units.h"

#include <ctype.h>
#include <time.h>

#include "ctl/base/ctl.h"

/* Gives three digits, in the first unit that needs no more. `units` ends with NULL. */
static struct formatted scale(double value, double step, const char *const *units)
{
	double size = value < 0 ? -value : value;
	bool whole = size < 999.5 && size == (int)size;
	struct formatted formatted;

	for (; size >= 999.5 && units[1]; units++)
		size /= step;

	int decimals = whole || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;

	snprintf(formatted.text, sizeof(formatted.text), "%s%.*f%s", value < 0 ? "-" : "", decimals,
		 size, *units);
	return formatted;
}

struct formatted format_count(double count)
{
	return scale(count, 1000, (const char *[]){ "", "k", "M", "G", "T", "P", "E", NULL });
}

struct formatted format_bytes(double bytes)
{
	return scale(bytes, 1024, (const char *[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
}

struct formatted format_duration(double ns)
{
	struct formatted formatted;

	if (ns < 100e9 || ns > 1e20)
		return scale(ns, 1000, (const char *[]){ "ns", "us", "ms", "s", NULL });

	unsigned long long s = ns / 1e9;

	if (s < 3600)
		snprintf(formatted.text, sizeof(formatted.text), "%llum%02llus", s / 60, s % 60);
	else if (s < 86400)
		snprintf(formatted.text, sizeof(formatted.text), "%lluh%02llum", s / 3600,
			 s / 60 % 60);
	else
		snprintf(formatted.text, sizeof(formatted.text), "%llud%02lluh", s / 86400,
			 s / 3600 % 24);
	return formatted;
}

bool units_parse_duration(const char *text, uint64_t *ret_ns)
{
	return units_parse(UNITS_DURATION, text, ret_ns) == 0 && *ret_ns > 0 &&
	       *ret_ns < NS_PER_S * NS_PER_S;
}

bool clock_parse_rfc3339(const char *text, uint64_t *ret_ns)
{
	struct tm parts = { 0 };
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);

	if (!rest || parts.tm_year < 70 || parts.tm_year > 300)
		return false;
	*ret_ns = timegm(&parts) * NS_PER_S;
	if (*rest == '.')
		for (uint64_t weight = NS_PER_S / 10; isdigit((unsigned char)*++rest); weight /= 10)
			*ret_ns += (*rest - '0') * weight;

	/* The daemon writes Z, but a collector may have rewritten the time in its own zone. */
	rest = strptime(rest, "%z", &parts);
	if (!rest || *rest || parts.tm_gmtoff > (int64_t)(*ret_ns / NS_PER_S))
		return false;
	*ret_ns -= parts.tm_gmtoff * NS_PER_S;
	return true;
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

uint64_t clock_mono_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_wall_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}
