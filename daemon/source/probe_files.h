/* kprobe_events and uprobe_events. */
#pragma once

enum probe_type {
	PROBE_KERNEL,
	PROBE_USER,
	PROBE_TYPE_COUNT,
};
