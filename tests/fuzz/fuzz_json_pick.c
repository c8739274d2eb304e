/* The input is a runtime's file. Of any JSON that json-c can write, both must find the same. */
#include <json.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json_pick.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct json_pick picks[] = { { .path = "/id" }, { .path = "/a/b" }, { .path = "/names/0" } };

static bool is_keepable(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (text[i] < ' ' || text[i] > '~')
			return false;
	return length <= JSON_PICK_VALUE_MAX_BYTES;
}

static bool pick(const void *data, size_t size, const char *id)
{
	CLEANUP(fclosep) FILE *file = fmemopen((void *)data, size, "r");
	bool is_read = file && (id ? json_pick_element(file, id, picks, ARRAY_SIZE(picks))
				   : json_pick_object(file, picks, ARRAY_SIZE(picks)));

	for (size_t i = 0; file && i < ARRAY_SIZE(picks); i++)
		if (!is_keepable(picks[i].value, strlen(picks[i].value)) ||
		    (!is_read && picks[i].value[0]))
			abort();
	return is_read;
}

static void compare(struct json_object *tree)
{
	const char *text = json_object_to_json_string_ext(tree, JSON_C_TO_STRING_PRETTY);

	if (!pick(text, strlen(text), NULL))
		abort();
	for (size_t i = 0; i < ARRAY_SIZE(picks); i++) {
		struct json_object *value = NULL;
		bool is_wanted = json_pointer_get(tree, picks[i].path, &value) == 0 &&
				 json_object_is_type(value, json_type_string) &&
				 is_keepable(json_object_get_string(value),
					     json_object_get_string_len(value));

		if (strcmp(picks[i].value, is_wanted ? json_object_get_string(value) : "") != 0)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct json_tokener *tokener = json_tokener_new_ex(JSON_PICK_DEPTH_MAX);
	struct json_object *tree = json_tokener_parse_ex(tokener, (const char *)data, (int)size);

	pick(data, size, NULL);
	pick(data, size, "7");
	if (json_object_is_type(tree, json_type_object))
		compare(tree);
	json_object_put(tree);
	json_tokener_free(tokener);
	return 0;
}
