#include "process/user_names.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/inotify.h>

#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "process/procfs.h"

#define PASSWD_PATH "/etc/passwd"
#define PASSWD_MAX_BYTES (8 * MIB)
#define LINE_MAX_BYTES (16 * KIB)

struct user {
	uint32_t uid, line;
	struct blob *name;
};

struct user_names {
	struct proc_queue *queue;
	void (*on_read)(void *userdata);
	void *userdata;
	int inotify_fd;
	struct event *changes;
	struct text users; /* each a struct user, by uid */
	bool is_reading, has_changed;
	struct proc_job job;
	struct text fresh; /* the job's result */
};

static void clear_users(struct text *users)
{
	for (size_t i = 0; i < users->length / sizeof(struct user); i++)
		ref_drop(((struct user *)(void *)users->data)[i].name);
	text_clear(users);
}

static int compare_uids(const void *left, const void *right)
{
	const struct user *a = left, *b = right;

	return (a->uid > b->uid) - (a->uid < b->uid);
}

static int compare_lines(const void *left, const void *right)
{
	const struct user *a = left, *b = right;

	return compare_uids(a, b) ?: (a->line > b->line) - (a->line < b->line);
}

/* A name that starts with + or - is an order to NIS. */
static void parse(FILE *file, struct text *users)
{
	char buffer[LINE_MAX_BYTES];
	struct passwd entry, *found;

	for (uint32_t line = 0; fgetpwent_r(file, &entry, buffer, sizeof(buffer), &found) == 0;
	     line++) {
		char *slot = strchr("+-", entry.pw_name[0])
				     ? NULL
				     : text_reserve(users, sizeof(struct user));

		if (!slot)
			continue;

		struct user user = { entry.pw_uid, line,
				     blob_new(entry.pw_name, strlen(entry.pw_name)) };

		text_commit(users, mempcpy(slot, &user, sizeof(user)));
	}
	if (users->length)
		qsort(users->data, users->length / sizeof(struct user), sizeof(struct user),
		      compare_lines);
}

/* The watches come first, so that no change is missed. The file itself may be a mount. */
static void run_read(struct job *job)
{
	struct user_names *names = CONTAINER_OF(job, struct user_names, job.job);
	CLEANUP(freep) char *text = NULL;
	const char *etc = procfs_host_etc();
	char path[64];
	size_t size = 0;

	snprintf(path, sizeof(path), "%s/passwd", etc);
	if (inotify_add_watch(names->inotify_fd, etc, IN_CREATE | IN_MOVED_TO) < 0 ||
	    inotify_add_watch(names->inotify_fd, path, IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF) < 0) {
		log_warning("users have no names: cannot watch " PASSWD_PATH ": %m%s",
			    errno == ENOSPC ? "; raise fs.inotify.max_user_watches" : "");
		return;
	}

	int r = file_read(AT_FDCWD, path, PASSWD_MAX_BYTES, &text, &size);
	CLEANUP(fclosep) FILE *file = size ? fmemopen(text, size, "r") : NULL;

	if (r < 0)
		log_warning("users have no names: cannot read " PASSWD_PATH ": %s",
			    r == -EFBIG ? "it is longer than the limit of 8 MiB" : strerror(-r));
	if (file)
		parse(file, &names->fresh);
}

static void start_read(struct user_names *names);

static void on_read(struct proc_job *job)
{
	struct user_names *names = CONTAINER_OF(job, struct user_names, job);

	clear_users(&names->users);
	names->users = names->fresh;
	names->fresh = (struct text){ 0 };
	names->is_reading = false;
	if (names->has_changed)
		start_read(names);
	names->on_read(names->userdata);
}

static void start_read(struct user_names *names)
{
	if ((names->has_changed = names->is_reading))
		return;
	names->is_reading = true;
	proc_queue_submit(names->queue, &names->job, run_read, on_read);
}

static void on_change(int fd, short what, void *userdata)
{
	_Alignas(struct inotify_event) char events[4 * KIB];
	ssize_t size = read(fd, events, sizeof(events));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(events + at);

		if (!event->len || strcmp(event->name, "passwd") == 0) {
			start_read(userdata);
			return;
		}
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

struct user_names *user_names_new(struct proc_queue *queue, void (*on_each_read)(void *userdata),
				  void *userdata)
{
	struct user_names *names = malloc(sizeof(*names));

	if (!names)
		return NULL;
	*names = (struct user_names){ queue, on_each_read, userdata,
				      .inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK) };
	if (names->inotify_fd < 0 ||
	    !(names->changes =
		      loop_watch(drain_base(queue->drain), names->inotify_fd, on_change, names))) {
		log_warning("users have no names: cannot watch " PASSWD_PATH
			    ": %m; raise fs.inotify.max_user_instances, and reload");
		user_names_free(names);
		return NULL;
	}
	start_read(names);
	return names;
}

void user_names_free(struct user_names *names)
{
	if (!names)
		return;
	loop_event_free(names->changes);
	close_fd(&names->inotify_fd);
	clear_users(&names->users);
	clear_users(&names->fresh);
	free(names);
}

/* Of several names for one uid the first counts, as with getpwuid(). */
const struct blob *user_names_find(struct user_names *names, uint32_t uid, bool *is_pending)
{
	if (names && UNLIKELY(names->is_reading))
		*is_pending |= proc_queue_keeps_up(names->queue);
	if (!names || names->is_reading || !names->users.length)
		return NULL;

	const struct user *first = (const void *)names->users.data;
	const struct user *user =
		bsearch(&(struct user){ .uid = uid }, first, names->users.length / sizeof(*first),
			sizeof(*first), compare_uids);

	while (user && user > first && user[-1].uid == uid)
		user--;
	return user ? user->name : NULL;
}
