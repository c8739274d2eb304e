/*
 * Takes a few names out of a JSON file that may be large, and may hold secrets. It reads the file
 * as a stream and keeps nothing else, where json-c would copy all of it into a tree.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/util.h"

#define JSON_PICK_FILE_MAX_BYTES (16 * MIB)
#define JSON_PICK_VALUE_MAX_BYTES KIB
#define JSON_PICK_DEPTH_MAX 32

struct json_pick {
	const char *path; /* keys and indexes, as in "/names/0"; or NULL, which matches nothing */
	/* Empty unless the path leads to a string of printable ASCII that fits. */
	char value[JSON_PICK_VALUE_MAX_BYTES + 1];
};

/* Returns false, with every value empty, if the file is cut short, malformed or past a limit. */
bool json_pick_object(FILE *file, struct json_pick *picks, size_t count);

/* The same for the first element of an array in which the first pick has the value `id`. */
bool json_pick_element(FILE *file, const char *id, struct json_pick *picks, size_t count);
