#include "server/trace_params.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

static int get_text(const char *key, struct json_object *value, const char **ret, struct error *err)
{
	if (!value || json_object_is_type(value, json_type_object) ||
	    json_object_is_type(value, json_type_array))
		return error_set(err, EINVAL,
				 "%.60s must be a string, a number or an array of them", key);
	*ret = json_object_get_string(value);
	return 0;
}

/* An array is a list, as if it had commas. `redact` and `fetch` hold commas of their own. */
static int set_key(struct spec *spec, const char *key, struct json_object *value, struct error *err)
{
	CLEANUP(text_clear) struct text joined = { 0 };
	bool is_array = json_object_is_type(value, json_type_array);
	bool repeats = strcasecmp(key, "redact") == 0 || strcasecmp(key, "fetch") == 0;
	size_t count = is_array ? json_object_array_length(value) : 1;
	const char *text = "";
	int r = 0;

	for (size_t i = 0; i < count && r == 0; i++) {
		r = get_text(key, is_array ? json_object_array_get_idx(value, i) : value, &text,
			     err);
		if (r == 0 && repeats)
			r = spec_set(spec, key, text, 0, err);
		text_printf(&joined, "%s%s", i ? ", " : "", text);
	}
	if (r < 0 || repeats)
		return r;
	return joined.failed ? error_no_memory(err)
			     : spec_set(spec, key, joined.data ?: "", 0, err);
}

static bool is_key(const char *name, struct json_object *value)
{
	return value && strcmp(name, "config") != 0;
}

static int apply(struct json_object *params, struct spec *spec, struct error *err)
{
	int r = 0;

	/* Its lines are in no file, and a parameter has none at all. */
	free(TAKE(spec->file));
	if (params) {
		json_object_object_foreach(params, old, old_value)
			if (is_key(old, old_value))
				spec_unset(spec, old);
		json_object_object_foreach(params, key, value)
			if (r == 0 && is_key(key, value))
				r = set_key(spec, key, value, err);
	}
	return r < 0 ? r : spec_validate(spec, err);
}

static int read_config_text(struct json_object *text, struct config *config, struct error *err)
{
	if (!json_object_is_type(text, json_type_string))
		return error_set(err, EINVAL, "config must be the text of a config, as a string");
	config_parse(config, "config", json_object_get_string(text),
		     json_object_get_string_len(text));
	if (config->error_count)
		return error_set(err, EINVAL, "%s",
				 config->errors.count ? config->errors.items[0] : "out of memory");
	return config->count ? 0 : error_set(err, EINVAL, "config has no subscription");
}

int trace_params_read(struct json_object *params, struct config *config, struct error *err)
{
	struct json_object *text = json_object_object_get(params, "config");
	int r = 0;

	if (text)
		r = read_config_text(text, config, err);
	else if ((config->entries[0].spec = spec_new("", NULL, 0)))
		config->count = 1;
	else
		r = error_no_memory(err);
	for (size_t i = 0; i < config->count && r == 0; i++)
		r = apply(params, config->entries[i].spec, err);
	return r;
}
