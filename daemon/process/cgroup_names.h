/* Reads from a cgroup's path whom it belongs to. Each result is the caller's to free, or NULL. */
#pragma once

#include <stddef.h>

/*
 * The outermost systemd unit that is not a slice, as the host's journal has it in _SYSTEMD_UNIT. A
 * unit inside a container is never returned.
 */
char *cgroup_name_unit(const char *path);

/*
 * The innermost container's id (Docker, containerd, CRI-O, Podman) or name (LXC, systemd-nspawn).
 */
char *cgroup_name_container(const char *path);

/* The innermost Kubernetes pod's uid. */
char *cgroup_name_pod(const char *path);

/*
 * How much of the path leads to the outermost container's own cgroup. Whatever lies below that, the
 * container may have named. Outside any container, it is all of a path in a pod, and otherwise 0.
 */
size_t cgroup_name_container_length(const char *path);
