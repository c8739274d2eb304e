/*
 * How the daemon asks the helper where to put probes:
 *
 *	tracepointd-elf PROTOCOL functions|markers PATTERN <FILE
 *
 * The answer is one line, "error ERRNO MESSAGE", or else "go" or "native" on a line of its own and
 * then a line for each site. Sites of one name follow each other, and numbers are hexadecimal:
 *
 *	NAME OFFSET SEMAPHORE_OFFSET [ARGUMENT]...
 *
 * An argument is "?" if the kernel cannot fetch it, and otherwise SIZE@LOCATION. The size is in
 * bytes and negative for a signed type. The location is in the syntax of uprobe_events. A
 * function that follows the calling convention of C has no arguments listed.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#define ELF_HELPER "tracepointd-elf"
#define ELF_PROTOCOL "1"

#define ELF_NAME_MAX 768
#define ELF_ARGUMENTS_MAX 12
#define ELF_LOCATION_MAX 31
#define ELF_SITES_MAX 256 /* of one name */

/* Whether it can stand in an answer, and in the list of `event`, which commas and spaces divide. */
static inline bool elf_name_is_plain(const char *name)
{
	const unsigned char *at = (const unsigned char *)name;

	while (*at > ' ' && *at != ',' && *at != 0x7f)
		at++;
	return name[0] && !*at && strlen(name) <= ELF_NAME_MAX;
}
