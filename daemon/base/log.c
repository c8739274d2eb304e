#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/put.h"

#define MESSAGE_MAX 2048
#define REPEAT_NS (60 * NS_PER_S)

static const char *const level_names[] = {
	[LOG_ERR] = "error",
	[LOG_WARNING] = "warning",
	[LOG_INFO] = "info",
	[LOG_DEBUG] = "debug",
};

static int max_level = LOG_INFO;
static bool to_journal;

int log_set_level(const char *name)
{
	for (size_t level = 0; level < ARRAY_SIZE(level_names); level++) {
		if (level_names[level] && strcasecmp(name, level_names[level]) == 0) {
			max_level = (int)level;
			return 0;
		}
	}
	return -EINVAL;
}

void log_open(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	char ours[64];
	struct stat st;

	if (!stream || fstat(STDERR_FILENO, &st) < 0)
		return;
	snprintf(ours, sizeof(ours), "%llu:%llu", (unsigned long long)st.st_dev,
		 (unsigned long long)st.st_ino);
	to_journal = strcmp(stream, ours) == 0;
}

bool log_is_due(uint64_t *last_ns)
{
	uint64_t now_ns = clock_mono_ns();

	if (*last_ns && now_ns - *last_ns < REPEAT_NS)
		return false;
	*last_ns = now_ns;
	return true;
}

/* Messages quote config files and requests, which must not drive a terminal or forge a line. */
static void escape_controls(const char *text, char *out)
{
	for (const unsigned char *p = (const unsigned char *)text; *p; p++) {
		unsigned control = utf8_control(p, strnlen((const char *)p, 3));

		if (control)
			p += control < 0x800 ? 1 : 2;
		if (control > 0xff)
			out += sprintf(out, "\\u%04x", control);
		else if (control || *p < 0x20 || *p == 0x7f)
			out += sprintf(out, "\\x%02x", *p);
		else
			*out++ = (char)*p;
	}
	*out = '\0';
}

void log_about(int level, const char *subscription, const char *format, ...)
{
	char raw[MESSAGE_MAX], message[4 * MESSAGE_MAX];
	va_list arguments;

	if (level > max_level)
		return;
	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	escape_controls(raw, message);

	if (to_journal &&
	    sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d", level,
			    "SYSLOG_IDENTIFIER=tracepointd",
			    subscription ? "SUBSCRIPTION=%s" : NULL, subscription, NULL) >= 0)
		return;
	fprintf(stderr, "%s%s\n", level == LOG_WARNING ? "warning: " : "", message);
}
