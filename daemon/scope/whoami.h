/* Inside a pid namespace, nothing but a sample tells a thread the id that tracepoints give it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Returns the calling thread's common_pid. switch_id is that of sched:sched_switch. It blocks. */
int whoami(uint32_t switch_id, struct error *err);
