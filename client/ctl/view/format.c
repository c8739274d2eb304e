#include "ctl/view/format.h"

#include <langinfo.h>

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

static struct tm local_time(uint64_t ns)
{
	struct tm local = { 0 };

	localtime_r(&(time_t){ ns / NS_PER_S }, &local);
	return local;
}

static bool is_same_day(const struct tm *a, const struct tm *b)
{
	return a->tm_year == b->tm_year && a->tm_yday == b->tm_yday;
}

struct formatted format_end_time(uint64_t ns, uint64_t start_ns)
{
	struct tm then = local_time(ns), now = local_time(clock_wall_ns());
	struct tm start = start_ns == ns ? then : local_time(start_ns);
	struct formatted time;

	bool today = is_same_day(&then, &now) && is_same_day(&start, &now);
	size_t length = strftime(time.text, sizeof(time.text), today ? "%T" : "%F %T", &then);

	snprintf(time.text + length, sizeof(time.text) - length, ".%06u",
		 (unsigned)(ns % NS_PER_S / NS_PER_US));
	return time;
}

struct formatted format_time(uint64_t ns)
{
	return format_end_time(ns, ns);
}

struct formatted format_bar(double share, size_t columns)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	bool unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	size_t length = share > 0 ? MAX(MIN(share, 1) * columns * 8, 1) : 0;
	struct formatted bar;
	char *end = bar.text;

	for (size_t i = 0; i < length / 8; i++)
		end = stpcpy(end, unicode ? "█" : "#");
	stpcpy(end, unicode ? eighths[length % 8] : length > 0 && length < 8 ? "." : "");
	return bar;
}
