/*
 * Finds the names of a container and its pod in the files of its runtime and of the kubelet. Every
 * call blocks. root_fd is the host's root directory.
 */
#pragma once

#include <stdbool.h>

/* Each may be NULL. All zeros is the empty set. */
struct container_names {
	char *container_name, *image, *pod_name, *namespace;
};

/*
 * Returns whether the runtime's own file was found. Otherwise the names come from the kubelet's
 * logs, if at all. Either of the container's id and the pod's uid may be NULL.
 */
bool container_files_read(int root_fd, const char *id, const char *pod_uid,
			  struct container_names *ret);
void container_names_clear(struct container_names *names);

/* Whether any runtime keeps its files on this host. */
bool container_files_exist(int root_fd);
