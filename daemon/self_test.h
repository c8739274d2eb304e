/* --self-test: diagnoses the host, then sends known calls on each CPU through the real pipeline. */
#pragma once

#include <event2/event.h>

/* Returns the exit status. */
int self_test_run(struct event_base *base, const char *tracefs_dir);
