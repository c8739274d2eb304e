#include "ctl/input/restart_gap.h"

#include "ctl/net/request.h"

bool restart_gap_is(const struct tpd_record *record)
{
	char reason[16];

	return record->type == TPD_GAP &&
	       tpd_record_string(record, "reason", reason, sizeof(reason)) > 0 &&
	       strcmp(reason, "restart") == 0;
}

uint64_t restart_gap_ask_start(const struct ctl *ctl, const char *run, bool *ret_reloaded)
{
	OWNED *status = request_status(ctl);
	uint64_t now_ns = clock_wall_ns(), uptime_ns = value_uint64(status, "uptime_ns");

	*ret_reloaded = value_uint64(status, "reloads");
	if (strcmp(value_string(status, "run"), run) != 0 || uptime_ns > now_ns)
		return 0;
	/* Release 0.1.0 gives only the uptime, which makes the start late by the reply's delay. */
	return value_uint64(status, "started_ns") ?: now_ns - uptime_ns;
}

static void set_time(json_object *gap, const char *name, uint64_t ns)
{
	if (ns)
		value_set_string(gap, name, clock_format_rfc3339(ns).text);
	else if (json_object_object_add(gap, name, NULL) < 0)
		must(NULL);
}

void restart_gap_set_times(json_object *gap, uint64_t from_ns, uint64_t until_ns)
{
	/* The clock was set back in between, so the old time says nothing about the new one. */
	set_time(gap, "from", until_ns && from_ns > until_ns ? 0 : from_ns);
	set_time(gap, "until", until_ns);
}
