#include "ctl/base/output.h"

#include <stdio_ext.h>

#include "ctl/base/terminal.h"

static char buffer[64 * 1024];
static int write_errno;
static bool reported;

void output_init(void)
{
	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	setvbuf(stderr, NULL, _IOLBF, 0);
}

bool output_broken(void)
{
	if (!write_errno && ferror_unlocked(stdout))
		write_errno = errno ? errno : EIO;
	return write_errno;
}

void output_line(const char *json, size_t length, bool escape)
{
	/* Flush at the end of a line, so that a file never ends in half a record. */
	if (__fpending(stdout) + length >= sizeof(buffer))
		fflush_unlocked(stdout);
	if (output_broken())
		return;
	if (escape)
		terminal_write_json(stdout, json, length);
	else
		fwrite_unlocked(json, 1, length, stdout);
	putchar_unlocked('\n');
}

void output_json(json_object *tree)
{
	const char *json = value_json(tree);

	output_line(json, strlen(json), true);
}

int output_flush(void)
{
	fflush(stdout);
	if (!output_broken() || write_errno == EPIPE)
		return 0;
	if (!reported)
		fail("cannot write the output: %s", strerror(write_errno));
	reported = true;
	return EXIT_FAILURE;
}
