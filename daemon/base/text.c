#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/put.h"

char *text_reserve(struct text *text, size_t size)
{
	if (text->failed)
		return NULL;
	if (text->capacity - text->length <= size) {
		size_t capacity = MAX(text->length + size + 1, 2 * text->capacity);
		char *data = realloc(text->data, capacity);

		if (!data) {
			text->failed = true;
			return NULL;
		}
		data[text->length] = '\0';
		text->data = data;
		text->capacity = capacity;
	}
	return text->data + text->length;
}

void text_commit(struct text *text, char *end)
{
	*end = '\0';
	text->length = end - text->data;
}

void text_append(struct text *text, const void *data, size_t size)
{
	char *out = text_reserve(text, size);

	if (out && size)
		text_commit(text, put_bytes(out, data, size));
}

void text_puts(struct text *text, const char *string)
{
	text_append(text, string, strlen(string));
}

void text_printf(struct text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);

	char *out = length < 0 ? NULL : text_reserve(text, length);
	if (!out) {
		text->failed = true;
		return;
	}
	va_start(arguments, format);
	vsnprintf(out, (size_t)length + 1, format, arguments);
	va_end(arguments);
	text->length += length;
}

void text_put_json(struct text *text, const char *string)
{
	size_t length = strlen(string);
	char *out = text_reserve(text, PUT_STRING_MAX(length));

	if (out)
		text_commit(text, put_string(out, string, length, NULL));
}

void text_separate(struct text *text)
{
	if (text->length && !strchr("{[", text->data[text->length - 1]))
		text_puts(text, ",");
}

void text_reset(struct text *text)
{
	text->failed = false;
	if (text->data)
		text_commit(text, text->data);
}

void text_clear(struct text *text)
{
	free(text->data);
	*text = (struct text){ 0 };
}
