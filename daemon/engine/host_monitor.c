#include "engine/host_monitor.h"

#include <linux/netlink.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/loop.h"
#include "common/span.h"

#define KERNEL_UEVENTS 1
#define READS_PER_TURN 64
#define POLL_SECONDS 5
#define ANY_UEVENT (HOST_CPUS | HOST_MODULES | HOST_UNLOADS)
/* Any user can make cgroups, so after a burst they are reported only once in this time. */
#define CGROUP_REPORT_NS (50 * NS_PER_MS)
#define CGROUP_BURST_NS (100 * CGROUP_REPORT_NS)

struct host_monitor {
	void (*changed)(void *userdata, unsigned what);
	void *userdata;
	int uevent_fd, clock_fd, inotify_fd;
	struct event *uevents, *clock, *cgroups, *cgroups_timer;
	uint64_t cgroups_paid_ns;
};

/* A uevent starts with ACTION@PATH. */
static unsigned classify(const char *message)
{
	const char *path = strchr(message, '@') ?: "";

	if (starts_with(path, "@/devices/system/cpu/cpu"))
		return HOST_CPUS;
	if (!starts_with(path, "@/module/"))
		return 0;
	return starts_with(message, "remove@") ? HOST_MODULES | HOST_UNLOADS : HOST_MODULES;
}

static void on_uevent(int fd, short what, void *userdata)
{
	struct host_monitor *host = userdata;
	unsigned changed = what & EV_TIMEOUT ? ANY_UEVENT : 0;
	char message[128];

	for (int i = 0; i < READS_PER_TURN && fd >= 0; i++) {
		ssize_t size = recv(fd, message, sizeof(message) - 1, 0);

		if (size < 0) {
			changed |= errno == ENOBUFS ? ANY_UEVENT : 0;
			break;
		}
		message[size] = '\0';
		changed |= classify(message);
	}
	if (changed)
		host->changed(host->userdata, changed);
}

static int open_uevents(void)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	CLEANUP(close_fd)
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			NETLINK_KOBJECT_UEVENT);

	if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return take_fd(&fd);
	log_warning(
		"cannot listen to the kernel's uevents (%m), so new CPUs and modules take up to "
		"%d s to be noticed; allow AF_NETLINK",
		POLL_SECONDS);
	return -1;
}

/* The timer never expires. A step of the clock cancels it, and so does a suspend. */
static void arm_clock(int fd)
{
	struct itimerspec never = { .it_value.tv_sec = sizeof(time_t) > 4 ? 1LL << 33 : INT32_MAX };

	timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

static void on_clock(int fd, short what, void *userdata)
{
	struct host_monitor *host = userdata;

	arm_clock(fd);
	host->changed(host->userdata, HOST_CLOCK | HOST_CPUS);
}

static void on_cgroups(int fd, short what, void *userdata)
{
	struct host_monitor *host = userdata;
	uint64_t now_ns = clock_mono_ns();
	char events[16 * KIB];

	if (read(fd, events, sizeof(events)) <= 0)
		return;
	host->cgroups_paid_ns = MAX(host->cgroups_paid_ns, now_ns) + CGROUP_REPORT_NS;
	if (host->cgroups_paid_ns > now_ns + CGROUP_BURST_NS) {
		event_del(host->cgroups);
		loop_timer_set(host->cgroups_timer, CGROUP_REPORT_NS);
	}
	host->changed(host->userdata, HOST_CGROUPS | HOST_PROBES);
}

static void on_cgroups_due(int fd, short what, void *userdata)
{
	event_add(((struct host_monitor *)userdata)->cgroups, NULL);
}

DEFINE_CLEANUP(struct host_monitor *, host_monitor_free);

int host_monitor_new(struct event_base *base, void (*changed)(void *userdata, unsigned what),
		     void *userdata, struct host_monitor **ret, struct error *err)
{
	CLEANUP(host_monitor_freep) struct host_monitor *host = malloc(sizeof(*host));

	if (!host)
		return error_no_memory(err);
	*host = (struct host_monitor){ changed, userdata, .uevent_fd = -1, .inotify_fd = -1 };
	host->clock_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	if (host->clock_fd < 0)
		return error_set(err, errno, "cannot create a timer: %m");
	arm_clock(host->clock_fd);
	host->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (host->inotify_fd < 0)
		return error_set(
			err, errno,
			"cannot watch for cgroups: %m; raise fs.inotify.max_user_instances or "
			"LimitNOFILE= (ulimit -n)");
	host->uevent_fd = open_uevents();

	host->uevents =
		event_new(base, host->uevent_fd, (host->uevent_fd < 0 ? 0 : EV_READ) | EV_PERSIST,
			  on_uevent, host);
	host->clock = loop_watch(base, host->clock_fd, on_clock, host);
	host->cgroups = loop_watch(base, host->inotify_fd, on_cgroups, host);
	host->cgroups_timer = evtimer_new(base, on_cgroups_due, host);
	if (!host->uevents || !host->clock || !host->cgroups || !host->cgroups_timer ||
	    event_add(host->uevents,
		      host->uevent_fd < 0 ? &(struct timeval){ POLL_SECONDS, 0 } : NULL) < 0)
		return error_no_memory(err);
	*ret = TAKE(host);
	return 0;
}

void host_monitor_free(struct host_monitor *host)
{
	if (!host)
		return;
	loop_event_free(host->uevents);
	loop_event_free(host->clock);
	loop_event_free(host->cgroups);
	loop_event_free(host->cgroups_timer);
	close_fd(&host->uevent_fd);
	close_fd(&host->clock_fd);
	close_fd(&host->inotify_fd);
	free(host);
}

int host_monitor_inotify_fd(const struct host_monitor *host)
{
	return host->inotify_fd;
}
