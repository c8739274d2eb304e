/* Checks a config away from the host that it is for. It opens no event, and needs no privilege. */
#pragma once

#include "config/config.h"
#include "source/tracefs.h"

/* All zeros is the empty one. */
struct offline_report {
	struct strv errors, unchecked; /* "FILE:LINE: key: …" */
	size_t unbuilt_count;          /* subscriptions whose events could not be looked up */
};

/*
 * Takes the config's specs. tracefs has the format files of that host's kernel, or is NULL. It
 * fails only if the check itself cannot be made.
 */
int offline_check_run(struct config *config, struct tracefs *tracefs, struct offline_report *report,
		      struct error *err);
void offline_report_clear(struct offline_report *report);
