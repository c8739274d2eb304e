#include "source/breakpoint.h"

#include <ctype.h>
#include <fnmatch.h>
#include <linux/hw_breakpoint.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

/* As in perf. */
#define DEFAULT_LENGTH HW_BREAKPOINT_LEN_4

/* Reads a number in C's notation, and moves past it. */
static bool take_number(const char **text, uint64_t *ret)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*ret = strtoull(*text, &end, 0);
	*text = end;
	return errno == 0;
}

/* A line is "ADDRESS TYPE NAME", and then perhaps a tab and the module. */
static int find_symbol(const char *kallsyms, const char *name, int length, uint64_t *ret,
		       struct error *err)
{
	CLEANUP(fclosep) FILE *file = fopen(kallsyms, "re");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;
	bool is_found = false;

	if (!file)
		return error_set(err, errno, "cannot read %s: %m; give the address", kallsyms);
	while (getline(&line, &capacity, file) > 0) {
		const char *symbol = strrchr(line, ' ');

		if (!symbol || strncmp(symbol + 1, name, length) != 0 ||
		    !strchr("\t\n", symbol[1 + length]))
			continue;

		uint64_t address = strtoull(line, NULL, 16);

		if (is_found && address != *ret)
			return error_set(err, EINVAL,
					 "the kernel has several symbols '%.*s'; take the address "
					 "of one from %s",
					 length, name, kallsyms);
		is_found = true;
		*ret = address;
	}
	if (!is_found)
		return error_set(err, ENOENT,
				 "the kernel has no symbol '%.*s'; %s lists variables only with "
				 "CONFIG_KALLSYMS_ALL, and an address begins with 0x",
				 length, name, kallsyms);
	if (!*ret)
		return error_set(err, EACCES,
				 "%s hides its addresses; the daemon needs CAP_SYSLOG, and "
				 "kernel.kptr_restrict below 2",
				 kallsyms);
	return 0;
}

static int take_access(const char **text, struct perf_event_attr *attr, struct error *err)
{
	size_t length = **text == ':' ? strspn(*text + 1, "rwx") : 0;

	attr->bp_type = length ? 0 : HW_BREAKPOINT_RW;
	for (const char *letter = *text + 1; letter <= *text + length; letter++)
		attr->bp_type |= *letter == 'r'   ? HW_BREAKPOINT_R
				 : *letter == 'w' ? HW_BREAKPOINT_W
						  : HW_BREAKPOINT_X;
	*text += length ? 1 + length : 0;
	if (attr->bp_type & HW_BREAKPOINT_X && attr->bp_type != HW_BREAKPOINT_X)
		return error_set(err, EINVAL,
				 "a breakpoint is on code (x) or on data (r, w), not on both");
	return 0;
}

static int refuse_syntax(struct error *err)
{
	return error_set(err, EINVAL,
			 "a breakpoint is mem:ADDRESS[/LENGTH][:rwx], such as mem:0x404040/8:w or "
			 "mem:jiffies:w");
}

int breakpoint_parse(const char *name, const char *kallsyms, struct perf_event_attr *attr,
		     const char **ret_rest, struct error *err)
{
	const char *symbol = name + strlen(BREAKPOINT_PREFIX), *at = symbol;
	uint64_t base = 0, offset = 0, length = 0;
	int symbol_length = isdigit((unsigned char)*at) ? 0 : (int)strcspn(at, "+/:"), r;

	attr->type = PERF_TYPE_BREAKPOINT;
	at += symbol_length;
	if (!symbol_length || *at == '+') {
		at += symbol_length > 0;
		if (!take_number(&at, &offset))
			return refuse_syntax(err);
	}
	if (*at == '/') {
		at++;
		if (!take_number(&at, &length) || !length || length > 8 || length & (length - 1))
			return error_set(err, EINVAL, "the length is 1, 2, 4 or 8 bytes");
	}
	if ((r = take_access(&at, attr, err)) < 0)
		return r;
	if (*at && fnmatch(":+([uk])", at, FNM_EXTMATCH) != 0)
		return refuse_syntax(err);
	if (symbol_length && (r = find_symbol(kallsyms, symbol, symbol_length, &base, err)) < 0)
		return r;
	attr->bp_addr = base + offset;
	attr->bp_len = length ?: attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : DEFAULT_LENGTH;
	if (attr->bp_type != HW_BREAKPOINT_X && attr->bp_addr % attr->bp_len)
		return error_set(err, EINVAL,
				 "the address is no multiple of the length, %llu; give a shorter "
				 "one, such as /1",
				 attr->bp_len);
	*ret_rest = at;
	return 0;
}
