/* What `list` needs of tcp-open and tcp-close, which no glob in `event` selects. */
#pragma once

#include "base/strv.h"
#include "source/tracefs.h"

/* Appends those whose names match the glob, on a kernel with kprobes. */
int source_tcp_list(const struct tracefs *tracefs, const char *glob, struct strv *names);
