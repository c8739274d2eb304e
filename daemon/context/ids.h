/* Whom a process runs as. */
#pragma once

#include <stdint.h>

struct ids {
	uint32_t uid, gid; /* the real ones */
	uint32_t euid;
};
