/*
 * Reads json-c trees of any shape without failing: records come from files too. What is absent or
 * of the wrong type reads as NULL, "", 0 or empty. A path is member names joined by dots.
 */
#pragma once

#include <json-c/json.h>

#include "ctl/base/ctl.h"

static inline void value_putp(json_object **value)
{
	json_object_put(*value);
}

/* Declares a tree that is released at the end of its scope. */
#define OWNED CLEANUP(value_putp) json_object

json_object *value_member(json_object *object, const char *name);
json_object *value_at(json_object *object, const char *path);
const char *value_string(json_object *object, const char *path);
uint64_t value_uint64(json_object *object, const char *path);
double value_double(json_object *object, const char *path);

size_t value_length(json_object *array);
json_object *value_item(json_object *array, size_t index);
struct lh_entry *value_first_member(json_object *object);
#define value_count_members(object)                                                                \
	(value_first_member(object) ? json_object_object_length(object) : 0)

/* Adds up the members of an object, such as the losses by reason. */
uint64_t value_total(json_object *object);

/* Compact JSON, valid until the tree changes or this is called on it again. */
const char *value_json(json_object *value);

/* Gives object a member, which it then owns. */
void value_set(json_object *object, const char *name, json_object *member);
#define value_set_string(object, name, text) value_set(object, name, json_object_new_string(text))
#define value_set_uint64(object, name, n) value_set(object, name, json_object_new_uint64(n))

/* Returns a copy of record whose text is that of tree, and stays valid as value_json()'s does. */
struct tpd_record value_as_record(const struct tpd_record *record, json_object *tree);

/* Visits the members of an object; use MEMBER_NAME() and MEMBER_VALUE() on `entry`. */
#define MEMBERS_EACH(entry, object)                                                                \
	for (struct lh_entry * (entry) = value_first_member(object); (entry);                      \
	     (entry) = (entry)->next)
#define MEMBER_NAME(entry) ((const char *)lh_entry_k(entry))
#define MEMBER_VALUE(entry) ((json_object *)lh_entry_v(entry))
