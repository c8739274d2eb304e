#include "source/watch_index.h"

#include <limits.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"

/* The pause after a scan is this many times as long as the scan. */
#define SCAN_PAUSE_FACTOR 20

struct finished_scan {
	struct directory_table table;
	uint64_t begin_ns, end_ns;
};

static void drop_scan(struct watch_index *index)
{
	struct finished_scan *scan = atomic_exchange(&index->scan, NULL);

	if (scan)
		directory_table_clear(&scan->table);
	free(scan);
}

void watch_index_clear(struct watch_index *index)
{
	drop_scan(index);
	directory_table_clear(&index->table);
	directory_table_clear(&index->recent);
}

void watch_index_inherit(struct watch_index *index, struct watch_index *from)
{
	watch_index_clear(index);
	index->table = from->table;
	index->wants_scan = index->awaits_scan = from->awaits_scan;
	from->table.all = NULL;
}

void watch_index_scan(struct watch_index *index)
{
	uint64_t now_ns = clock_mono_ns();

	if (!index->wants_scan || index->scan || now_ns < index->next_scan_ns)
		return;

	struct finished_scan *scan = calloc(1, sizeof(*scan));

	if (!scan)
		return;
	index->wants_scan = false;
	scan->begin_ns = now_ns;
	directory_table_scan(&scan->table, index->places);
	scan->end_ns = clock_mono_ns();
	index->next_scan_ns = scan->end_ns + SCAN_PAUSE_FACTOR * (scan->end_ns - now_ns);
	if (!scan->table.is_complete && !index->has_warned)
		log_warning(
			"cannot read all directories of %s/ within the limits of a watch, so paths "
			"that are %d or more names deep may be cut, and may come from elsewhere",
			index->places->list[0].path, CHAIN_NAMES);
	index->has_warned |= !scan->table.is_complete;
	index->scan = scan;
}

/* The scan may have passed a directory before that got its first subdirectory. */
static void add_recent(struct watch_index *index)
{
	struct directory_table *table = &index->table;

	for (const struct directory *each = index->recent.all; each; each = each->hh.next)
		if (!directory_table_find(table, each->key) &&
		    directory_table_find(table,
					 (struct directory_key){ each->key.device, each->parent }))
			directory_table_put(table, each->key, each->parent, span_of(each->name));
	directory_table_clear(&index->recent);
}

/* A scan during which a directory moved may have seen a part of each state. */
void watch_index_advance(struct watch_index *index, uint64_t time_ns)
{
	struct finished_scan *scan = index->scan;

	if (!scan || time_ns <= scan->end_ns)
		return;
	index->wants_scan = index->awaits_scan = index->moved_ns >= scan->begin_ns;
	if (!index->awaits_scan) {
		directory_table_clear(&index->table);
		index->table = scan->table;
		scan->table.all = NULL;
		add_recent(index);
	}
	drop_scan(index);
}

/* Only a scan that begins after this can be used, and that one sees all that came before. */
static void note_move(struct watch_index *index, uint64_t time_ns)
{
	index->moved_ns = MAX(index->moved_ns, time_ns);
	directory_table_clear(&index->recent);
}

static void ask_for_scan(struct watch_index *index)
{
	index->table.is_complete = false;
	if (!index->awaits_scan)
		index->wants_scan = index->awaits_scan = true;
}

void watch_index_distrust(struct watch_index *index, uint64_t time_ns)
{
	watch_index_clear(index);
	note_move(index, time_ns);
	index->wants_scan = index->awaits_scan = true;
}

static enum inode_numbers inode_numbers_of(const struct watch_index *index, uint32_t device)
{
	for (size_t i = 0; i < index->places->count; i++)
		if (index->places->list[i].device == device)
			return index->places->list[i].inodes;
	return INODES_UNSTABLE;
}

static struct directory_key key_at(const struct dentry_chain *chain, size_t level)
{
	return (struct directory_key){ chain->device, chain->inodes[level] };
}

/* Inode numbers are used again, so the name and the parent have to agree too. */
static struct directory *find_at(const struct watch_index *index, const struct dentry_chain *chain,
				 size_t level)
{
	struct directory *directory = directory_table_find(&index->table, key_at(chain, level));

	if (!directory)
		return NULL;
	if (!directory->parent) {
		const char *slash = strrchr(directory->name, '/');

		return span_is(chain->names[level], slash ? slash + 1 : "/") ? directory : NULL;
	}
	return directory->parent == chain->inodes[level + 1] &&
			       span_is(chain->names[level], directory->name)
		       ? directory
		       : NULL;
}

/* Returns the nearest known directory, and its level. Only a top counts for the file itself. */
static const struct directory *find_anchor(const struct watch_index *index,
					   const struct dentry_chain *chain, size_t *ret_level)
{
	for (*ret_level = 0; *ret_level + 1 < CHAIN_INODES; ++*ret_level) {
		const struct directory *directory = find_at(index, chain, *ret_level);

		if (directory && (*ret_level || !directory->parent))
			return directory;
	}
	return NULL;
}

/* Writes up to `levels` names at the end of the buffer. Returns whether the root follows them. */
static bool write_names(const struct dentry_chain *chain, size_t levels, struct chain_path *path,
			char **ret_start)
{
	*ret_start = path->buffer + sizeof(path->buffer) - 1;
	**ret_start = '\0';
	path->within = *ret_start;
	for (const struct span *name = chain->names; name < chain->names + levels; name++) {
		if (span_is(*name, "/"))
			return true;
		if (!name->length || name->length > NAME_MAX)
			return false;
		*ret_start = (char *)memcpy(*ret_start - name->length, name->at, name->length) - 1;
		**ret_start = '/';
		path->within = *ret_start;
	}
	return false;
}

static bool has_bad_name(const struct dentry_chain *chain, size_t levels)
{
	for (size_t level = 0; level < levels; level++)
		if (!chain->names[level].length || chain->names[level].length > NAME_MAX)
			return true;
	return false;
}

/* Unlike watch_index_resolve(), this trusts numbers that a snapshot may share. */
static bool resolve(struct watch_index *index, const struct dentry_chain *chain,
		    struct chain_path *ret)
{
	const struct directory *anchor;
	size_t level;
	char *start;

	ret->verdict = CHAIN_WHOLE;
	if (write_names(chain, CHAIN_NAMES, ret, &start))
		return false;
	ret->verdict = CHAIN_UNSURE;
	if (has_bad_name(chain, CHAIN_INODES) ||
	    inode_numbers_of(index, chain->device) == INODES_UNSTABLE)
		return false;
	if (!(anchor = find_anchor(index, chain, &level))) {
		ret->verdict = index->table.is_complete ? CHAIN_OUTSIDE : CHAIN_UNSURE;
		return false;
	}
	write_names(chain, level, ret, &start);
	if (!(start = directory_table_prepend(&index->table, anchor, ret->buffer, start))) {
		write_names(chain, CHAIN_NAMES, ret, &start);
		return false;
	}
	ret->within = start;
	ret->verdict = CHAIN_WHOLE;
	return true;
}

void watch_index_resolve(struct watch_index *index, const struct dentry_chain *chain,
			 struct chain_path *ret)
{
	bool is_from_table = resolve(index, chain, ret);
	char *start;

	if (!is_from_table || inode_numbers_of(index, chain->device) == INODES_UNIQUE)
		return;
	ret->verdict = watch_places_hold(index->places, chain->device, ret->within) ? CHAIN_UNSURE
										    : CHAIN_OUTSIDE;
	write_names(chain, CHAIN_NAMES, ret, &start);
}

enum position {
	POSITION_OUTSIDE,
	POSITION_ABOVE, /* It may be an ancestor of a place. */
	POSITION_INSIDE,
	POSITION_UNSURE,
};

static bool may_end_an_ancestor(const struct watch_index *index, uint32_t device, const char *names)
{
	for (size_t i = 0; i < index->places->count; i++) {
		const struct watch_place *place = &index->places->list[i];

		for (const char *at = place->within; place->device == device && *at; at++)
			if (starts_with(at, names) && at[strlen(names)] == '/')
				return true;
	}
	return false;
}

static enum position position_of(struct watch_index *index, const struct dentry_chain *chain)
{
	static struct chain_path path;

	resolve(index, chain, &path);
	if (path.verdict != CHAIN_WHOLE && may_end_an_ancestor(index, chain->device, path.within))
		return POSITION_ABOVE;
	if (path.verdict != CHAIN_WHOLE)
		return path.verdict == CHAIN_UNSURE ? POSITION_UNSURE : POSITION_OUTSIDE;
	if (watch_places_hold(index->places, chain->device, path.within))
		return POSITION_INSIDE;
	return watch_places_lie_below(index->places, chain->device, path.within) ? POSITION_ABOVE
										 : POSITION_OUTSIDE;
}

/* Adds the ancestors between a directory and the nearest one that is known. */
static bool learn_parents(struct watch_index *index, const struct dentry_chain *chain)
{
	size_t level;

	if (has_bad_name(chain, CHAIN_INODES) || !find_anchor(index, chain, &level))
		return false;
	while (level-- > 1)
		if (!directory_table_put(&index->table, key_at(chain, level),
					 chain->inodes[level + 1], chain->names[level]))
			return false;
	return true;
}

static bool is_indexed(const struct watch_index *index, const struct dentry_chain *chain)
{
	return inode_numbers_of(index, chain->device) != INODES_UNSTABLE;
}

void watch_index_created(struct watch_index *index, const struct dentry_chain *chain)
{
	enum position position = position_of(index, chain);

	if (position == POSITION_OUTSIDE || !is_indexed(index, chain))
		return;
	if (position != POSITION_UNSURE && !learn_parents(index, chain))
		ask_for_scan(index);
	if (index->awaits_scan && !directory_table_find(&index->recent, key_at(chain, 1)) &&
	    !directory_table_put(&index->recent, key_at(chain, 1), chain->inodes[2],
				 chain->names[1]))
		note_move(index, clock_mono_ns());
}

void watch_index_removed(struct watch_index *index, const struct dentry_chain *chain,
			 uint64_t time_ns)
{
	struct directory *directory = find_at(index, chain, 0);
	struct directory *recent = directory_table_find(&index->recent, key_at(chain, 0));

	if (recent)
		directory_table_remove(&index->recent, recent);
	if (directory && !directory->parent)
		watch_index_distrust(index, time_ns);
	else if (directory)
		directory_table_remove(&index->table, directory);
}

void watch_index_moved(struct watch_index *index, const struct dentry_chain *from,
		       const struct dentry_chain *to, uint64_t time_ns)
{
	enum position before = position_of(index, from), after = position_of(index, to);
	struct directory *directory = find_at(index, from, 0);

	if (!is_indexed(index, from) ||
	    (before == POSITION_OUTSIDE && after == POSITION_OUTSIDE && !directory))
		return;
	note_move(index, time_ns);
	if (before == POSITION_ABOVE || after == POSITION_ABOVE ||
	    (directory && !directory->parent)) {
		watch_index_distrust(index, time_ns);
		return;
	}
	if (before == POSITION_INSIDE && after == POSITION_INSIDE && learn_parents(index, to) &&
	    (!directory ||
	     directory_table_put(&index->table, key_at(from, 0), to->inodes[1], to->names[0])))
		return;
	if ((directory = find_at(index, from, 0)))
		directory_table_remove_tree(&index->table, directory);
	if (after != POSITION_OUTSIDE)
		ask_for_scan(index);
}
