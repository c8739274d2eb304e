/* Reads from a cgroup's path whom it belongs to. Each result is the caller's to free, or NULL. */
#pragma once

/* The outermost systemd unit that is not a slice, as the journal's _SYSTEMD_UNIT has it. */
char *cgroup_name_unit(const char *path);

/* The innermost container's id, for Docker, containerd, CRI-O and Podman. */
char *cgroup_name_container(const char *path);

/* The innermost Kubernetes pod's uid. */
char *cgroup_name_pod(const char *path);
