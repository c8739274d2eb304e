/* Records as OTLP's log records. */
#pragma once

#include "ctl/otlp/message.h"

/* Packs a LogRecord into `out`. Its log.record.uid is `id`. */
otlp_bytes otlp_log_record(struct obstack *out, const struct tpd_record *record, const char *id,
			   uint64_t observed_ns);
