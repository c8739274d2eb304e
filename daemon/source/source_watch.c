/* watch:PATH fires when a file at or below that path is changed. */
#include <limits.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "fetch/mount_table.h"
#include "source/derived.h"
#include "source/hook_probe.h"
#include "source/watch_probe.h"

#define PREFIX "watch:"
/* A mount point comes in front of the path within the file system. */
#define HOST_PATH_BYTES_MAX (PATH_MAX + WATCH_PATH_BYTES_MAX)

enum {
	OP,
	PATH,
	NEW_PATH,
};

static const struct derived_field fields[] = {
	[OP] = { "op", "char[]", .type = FIELD_STRING },
	[PATH] = { "path", "char[]", .type = FIELD_STRING, .is_path = true },
	[NEW_PATH] = { "new_path", "char[]", .type = FIELD_STRING, .is_path = true },
};

_Static_assert(2 * HOST_PATH_BYTES_MAX + KIB <= DERIVED_STRINGS_BYTES_MAX,
	       "two paths and op must fit");

struct watch {
	struct derived derived;
	struct watch_probe probe;
	struct watch_places places;
	struct watch_index index;
	struct mount_table *mounts; /* for the end of a rename or a link that lies outside */
};

static const char *op_of(const struct watch_hit *hit)
{
	static const char *const ops[] = {
		[WATCH_OPEN] = "write",    [WATCH_CREATE] = "create",  [WATCH_MKDIR] = "create",
		[WATCH_DELETE] = "delete", [WATCH_RENAME] = "rename",  [WATCH_EXCHANGE] = "rename",
		[WATCH_LINK] = "link",     [WATCH_SETATTR] = "attrib", [WATCH_XATTR] = "attrib",
	};

	return hit->is_truncation ? "write" : ops[MIN(hit->hook, WATCH_XATTR)];
}

/* Returns whether the file is, or may be, at or below the watched path. */
static bool set_path(struct watch *watch, size_t field, const struct dentry_chain *chain,
		     uint64_t time_ns)
{
	static struct chain_path path;
	static char text[HOST_PATH_BYTES_MAX];

	watch_index_resolve(&watch->index, chain, &path);

	bool is_whole = path.verdict == CHAIN_WHOLE;
	bool is_inside = is_whole && watch_places_locate(&watch->places, chain->device, path.within,
							 text, sizeof(text));

	is_whole = is_inside ||
		   (is_whole &&
		    mount_table_resolve(watch->mounts,
					&(struct file_place){ chain->device, .path = path.within },
					time_ns, text, sizeof(text)));
	if (!is_whole)
		stpcpy(stpcpy(text, PATH_ELLIPSIS), path.within);
	derived_set_string(&watch->derived, field, text, !is_whole);
	return is_inside || path.verdict == CHAIN_UNSURE;
}

/* A file that was opened by its handle may have no name, and then looks like a root. */
static bool is_nameless(const struct watch_hit *hit)
{
	return hit->hook == WATCH_OPEN && span_is(hit->chains[0].names[0], "/");
}

static bool describe(const struct event_source *source, struct sample *sample, const char *op)
{
	struct watch *watch = source->state;
	struct watch_hit hit;

	watch_index_advance(&watch->index, sample->time_ns);
	watch_probe_read(&watch->probe, sample, &hit);
	if (hit.is_second_open || is_nameless(&hit))
		return false;
	derived_begin(&watch->derived, sample);
	derived_set_string(&watch->derived, OP, op ?: op_of(&hit), false);

	bool is_inside = set_path(watch, PATH, &hit.chains[0], sample->time_ns);

	if (hit.hook == WATCH_RENAME || hit.hook == WATCH_EXCHANGE || hit.hook == WATCH_LINK)
		is_inside |= set_path(watch, NEW_PATH, &hit.chains[1], sample->time_ns);
	return is_inside && derived_finish(&watch->derived, sample);
}

static bool rewrite(const struct event_source *source, struct sample *sample)
{
	return describe(source, sample, NULL);
}

/* An open that creates its file and is for writing gives two events, from one hit. */
static bool rewrite_creating_open(const struct event_source *source, struct sample *sample)
{
	return describe(source, sample, "create");
}

static bool observe_directory(const struct event_source *source, struct sample *sample)
{
	struct watch *watch = source->state;
	struct watch_index *index = &watch->index;
	struct watch_hit hit;

	watch_index_advance(index, sample->time_ns);
	watch_probe_read(&watch->probe, sample, &hit);
	if (hit.hook == WATCH_MKDIR)
		watch_index_created(index, &hit.chains[0]);
	if (hit.hook == WATCH_DELETE && hit.is_directory[0])
		watch_index_removed(index, &hit.chains[0], sample->time_ns);
	for (size_t i = 0; i < 2 && (hit.hook == WATCH_RENAME || hit.hook == WATCH_EXCHANGE); i++)
		if (hit.is_directory[i])
			watch_index_moved(index, &hit.chains[i], &hit.chains[!i], sample->time_ns);
	return false;
}

static void distrust(const struct event_source *source)
{
	watch_index_distrust(&((struct watch *)source->state)->index, clock_mono_ns());
}

static void inherit(const struct event_source *source, const struct event_source *from)
{
	struct watch *watch = source->state, *before = from->state;

	watch_index_inherit(&watch->index, &before->index);
}

static void upkeep(const struct event_source *source)
{
	watch_index_scan(&((struct watch *)source->state)->index);
}

static void free_state(void *state)
{
	struct watch *watch = state;

	derived_clear(&watch->derived);
	watch_index_clear(&watch->index);
	watch_places_clear(&watch->places);
	mount_table_release(watch->mounts);
	free(watch);
}

static int set_filters(struct event_source *source, const struct watch_places *places)
{
	source->kernel_filter = watch_probe_filter(places, WATCH_CHANGES);
	source->extras[0] = (struct source_extra){ watch_probe_filter(places, WATCH_DIRECTORIES),
						   observe_directory, .is_observer = true };
	source->extras[1] = (struct source_extra){ watch_probe_filter(places, WATCH_CREATING_OPENS),
						   .rewrite = rewrite_creating_open };
	source->extra_count = 2;
	return source->kernel_filter && source->extras[0].filter && source->extras[1].filter
		       ? 0
		       : -ENOMEM;
}

/* A path that is missing at the start is more likely a mistake than a file to come. */
static int find_places(const struct source_request *request, const char *path,
		       struct watch_places *places, struct error *err)
{
	int r = watch_places_find(path, places, err);

	if (r < 0 || places->exists || request->before ||
	    (request->spec && request->spec->optional))
		return r;
	return error_set(
		err, ENOENT, "there is no %.200s; %s", path,
		tracefs_is_glob(path)
			? "a watch takes no glob, so watch its directory and filter on path"
			: "with 'optional = yes', it is watched for all that");
}

static int acquire(const struct source_request *request, const char *name,
		   struct event_source *source, struct error *err)
{
	struct watch *watch = source->state = calloc(1, sizeof(*watch));
	int r;

	if (!watch)
		return error_no_memory(err);
	watch->index.places = &watch->places;
	source->free_state = free_state;
	source->rewrite = rewrite;
	source->distrust = distrust;
	source->upkeep = upkeep;
	source->inherit = inherit;
	if ((r = find_places(request, name + strlen(PREFIX), &watch->places, err)) < 0 ||
	    (r = mount_table_acquire(&watch->mounts, err)) < 0 ||
	    (r = watch_probe_acquire(request, name, source, err)) < 0 ||
	    (r = derived_init(source, fields, ARRAY_SIZE(fields), err)) < 0)
		return r;
	source->target = watch_places_hash(&watch->places);
	watch_probe_bind(&watch->probe, source);
	distrust(source);
	return set_filters(source, &watch->places) < 0 ? error_no_memory(err) : 0;
}

static bool claims(const char *pattern)
{
	return starts_with(pattern, PREFIX);
}

static int match(const struct source_request *request, const char *pattern, struct strv *names,
		 struct error *err)
{
	if (pattern[strlen(PREFIX)] != '/')
		return error_set(err, EINVAL, "'%.200s' needs an absolute path, as in watch:/etc",
				 pattern);
	return hook_probe_match(request, pattern, names, err);
}

/* The kernel's filter holds the places, so it takes a new one when a mount or a link changes. */
static uint64_t stamp(const struct source_request *request, const char *pattern)
{
	CLEANUP(watch_places_clear) struct watch_places places = { 0 };

	return watch_places_find(pattern + strlen(PREFIX), &places, NULL) < 0
		       ? 0
		       : watch_places_hash(&places);
}

const struct source_kind source_watch = { claims, derived_check, match, acquire, .stamp = stamp };
