#pragma once

#include "ctl/history/selection.h"

/* Runs one read-only statement, whose views hold only what is selected, and prints its rows. */
#ifdef HAVE_SQLITE
int sql_run(const struct ctl *ctl, const struct selection *selection, const char *sql);
#else
#define sql_run(...) fail(HISTORY_LEFT_OUT)
#endif
