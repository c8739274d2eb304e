#include "elf/operand.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "elf/protocol.h"

#define OPERAND_MAX 255
#define REGISTER_MAX 7

static bool matches(const char *pattern, const char *text)
{
	return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* The kernel knows only whole registers, so it cannot fetch %ah. */
static bool name_x86_register(const char *text, char name[REGISTER_MAX + 1])
{
	if (matches("%r@([89]|1[0-5])?([dwb])", text))
		return sprintf(name, "%%r%ld", strtol(text + 2, NULL, 10));
	if (matches("%[re]@([a-d]x|[sd]i|[sb]p)", text))
		return sprintf(name, "%%%.2s", text + 2);
	if (matches("%@([sd]i|[sb]p)?(l)", text))
		return sprintf(name, "%%%.2s", text + 1);
	return matches("%[a-d][xl]", text) && sprintf(name, "%%%cx", text[1]);
}

static bool name_arm64_register(const char *text, char name[REGISTER_MAX + 1])
{
	if (matches("[xw]@([0-9]|[12][0-9]|30)", text))
		return sprintf(name, "%%x%ld", strtol(text + 1, NULL, 10));
	return strcmp(text, "sp") == 0 && sprintf(name, "%%sp");
}

static bool read_number(const char *text, int64_t *ret)
{
	char *end;

	*ret = (int64_t)strtoull(text, &end, 0);
	return end > text && !*end;
}

/* text is NAME, NAME+8 or 8+NAME. Two variables of one name cannot be told apart. */
static bool find_variable(const struct symbols *symbols, char *text, uint64_t *ret)
{
	const struct symbol *found = NULL;
	char *plus = strchr(text, '+');
	int64_t addend = 0;

	if (plus) {
		*plus++ = '\0';
		if (read_number(text, &addend))
			text = plus;
		else if (!read_number(plus, &addend))
			return false;
	}
	SYMBOLS_EACH(symbol, symbols) {
		if (symbol->type != STT_OBJECT || strcmp(symbol->name, text) != 0)
			continue;
		if (found && found->address != symbol->address)
			return false;
		found = symbol;
	}
	*ret = found ? found->address + addend : 0;
	return found;
}

/* %reg, $5, -8(%reg) or variable(%rip) */
static bool locate_x86(const struct operand_site *site, char *text, char *location)
{
	char *base = strchr(text, '('), name[REGISTER_MAX + 1];
	uint64_t address;
	int64_t number = 0;

	if (text[0] == '$')
		return read_number(text + 1, &number) && sprintf(location, "\\%+" PRId64, number);
	if (!matches("*[(]*[)]", text))
		return name_x86_register(text, location);
	*base++ = '\0';
	base[strlen(base) - 1] = '\0';
	/* Many kernels add the offset of the form @+OFFSET twice. %ip is the marker's own address.
	 */
	if (strcmp(base, "%rip") == 0)
		return find_variable(site->symbols, text, &address) &&
		       sprintf(location, "%+" PRId64 "(%%ip)", (int64_t)(address - site->address));
	return (!text[0] || read_number(text, &number)) && matches("%r*", base) &&
	       name_x86_register(base, name) && sprintf(location, "%+" PRId64 "(%s)", number, name);
}

/* x0, 5, [sp] or [sp, 16] */
static bool locate_arm64(char *text, char *location)
{
	char name[REGISTER_MAX + 1];
	int64_t number = 0;

	if (matches("[xw]zr", text) || read_number(text + (text[0] == '#'), &number))
		return sprintf(location, "\\%+" PRId64, number);
	if (!matches("\\[*\\]", text))
		return name_arm64_register(text, location);
	text[strlen(text) - 1] = '\0';

	char *distance = text + 1, *base = strsep(&distance, ",");

	return (!distance || read_number(distance + strspn(distance, " #"), &number)) &&
	       name_arm64_register(base, name) &&
	       sprintf(location, "%+" PRId64 "(%s)", number, name);
}

/* Floating-point arguments, whose sizes end in f, have no type in the kernel. */
static void put_one(const struct operand_site *site, char *text, struct text *out)
{
	char location[ELF_LOCATION_MAX + 1], *operand = strchr(text, '@');

	if (matches("?(-)[1248]@*", text) &&
	    (site->machine == EM_AARCH64 ? locate_arm64(operand + 1, location)
					 : locate_x86(site, operand + 1, location)))
		text_printf(out, " %.*s@%s", (int)(operand - text), text, location);
	else
		text_puts(out, " ?");
}

void operand_put_all(const struct operand_site *site, const char *arguments, struct text *out)
{
	for (int i = 0; i < ELF_ARGUMENTS_MAX && *(arguments += strspn(arguments, " ")); i++) {
		char text[OPERAND_MAX + 1] = "";
		size_t length = 0;

		for (bool in_brackets = false;
		     arguments[length] && (arguments[length] != ' ' || in_brackets); length++)
			if (strchr("[]()", arguments[length]))
				in_brackets = strchr("[(", arguments[length]);
		if (length <= OPERAND_MAX)
			memcpy(text, arguments, length);
		put_one(site, text, out);
		arguments += length;
	}
}
