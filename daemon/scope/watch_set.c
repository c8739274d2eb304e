/* The kernel keeps the watch of a removed cgroup, and gives one directory the same watch twice. */
#include "scope/watch_set.h"

#include <pthread.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/table.h"
#include "base/text.h"

struct watch {
	int descriptor;
	size_t users;
	UT_hash_handle hh;
};

struct watch_set {
	int inotify_fd;
	struct text watches; /* pointers */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct watch *watches;

struct watch_set *watch_set_new(int inotify_fd)
{
	struct watch_set *set = calloc(1, sizeof(*set));

	if (set)
		set->inotify_fd = inotify_fd;
	return set;
}

static int add(struct watch_set *set, const char *directory)
{
	char *slot = text_reserve(&set->watches, sizeof(void *));
	CLEANUP(freep) struct watch *spare = calloc(1, sizeof(*spare));
	struct watch *watch;

	if (!slot || !spare)
		return -ENOMEM;
	spare->descriptor =
		inotify_add_watch(set->inotify_fd, directory, IN_CREATE | IN_DELETE | IN_ONLYDIR);
	if (spare->descriptor < 0)
		return -errno;
	TABLE_FIND_ID(watches, spare->descriptor, watch);
	if (!watch) {
		TABLE_ADD_ID(watches, descriptor, spare);
		if (!spare->hh.tbl) {
			inotify_rm_watch(set->inotify_fd, spare->descriptor);
			return -ENOMEM;
		}
		watch = TAKE(spare);
	}
	watch->users++;
	text_commit(&set->watches, mempcpy(slot, &watch, sizeof(void *)));
	return 0;
}

int watch_set_add(struct watch_set *set, const char *directory)
{
	pthread_mutex_lock(&lock);

	int r = add(set, directory);

	pthread_mutex_unlock(&lock);
	return r;
}

void watch_set_swap(struct watch_set *a, struct watch_set *b)
{
	if (!a || !b)
		return;

	struct watch_set first = *a;

	*a = *b;
	*b = first;
}

void watch_set_free(struct watch_set *set)
{
	if (!set)
		return;

	struct watch **own = (void *)set->watches.data;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < set->watches.length / sizeof(void *); i++) {
		if (--own[i]->users)
			continue;
		inotify_rm_watch(set->inotify_fd, own[i]->descriptor);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the table. */
		HASH_DEL(watches, own[i]);
		free(own[i]);
	}
	pthread_mutex_unlock(&lock);
	text_clear(&set->watches);
	free(set);
}
