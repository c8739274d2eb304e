#include "ctl/base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Returns what follows the seconds, or NULL. Most records share their second with the last one. */
static const char *parse_second(const char *text, uint64_t *ret_ns)
{
	static char last[sizeof("2026-12-25T04:00:00.") - 1];
	static uint64_t last_ns;
	struct tm parts = { 0 };

	if (last[0] && strncmp(text, last, sizeof(last)) == 0) {
		*ret_ns = last_ns;
		return text + sizeof(last) - 1;
	}

	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);

	if (!rest || parts.tm_year < 70 || parts.tm_year > 300)
		return NULL;
	*ret_ns = timegm(&parts) * NS_PER_S;
	if (rest - text == sizeof(last) - 1) {
		memcpy(last, text, sizeof(last));
		last_ns = *ret_ns;
	}
	return rest;
}

bool clock_parse_rfc3339(const char *text, uint64_t *ret_ns)
{
	const char *rest = parse_second(text, ret_ns);
	struct tm parts = { 0 };

	if (!rest)
		return false;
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

struct clock_text clock_format_rfc3339(uint64_t ns)
{
	struct clock_text time;
	struct tm parts = { 0 };

	gmtime_r(&(time_t){ ns / NS_PER_S }, &parts);

	size_t length = strftime(time.text, sizeof(time.text), "%FT%T", &parts);

	snprintf(time.text + length, sizeof(time.text) - length, ".%09uZ",
		 (unsigned)(ns % NS_PER_S));
	return time;
}

uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}
