#include "ctl/base/ctl.h"

#include <fnmatch.h>

#include "common/span.h"
#include "ctl/base/screen.h"

#define BOM "\xef\xbb\xbf"

int fail(const char *format, ...)
{
	char message[16384];

	VFORMAT(message, format);
	/* On a terminal, the message must follow the records before it, on the normal screen. */
	screen_leave();
	fflush(stdout);
	fputs("tracepointctl: ", stderr);
	for (char *rest = message, *line; (line = strsep(&rest, "\n"));) {
		terminal_puts(stderr, line);
		fputc('\n', stderr);
	}
	return EXIT_FAILURE;
}

bool error_set(struct error *error, const char *format, ...)
{
	VFORMAT(error->text, format);
	return false;
}

void *must(void *allocated)
{
	if (!allocated)
		exit(fail("out of memory"));
	return allocated;
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	char *text = xvasprintf(format, arguments);

	va_end(arguments);
	return text;
}

FILE *memstream_open(char **ret)
{
	static size_t unused_length;

	return must(open_memstream(ret, &unused_length));
}

char *trim_spaces(char *text)
{
	struct span rest = span_trim(span_of(text));

	text += rest.at - text;
	text[rest.length] = '\0';
	return text;
}

bool globs_select(char *const *globs, const char *name)
{
	for (char *const *glob = globs; *glob; glob++)
		if (fnmatch(*glob, name, 0) == 0)
			return true;
	return !*globs;
}

bool read_text_file(const char *path, size_t max_bytes, char **ret)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return false;

	char *text = must(malloc(max_bytes + 1));
	size_t size = fread(text, 1, max_bytes + 1, file);
	int code = ferror(file) ? errno : size > max_bytes ? EFBIG : 0;

	fclose(file);
	if (!code && memchr(text, '\0', size))
		code = EILSEQ;
	if (code) {
		free(text);
		errno = code;
		return false;
	}
	text[size] = '\0';
	if (starts_with(text, BOM))
		memmove(text, text + strlen(BOM), size - strlen(BOM) + 1);
	*ret = text;
	return true;
}
