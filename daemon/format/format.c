/*
 * A field is understood in three steps: its declaration gives the layout and a first type, the
 * print line refines that, and conventions name what the kernel prints as a bare number.
 */
#include "format/format.h"

#include "base/cleanup.h"
#include "format/bits.h"
#include "format/c_type.h"
#include "format/conventions.h"

/* A perf record's size is a 16-bit number. */
#define RECORD_BYTES_MAX 65535
#define NAME_BYTES_MAX 255

DEFINE_CLEANUP(struct event_format *, event_format_free);

/* The parts of "__data_loc char[] name" or of "u8 name[6]". */
struct declaration {
	struct span type, name, bounds;
};

static bool split_declaration(struct span text, struct declaration *ret)
{
	const char *end = text.at + text.length, *name_end = end;

	while (name_end > text.at && name_end[-1] == ']') {
		int depth = 0;

		do {
			name_end--;
			depth += (*name_end == ']') - (*name_end == '[');
		} while (depth && name_end > text.at);
	}
	const char *name = name_end;

	while (name > text.at && is_word_character(name[-1]))
		name--;
	ret->type = span_trim(span_between(text.at, name));
	ret->name = span_between(name, name_end);
	ret->bounds = span_between(name_end, end);
	return ret->type.length && ret->name.length && ret->name.length <= NAME_BYTES_MAX &&
	       value_names_is_plain(text.at, text.length);
}

/* Reads "key:123;" and moves past it. */
static bool read_attribute(const char **at, const char *key, uint32_t max, uint32_t *ret)
{
	char *end;

	if (!skip_token(at, key) || !isdigit((unsigned char)*skip_spaces(*at)))
		return false;
	unsigned long long value = strtoull(*at, &end, 10);

	*at = end + (*end == ';');
	*ret = value;
	return value <= max;
}

static void classify_scalar(struct field *field, struct c_type type)
{
	field->type = type.is_pointer ? FIELD_POINTER
		      : type.is_bool  ? FIELD_BOOLEAN
				      : FIELD_INTEGER;
	field->width = field->size;
	field->is_signed = field->kernel_signed && !type.is_pointer;

	/*
	 * A signed int stored in eight unsigned bytes is a raw register, like a system call
	 * argument.
	 */
	if (type.width == 4 && field->size == 8 && !field->kernel_signed && type.is_signed)
		field->is_argument = true;
	if (field->is_argument && type.known) {
		field->is_signed = type.is_signed;
		if (type.width && type.width < field->size)
			field->width = type.width;
	}
}

static void classify_array(struct field *field, struct c_type type, struct span bounds)
{
	char *end = NULL;
	unsigned long count = bounds.length ? strtoul(bounds.at + 1, &end, 10) : 0;
	bool counted = count && end == bounds.at + bounds.length - 1 && field->size % count == 0;

	field->type = type.is_char ? FIELD_STRING : FIELD_ARRAY;
	field->element = type.is_pointer ? FIELD_POINTER
			 : type.is_bool  ? FIELD_BOOLEAN
					 : FIELD_INTEGER;
	field->is_signed = type.known ? type.is_signed : field->kernel_signed;
	if (type.width)
		field->width = type.width;
	else if (counted && bits_is_width(field->size / count))
		field->width = field->size / count;
	else
		field->width = type.known ? sizeof(long) : 1;
}

static void classify(struct field *field, const struct declaration *declaration)
{
	const char *type = declaration->type.at, *end = type + declaration->type.length;
	bool data_loc = skip_token(&type, "__data_loc"), rel_loc = skip_token(&type, "__rel_loc");
	const char *bracket = memchr(type, '[', MAX(end - type, 0));
	struct c_type c_type = c_type_of(span_between(type, bracket ? bracket : MAX(end, type)));
	bool dynamic = data_loc || rel_loc, array = bracket || declaration->bounds.length;

	if (dynamic && field->size == 4)
		field->storage = data_loc ? STORED_DATA_LOC : STORED_REL_LOC;
	else if (field->size == 0)
		field->storage = STORED_TAIL;

	if (field->storage != STORED_FIXED || (array && !dynamic))
		classify_array(field, c_type, declaration->bounds);
	else if (!dynamic && bits_is_width(field->size))
		classify_scalar(field, c_type);
	else /* A struct or an unknown type is published as bytes. */
		classify_array(field, c_type_of(span_of("u8")), span_of(""));
}

/* If two fields have the same name, the later replaces the earlier, as in the kernel's filters. */
static struct field *make_field(struct event_format *format, struct span name)
{
	for (size_t i = 0; i < format->field_count; i++) {
		struct field *field = &format->fields[i];

		if (span_is(name, field->name)) {
			free(field->name);
			free(field->c_type);
			return field;
		}
	}
	struct field *fields =
		reallocarray(format->fields, format->field_count + 1, sizeof(*fields));
	if (!fields)
		return NULL;
	format->fields = fields;
	return &fields[format->field_count++];
}

/* Removes each __attribute__((...)), which a kernel built with clang has for __user and the like.
 */
static void remove_attributes(char *declaration)
{
	for (char *start; (start = strstr(declaration, "__attribute__(("));) {
		const char *end = strchr(start, '(');
		int depth = 0;

		do
			depth += (*end == '(') - (*end == ')');
		while (*++end && depth);
		end += *end == ' ';
		memmove(start, end, strlen(end) + 1);
	}
}

static int add_field(struct event_format *format, const char *line)
{
	const char *at = line + strcspn(line, ";\n");
	CLEANUP(freep) char *declaration = strndup(line, at - line);
	struct declaration parts;
	uint32_t offset, size, is_signed = 0;

	if (!declaration)
		return -ENOMEM;
	remove_attributes(declaration);
	if (*at++ != ';' || !split_declaration(span_trim(span_of(declaration)), &parts) ||
	    !read_attribute(&at, "offset:", RECORD_BYTES_MAX, &offset) ||
	    !read_attribute(&at, "size:", RECORD_BYTES_MAX, &size))
		return -EBADMSG;
	read_attribute(&at, "signed:", 1, &is_signed);

	struct field *field = make_field(format, parts.name);
	if (!field)
		return -ENOMEM;
	*field = (struct field){
		.name = strndup(parts.name.at, parts.name.length),
		.c_type = calloc(parts.type.length + parts.bounds.length + 1, 1),
		.offset = offset,
		.size = size,
		.kernel_signed = is_signed,
	};
	if (!field->name || !field->c_type)
		return -ENOMEM;
	memcpy(mempcpy(field->c_type, parts.type.at, parts.type.length), parts.bounds.at,
	       parts.bounds.length);
	field->is_argument = conventions_is_argument(format, field);
	classify(field, &parts);
	return 0;
}

/* Reads up to the print line, and leaves *text at that line's first quote or at the end. */
static int parse_lines(struct event_format *format, const char **text, struct error *err)
{
	bool has_id = false;

	for (; **text && !skip_token(text, "print fmt:"); *text = strchrnul(*text, '\n')) {
		const char *line = *text;

		if (starts_with(line, "ID:"))
			has_id = read_attribute(&line, "ID:", UINT32_MAX, &format->id);
		if (!skip_token(&line, "field:"))
			continue;
		if (format->field_count == FORMAT_FIELDS_MAX)
			return error_set(err, EBADMSG, "it has more than %d fields",
					 FORMAT_FIELDS_MAX);
		int r = add_field(format, line);
		if (r == -ENOMEM)
			return error_no_memory(err);
		if (r < 0)
			return error_set(err, r, "field %zu is malformed", format->field_count + 1);
	}
	if (!has_id || !format->field_count)
		return error_set(err, EBADMSG, "it has no %s", has_id ? "fields" : "ID line");
	return 0;
}

int format_parse(const char *name, const char *text, struct event_format **ret, struct error *err)
{
	return format_parse_with(name, text, NULL, ret, err);
}

int format_parse_with(const char *name, const char *text, enumerator_finder *find_enumerator,
		      struct event_format **ret, struct error *err)
{
	CLEANUP(event_format_freep) struct event_format *format = calloc(1, sizeof(*format));

	if (!format)
		return error_no_memory(err);
	format->name = strdup(name);
	if (!format->name)
		return error_no_memory(err);

	int r = parse_lines(format, &text, err);
	if (r < 0)
		return error_prefix(err, r, "cannot understand the format of %s: ", name);
	if (print_line_apply(format, text, find_enumerator) < 0)
		return error_no_memory(err);
	conventions_apply(format);
	format->common_flags = event_format_field(format, "common_flags", NULL);
	*ret = TAKE(format);
	return 0;
}

bool format_needs_constants(const struct event_format *format)
{
	for (size_t i = 0; i < format->field_count; i++)
		if (format->fields[i].names.kind == NAMES_CONSTANT)
			return true;
	return false;
}

/* A line reads: 0xffffffff82825f24 : "text", with \n, \t and \" escaped and nothing else. */
static int add_constant(struct value_names *names, const char *line)
{
	char string[VALUE_NAMES_NAME_MAX], *number_end;
	uint64_t address = strtoull(line, &number_end, 16);
	const char *at = number_end;
	size_t length = 0;

	if (!address || !skip_token(&at, ": \"") || value_names_find(names, address))
		return 0;
	for (const char *end = strchrnul(at, '\n') - 1; at < end; at++) {
		char c = *at;

		if (length == sizeof(string))
			return 0;
		if (c == '\\' && at + 1 < end && strchr("nt\"", at[1])) {
			at++;
			c = *at == 'n' ? '\n' : *at == 't' ? '\t' : '"';
		}
		string[length++] = c;
	}
	return value_names_add(names, address, string, length);
}

int format_add_constants(struct event_format *format, const char *printk_formats)
{
	for (size_t i = 0; i < format->field_count; i++) {
		struct value_names *names = &format->fields[i].names;

		if (names->kind != NAMES_CONSTANT)
			continue;
		for (const char *line = printk_formats; *line;
		     line = skip_spaces(strchrnul(line, '\n')))
			if (add_constant(names, line) < 0)
				return -ENOMEM;
	}
	return 0;
}
