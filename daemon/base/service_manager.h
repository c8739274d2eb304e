/* How the daemon was started. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* Whether systemd started it as a system unit, which has a sandbox. */
static inline bool is_system_service(void)
{
	return getppid() == 1 && getenv("INVOCATION_ID");
}
