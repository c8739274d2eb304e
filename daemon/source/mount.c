#include "source/mount.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>

#include "base/cleanup.h"

#define MOUNT_POINT "/sys/kernel/tracing"

static int mount_detached(void)
{
#ifdef FSOPEN_CLOEXEC
	CLEANUP(close_fd) int context = fsopen("tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;
	int fd = fsmount(context, FSMOUNT_CLOEXEC, 0);

	return fd < 0 ? -errno : fd;
#else
	return -ENOSYS;
#endif
}

/* A thread of its own takes the new namespace, so the rest of the process keeps the host's. */
static void *mount_in_namespace(void *result)
{
	int fd = -1;

	if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
	    mount("nodev", MOUNT_POINT, "tracefs", 0, NULL) == 0)
		fd = open(MOUNT_POINT, O_PATH | O_DIRECTORY | O_CLOEXEC);
	*(int *)result = fd < 0 ? -errno : fd;
	return NULL;
}

int mount_private_tracefs(void)
{
	int fd = mount_detached();
	pthread_t thread;

	if (fd >= 0 || fd == -ENODEV)
		return fd;
	int r = pthread_create(&thread, NULL, mount_in_namespace, &fd);
	if (r != 0)
		return -r;
	pthread_join(thread, NULL);
	return fd;
}
