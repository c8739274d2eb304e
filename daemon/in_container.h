/* What a daemon that runs in a container needs in order to see the host. */
#pragma once

/*
 * Joins the host's cgroup namespace, and warns of each flag or mount that the container lacks, in
 * the words of both Kubernetes and Podman. Call it before starting threads. tracefs_dir may be
 * NULL.
 */
void in_container_prepare(const char *tracefs_dir);
