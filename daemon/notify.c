#include "notify.h"

#include <fcntl.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define PINGS_PER_TIMEOUT 3
#define ERROR_SHOWN_MAX 300

/* Each message takes a new socket, and the watchdog must be pinged even when clients hold the rest.
 */
static void send_message(const char *message)
{
	static int spare_fd = -1;

	close_fd(&spare_fd);
	if (sd_notify(false, message) != 0)
		spare_fd = open("/", O_PATH | O_CLOEXEC);
}

static void on_watchdog(int fd, short what, void *userdata)
{
	send_message("WATCHDOG=1");
}

int notify_start_watchdog(struct event_base *base, struct event **ret, struct error *err)
{
	uint64_t timeout_us = 0;

	if (sd_watchdog_enabled(false, &timeout_us) <= 0)
		return 0;

	struct timeval interval = clock_timeval(timeout_us * NS_PER_US / PINGS_PER_TIMEOUT);

	*ret = event_new(base, -1, EV_PERSIST, on_watchdog, NULL);
	return *ret && event_add(*ret, &interval) == 0 ? 0 : error_no_memory(err);
}

struct counts {
	size_t configured, inactive;
};

static void count(void *userdata, const struct subscription_info *sub)
{
	struct counts *counts = userdata;

	counts->configured += !sub->is_trace;
	counts->inactive += !sub->is_trace && !sub->is_live;
}

/* systemd drops a status that is not valid UTF-8, and a newline would start another assignment. */
static int printable_length(const char *text)
{
	int length = 0;

	while (length < ERROR_SHOWN_MAX && text[length] >= ' ' && text[length] <= '~')
		length++;
	return length;
}

void notify_state(const struct engine *engine, const char *state)
{
	struct counts counts = { 0 };
	const struct strv *errors = &engine_status(engine)->start_errors;
	char message[768], degraded[512] = "";

	engine_each_subscription(engine, count, &counts);
	if (errors->count)
		snprintf(degraded, sizeof(degraded),
			 "DEGRADED by %zu error%s in the config (%.*s); ", errors->count,
			 errors->count == 1 ? "" : "s", printable_length(errors->items[0]),
			 errors->items[0]);
	snprintf(message, sizeof(message),
		 "%sSTATUS=%s%zu subscription%s on %u CPUs; %zu paused or waiting%s", state,
		 degraded, counts.configured, counts.configured == 1 ? "" : "s",
		 cpuset_count(&engine_status(engine)->online), counts.inactive,
		 engine_status(engine)->last_reload_failed ? "; the last reload failed" : "");
	send_message(message);
}
