/* --watch-config: notices that the files of the config have changed. */
#pragma once

#include <event2/event.h>

#include "base/error.h"

struct config_watch;

/* Calls `changed` once the files have been left alone for a moment. */
int config_watch_new(struct event_base *base, const char *config_path,
		     void (*changed)(void *userdata), void *userdata, struct config_watch **ret,
		     struct error *err);
void config_watch_free(struct config_watch *watch);
