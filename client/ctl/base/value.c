#include "ctl/base/value.h"

json_object *value_member(json_object *object, const char *name)
{
	json_object *member = NULL;

	json_object_object_get_ex(object, name, &member);
	return member;
}

json_object *value_at(json_object *object, const char *path)
{
	for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
		char name[64];

		snprintf(name, sizeof(name), "%.*s", (int)(dot - path), path);
		object = value_member(object, name);
	}
	return value_member(object, path);
}

const char *value_string(json_object *object, const char *path)
{
	json_object *value = value_at(object, path);

	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

uint64_t value_uint64(json_object *object, const char *path)
{
	json_object *value = value_at(object, path);

	return json_object_is_type(value, json_type_int) ? json_object_get_uint64(value) : 0;
}

double value_double(json_object *object, const char *path)
{
	return json_object_get_double(value_at(object, path));
}

size_t value_length(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *value_item(json_object *array, size_t index)
{
	return index < value_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

struct lh_entry *value_first_member(json_object *object)
{
	struct lh_table *members = json_object_get_object(object);

	return members ? members->head : NULL;
}

uint64_t value_total(json_object *object)
{
	uint64_t total = 0;

	MEMBERS_EACH(entry, object)
		if (json_object_is_type(MEMBER_VALUE(entry), json_type_int))
			total += json_object_get_uint64(MEMBER_VALUE(entry));
	return total;
}

const char *value_json(json_object *value)
{
	return must((void *)json_object_to_json_string_ext(
		value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
}

void value_set(json_object *object, const char *name, json_object *member)
{
	if (json_object_object_add(object, name, must(member)) < 0)
		must(NULL);
}

struct tpd_record value_as_record(const struct tpd_record *record, json_object *tree)
{
	struct tpd_record copy = *record;

	copy.json = value_json(tree);
	copy.length = strlen(copy.json);
	return copy;
}
