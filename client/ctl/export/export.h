/* The formats that a saved stream can be turned into. Each writes to standard output. */
#pragma once

#include "ctl/input/file.h"

/* The Trace Event Format, which the Perfetto UI and chrome://tracing open. */
int export_chrome(struct saved *saved);

/* "comm;outer;inner COUNT" lines, which flame graph tools read. */
int export_folded(struct saved *saved);
