/* Directories are watched, since editors and the kubelet replace a file and do not rewrite it. */
#include "config_watch.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdalign.h>
#include <stdbool.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/loop.h"

#define QUIET_NS (250 * NS_PER_MS)
#define CHANGES (IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR)
#define PARTS_DIRECTORY "conf.d"
/* The files of a ConfigMap are links through this link, which the kubelet swaps. */
#define KUBELET_LINK "..data"

struct config_watch {
	int fd, top; /* top is the watch of the config's own directory. */
	const char *name;
	char parts_path[PATH_MAX];
	struct event *readable, *timer;
	void (*changed)(void *userdata);
	void *userdata;
};

DEFINE_CLEANUP(struct config_watch *, config_watch_free);

static bool is_about_config(const struct config_watch *watch, const struct inotify_event *event)
{
	if (!event->len)
		return event->mask & IN_Q_OVERFLOW;
	if (strcmp(event->name, KUBELET_LINK) == 0)
		return true;
	if (event->wd != watch->top)
		return fnmatch("*.conf", event->name, FNM_PERIOD) == 0;
	return strcmp(event->name, watch->name) == 0 || strcmp(event->name, PARTS_DIRECTORY) == 0;
}

static void on_readable(int fd, short what, void *userdata)
{
	struct config_watch *watch = userdata;
	alignas(struct inotify_event) char buffer[4 * KIB];
	ssize_t size = read(fd, buffer, sizeof(buffer));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(buffer + at);

		if (is_about_config(watch, event))
			loop_timer_set(watch->timer, QUIET_NS);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

/* conf.d may come and go. */
static void on_quiet(int fd, short what, void *userdata)
{
	struct config_watch *watch = userdata;

	inotify_add_watch(watch->fd, watch->parts_path, CHANGES);
	watch->changed(watch->userdata);
}

int config_watch_new(struct event_base *base, const char *config_path,
		     void (*changed)(void *userdata), void *userdata, struct config_watch **ret,
		     struct error *err)
{
	CLEANUP(config_watch_freep) struct config_watch *watch = malloc(sizeof(*watch));
	const char *name = basename(config_path);
	int length = (int)(name - config_path);
	char directory[PATH_MAX];

	if (!watch)
		return error_no_memory(err);
	*watch = (struct config_watch){ inotify_init1(IN_CLOEXEC | IN_NONBLOCK), .name = name,
					.changed = changed, .userdata = userdata };
	snprintf(directory, sizeof(directory), "%.*s.", length, config_path);
	snprintf(watch->parts_path, PATH_MAX, "%.*s" PARTS_DIRECTORY, length, config_path);
	if (watch->fd < 0 || (watch->top = inotify_add_watch(watch->fd, directory, CHANGES)) < 0)
		return error_set(err, errno, "cannot watch the directory of %s: %m%s", config_path,
				 errno == EMFILE || errno == ENOSPC
					 ? "; raise the sysctls fs.inotify.max_user_instances and "
					   "max_user_watches"
					 : "");
	inotify_add_watch(watch->fd, watch->parts_path, CHANGES);
	watch->readable = loop_watch(base, watch->fd, on_readable, watch);
	watch->timer = evtimer_new(base, on_quiet, watch);
	if (!watch->readable || !watch->timer)
		return error_no_memory(err);
	*ret = TAKE(watch);
	return 0;
}

void config_watch_free(struct config_watch *watch)
{
	if (!watch)
		return;
	loop_event_free(watch->readable);
	loop_event_free(watch->timer);
	close_fd(&watch->fd);
	free(watch);
}
