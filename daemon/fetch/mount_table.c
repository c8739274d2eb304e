#include "fetch/mount_table.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

static const char *const fixed_points[] = { "", "/proc", "/sys", "/dev", "/run", "/sys/fs/cgroup" };

struct mount_table {
	unsigned users;
	FILE *file;
	uint64_t checked_ns;
	bool is_stale;
	struct mount_list current; /* by device */
	struct mount_list fixed;
};

const char *mount_table_file = "/proc/1/mountinfo";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mount_table shared;

static int compare_devices(const void *left, const void *right)
{
	const struct mount_entry *a = left, *b = right;

	if (a->device != b->device)
		return a->device < b->device ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

static void sort_list(struct mount_list *list)
{
	if (list->count)
		qsort(list->entries, list->count, sizeof(*list->entries), compare_devices);
}

/* Of the mounts on one point, the last hides the others. A device is taken only once. */
static int choose_fixed(struct mount_table *table)
{
	int r = 0;

	for (size_t point = 0; point < ARRAY_SIZE(fixed_points) && r == 0; point++) {
		const struct mount_entry *last = NULL;

		for (size_t i = 0; i < table->current.count; i++)
			if (strcmp(table->current.entries[i].point, fixed_points[point]) == 0)
				last = &table->current.entries[i];
		for (size_t i = 0; last && i < table->fixed.count; i++)
			if (table->fixed.entries[i].device == last->device)
				last = NULL;
		if (last)
			r = mount_list_add(&table->fixed, *last);
	}
	return r;
}

static void unload(struct mount_table *table)
{
	fclosep(&table->file);
	mount_list_clear(&table->current);
	mount_list_clear(&table->fixed);
	*table = (struct mount_table){ 0 };
}

static int load(struct mount_table *table, struct error *err)
{
	table->file = fopen(mount_table_file, "re");

	int r = table->file ? mount_list_read(table->file, &table->current) : -errno;

	if (r == 0 && (r = choose_fixed(table)) == 0) {
		sort_list(&table->current);
		return 0;
	}
	unload(table);
	return error_set(err, r, "cannot read the host's mounts in %s: %m", mount_table_file);
}

int mount_table_acquire(struct mount_table **ret, struct error *err)
{
	pthread_mutex_lock(&lock);

	int r = shared.users ? 0 : load(&shared, err);

	if (r == 0) {
		shared.users++;
		*ret = &shared;
	}
	pthread_mutex_unlock(&lock);
	return r;
}

void mount_table_release(struct mount_table *table)
{
	if (!table)
		return;
	pthread_mutex_lock(&lock);
	if (!--table->users)
		unload(table);
	pthread_mutex_unlock(&lock);
}

const struct mount_entry *mount_table_fixed(const struct mount_table *table, size_t index)
{
	return index < table->fixed.count ? &table->fixed.entries[index] : NULL;
}

static void refresh(struct mount_table *table)
{
	struct pollfd change = { fileno(table->file), .events = POLLPRI };

	table->checked_ns = clock_mono_ns();
	if (poll(&change, 1, 0) <= 0 && !table->is_stale)
		return;
	table->is_stale = mount_list_read(table->file, &table->current) < 0;
	sort_list(&table->current);
}

static const struct mount_entry *find_fixed(const struct mount_table *table,
					    const struct file_place *place)
{
	const struct mount_entry *entry;

	for (size_t i = 0; (entry = mount_table_fixed(table, i)); i++)
		if (entry->device == place->device &&
		    (*entry->root ? place->has_mount && place->mount_id == entry->id
				  : !place->has_mount || place->mount_is_whole))
			return entry;
	return NULL;
}

static const struct mount_entry *find_current(const struct mount_list *list,
					      const struct file_place *place)
{
	const struct mount_entry *best = NULL;
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (list->entries[middle].device < place->device)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < list->count && list->entries[low].device == place->device; low++) {
		const struct mount_entry *entry = &list->entries[low];

		if (!path_below(place->path, entry->root))
			continue;
		if (place->has_mount && entry->id == place->mount_id)
			return entry;
		if (!best || strlen(entry->root) < strlen(best->root))
			best = entry;
	}
	return best;
}

bool mount_table_resolve(struct mount_table *table, const struct file_place *place,
			 uint64_t time_ns, char *out, size_t size)
{
	const struct mount_entry *entry = find_fixed(table, place);

	if (!entry && time_ns >= table->checked_ns)
		refresh(table);
	entry = entry ?: find_current(&table->current, place);

	const char *rest = entry ? path_below(place->path, entry->root) : NULL;

	if (!rest || strlen(entry->point) + strlen(rest) + 2 > size)
		return false;
	stpcpy(stpcpy(out, entry->point), *entry->point || *rest ? rest : "/");
	return true;
}
