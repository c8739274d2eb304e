/* This host's row in the table of docs/platforms.md. */
#pragma once

#include "source/tracefs.h"

/* Prints the kernel, the CPU and the cgroup layout, and which features it has and lacks. */
void platform_print(struct tracefs *tracefs);
