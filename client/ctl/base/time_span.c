#include "ctl/base/time_span.h"

#include <ctype.h>

#include "ctl/base/args.h"

#define DAY_S 86400
#define YEAR_MIN 1970
/* Nanoseconds since 1970 fit in 63 bits up to this year. */
#define YEAR_MAX 2261

/* A date, a time of day, or both, before its zone is applied. */
struct civil_time {
	struct tm parts;
	uint64_t fraction_ns;
	bool has_date, has_time, has_offset;
	long offset_s;
	char zone[8]; /* an abbreviation such as CEST, or empty */
};

static void skip_blanks(const char **at)
{
	*at += strspn(*at, " \t\r\n");
}

static bool take_char(const char **at, char c)
{
	if (tolower((unsigned char)**at) != c)
		return false;
	++*at;
	return true;
}

static bool take_word(const char **at, const char *word)
{
	size_t length = strlen(word);

	if (strncasecmp(*at, word, length) != 0 || isalpha((unsigned char)(*at)[length]))
		return false;
	*at += length;
	skip_blanks(at);
	return true;
}

static bool take_number(const char **at, int min_digits, int max_digits, int max, int *ret)
{
	int digits = 0;

	for (*ret = 0; digits < max_digits && isdigit((unsigned char)**at); digits++)
		*ret = *ret * 10 + *(*at)++ - '0';
	return digits >= min_digits && *ret <= max;
}

/* Reads 90m, 1h30m, -1h, "2 hours ago" or "now". */
static bool parse_age(const char *at, uint64_t *ret_ns)
{
	*ret_ns = 0;
	if (take_word(&at, "now"))
		return !*at;
	take_char(&at, '-');
	do {
		const char *end = at + strspn(at, "0123456789.");
		uint64_t term_ns;

		skip_blanks(&end);
		end += strcspn(end, "0123456789. \t\r\n");

		CLEANUP(freep) char *term = must(strndup(at, end - at));

		if (units_parse(UNITS_DURATION, term, &term_ns) < 0 ||
		    __builtin_add_overflow(*ret_ns, term_ns, ret_ns))
			return false;
		at = end;
		skip_blanks(&at);
	} while (isdigit((unsigned char)*at));
	take_word(&at, "ago");
	return !*at;
}

static bool take_date(const char **at, struct tm *parts)
{
	int year, month, day;

	if (!take_number(at, 4, 4, YEAR_MAX, &year) || year < YEAR_MIN || !take_char(at, '-') ||
	    !take_number(at, 1, 2, 12, &month) || !take_char(at, '-') ||
	    !take_number(at, 1, 2, 31, &day))
		return false;
	*parts = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
	/* This moves a day such as February 30 into another month. */
	timegm(parts);
	return parts->tm_mon == month - 1;
}

static bool take_time(const char **at, struct civil_time *time)
{
	struct tm *parts = &time->parts;

	if (!take_number(at, 1, 2, 23, &parts->tm_hour))
		return false;

	bool has_minutes = take_char(at, ':');

	if (has_minutes && !take_number(at, 2, 2, 59, &parts->tm_min))
		return false;
	if (has_minutes && take_char(at, ':')) {
		if (!take_number(at, 2, 2, 60, &parts->tm_sec))
			return false;
		if (take_char(at, '.') || take_char(at, ','))
			for (uint64_t weight = NS_PER_S / 10; isdigit((unsigned char)**at);
			     weight /= 10)
				time->fraction_ns += (*(*at)++ - '0') * weight;
	}
	skip_blanks(at);

	bool is_pm = take_word(at, "pm");

	if (!is_pm && !take_word(at, "am"))
		return has_minutes;
	if (parts->tm_hour < 1 || parts->tm_hour > 12)
		return false;
	parts->tm_hour = parts->tm_hour % 12 + (is_pm ? 12 : 0);
	return true;
}

static bool take_zone(const char **at, struct civil_time *time)
{
	int sign = take_char(at, '+') ? 1 : take_char(at, '-') ? -1 : 0, hours, minutes = 0;

	if (sign) {
		if (!take_number(at, 2, 2, 23, &hours) ||
		    ((take_char(at, ':') || isdigit((unsigned char)**at)) &&
		     !take_number(at, 2, 2, 59, &minutes)))
			return false;
		time->offset_s = sign * (hours * 3600L + minutes * 60L);
	}
	time->has_offset =
		sign || take_word(at, "z") || take_word(at, "utc") || take_word(at, "gmt");
	for (size_t i = 0;
	     !time->has_offset && i + 1 < sizeof(time->zone) && isalpha((unsigned char)**at); i++)
		time->zone[i] = *(*at)++;
	skip_blanks(at);
	return true;
}

/* Sets the date to the one that the time's own zone had at a moment, plus some days. */
static void set_date(struct civil_time *time, uint64_t moment_ns, int days)
{
	time_t moment = (time_t)(moment_ns / NS_PER_S) + time->offset_s;
	struct tm then = { 0 };

	(time->has_offset ? gmtime_r : localtime_r)(&moment, &then);
	time->parts.tm_year = then.tm_year;
	time->parts.tm_mon = then.tm_mon;
	time->parts.tm_mday = then.tm_mday + days;
}

static bool parse_civil(const char *at, uint64_t now_ns, struct civil_time *time)
{
	bool is_yesterday = take_word(&at, "yesterday");
	bool has_day_name = is_yesterday || take_word(&at, "today");

	*time = (struct civil_time){ .has_date = has_day_name || strspn(at, "0123456789") == 4 };
	if (time->has_date && !has_day_name) {
		if (!take_date(&at, &time->parts) || isdigit((unsigned char)*at))
			return false;
		at += tolower((unsigned char)*at) == 't' && isdigit((unsigned char)at[1]);
		skip_blanks(&at);
	}
	time->has_time = isdigit((unsigned char)*at);
	if ((time->has_time ? !take_time(&at, time) : !time->has_date) || !take_zone(&at, time))
		return false;
	if (has_day_name)
		set_date(time, now_ns, -is_yesterday);
	return !*at;
}

/*
 * A local time can have the offset from UTC of the day before, or that of the day after. Both fit
 * if the clocks went back over it, and neither if they skipped it. Returns NULL, or the fault.
 */
static const char *to_moment(const struct civil_time *time, bool takes_later, uint64_t *ret_ns)
{
	struct tm parts = time->parts;
	time_t as_utc = timegm(&parts), moment = as_utc - time->offset_s;
	bool exists = time->has_offset, found = time->has_offset;

	for (int side = -1; side <= 1 && !time->has_offset; side += 2) {
		struct tm near = { 0 }, then = { 0 };

		localtime_r(&(time_t){ as_utc + (time_t)side * DAY_S }, &near);

		time_t candidate = as_utc - near.tm_gmtoff;

		localtime_r(&candidate, &then);
		/* A day whose midnight was skipped begins at the end of the skip. */
		if (then.tm_gmtoff != near.tm_gmtoff && (time->has_time || side > 0))
			continue;
		exists = true;
		if ((found && !takes_later) ||
		    (time->zone[0] && strcasecmp(time->zone, then.tm_zone ?: "") != 0))
			continue;
		moment = candidate;
		found = true;
	}
	*ret_ns = MAX(moment, 0) * NS_PER_S + time->fraction_ns;
	if (!exists)
		return "does not exist in the local zone, whose clocks skipped it";
	return found ? NULL
		     : "names a zone that is not the local one; give UTC, or an offset such "
		       "as +01:00";
}

/*
 * A time of day alone is the last one before now as a start. As an end it is the first one after
 * the start, if that was typed as a date or time of day, and otherwise today's.
 */
static const char *place_time_of_day(struct civil_time *time, bool is_end, uint64_t start_ns,
				     uint64_t now_ns, uint64_t *ret_ns)
{
	uint64_t near_ns = start_ns ?: now_ns;

	set_date(time, near_ns, 0);

	const char *fault = to_moment(time, is_end, ret_ns);

	if (is_end ? *ret_ns >= start_ns : *ret_ns <= now_ns)
		return fault;
	set_date(time, near_ns, is_end ? 1 : -1);
	return to_moment(time, is_end, ret_ns);
}

/* Reads one end of a span. *civil_ns is the start's result if that was a date or time of day. */
static bool parse_end(const char *text, bool is_end, uint64_t now_ns, uint64_t *civil_ns,
		      uint64_t *ret_ns, struct error *error)
{
	const char *option = is_end ? "--until" : "--since", *at = text, *fault;
	struct civil_time time;
	uint64_t age_ns;

	skip_blanks(&at);
	if (parse_age(at, &age_ns)) {
		*ret_ns = now_ns - MIN(age_ns, now_ns);
		return true;
	}
	if (!parse_civil(at, now_ns, &time))
		return error_set(error,
				 "%s takes a time such as 2h, 03:12, 'yesterday 03:12' or "
				 "'2026-12-24 03:12', not '%s'",
				 option, text);
	fault = time.has_date ? to_moment(&time, is_end, ret_ns)
			      : place_time_of_day(&time, is_end, *civil_ns, now_ns, ret_ns);
	*civil_ns = *ret_ns;
	return !fault || error_set(error, "%s '%s' %s", option, text, fault);
}

bool time_span_parse(const char *since, const char *until, uint64_t now_ns, struct time_span *ret,
		     struct error *error)
{
	uint64_t civil_ns = 0;

	tzset();
	*ret = (struct time_span){ 0, TIME_SPAN_NO_END };
	if ((since && !parse_end(since, false, now_ns, &civil_ns, &ret->since_ns, error)) ||
	    (until && !parse_end(until, true, now_ns, &civil_ns, &ret->until_ns, error)))
		return false;
	/* 0 stands for no start at all. */
	ret->since_ns = MAX(ret->since_ns, since != NULL);
	return ret->since_ns <= ret->until_ns ||
	       error_set(error, "--until '%s' lies before --since '%s'", until, since);
}

struct time_span time_span_from_args(const struct ctl *ctl, const char *since, const char *until)
{
	struct time_span span;
	struct error error;

	if (!time_span_parse(since, until, clock_wall_ns(), &span, &error))
		usage_error(ctl, "%s", error.text);
	return span;
}
