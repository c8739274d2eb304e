#include "server/request.h"

#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json_strict.h"
#include "base/suggest.h"

DEFINE_CLEANUP(struct json_tokener *, json_tokener_free);

/*
 * json-c's own limit on depth counts values and not brackets, and it cuts a name at a NUL. Its
 * check of UTF-8 lets overlong forms and surrogates through, so text is checked again on its way
 * out.
 */
static int scan(const char *line, size_t length, struct error *err)
{
	bool in_string = false;
	int depth = 0;

	for (size_t i = 0; i < length; i++) {
		char c = line[i];

		if (!c || (length - i >= 6 && memcmp(line + i, "\\u0000", 6) == 0))
			return error_set(err, EINVAL, "a request cannot hold a NUL character");
		if (c == '\\')
			i++;
		else if (c == '"')
			in_string = !in_string;
		else if (!in_string)
			depth += (c == '{' || c == '[') - (c == '}' || c == ']');
		if (depth > REQUEST_NESTING_MAX)
			return error_set(err, E2BIG,
					 "the request is nested deeper than the limit of %d",
					 REQUEST_NESTING_MAX);
	}
	return 0;
}

static int parse_json(const char *line, size_t length, struct json_object **ret, struct error *err)
{
	CLEANUP(json_tokener_freep)
	struct json_tokener *tokener = json_tokener_new_ex(REQUEST_NESTING_MAX + 1);

	if (!tokener)
		return error_no_memory(err);
	json_set_strict(tokener);
	*ret = json_tokener_parse_ex(tokener, line, (int)length);

	enum json_tokener_error error = json_tokener_get_error(tokener);

	if (error != json_tokener_success && error != json_tokener_continue)
		return error_set(err, EINVAL, "bad JSON at byte %zu: %s",
				 json_tokener_get_parse_end(tokener) + 1,
				 json_tokener_error_desc(error));
	if (!json_object_is_type(*ret, json_type_object))
		return error_set(err, EINVAL,
				 "a request is one JSON object on one line, such as "
				 "{\"method\":\"status\"}");
	return 0;
}

/* json-c clamps integers that are too large, and echoes whatever it took for a number. */
static int take_id(struct json_object *id, struct text *out, struct error *err)
{
	if (json_object_is_type(id, json_type_string))
		text_put_json(out, json_object_get_string(id));
	else if (json_object_is_type(id, json_type_int) && json_object_get_int64(id) != INT64_MIN &&
		 json_object_get_uint64(id) != UINT64_MAX)
		text_puts(out, json_object_to_json_string(id));
	else if (json_object_is_type(id, json_type_double) && isfinite(json_object_get_double(id)))
		text_printf(out, "%.17g", json_object_get_double(id));
	else if (id)
		return error_set(err, EINVAL, "id must be a string, or a number that fits 64 bits");
	return out->failed ? error_no_memory(err) : 0;
}

int request_parse(struct request *request, const char *line, size_t length, struct error *err)
{
	static const char *const members[] = { "method", "params", "id", NULL };
	int r;

	if ((r = scan(line, length, err)) < 0 ||
	    (r = parse_json(line, length, &request->root, err)) < 0 ||
	    (r = take_id(json_object_object_get(request->root, "id"), &request->id, err)) < 0 ||
	    (r = request_check_names(request->root, members, "member", err)) < 0)
		return r;

	struct json_object *method = json_object_object_get(request->root, "method");

	if (!json_object_is_type(method, json_type_string))
		return error_set(err, EINVAL, "the request needs a method, as a string");
	request->method = json_object_get_string(method);
	request->params = json_object_object_get(request->root, "params");
	if (request->params && !json_object_is_type(request->params, json_type_object))
		return error_set(err, EINVAL, "params must be an object");
	return 0;
}

void request_clear(struct request *request)
{
	json_object_put(request->root);
	text_clear(&request->id);
	*request = (struct request){ 0 };
}

int request_check_names(struct json_object *object, const char *const *names, const char *what,
			struct error *err)
{
	if (!object)
		return 0;
	json_object_object_foreach(object, given, value) {
		struct suggestion near = { .wanted = given };
		const char *const *name = names;

		(void)value;
		for (; *name && strcmp(*name, given) != 0; name++)
			suggest_offer(&near, *name);
		if (!*name)
			return error_set(err, EINVAL, "unknown %s '%.60s'%s", what, given,
					 suggest_hint(&near));
	}
	return 0;
}

int request_get_string(const struct request *request, const char *name, bool required,
		       const char **ret, struct error *err)
{
	struct json_object *value = json_object_object_get(request->params, name);

	*ret = json_object_get_string(value);
	if (json_object_is_type(value, json_type_string) || (!value && !required))
		return 0;
	return error_set(err, EINVAL, "%s needs %s, as a string", request->method, name);
}

int request_get_strings(const struct request *request, const char *name, struct strv *ret,
			struct error *err)
{
	struct json_object *value = json_object_object_get(request->params, name);
	bool is_array = json_object_is_type(value, json_type_array);
	size_t count = is_array ? json_object_array_length(value) : value != NULL;

	for (size_t i = 0; i < count; i++) {
		struct json_object *item = is_array ? json_object_array_get_idx(value, i) : value;

		if (!json_object_is_type(item, json_type_string))
			return error_set(err, EINVAL, "%s must be an array of strings", name);
		if (strv_add(ret, json_object_get_string(item)) < 0)
			return error_no_memory(err);
	}
	return 0;
}
