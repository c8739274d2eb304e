/* The daemon's log: standard error, or the journal when standard error leads there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <syslog.h>

#include "base/util.h"

/* Takes error, warning, info or debug. Returns -EINVAL for any other name. */
int log_set_level(const char *name);

/* Chooses the destination. Call it before starting threads. */
void log_open(void);

/*
 * Logs one message, with control characters escaped. In the journal, subscription becomes the
 * field SUBSCRIPTION; it may be NULL.
 */
void log_about(int level, const char *subscription, const char *format, ...) PRINTF(3, 4);

#define log_error(...) log_about(LOG_ERR, NULL, __VA_ARGS__)
#define log_warning(...) log_about(LOG_WARNING, NULL, __VA_ARGS__)
#define log_info(...) log_about(LOG_INFO, NULL, __VA_ARGS__)
#define log_debug(...) log_about(LOG_DEBUG, NULL, __VA_ARGS__)

/* For a message that a client can cause at will: true once a minute. *last_ns starts as 0. */
bool log_is_due(uint64_t *last_ns);
