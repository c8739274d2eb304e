/*
 * Only ENOENT and ENOTDIR mean that a tracepoint is missing. Any other failure is reported with its
 * own cause.
 */
#include "source/tracefs.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/suggest.h"
#include "base/text.h"
#include "common/span.h"
#include "fetch/kernel_types.h"
#include "format/format.h"
#include "source/mount.h"

#define LIST_BYTES_MAX (4 * MIB)
#define ACCESS_REMEDY                                                                              \
	"run as root, grant CAP_DAC_READ_SEARCH, or mount tracefs with gid= and mode=750 for a "   \
	"group of this user"
#define MOUNT_REMEDY "as root, run: mount -t tracefs nodev /sys/kernel/tracing"

struct tracefs {
	int fd;
	char path[];
};

/* A pattern in its two parts. */
struct pattern {
	char system[NAME_MAX + 1], event[NAME_MAX + 1];
	bool is_bare, is_glob;
};

DEFINE_CLEANUP(struct event_format *, event_format_free);

static bool is_missing(int r)
{
	return r == -ENOENT || r == -ENOTDIR;
}

static bool is_denied(int r)
{
	return r == -EACCES || r == -EPERM;
}

static int unreadable(const char *root, const char *path, int r, struct error *err)
{
	return error_set(err, r, "cannot read %s in tracefs (%s): %m%s", path, root,
			 is_denied(r) ? "; " ACCESS_REMEDY : "");
}

/* Takes fd, which may be a negative errno, if it leads to a readable events directory. */
static int adopt(int fd, const char *path, struct tracefs **ret)
{
	CLEANUP(close_fd) int root = fd;

	if (root < 0)
		return fd;
	CLEANUP(close_fd) int events = openat(root, "events", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (events < 0)
		return -errno;
	*ret = malloc(sizeof(**ret) + strlen(path) + 1);
	if (!*ret)
		return -ENOMEM;
	(*ret)->fd = take_fd(&root);
	strcpy((*ret)->path, path);
	return 0;
}

static int open_path(const char *path, struct tracefs **ret)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return adopt(fd < 0 ? -errno : fd, path, ret);
}

static int open_private(struct tracefs **ret, struct text *tried)
{
	int fd = mount_private_tracefs();
	int r = adopt(fd, "a private mount", ret);

	if (fd == -ENODEV)
		text_puts(tried, "this kernel has no tracefs: it needs CONFIG_EVENT_TRACING; ");
	else if (fd < 0)
		text_printf(tried, "mounting it privately needs CAP_SYS_ADMIN: %s; ",
			    strerror(-fd));
	else if (is_missing(r))
		text_puts(tried, "a private mount has no events, as under kernel lockdown; ");
	else if (r < 0)
		text_printf(tried, "a private mount: %s; ", strerror(-r));
	return fd < 0 ? -ENOENT : r;
}

bool tracefs_is_locked_down(void)
{
	CLEANUP(freep) char *modes = NULL;

	return file_read(AT_FDCWD, "/sys/kernel/security/lockdown", KIB, &modes, NULL) == 0 &&
	       strstr(modes, "[confidentiality]");
}

int tracefs_search(const char *const *paths, bool may_mount, struct tracefs **ret,
		   struct error *err)
{
	CLEANUP(text_clear) struct text tried = { 0 };
	bool denied = false;

	for (const char *const *path = paths; *path; path++) {
		int r = open_path(*path, ret);
		if (r == 0)
			return 0;
		text_printf(&tried, "%s: %s; ", *path,
			    is_missing(r) ? "not mounted" : strerror(-r));
		/*
		 * The later paths are in debugfs, which denies access whether or not tracefs is
		 * mounted.
		 */
		denied |= is_denied(r) && path == paths;
	}
	if (may_mount && !denied) {
		int r = open_private(ret, &tried);
		if (r == 0)
			return 0;
		denied = is_denied(r);
	}
	if (!tried.data)
		return error_no_memory(err);
	if (tracefs_is_locked_down())
		return error_set(err, EPERM,
				 "kernel lockdown in confidentiality mode leaves tracefs without "
				 "events; boot with lockdown=integrity");
	if (denied)
		return error_set(err, EACCES, "cannot read tracefs: %s" ACCESS_REMEDY, tried.data);
	return error_set(err, ENODEV, "cannot find tracefs: %s" MOUNT_REMEDY, tried.data);
}

int tracefs_open(const char *dir, struct tracefs **ret, struct error *err)
{
	static const char *const usual[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing",
					     NULL };

	if (!dir)
		return tracefs_search(usual, true, ret, err);
	int r = open_path(dir, ret);
	if (is_missing(r))
		return error_set(err, ENODEV,
				 "cannot find tracefs: %s has no events directory; name another "
				 "place or, as root, run: mount -t tracefs nodev %s",
				 dir, dir);
	return r < 0 ? unreadable(dir, "events", r, err) : 0;
}

void tracefs_free(struct tracefs *tracefs)
{
	if (tracefs)
		close_fd(&tracefs->fd);
	free(tracefs);
}

int tracefs_check_kprobes(const struct tracefs *tracefs, struct error *err)
{
	struct stat status;

	if (fstatat(tracefs->fd, "kprobe_events", &status, 0) < 0 && is_missing(-errno))
		return error_set(err, ENOENT,
				 "this kernel has no kprobes; it needs CONFIG_KPROBE_EVENTS");
	return 0;
}

int tracefs_fd(const struct tracefs *tracefs)
{
	return tracefs->fd;
}

const char *tracefs_path(const struct tracefs *tracefs)
{
	return tracefs->path;
}

bool tracefs_is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}

/* A valid part cannot lead out of the events directory, and needs no escaping in JSON. */
static bool is_valid_part(const char *name)
{
	return name[0] && name[0] != '.' && !strpbrk(name, "/:") &&
	       value_names_is_plain(name, strlen(name));
}

static bool parse_pattern(const char *text, struct pattern *ret)
{
	const char *separator = strpbrk(text, ":/"), *event = separator ? separator + 1 : text;
	struct span system = separator ? span_between(text, separator) : span_of("*");

	if (system.length > NAME_MAX || strlen(event) > NAME_MAX)
		return false;
	*ret = (struct pattern){ .is_bare = !separator, .is_glob = tracefs_is_glob(text) };
	memcpy(ret->system, system.at, system.length);
	strcpy(ret->event, event);
	return is_valid_part(ret->system) && is_valid_part(ret->event);
}

/*
 * Lists the entries of path that pattern selects. A plain name is added without a check that it
 * exists.
 */
static int list_directory(const struct tracefs *tracefs, const char *path, const char *pattern,
			  struct strv *names, struct error *err)
{
	if (!tracefs_is_glob(pattern))
		return strv_add(names, pattern) < 0 ? error_no_memory(err) : 0;

	CLEANUP(close_fd) int fd = openat(tracefs->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closedirp) DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir)
		return is_missing(-errno) ? 0 : unreadable(tracefs->path, path, -errno, err);
	take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_type != DT_REG && is_valid_part(entry->d_name) &&
		    fnmatch(pattern, entry->d_name, 0) == 0 && strv_add(names, entry->d_name) < 0)
			return error_no_memory(err);
	return 0;
}

static int match_system(const struct tracefs *tracefs, const char *system, const char *pattern,
			struct strv *names, struct error *err)
{
	CLEANUP(strv_clear) struct strv events = { 0 };
	char path[2 * NAME_MAX + 32];
	struct stat status;

	if (starts_with(system, TRACEFS_OWN_GROUP))
		return 0;
	snprintf(path, sizeof(path), "events/%s", system);
	int r = list_directory(tracefs, path, pattern, &events, err);
	if (r < 0)
		return r;
	STRV_EACH(event, &events) {
		snprintf(path, sizeof(path), "events/%s/%s/format", system, event);
		if (fstatat(tracefs->fd, path, &status, 0) < 0) {
			if (is_missing(-errno))
				continue;
			return unreadable(tracefs->path, path, -errno, err);
		}
		snprintf(path, sizeof(path), "%s:%s", system, event);
		if (strv_add(names, path) < 0)
			return error_no_memory(err);
	}
	return 0;
}

static int match_all(const struct tracefs *tracefs, const struct pattern *pattern,
		     struct strv *names, struct error *err)
{
	CLEANUP(strv_clear) struct strv systems = { 0 };

	int r = list_directory(tracefs, "events", pattern->system, &systems, err);

	STRV_EACH(system, &systems)
		if (r >= 0 && !(pattern->is_glob && strcmp(system, "ftrace") == 0))
			r = match_system(tracefs, system, pattern->event, names, err);
	strv_sort_unique(names);
	return r;
}

/* Compares events' own names, so that a right name under a wrong system is found too. */
static int no_match(const struct tracefs *tracefs, const char *text, const struct pattern *pattern,
		    struct error *err)
{
	static const struct pattern everything = { "*", "*", .is_glob = true };
	CLEANUP(strv_clear) struct strv all = { 0 };
	struct suggestion near = { .wanted = pattern->is_glob ? pattern->system : pattern->event };
	const char *best = NULL, *call = pattern->event;
	char entry[NAME_MAX + 32];

	match_all(tracefs, &everything, &all, NULL);
	skip_token(&call, "sys_");
	snprintf(entry, sizeof(entry), "syscalls:sys_enter_%s", call);
	if (strv_contains(&all, entry))
		return error_set(err, ENOENT, "no such tracepoint '%s'; did you mean '%s'?", text,
				 entry);
	for (size_t i = 0; i < all.count; i++) {
		char *name = all.items[i], *colon = strchrnul(name, ':');
		size_t before = near.best[0] ? near.distance : SIZE_MAX;

		if (pattern->is_glob)
			*colon = '\0';
		suggest_offer(&near, pattern->is_glob ? name : colon + 1);
		if (near.best[0] && near.distance < before)
			best = name;
	}
	if (!best)
		return error_set(
			err, ENOENT,
			"no such tracepoint '%s'; `tracepointctl list` shows those of this kernel",
			text);
	return error_set(err, ENOENT, "no such tracepoint '%s'; did you mean '%s%s'?", text, best,
			 pattern->is_glob ? ":*" : "");
}

/* dynamic_events has a line "e:SYSTEM/NAME ..." for each event probe. */
static bool is_eprobe(const char *dynamic_events, const char *name)
{
	char start[2 * NAME_MAX + 8];

	snprintf(start, sizeof(start), "e:%s ", name);
	*strchrnul(start + strlen("e:"), ':') = '/';
	for (const char *at = dynamic_events; at && (at = strstr(at, start)); at++)
		if (at == dynamic_events || at[-1] == '\n')
			return true;
	return false;
}

/*
 * perf can open some events for which the kernel never writes a sample. One that is named is
 * refused, and a glob leaves them out.
 */
static int add_deliverable(const struct tracefs *tracefs, const struct strv *found,
			   struct strv *names, struct error *err)
{
	CLEANUP(freep) char *dynamic_events = NULL;
	size_t before = names->count;
	const char *remedy = NULL;

	file_read(tracefs->fd, "dynamic_events", LIST_BYTES_MAX, &dynamic_events, NULL);
	STRV_EACH(name, found) {
		if (strcmp(name, "ftrace:print") == 0)
			remedy =
				"what is written to trace_marker goes only to ftrace's buffer; use "
				"`tracepointctl mark`, or a tracepoint in the program";
		else if (is_eprobe(dynamic_events, name))
			remedy = "it is an event probe, which writes only to ftrace's buffer; use "
				 "the event that it is attached to, or a kprobe";
		else if (strv_add(names, name) < 0)
			return error_no_memory(err);
	}
	if (names->count > before)
		return 0;
	return error_set(err, EOPNOTSUPP, "the kernel never delivers %s to perf: %s",
			 found->items[0], remedy);
}

int tracefs_match(struct tracefs *tracefs, const char *pattern, struct strv *names,
		  struct error *err)
{
	CLEANUP(strv_clear) struct strv found = { 0 };
	struct pattern parts;

	if (!parse_pattern(pattern, &parts))
		return error_set(
			err, ENOENT,
			"no such tracepoint '%.200s'; a name looks like sched:sched_switch",
			pattern);
	int r = match_all(tracefs, &parts, &found, err);
	if (r < 0)
		return r;
	if (!found.count && parts.is_glob && strcmp(parts.system, "ftrace") == 0)
		return error_set(err, ENOENT,
				 "globs leave out ftrace:*, which are ftrace's own records");
	if (!found.count)
		return err ? no_match(tracefs, pattern, &parts, err) : -ENOENT;
	if (found.count > 1 && !parts.is_glob)
		return error_set(err, EINVAL, "'%s' is ambiguous: write %s or %s", pattern,
				 found.items[0], found.items[1]);
	return add_deliverable(tracefs, &found, names, err);
}

/* Without printk_formats, pointers to constant strings only lack their text. */
static int add_constants(const struct tracefs *tracefs, struct event_format *format)
{
	CLEANUP(freep) char *text = NULL;

	if (!format_needs_constants(format) ||
	    file_read(tracefs->fd, "printk_formats", LIST_BYTES_MAX, &text, NULL) < 0)
		return 0;
	return format_add_constants(format, text);
}

/* A module's tracepoints are mostly in a system of its name. */
static bool find_enumerator(const char *event, struct span name, uint64_t *ret)
{
	char system[NAME_MAX + 1];

	snprintf(system, sizeof(system), "%.*s", (int)strcspn(event, ":"), event);

	const struct btf *btf = kernel_types_load(system, NULL);

	return btf && kernel_types_enumerator(btf, name, ret);
}

bool tracefs_is_live(const struct tracefs *tracefs)
{
	struct statfs status;

	return fstatfs(tracefs->fd, &status) == 0 && status.f_type == TRACEFS_MAGIC;
}

int tracefs_load(struct tracefs *tracefs, const char *name, struct event_format **ret,
		 struct error *err)
{
	CLEANUP(event_format_freep) struct event_format *format = NULL;
	CLEANUP(freep) char *text = NULL;
	char path[2 * NAME_MAX + 32];
	struct pattern parts;
	int r = -ENOENT;

	if (parse_pattern(name, &parts) && !parts.is_bare) {
		snprintf(path, sizeof(path), "events/%s/%s/format", parts.system, parts.event);
		r = file_read(tracefs->fd, path, FORMAT_BYTES_MAX, &text, NULL);
	}
	if (is_missing(r))
		return error_set(err, ENOENT, "no such tracepoint '%.200s'", name);
	if (r == -EFBIG)
		return error_set(err, r, "the format of %s is longer than the limit of %zu KiB",
				 name, FORMAT_BYTES_MAX / KIB);
	if (r < 0)
		return unreadable(tracefs->path, path, r, err);
	r = format_parse_with(name, text, tracefs_is_live(tracefs) ? find_enumerator : NULL,
			      &format, err);
	if (r < 0)
		return r;
	if (add_constants(tracefs, format) < 0)
		return error_no_memory(err);
	*ret = TAKE(format);
	return 0;
}

bool tracefs_has_field(struct tracefs *tracefs, const char *name, const char *field)
{
	CLEANUP(event_format_freep) struct event_format *format = NULL;

	return tracefs_load(tracefs, name, &format, NULL) == 0 &&
	       event_format_field(format, field, NULL);
}
