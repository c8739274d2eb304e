/* The formats of `export`. Each is a sink that writes to standard output. */
#pragma once

#include "ctl/sink/sink.h"

/* What a stack weighs in a profile. */
enum export_weight {
	WEIGHT_COUNT,
	WEIGHT_DURATION,
	WEIGHT_SUM,
};

/* The Trace Event Format, which the Perfetto UI and chrome://tracing open. It has no weights. */
struct sink *export_open_chrome(enum export_weight weight);

/* "comm;outer;inner WEIGHT" lines, which flame graph tools read. */
struct sink *export_open_folded(enum export_weight weight);

struct sink *export_open_flamegraph(enum export_weight weight);
struct sink *export_open_pprof(enum export_weight weight);
