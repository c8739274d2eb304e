/*
 * Which CPUs are online, and which have been away. A CPU that goes offline, even for a moment or
 * for a suspend, ends its events for good and without a sign. Calls block; one thread at a time.
 */
#pragma once

#include "base/cpuset.h"
#include "base/error.h"

#define CPUS_DIRECTORY "/sys/devices/system/cpu"

struct cpus;

/* name is "online" or "possible". */
int cpus_read_list(const char *directory, const char *name, struct cpuset *ret, struct error *err);

struct cpus *cpus_new(const char *directory);
void cpus_free(struct cpus *cpus);

/*
 * Gives the online CPUs, and adds to arrived those among them on which events opened before this
 * call are dead or missing.
 */
int cpus_check(struct cpus *cpus, struct cpuset *online, struct cpuset *arrived, struct error *err);
