/*
 * Pairs each conversion of the print line (%s, %pI4 and so on) with its argument. An argument is
 * used only if it depends on a single field. Any other is ignored, so that no text is a guess.
 */
#include "format/print_line.h"

#include "base/cleanup.h"
#include "format/bits.h"
#include "format/c_type.h"
#include "format/expr.h"

/* The bits of a field that an expression of the form ((±field) >> shift) & mask selects. */
struct field_bits {
	struct field *field;
	uint64_t mask;
	unsigned shift;
	bool negated;
	bool is_exponent; /* the expression is 1 << field instead */
};

static struct field *field_named(struct event_format *format, struct span name)
{
	for (size_t i = 0; i < format->field_count; i++)
		if (span_is(name, format->fields[i].name))
			return &format->fields[i];
	return NULL;
}

static const struct expr *without_casts(const struct expr *expr)
{
	while (expr->kind == EXPR_CAST)
		expr = expr->first;
	return expr;
}

static bool calls(const struct expr *expr, const char *prefix)
{
	return expr->kind == EXPR_CALL && starts_with(expr->text.at, prefix);
}

/* The field of REC->name, &REC->name or __get_something(name). */
static struct field *whole_field(struct event_format *format, const struct expr *expr)
{
	expr = without_casts(expr);
	if (expr_is(expr, EXPR_UNARY, "&"))
		expr = expr->first;
	if (calls(expr, "__get_") && !memmem(expr->text.at, expr->text.length, "_len", 4))
		return field_named(format, expr->first->text);
	return expr->kind == EXPR_FIELD ? field_named(format, expr->text) : NULL;
}

static bool is_whole(const struct field_bits *bits)
{
	return bits->mask == UINT64_MAX && !bits->negated && !bits->is_exponent;
}

static bool find_field_bits(struct event_format *format, const struct expr *expr,
			    struct field_bits *ret)
{
	uint64_t constant;

	expr = without_casts(expr);
	if (expr->kind == EXPR_FIELD) {
		*ret = (struct field_bits){ field_named(format, expr->text), .mask = UINT64_MAX };
		return ret->field && ret->field->type == FIELD_INTEGER;
	}
	if (expr_is(expr, EXPR_UNARY, "-")) {
		if (!find_field_bits(format, expr->first, ret) || !is_whole(ret))
			return false;
		ret->negated = true;
		return true;
	}
	if (expr_is(expr, EXPR_BINARY, "<<")) {
		if (!find_field_bits(format, expr->first->next, ret) || !is_whole(ret))
			return false;
		ret->is_exponent = true;
		return expr_evaluate(expr->first, NULL, &constant) && constant == 1;
	}
	if (expr->kind != EXPR_BINARY || !find_field_bits(format, expr->first, ret) ||
	    ret->negated || ret->is_exponent || !expr_evaluate(expr->first->next, NULL, &constant))
		return false;
	if (span_is(expr->text, "&")) {
		ret->mask &= constant << ret->shift;
		return true;
	}
	if (!span_is(expr->text, ">>") || constant >= 64 - ret->shift)
		return false;
	ret->shift += constant;
	ret->mask &= UINT64_MAX << ret->shift;
	return true;
}

/* Follows ?: for a field's value. Returns NULL if a condition depends on something else. */
static const struct expr *branch_taken(const struct expr *expr, const struct field *field,
				       uint64_t value)
{
	const struct expr_binding binding = { field->name, value };
	uint64_t condition;

	while (expr->kind == EXPR_CHOICE) {
		if (!expr_evaluate(expr->first, &binding, &condition))
			return NULL;
		expr = condition ? expr->first->next : expr->first->next->next;
	}
	return expr;
}

static const struct expr *find_table(const struct expr *expr)
{
	if (expr->kind == EXPR_CHOICE) {
		const struct expr *table = find_table(expr->first->next);

		return table ? table : find_table(expr->first->next->next);
	}
	return calls(expr, "__print_symbolic") || calls(expr, "__print_flags") ? expr : NULL;
}

/* Joins adjacent literals, as in "KVM_EXIT_" "IO". A placeholder such as "-" is no name. */
static int add_label(struct value_names *names, uint64_t value, const struct expr *string)
{
	char joined[VALUE_NAMES_NAME_MAX];
	bool inside = true, has_word = false;
	size_t length = 0;

	if (!string || string->kind != EXPR_STRING || string->text.length > sizeof(joined))
		return 0;
	for (size_t i = 0; i < string->text.length; i++) {
		char c = string->text.at[i];

		if (c == '"')
			inside = !inside;
		else if (inside)
			joined[length++] = c;
		has_word |= is_word_character(c);
	}
	struct span name = span_trim((struct span){ joined, length });

	if (!has_word || !value_names_is_plain(name.at, name.length))
		return 0;
	return value_names_add(names, value, name.at, name.length);
}

static bool copy_affix(char affix[VALUE_NAMES_AFFIX_MAX + 1], const struct expr *string)
{
	if (!string || string->kind != EXPR_STRING || string->text.length > VALUE_NAMES_AFFIX_MAX ||
	    !value_names_is_plain(string->text.at, string->text.length))
		return false;
	*(char *)mempcpy(affix, string->text.at, string->text.length) = '\0';
	return true;
}

/* The value that the field has when a table's entry applies. */
static bool entry_value(const struct expr *entry, const struct field_bits *bits, uint64_t *ret)
{
	const struct field *field = bits->field;
	uint64_t value;

	if (entry->kind != EXPR_BRACES || !expr_evaluate(entry->first, NULL, &value))
		return false;
	if (bits->is_exponent && __builtin_popcountll(value) != 1)
		return false;
	if (bits->is_exponent)
		value = __builtin_ctzll(value);
	value = bits->negated ? -value : value << bits->shift;
	*ret = bits_cut(value, field->width, field->is_signed);
	return (value & ~bits->mask) == 0 && (value == bits_cut(value, field->width, false) ||
					      value == bits_cut(value, field->width, true));
}

static int fill_value_names(struct value_names *names, const struct expr *argument,
			    const struct expr *table, const struct field_bits *bits)
{
	/* In `x ? table : "none"`, the string names zero. */
	int r = add_label(names, 0, branch_taken(argument, bits->field, 0));

	for (const struct expr *entry = table->first->next; entry && r >= 0; entry = entry->next) {
		uint64_t value;

		if (entry_value(entry, bits, &value) &&
		    branch_taken(argument, bits->field, value) == table)
			r = add_label(names, value & names->mask, entry->first->next);
	}
	return r;
}

static int learn_table(struct event_format *format, const struct expr *argument,
		       const struct expr *table)
{
	CLEANUP(value_names_clear) struct value_names names = { .kind = NAMES_ENUM };
	struct field_bits bits;

	if (!find_field_bits(format, table->first, &bits))
		return 0;
	struct field *field = bits.field;

	/* If a field has several tables, the first is used, unless a later one covers all bits. */
	if (field->names.kind != NAMES_NONE && bits.mask != UINT64_MAX)
		return 0;
	names.mask = bits.mask;
	if (calls(table, "__print_flags") && !bits.is_exponent) {
		names.kind = NAMES_FLAGS;
		names.no_flags = names.mask &= bits_mask(field->width);
		if (!copy_affix(names.separator, table->first->next))
			strcpy(names.separator, "|");
	}
	int r = fill_value_names(&names, argument, table, &bits);

	if (r >= 0 && names.count && (!field->names.count || field->names.mask != names.mask)) {
		value_names_clear(&field->names);
		field->names = names;
		names = (struct value_names){ 0 };
	}
	return r;
}

/* Handles `x & BIT ? "+" : ""`, where the field's table of flags does not cover BIT. */
static void learn_suffix(struct event_format *format, const struct expr *choice)
{
	const struct expr *yes = choice->first->next;
	struct field_bits bits;

	if (!find_field_bits(format, choice->first, &bits) || !expr_is(yes->next, EXPR_STRING, ""))
		return;
	struct value_names *names = &bits.field->names;

	if (names->kind == NAMES_FLAGS && !names->suffix_mask && !(names->mask & bits.mask) &&
	    copy_affix(names->suffix, yes))
		names->suffix_mask = bits.mask;
}

static void make_array(struct field *field, unsigned width)
{
	field->type = FIELD_ARRAY;
	field->element = FIELD_INTEGER;
	field->width = width;
}

/* Helpers such as __print_hex() show that an array of char is not a string. */
static void learn_array(struct event_format *format, const struct expr *call)
{
	const struct expr *last = call->first;
	struct field *field = last->kind == EXPR_NAME ? field_named(format, last->text)
						      : whole_field(format, last);
	uint64_t width;

	if (!field || (field->type != FIELD_STRING && field->type != FIELD_ARRAY))
		return;
	while (last->next)
		last = last->next;
	if (calls(call, "__print_hex")) {
		make_array(field, field->width);
	} else if (calls(call, "__print_array") || calls(call, "__print_dynamic_array")) {
		bool stated = expr_evaluate(last, NULL, &width) && bits_is_width(width);

		make_array(field, stated ? width : field->width);
	} else if (memmem(call->text.at, call->text.length, "mask", 4) && calls(call, "__get_")) {
		make_array(field, sizeof(long));
		field->names.kind = NAMES_CPUS;
	} else if (calls(call, "__get_") && field->width == 1) {
		field->type = FIELD_STRING;
	}
}

static int learn_string(struct event_format *format, const struct expr *argument)
{
	const struct expr *table = find_table(argument);
	struct field *field = whole_field(format, argument);

	if (table)
		return learn_table(format, argument, table);
	if (argument->kind == EXPR_CHOICE)
		learn_suffix(format, argument);
	else if (argument->kind == EXPR_CALL)
		learn_array(format, argument);
	else if (field && field->type == FIELD_ARRAY && field->width == 1)
		field->type = FIELD_STRING;
	return 0;
}

/* extension is what follows %p. */
static void learn_pointer(struct field *field, const struct expr *argument, const char *extension)
{
	static const struct {
		const char *extension;
		enum address_kind kind;
		uint32_t size;
	} addresses[] = {
		{ "I4", ADDRESS_IPV4, 4 },   { "i4", ADDRESS_IPV4, 4 },
		{ "I6", ADDRESS_IPV6, 16 },  { "i6", ADDRESS_IPV6, 16 },
		{ "IS", ADDRESS_SOCKET, 2 }, { "iS", ADDRESS_SOCKET, 2 },
		{ "M", ADDRESS_MAC, 6 },     { "m", ADDRESS_MAC, 6 },
		{ "Ul", ADDRESS_GUID, 16 },  { "UL", ADDRESS_GUID, 16 },
		{ "U", ADDRESS_UUID, 16 },
	};

	if (field_is_number(field) && !expr_is(without_casts(argument), EXPR_UNARY, "&")) {
		/* What is printed with %p and no cast is a pointer, whatever its typedef. */
		if (argument->kind == EXPR_FIELD && !c_type_of(span_of(field->c_type)).known)
			field->type = FIELD_POINTER;
		if (*extension && strchr("SsFfB", *extension) && field->names.kind == NAMES_NONE)
			field->names.kind = NAMES_SYMBOL;
		return;
	}
	if (*extension == 'h' && field->type == FIELD_STRING)
		make_array(field, 1);
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		if (!starts_with(extension, addresses[i].extension) ||
		    (field->storage == STORED_FIXED && field->size < addresses[i].size))
			continue;
		field->type = FIELD_ADDRESS;
		field->address = addresses[i].kind;
		value_names_clear(&field->names);
		return;
	}
}

/* Recognises a device number, which is printed as MAJOR(x) followed by MINOR(x). */
static void learn_device(struct event_format *format, const struct expr *argument)
{
	struct field_bits major, minor;

	if (argument->next && find_field_bits(format, argument, &major) &&
	    find_field_bits(format, argument->next, &minor) && major.field == minor.field &&
	    major.shift == DEVICE_MINOR_BITS && minor.mask == (1U << DEVICE_MINOR_BITS) - 1 &&
	    major.field->names.kind == NAMES_NONE)
		major.field->names.kind = NAMES_DEVICE;
}

static int learn(struct event_format *format, const char *conversion, const struct expr *argument)
{
	struct field *field = whole_field(format, argument);

	if (*conversion == 's')
		return learn_string(format, argument);
	if (*conversion != 'p')
		learn_device(format, argument);
	else if (field)
		learn_pointer(field, argument, conversion + 1);
	return 0;
}

static void resolve_names(const char *event, struct expr *expr, enumerator_finder *find_enumerator)
{
	if (expr->kind == EXPR_NAME && !span_is(expr->text, "NULL") &&
	    !expr_evaluate(expr, NULL, &expr->number) &&
	    find_enumerator(event, expr->text, &expr->number))
		expr->kind = EXPR_NUMBER;
	for (struct expr *operand = expr->first; operand; operand = operand->next)
		resolve_names(event, operand, find_enumerator);
}

int print_line_apply(struct event_format *format, const char *line,
		     enumerator_finder *find_enumerator)
{
	CLEANUP(expr_pool_clear) struct expr_pool pool = { 0 };
	const struct expr *string = expr_parse_list(&pool, line);

	if (!string)
		return -ENOMEM;
	if (string->kind != EXPR_STRING)
		return 0;
	for (const struct expr *entry = pool.newest; entry && find_enumerator; entry = entry->older)
		if (entry->kind == EXPR_BRACES && entry->first)
			resolve_names(format->name, entry->first, find_enumerator);

	const struct expr *argument = string->next;
	const char *at = string->text.at, *end = at + string->text.length;

	while (argument && at < end) {
		if (*at++ != '%')
			continue;
		for (; at < end && strchr("-+ #.*0123456789hlLzZtj", *at); at++)
			if (*at == '*' && argument)
				argument = argument->next;
		if (argument && at < end && *at != '%') {
			if (learn(format, at, argument) < 0)
				return -ENOMEM;
			argument = argument->next;
		}
		at++;
	}
	return 0;
}
