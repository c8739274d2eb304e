#pragma once

#include "ctl/history/reader.h"

/*
 * Says on standard error which parts of the selected span the history does not cover, and why.
 * With `daemon_follows`, the time after its end is left out, since the daemon supplies that.
 */
void coverage_explain(struct reader *reader, bool daemon_follows);

/* Says how many events of the span were lost, and how many gaps it has, unless there are none. */
void coverage_explain_losses(uint64_t lost, uint64_t gaps);
