/* kprobe:[MODULE:]FUNCTION and kretprobe:[MODULE:]FUNCTION. */
#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "fetch/kernel_types.h"
#include "source/kernel_functions.h"
#include "source/probe.h"

/* The kernel takes about a tenth of a second to remove each probe. */
#define GLOB_FUNCTIONS_MAX 100
#define PART_BYTES_MAX 255
#define NAME_BYTES_MAX (2 * PART_BYTES_MAX + sizeof(RETURN_PREFIX ":"))

#define ENTRY_PREFIX "kprobe:"
#define RETURN_PREFIX "kretprobe:"

struct probe_name {
	bool is_return;
	char module[PART_BYTES_MAX + 1]; /* empty if it was not given */
	char function[PART_BYTES_MAX + 1];
};

static bool claims(const char *pattern)
{
	return starts_with(pattern, ENTRY_PREFIX) || starts_with(pattern, RETURN_PREFIX);
}

static int parse_name(const char *text, struct probe_name *ret, struct error *err)
{
	const char *start = strchr(text, ':') + 1, *colon = strchr(start, ':');
	const char *function = colon ? colon + 1 : start;

	*ret = (struct probe_name){ .is_return = starts_with(text, RETURN_PREFIX) };
	if (strlen(start) > PART_BYTES_MAX || !*function || strpbrk(function, ":+"))
		return error_set(err, EINVAL,
				 "'%.200s' is no kernel probe; one looks like kprobe:vfs_read or "
				 "kprobe:MODULE:FUNCTION",
				 text);
	memcpy(ret->module, start, colon ? colon - start : 0);
	strcpy(ret->function, function);
	return 0;
}

/* A glob leaves out the pieces that the compiler makes, such as f.part.0, unless it has a dot. */
static bool selects(const struct probe_name *name, const struct kernel_function *function)
{
	if (!tracefs_is_glob(name->function)
		    ? strcmp(name->function, function->name) != 0
		    : fnmatch(name->function, function->name, 0) != 0 ||
			      (strchr(function->name, '.') && !strchr(name->function, '.')))
		return false;
	return !*name->module || fnmatch(name->module, function->module ?: "vmlinux", 0) == 0;
}

static int no_match(const struct probe_name *name, const struct kernel_function *functions,
		    const char *pattern, struct error *err)
{
	if (tracefs_is_glob(pattern))
		return error_set(err, ENOENT, "no kernel function matches '%s'", pattern);
	for (; functions->name; functions++)
		if (strcmp(functions->name, name->function) == 0)
			return error_set(err, ENOENT, "%s is in %s, and not in %s", name->function,
					 functions->module ?: "vmlinux", name->module);
	return kernel_functions_explain(name->function, err);
}

/* An optional subscription does without a function if its `fetch` needs BTF, and there is none. */
static bool lacks_types(const struct source_request *request, const struct probe_name *name)
{
	const struct fetch_target target = { "", .is_return = name->is_return,
					     .function = name->function };
	CLEANUP(strv_clear) struct strv at_entry = { 0 };
	CLEANUP(strv_clear) struct strv at_return = { 0 };
	const struct spec *spec = request->spec;
	struct fetch_plan *plan = NULL;

	if (!spec || !spec->optional || request->is_end || kernel_types_load(NULL, NULL))
		return false;

	int r = fetch_divide(&spec->fetch, &at_entry, &at_return)
			?: fetch_compile(&target, name->is_return ? &at_return : &at_entry, &plan,
					 NULL);

	fetch_plan_free(plan);
	if (r == -EINVAL)
		log_about(LOG_WARNING, spec->name,
			  "%s: what it fetches from %s needs BTF, which is missing", spec->name,
			  name->function);
	return r == -EINVAL;
}

static int match(const struct source_request *request, const char *pattern, struct strv *names,
		 struct error *err)
{
	struct tracefs *tracefs = request->catalog->tracefs;
	CLEANUP(strv_clear) struct strv found = { 0 };
	const struct kernel_function *functions;
	char full[NAME_BYTES_MAX];
	struct probe_name name;
	int r;

	if ((r = parse_name(pattern, &name, err)) < 0 ||
	    (r = tracefs_check_kprobes(tracefs, err)) < 0 ||
	    (r = kernel_functions_load(tracefs, &functions, err)) < 0)
		return r;
	if (lacks_types(request, &name))
		return error_set(err, ENOENT, "%s needs BTF for what it fetches", pattern);
	for (const struct kernel_function *at = functions; at->name; at++) {
		if (!selects(&name, at))
			continue;
		snprintf(full, sizeof(full), "%s%s%s%s",
			 name.is_return ? RETURN_PREFIX : ENTRY_PREFIX,
			 *name.module ? at->module ?: "vmlinux" : "", *name.module ? ":" : "",
			 at->name);
		if (strv_add(&found, full) < 0)
			return error_no_memory(err);
	}
	strv_sort_unique(&found);
	if (!found.count)
		return err ? no_match(&name, functions, pattern, err) : -ENOENT;
	if (request->spec && found.count > GLOB_FUNCTIONS_MAX)
		return error_set(err, E2BIG,
				 "'%s' matches %zu functions, more than the limit of %d; "
				 "`tracepointctl list` shows them",
				 pattern, found.count, GLOB_FUNCTIONS_MAX);
	return strv_add_all(names, &found) < 0 ? error_no_memory(err) : 0;
}

/* Static functions of different files can share a name, and nothing tells them apart. */
static int find_function(struct tracefs *tracefs, const struct probe_name *name,
			 const struct kernel_function **ret, struct error *err)
{
	const struct kernel_function *at;
	int r = kernel_functions_load(tracefs, &at, err);

	for (*ret = NULL; r == 0 && at->name; at++) {
		if (!selects(name, at))
			continue;
		if (!*ret)
			*ret = at;
		else if (strcmp((*ret)->module ?: "", at->module ?: "") != 0)
			r = error_set(err, ENXIO,
				      "'%s' is ambiguous: write kprobe:%s:%s or kprobe:%s:%s",
				      at->name, (*ret)->module ?: "vmlinux", at->name,
				      at->module ?: "vmlinux", at->name);
		else
			r = -EADDRNOTAVAIL;
	}
	return r == 0 && !*ret ? kernel_functions_explain(name->function, err) : r;
}

static int define(const struct source_request *request, const char *event,
		  const struct probe_name *name, const struct kernel_function *function,
		  struct event_source *source, struct error *err)
{
	const struct fetch_target target = { event, .is_return = name->is_return,
					     .function = function->name,
					     .module = function->module };
	char place[NAME_BYTES_MAX];
	const struct probe_definition definition = { PROBE_KERNEL, name->is_return,
						     &(struct probe_site){ .place = place }, 1 };

	snprintf(place, sizeof(place), "%s%s%s", function->module ?: "",
		 function->module ? ":" : "", function->name);
	return probe_acquire(request, event, &definition, &target, source, err);
}

static int acquire(const struct source_request *request, const char *event,
		   struct event_source *source, struct error *err)
{
	const struct kernel_function *function;
	struct probe_name name;
	int r;

	if ((r = parse_name(event, &name, err)) == 0 &&
	    (r = find_function(request->catalog->tracefs, &name, &function, err)) == 0 && function)
		r = define(request, event, &name, function, source, err);
	if (r == -EADDRNOTAVAIL)
		return error_set(
			err, ENXIO,
			"'%s' is ambiguous: several static functions have that name; probe "
			"a caller",
			name.function);
	/* The kernel keeps probes out of the code that they themselves run, and of some more. */
	if (source->probe && !source->format && (r == -EINVAL || r == -EILSEQ || r == -ENOENT))
		return error_prefix(err, ENXIO, "%s cannot be probed, so try a caller; ",
				    name.function);
	return r;
}

static int name_return(const char *name, struct strv *names, struct error *err)
{
	char full[NAME_BYTES_MAX];

	if (!starts_with(name, ENTRY_PREFIX))
		return -ENOENT;
	snprintf(full, sizeof(full), RETURN_PREFIX "%s", name + strlen(ENTRY_PREFIX));
	return strv_add(names, full) < 0 ? error_no_memory(err) : 0;
}

const struct source_kind source_kprobe = { claims, source_check_hit_keys, match, acquire,
					   .name_return = name_return };
