/* Tells systemd how the daemon is doing. Without NOTIFY_SOCKET, none of this does anything. */
#pragma once

#include "engine/engine.h"

/* Pings the watchdog from the loop, so that systemd notices if the loop hangs. *ret may be NULL. */
int notify_start_watchdog(struct event_base *base, struct event **ret, struct error *err);

/* Sends state, such as "READY=1\n" or "", along with the status text. */
void notify_state(const struct engine *engine, const char *state);
