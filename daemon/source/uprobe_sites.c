#include "source/uprobe_sites.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "source/probe.h"

static const char *const argument_names[ELF_ARGUMENTS_MAX] = {
	"arg0", "arg1", "arg2", "arg3", "arg4",  "arg5",
	"arg6", "arg7", "arg8", "arg9", "arg10", "arg11",
};

struct uprobe_site {
	int file_fd;
	char place[48];
	int argument_count;
	struct elf_argument arguments[ELF_ARGUMENTS_MAX];
	struct fetch_parameter parameters[ELF_ARGUMENTS_MAX];
};

static bool have_one_type(const struct elf_argument *a, const struct elf_argument *b)
{
	return a->size == b->size && a->is_signed == b->is_signed;
}

static bool is_constant(const struct elf_argument *argument)
{
	return argument->location[0] == '\\';
}

/* Whether the constant has the same value in the other type. */
static bool fits(const struct elf_argument *constant, const struct elf_argument *type)
{
	int64_t value = strtoll(constant->location + 1, NULL, 10);
	unsigned bits = 8 * type->size - type->is_signed;

	if (value < 0)
		return constant->is_signed && type->is_signed && ~(uint64_t)value >> bits == 0;
	return bits == 64 || (uint64_t)value >> bits == 0;
}

/*
 * The sites of an event share one format, but a marker can have other types at each. A constant
 * takes the type of the rest. With any other difference, the argument counts as unknown everywhere.
 */
static void unify_argument(struct uprobe_site *sites, size_t count, size_t index)
{
	struct elf_argument type = sites[0].arguments[index];
	bool is_known = true;

	for (size_t i = 0; i < count; i++) {
		const struct elf_argument *own = &sites[i].arguments[index];

		if (!is_constant(own) || (is_constant(&type) && own->size > type.size))
			type = *own;
	}
	for (size_t i = 0; i < count; i++) {
		const struct elf_argument *own = &sites[i].arguments[index];

		is_known &= type.size &&
			    (have_one_type(own, &type) || (is_constant(own) && fits(own, &type)));
	}
	for (size_t i = 0; i < count; i++) {
		sites[i].arguments[index].size = is_known ? type.size : 0;
		sites[i].arguments[index].is_signed = is_known && type.is_signed;
	}
}

int uprobe_sites_add(struct uprobe_sites *sites, int file_fd, const struct elf_site *found,
		     size_t count, struct error *err)
{
	if (count > ELF_SITES_MAX)
		return error_set(err, E2BIG, "'%s' is in %zu places, more than the limit of %d",
				 found->name, count, ELF_SITES_MAX);

	struct uprobe_site *all = reallocarray(sites->items, sites->count + count, sizeof(*all));

	if (!all)
		return error_no_memory(err);
	sites->items = all;

	struct uprobe_site *added = all + sites->count;

	for (size_t i = 0; i < count; i++) {
		added[i] = (struct uprobe_site){ .file_fd = file_fd };
		added[i].argument_count = elf_site_arguments(&found[i], added[i].arguments);
		snprintf(added[i].place, sizeof(added[i].place), "0x%" PRIx64, found[i].offset);
		if (found[i].semaphore_offset)
			sprintf(strchr(added[i].place, '\0'), "(0x%" PRIx64 ")",
				found[i].semaphore_offset);
	}
	for (size_t index = 0; index < ELF_ARGUMENTS_MAX; index++) {
		unify_argument(added, count, index);
		if (!have_one_type(&added->arguments[index], &all->arguments[index]))
			return error_set(err, EINVAL, "its %s has another type",
					 argument_names[index]);
	}
	sites->count += count;
	return 0;
}

/* A function without arguments of its own follows the calling convention of C. */
static struct fetch_target make_target(struct uprobe_site *site, const char *event,
				       const struct uprobe_name *name)
{
	struct fetch_target target = { event, .is_user = true, .is_return = name->is_return,
				       .parameters_are_fields = name->is_marker };

	if (name->is_return || (!name->is_marker && !site->argument_count))
		return target;
	target.parameters = site->parameters;
	for (size_t i = 0; i < ELF_ARGUMENTS_MAX; i++) {
		const struct elf_argument *argument = &site->arguments[i];

		if (argument->size)
			site->parameters[target.parameter_count++] =
				(struct fetch_parameter){ argument_names[i], argument->location,
							  argument->size, argument->is_signed };
	}
	return target;
}

static void warn_of_unknown_arguments(const struct uprobe_site *site, const struct spec *spec,
				      const char *event)
{
	for (int i = 0; i < site->argument_count; i++)
		if (!site->arguments[i].size)
			log_about(LOG_WARNING, spec->name,
				  "%s: %s has no field %s: the kernel cannot fetch it, or its type "
				  "differs from site to site",
				  spec->name, event, argument_names[i]);
}

int uprobe_sites_acquire(const struct uprobe_sites *sites, const struct source_request *request,
			 const char *event, const struct uprobe_name *name,
			 struct event_source *source, struct error *err)
{
	CLEANUP(freep) struct probe_site *lines = calloc(sites->count, sizeof(*lines));
	CLEANUP(freep) struct fetch_target *targets = calloc(sites->count, sizeof(*targets));
	struct probe_definition definition = { PROBE_USER, name->is_return, lines, sites->count };

	if (!lines || !targets)
		return error_no_memory(err);
	for (size_t i = 0; i < sites->count; i++) {
		struct uprobe_site *site = &sites->items[i];

		lines[i] = (struct probe_site){ site->place, .file_fd = site->file_fd };
		targets[i] = make_target(site, event, name);
	}
	if (name->is_marker && request->spec && !request->before)
		warn_of_unknown_arguments(sites->items, request->spec, event);
	return probe_acquire(request, event, &definition, targets, source, err);
}

void uprobe_sites_clear(struct uprobe_sites *sites)
{
	free(sites->items);
}
