/* The formats of `export`. Each is a sink that writes to standard output. */
#pragma once

#include "ctl/sink/sink.h"

/* The Trace Event Format, which the Perfetto UI and chrome://tracing open. */
struct sink *export_open_chrome(void);

/* "comm;outer;inner COUNT" lines, which flame graph tools read. */
struct sink *export_open_folded(void);
