/* The names in `trigger`, which can be checked only when the whole config has been read. */
#include <string.h>

#include "base/suggest.h"
#include "config/config.h"

enum visit {
	UNSEEN,
	ON_PATH,
	DONE,
};

ssize_t config_find(const struct config *config, const char *name)
{
	for (size_t i = 0; i < config->count; i++)
		if (strcmp(config->entries[i].spec->name, name) == 0)
			return (ssize_t)i;
	return -1;
}

static void refuse(struct config *config, size_t index, struct error *err)
{
	spec_locate(config->entries[index].spec, "trigger", EINVAL, err);
	config->entries[index].is_broken = true;
	config_add_error(config, err);
}

/* path has the `depth` entries that have led here, and the last of them names `index`. */
static void refuse_cycle(struct config *config, const size_t *path, size_t depth, size_t index)
{
	struct error err;
	size_t at = depth;

	error_set(&err, EINVAL, "%s; take one of these triggers out",
		  config->entries[index].spec->name);
	do
		error_prefix(&err, EINVAL, "%s waits for ", config->entries[path[--at]].spec->name);
	while (at > 0 && path[at] != index);
	error_prefix(&err, EINVAL, "this makes a cycle: ");
	refuse(config, path[depth - 1], &err);
}

static void find_cycles(struct config *config, enum visit *visits, size_t *path, size_t depth)
{
	size_t index = path[depth - 1];

	visits[index] = ON_PATH;
	STRV_EACH(name, &config->entries[index].spec->triggers) {
		ssize_t next = config_find(config, name);

		if (next >= 0 && visits[next] == ON_PATH) {
			refuse_cycle(config, path, depth, next);
		} else if (next >= 0 && visits[next] == UNSEEN) {
			path[depth] = next;
			find_cycles(config, visits, path, depth + 1);
		}
	}
	visits[index] = DONE;
}

static void check_names(struct config *config, size_t index, config_name_fn *is_running,
			void *userdata)
{
	const struct spec *spec = config->entries[index].spec;
	struct error err;

	STRV_EACH(name, &spec->triggers) {
		struct suggestion near = { .wanted = name };

		if (strcmp(name, SPEC_TRIGGER_MANUAL) == 0 || config_find(config, name) >= 0 ||
		    (is_running && is_running(userdata, name)))
			continue;
		for (size_t i = 0; i < config->count; i++)
			if (i != index)
				suggest_offer(&near, config->entries[i].spec->name);
		error_set(&err, ENOENT, "there is no subscription '%.64s'%s", name,
			  near.best[0] ? suggest_hint(&near)
				       : "; add it, or write 'trigger = " SPEC_TRIGGER_MANUAL
					 "' to capture only on request");
		refuse(config, index, &err);
	}
}

void config_check_triggers(struct config *config, config_name_fn *is_running, void *userdata)
{
	enum visit visits[CONFIG_SUBSCRIPTIONS_MAX] = { UNSEEN };
	size_t path[CONFIG_SUBSCRIPTIONS_MAX];

	for (size_t i = 0; i < config->count; i++) {
		check_names(config, i, is_running, userdata);
		path[0] = i;
		if (visits[i] == UNSEEN)
			find_cycles(config, visits, path, 1);
	}
}
