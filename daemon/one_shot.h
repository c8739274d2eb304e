/* --check, --describe and --remove-probes. Each returns the exit status. */
#pragma once

#include "engine/engine.h"
#include "options.h"

int one_shot_check(struct event_base *base, struct engine *engine, const char *config_path);
int one_shot_describe(const char *tracefs_dir, const char *pattern);
int one_shot_remove_probes(const char *tracefs_dir);

/* Whether --check must do without this kernel: by request, or since --tracefs names a copy. */
bool one_shot_is_offline(const struct options *options);
int one_shot_check_offline(const struct options *options);

static inline int exit_status_of(const struct engine_request *request)
{
	if (request->result == ENGINE_DONE)
		return 0;
	return request->result == ENGINE_REFUSED ? EXIT_USAGE : 1;
}
