#include "ctl/view/line.h"

#include "ctl/base/terminal.h"

#define WRAP_INDENT 4

void line_grow(struct line *line, size_t more)
{
	line->size = 2 * (line->length + more) + 256;
	line->data = must(realloc(line->data, line->size));
}

static void append_through(struct line *line, void (*write)(FILE *, const char *, size_t),
			   const char *text, size_t length)
{
	CLEANUP(freep) char *escaped = NULL;
	FILE *out = memstream_open(&escaped);

	write(out, text, length);
	fclose(out);
	line_puts(line, must(escaped));
}

enum {
	IS_PRINTABLE = 1,
	IS_WORD = 2
};

/* Returns the flags that every byte has. A backslash, which starts an escape, has none. */
static inline unsigned classify(const char *text, const char *end)
{
	static const unsigned char flags[256] = {
		[' '] = IS_PRINTABLE,
		['!'] = IS_PRINTABLE | IS_WORD,
		['"'] = IS_PRINTABLE,
		['#' ... '<'] = IS_PRINTABLE | IS_WORD,
		['='] = IS_PRINTABLE,
		['>' ... '['] = IS_PRINTABLE | IS_WORD,
		[']' ... '~'] = IS_PRINTABLE | IS_WORD,
	};
	unsigned all = IS_PRINTABLE | IS_WORD;

	while (text < end)
		all &= flags[(unsigned char)*text++];
	return all;
}

void line_escape(struct line *line, const char *text, size_t length)
{
	if (classify(text, text + length))
		line_append(line, text, length);
	else
		append_through(line, terminal_write, text, length);
}

void line_string_from(struct line *line, struct json_span string, size_t skip)
{
	const char *start = string.start + 1 + skip, *end = string.end - 1;
	unsigned flags = classify(start, end);

	if (flags & IS_WORD && start < end) {
		line_append(line, start, end - start);
	} else if (flags) {
		line_puts(line, "\"");
		line_append(line, start, string.end - start);
	} else {
		CLEANUP(freep) char *text = must(malloc(span_length(string)));
		int length = scan_string(string, text, span_length(string));

		if (length >= (int)skip)
			append_through(line, terminal_write_word, text + skip, length - skip);
	}
}

void line_value(struct line *line, struct json_span value)
{
	if (!value.start || *value.start == 'n')
		line_puts(line, "?");
	else if (*value.start == '"')
		line_string_from(line, value, 0);
	else
		line_escape(line, value.start, span_length(value));
}

void line_named(struct line *line, struct json_span name, struct json_span value)
{
	line_space(line);
	line_string_from(line, name, 0);
	line_puts(line, "=");
	line_value(line, value);
}

/* A word that is wider than the terminal stays whole, so that a path can be copied. */
static void write_wrapped(struct line *line, FILE *out)
{
	size_t column = 0;
	char before = '\n';

	for (char *word = line->data, *end; before; word = end + 1) {
		end = word + strcspn(word, "\t\n");

		char after = *end;

		*end = '\0';

		size_t width = classify(word, end) ? (size_t)(end - word) : terminal_width(word);

		if (before == '\t' && column + 1 + width > line->columns) {
			fprintf(out, "\n%*s", WRAP_INDENT, "");
			column = WRAP_INDENT;
		} else if (before == '\t') {
			putc_unlocked(' ', out);
			column++;
		}
		fwrite_unlocked(word, 1, end - word, out);
		column = after == '\n' ? 0 : column + width;
		if (after != '\t')
			putc_unlocked('\n', out);
		before = after;
	}
}

void line_flush(struct line *line, FILE *out)
{
	line_append(line, line->columns ? "" : "\n", 1);
	if (line->columns)
		write_wrapped(line, out);
	else
		fwrite_unlocked(line->data, 1, line->length, out);
	line->length = 0;
}
