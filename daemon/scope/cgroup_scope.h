/* Finds the cgroup that `cgroup` or `unit` names. It blocks. */
#pragma once

#include "config/spec.h"

struct place_found {
	int fd;      /* of its directory; the caller closes it */
	uint64_t id; /* a cgroup that is made again gets another */
};

/*
 * Returns -ENOENT if it does not exist now. Either way, inotify_fd then reports each change that
 * could give another result.
 */
int place_find(const struct spec *spec, int inotify_fd, struct place_found *ret, struct error *err);
