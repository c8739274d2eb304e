/* A tracefs for hosts that have not mounted one. */
#pragma once

/*
 * Mounts tracefs without a mount point, and returns a descriptor of its root or a negative errno.
 * The mount ends when the last descriptor into it is closed.
 */
int mount_private_tracefs(void);
