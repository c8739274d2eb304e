#include "source/dynamic_event.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/list.h"
#include "base/log.h"
#include "base/text.h"
#include "format/format.h"
#include "source/probe_cleaner.h"
#include "source/probe_format.h"

/* It tells the calls of one thread apart, and so pairs each return with its own entry. */
#define STACK_POINTER_FIELD "__sp"
#define STACK_POINTER_ARG STACK_POINTER_FIELD "=$stack:x64"
/* The kernel reads a line into a buffer of 4096 bytes. */
#define LINE_MAX_BYTES 4094
#define REPORT_MAX_BYTES (16 * MIB)
/* How many calls a kretprobe follows at once. The upper limit is the kernel's. */
#define MAXACTIVE_MIN 256
#define MAXACTIVE_MAX 4096
#define MAXACTIVE_PER_SUBSCRIPTION 65536

struct dynamic_event {
	struct list link;
	enum probe_type type;
	char *key; /* its lines, with each file's identity in the place of its path */
	/* kprobe_profile leaves the group out, so the name has the daemon's token too. */
	char name[40];
	atomic_uint users;
	_Atomic uint64_t misses;
};

/* Only the thread that owns the catalog changes this. */
struct dynamic_events {
	int tracefs_fd;
	struct probe_files files;
	struct probe_cleaner cleaner;
	struct list all;
	uint64_t serial;
	bool has_stale; /* A dead daemon's probes were still open. */
};

struct dynamic_events *dynamic_events_new(struct tracefs *tracefs)
{
	struct dynamic_events *events = calloc(1, sizeof(*events));

	if (!events)
		return NULL;
	list_init(&events->all);
	events->tracefs_fd = tracefs_fd(tracefs);
	probe_files_open(&events->files, events->tracefs_fd);
	events->has_stale = probe_files_remove_stale(&events->files);
	return events;
}

static void forget(struct dynamic_event *event)
{
	list_remove(&event->link);
	free(event->key);
	free(event);
}

bool dynamic_events_collect(struct dynamic_events *events)
{
	bool is_left = false;

	LIST_EACH(struct dynamic_event, event, &events->all, link) {
		if (event->users)
			continue;
		if (probe_file_remove(events->files.fds[event->type], events->files.group,
				      event->name) == 0)
			forget(event);
		else
			is_left = true;
	}
	if (list_empty(&events->all))
		probe_cleaner_stop(&events->cleaner, false);
	events->has_stale = events->has_stale && probe_files_remove_stale(&events->files);
	return is_left || events->has_stale;
}

void dynamic_events_free(struct dynamic_events *events)
{
	if (!events)
		return;
	dynamic_events_collect(events);
	if (!list_empty(&events->all))
		log_warning("another tool has a probe of the group %s open, so it stays for now",
			    events->files.group);
	probe_cleaner_stop(&events->cleaner, true);
	LIST_EACH(struct dynamic_event, event, &events->all, link)
		forget(event);
	probe_files_close(&events->files);
	free(events);
}

static void put_verb(const struct source_request *request,
		     const struct probe_definition *definition, struct text *out)
{
	size_t share = MAXACTIVE_PER_SUBSCRIPTION / MAX(request->source_count, 1);

	text_puts(out, definition->is_return ? "r" : "p");
	if (definition->is_return && definition->type == PROBE_KERNEL)
		text_printf(out, "%zu", MIN(MAX(share, MAXACTIVE_MIN), MAXACTIVE_MAX));
}

static void put_args(const struct probe_site *site, struct text *out)
{
	text_printf(out, " %s %s", STACK_POINTER_ARG, site->args ?: "");
}

static int make_key(const struct source_request *request, const struct probe_definition *definition,
		    struct text *key, struct error *err)
{
	put_verb(request, definition, key);
	for (size_t i = 0; i < definition->site_count; i++) {
		const struct probe_site *site = &definition->sites[i];
		struct stat file = { 0 };

		if (definition->type == PROBE_USER && fstat(site->file_fd, &file) < 0)
			return error_set(err, errno, "cannot look at the probe's file: %m");
		text_printf(key, "\n%ju %ju %jd %jd.%ld %s", (uintmax_t)file.st_dev,
			    (uintmax_t)file.st_ino, (intmax_t)file.st_size,
			    (intmax_t)file.st_mtim.tv_sec, file.st_mtim.tv_nsec, site->place);
		put_args(site, key);
	}
	return key->failed ? error_no_memory(err) : 0;
}

/* An entry of error_log reads "[TIME] trace_kprobe: error: REASON\n  Command: LINE\n". */
static int explain_refusal(const struct dynamic_events *events, const struct dynamic_event *event,
			   const char *name, int code, struct error *err)
{
	CLEANUP(freep) char *log = NULL;
	const char *reason = NULL, *before = NULL;

	file_read(events->tracefs_fd, "error_log", REPORT_MAX_BYTES, &log, NULL);
	for (char *next = log, *line; (line = strsep(&next, "\n")); before = line)
		if (before && strstr(line, event->name))
			reason = strstr(before, "error: ");
	if (reason)
		return error_set(err, code, "the kernel refuses a probe on %s: %s", name,
				 reason + strlen("error: "));
	return error_set(err, code, "the kernel refuses a probe on %s: %m", name);
}

static int write_site(const struct source_request *request, const char *name,
		      const struct probe_definition *definition, const struct probe_site *site,
		      const struct dynamic_event *event, struct error *err)
{
	const struct dynamic_events *events = request->catalog->dynamic_events;
	CLEANUP(text_clear) struct text line = { 0 };

	put_verb(request, definition, &line);
	text_printf(&line, ":%s/%s ", events->files.group, event->name);
	if (definition->type == PROBE_USER)
		text_printf(&line, "/proc/self/fd/%d:", site->file_fd);
	text_puts(&line, site->place);
	put_args(site, &line);
	if (line.failed)
		return error_no_memory(err);
	if (line.length > LINE_MAX_BYTES)
		return error_set(
			err, E2BIG,
			"the definition of %s takes %zu bytes, more than the kernel's limit "
			"of %d; fetch less",
			name, line.length, LINE_MAX_BYTES);
	/* A second line could define or remove any other probe. */
	if (strchr(line.data, '\n'))
		return error_set(err, EINVAL, "the definition of %s has a line break", name);

	int r = probe_file_write(events->files.fds[event->type], line.data);

	log_debug("%s: %s", name, line.data);
	return r < 0 ? explain_refusal(events, event, name, r, err) : 0;
}

/* The new event is in the list before its first line is written, so it cannot be forgotten. */
static int define(const struct source_request *request, const char *name,
		  const struct probe_definition *definition, struct text *key,
		  struct dynamic_event **ret, struct error *err)
{
	struct dynamic_events *events = request->catalog->dynamic_events;
	int r = probe_cleaner_start(&events->cleaner, &events->files);

	if (r < 0)
		log_warning(
			"cannot start %s (%s), so a crash would leave probes until the next start",
			PROBE_CLEANER_NAME, strerror(-r));

	struct dynamic_event *event = *ret = calloc(1, sizeof(*event));

	if (!event)
		return error_no_memory(err);
	event->type = definition->type;
	event->users = 1;
	snprintf(event->name, sizeof(event->name), "p%" PRIu64 "_%012" PRIx64, ++events->serial,
		 events->files.token);
	list_append(&events->all, &event->link);
	for (size_t i = 0; i < definition->site_count; i++)
		if ((r = write_site(request, name, definition, &definition->sites[i], event, err)) <
		    0)
			return r;
	event->key = TAKE(key->data);
	return 0;
}

static int find_or_define(const struct source_request *request, const char *name,
			  const struct probe_definition *definition, struct dynamic_event **ret,
			  struct error *err)
{
	struct dynamic_events *events = request->catalog->dynamic_events;
	CLEANUP(text_clear) struct text key = { 0 };
	int r;

	if ((r = probe_files_check(&events->files, definition->type, err)) < 0 ||
	    (r = make_key(request, definition, &key, err)) < 0)
		return r;
	LIST_EACH(struct dynamic_event, event, &events->all, link) {
		if (event->type == definition->type && event->key &&
		    strcmp(event->key, key.data) == 0) {
			event->users++;
			*ret = event;
			return 0;
		}
	}
	return define(request, name, definition, &key, ret, err);
}

static int load_format(const struct dynamic_events *events, const char *name,
		       struct event_source *source, struct error *err)
{
	CLEANUP(freep) char *text = NULL;
	char path[128];

	snprintf(path, sizeof(path), "events/%s/%s/format", events->files.group,
		 source->probe->name);

	int r = file_read(events->tracefs_fd, path, FORMAT_BYTES_MAX, &text, NULL);

	return r < 0 ? error_set(err, r, "cannot read the format of %s in tracefs: %m", name)
		     : format_parse(name, text, &source->format, err);
}

static int predict_format(const char *name, const struct probe_definition *definition,
			  struct event_source *source, struct error *err)
{
	CLEANUP(text_clear) struct text args = { 0 };

	put_args(&definition->sites[0], &args);
	return args.failed ? error_no_memory(err)
			   : probe_format_predict(name, definition->is_return, args.data,
						  &source->format, err);
}

int dynamic_event_acquire(const struct source_request *request, const char *name,
			  const struct probe_definition *definition, struct event_source *source,
			  struct error *err)
{
	const struct spec *spec = request->spec;
	int r = !spec ? predict_format(name, definition, source, err)
		      : find_or_define(request, name, definition, &source->probe, err)
				?: load_format(request->catalog->dynamic_events, name, source, err);
	if (r < 0)
		return r;

	const struct field *stack_pointer =
		event_format_field(source->format, STACK_POINTER_FIELD, err);

	if (!stack_pointer)
		return -EBADMSG;
	source->stack_pointer_offset = stack_pointer->offset;
	source->attr = source_tracepoint_attr(source->format, spec);
	source->traits = SOURCE_CAN_FILTER | SOURCE_CAN_COUNT | SOURCE_CAN_OPEN_TWICE;
	if (definition->type == PROBE_USER)
		source->traits |= SOURCE_IS_CALL | SOURCE_CAN_SIGNAL;
	return 0;
}

int dynamic_events_check(const struct dynamic_events *events, enum probe_type type,
			 struct error *err)
{
	return probe_files_check(&events->files, type, err);
}

void dynamic_event_release(struct dynamic_event *event)
{
	if (event)
		event->users--;
}

/* A line of kprobe_profile has a site's event, hits and misses. Uprobes have no such count. */
void dynamic_events_read_misses(struct dynamic_events *events)
{
	CLEANUP(freep) char *profile = NULL;

	LIST_EACH(struct dynamic_event, event, &events->all, link) {
		uint64_t misses = 0;

		if (event->type != PROBE_KERNEL)
			continue;
		if (!profile && file_read(events->tracefs_fd, "kprobe_profile", REPORT_MAX_BYTES,
					  &profile, NULL) < 0)
			return;
		for (char *at = profile; (at = strstr(at, event->name));) {
			strtoull(at + strlen(event->name), &at, 10);
			misses += strtoull(at, &at, 10);
		}
		event->misses = misses;
	}
}

uint64_t dynamic_event_misses(const struct dynamic_event *event)
{
	return event ? event->misses : 0;
}
