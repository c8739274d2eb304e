/* Parses the text of `fetch`. */
#pragma once

#include "fetch/plan.h"

struct item {
	struct span text, name;
	struct value value;
	int (*output)(struct compiler *compiler, struct value *value, struct output *output);
};

/* Parses the item at *at, and moves past it and its comma. item->text is set even on failure. */
int parse_item(struct compiler *compiler, const char **at, struct item *item);
