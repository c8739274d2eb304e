#pragma once

#include <json.h>
#include <stdbool.h>

/* The strict mode of json-c 0.18, which Debian 13 has, refuses every character outside ASCII. */
static inline void json_set_strict(struct json_tokener *tokener)
{
	bool can_be_strict = json_c_version_num() >> 8 != 18;

	json_tokener_set_flags(tokener, JSON_TOKENER_VALIDATE_UTF8 |
						(can_be_strict ? JSON_TOKENER_STRICT : 0));
}
