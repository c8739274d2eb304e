/* linux/perf_event.h, and the parts of it that are newer than the headers of Debian 11. */
#pragma once

#include <linux/perf_event.h>

/* PERF_FORMAT_LOST came with Linux 6.0. */
#define FORMAT_LOST (1U << 4)

/* PERF_COUNT_SW_CGROUP_SWITCHES came with Linux 5.13. */
#define SOFTWARE_CGROUP_SWITCHES 11

/* Linux 5.12 gave build_id the first of the attribute's flags that were still reserved. */
#ifdef PERF_RECORD_MISC_MMAP_BUILD_ID
#define ATTR_BUILD_ID(attr) ((attr)->build_id)
#else
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)
#define ATTR_BUILD_ID(attr) ((attr)->__reserved_1)
#endif
