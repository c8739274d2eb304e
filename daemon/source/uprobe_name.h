/* Takes apart uprobe:FILE:FUNCTION, uretprobe:FILE:FUNCTION and usdt:FILE:[PROVIDER:]MARKER. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

#define UPROBE_PREFIX "uprobe:"
#define URETPROBE_PREFIX "uretprobe:"
#define USDT_PREFIX "usdt:"

struct uprobe_name {
	const char *prefix; /* one of the three */
	bool is_return, is_marker;
	char file[PATH_MAX];
	const char *target; /* the function or the marker; it points into the text */
};

/* Returns the prefix that text starts with, or NULL. */
const char *uprobe_name_prefix(const char *text);

/* text must have one of the prefixes. */
int uprobe_name_parse(const char *text, struct uprobe_name *ret, struct error *err);
