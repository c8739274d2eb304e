#include "source/pmu.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/suggest.h"
#include "common/span.h"

#define FILE_MAX_BYTES (64 * KIB)
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

/* One event, as it is being worked out for one PMU. */
struct lookup {
	const char *directory, *pmu;
	struct counter *counter;
	struct evsel_pmu *result;
	struct strv required; /* the terms that an alias leaves to the user, with "=?" */
	struct strv given;
	struct error *err;
};

/* Returns the text of PMU/FOLDER/NAME.SUFFIX without its line end, or NULL. */
static char *read_file(const struct lookup *lookup, const char *folder, const char *name,
		       const char *suffix)
{
	char path[PATH_MAX], *text = NULL;

	snprintf(path, sizeof(path), "%s/%s/%s/%s%s", lookup->directory, lookup->pmu, folder, name,
		 suffix);
	if (file_read(AT_FDCWD, path, FILE_MAX_BYTES, &text, NULL) < 0)
		return NULL;
	text[strcspn(text, "\n")] = '\0';
	return text;
}

/* Lists a directory, or PMU/FOLDER in it, in name order. One that is missing is empty. */
static int list_names(const char *directory, const char *pmu, const char *folder, struct strv *ret)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%s", directory, pmu, folder);

	CLEANUP(closedirp) DIR *listing = opendir(path);

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] != '.' && strv_add(ret, entry->d_name) < 0)
			return -ENOMEM;
	strv_sort_unique(ret);
	return 0;
}

static bool is_alias_name(const char *name)
{
	return fnmatch("*.@(scale|unit|per-pkg|snapshot)", name, FNM_EXTMATCH) != 0;
}

static bool is_core(const char *directory, const char *pmu)
{
	CLEANUP(freep)
	char *cpus = read_file(&(struct lookup){ directory, .pmu = pmu }, "", "cpus", "");

	return cpus || strcmp(pmu, "cpu") == 0;
}

/* Appends the PMU to the counter, with its type and its CPUs. */
static int add_pmu(struct lookup *lookup)
{
	struct counter *counter = lookup->counter;
	CLEANUP(freep) char *type = read_file(lookup, "", "type", "");
	CLEANUP(freep) char *mask = read_file(lookup, "", "cpumask", "");
	CLEANUP(freep) char *cpus = read_file(lookup, "", "cpus", "");

	if (counter->pmu_count == EVSEL_PMUS_MAX)
		return error_set(lookup->err, E2BIG, "more than the limit of %d PMUs",
				 EVSEL_PMUS_MAX);

	struct evsel_pmu *pmus = reallocarray(counter->pmus, counter->pmu_count + 1, sizeof(*pmus));

	if (!pmus)
		return error_no_memory(lookup->err);
	counter->pmus = pmus;
	lookup->result = memset(&pmus[counter->pmu_count++], 0, sizeof(*pmus));
	counter->is_core = is_core(lookup->directory, lookup->pmu);
	counter->is_uncore = mask && !counter->is_core;

	/* The list is empty while all cores of a type are offline. */
	const char *list = cpus ?: mask;

	if (!list)
		memset(&lookup->result->cpus, 0xff, sizeof(lookup->result->cpus));
	if (!type || !isdigit((unsigned char)*type) ||
	    (list && *list && cpuset_parse(list, &lookup->result->cpus) < 0))
		return error_set(lookup->err, EIO, "cannot read the type and the CPUs in %s/%s",
				 lookup->directory, lookup->pmu);
	lookup->result->type = strtoul(type, NULL, 10);
	return 0;
}

/* Returns the index of config, config1 or config2, or -1. */
static int config_index(const char *name)
{
	return fnmatch("config?([12])", name, FNM_EXTMATCH) != 0 ? -1 : name[6] ? name[6] - '0' : 0;
}

/* A format such as "config:0-7,32-35" has the bits of a value, from the lowest up. */
static int deposit(struct lookup *lookup, const char *term, char *format, uint64_t value)
{
	int index = config_index(strsep(&format, ":"));
	struct cpuset bits = { 0 };

	if (index < 0 || !format || cpuset_parse(format, &bits) < 0 || cpuset_next(&bits, 64) >= 0)
		return error_set(lookup->err, EOPNOTSUPP,
				 "the term '%s' of %s lies outside config, config1 and config2",
				 term, lookup->pmu);
	CPUSET_EACH(bit, &bits) {
		lookup->result->config[index] &= ~(UINT64_C(1) << bit);
		lookup->result->config[index] |= (value & 1) << bit;
		value >>= 1;
	}
	return value ? error_set(lookup->err, EINVAL,
				 "the value of '%s' is more than its %u bits hold", term,
				 cpuset_count(&bits))
		     : 0;
}

static int refuse_term(struct lookup *lookup, const char *term, bool may_be_alias)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct suggestion near = { .wanted = term };

	list_names(lookup->directory, lookup->pmu, "format", &names);
	if (may_be_alias)
		list_names(lookup->directory, lookup->pmu, "events", &names);
	STRV_EACH(name, &names)
		if (is_alias_name(name))
			suggest_offer(&near, name);
	return error_set(lookup->err, ENOENT, "the PMU %s has no %s '%s', going by %s/%s%s",
			 lookup->pmu, may_be_alias ? "event" : "term", term, lookup->directory,
			 lookup->pmu, suggest_hint(&near));
}

static int apply_terms(struct lookup *lookup, const char *terms, bool of_alias);

static int apply_alias(struct lookup *lookup, const char *alias)
{
	CLEANUP(freep) char *terms = read_file(lookup, "events", alias, "");
	CLEANUP(freep) char *scale = read_file(lookup, "events", alias, ".scale");
	CLEANUP(freep) char *unit = read_file(lookup, "events", alias, ".unit");
	CLEANUP(freep) char *snapshot = read_file(lookup, "events", alias, ".snapshot");
	double factor = scale ? strtod(scale, NULL) : 0;

	if (!terms || !is_alias_name(alias))
		return refuse_term(lookup, alias, true);
	if (snapshot)
		return error_set(lookup->err, EOPNOTSUPP,
				 "it is a level and not a count, so it cannot be added up");
	if (scale && !(isfinite(factor) && factor > 0))
		return error_set(lookup->err, EIO, "sysfs gives it the scale '%.40s'", scale);
	lookup->counter->scale = factor;
	snprintf(lookup->counter->unit, sizeof(lookup->counter->unit), "%s", unit ?: "");
	return apply_terms(lookup, terms, true);
}

/* A term is NAME=NUMBER; or a bare NAME, which is an alias or sets a flag. */
static int apply_term(struct lookup *lookup, const char *name, const char *text, bool of_alias)
{
	uint64_t value = 1;
	char *end = NULL;

	if (!*name || name[0] == '.' || name[strspn(name, WORD_CHARACTERS)])
		return error_set(lookup->err, EINVAL,
				 "write an alias or terms between the slashes, as in msr/tsc/ or "
				 "cpu/event=0x3c,umask=0/");
	if (of_alias && text && strcmp(text, "?") == 0)
		return strv_add(&lookup->required, name) < 0 ? error_no_memory(lookup->err) : 0;
	/* An alias may suggest a period, but the subscription's keys decide that. */
	if (of_alias && strcmp(name, "period") == 0)
		return 0;
	errno = 0;
	if (text)
		value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (text && (!isdigit((unsigned char)*text) || *end || errno))
		return error_set(lookup->err, EINVAL, "the value of '%s' is not a number", name);
	if (!of_alias && strv_add(&lookup->given, name) < 0)
		return error_no_memory(lookup->err);
	if (config_index(name) >= 0) {
		lookup->result->config[config_index(name)] = value;
		return 0;
	}

	CLEANUP(freep) char *format = read_file(lookup, "format", name, "");

	if (format)
		return deposit(lookup, name, format, value);
	return text || of_alias ? refuse_term(lookup, name, false) : apply_alias(lookup, name);
}

static int apply_terms(struct lookup *lookup, const char *terms, bool of_alias)
{
	CLEANUP(freep) char *copy = strdup(terms);
	int r = copy ? 0 : error_no_memory(lookup->err);

	for (char *next = copy, *term; r == 0 && (term = strsep(&next, ","));) {
		const char *name = strsep(&term, "=");

		r = apply_term(lookup, name + strspn(name, " "), term, of_alias);
	}
	return r;
}

static int resolve_one(struct lookup lookup, const char *terms)
{
	int r = add_pmu(&lookup) ?: apply_terms(&lookup, terms, false);

	STRV_EACH(name, &lookup.required)
		if (r == 0 && !strv_contains(&lookup.given, name))
			r = error_set(lookup.err, EINVAL, "it needs a value, as in ',%s=1'", name);
	strv_clear(&lookup.required);
	strv_clear(&lookup.given);
	return r;
}

static bool is_instance_of(const char *pmu, const char *name)
{
	return starts_with(pmu, name) &&
	       fnmatch("_+([0-9])", pmu + strlen(name), FNM_EXTMATCH) == 0;
}

static bool stands_for(const char *directory, const struct strv *all, const char *name,
		       const char *pmu)
{
	if (strv_contains(all, name))
		return strcmp(pmu, name) == 0;
	return strcmp(name, "cpu") == 0 ? is_core(directory, pmu) : is_instance_of(pmu, name);
}

int pmu_resolve(const char *directory, const char *name, const char *terms, struct counter *counter,
		struct error *err)
{
	CLEANUP(strv_clear) struct strv all = { 0 };
	struct suggestion near = { .wanted = name };
	int r = list_names(directory, "", "", &all) < 0 ? error_no_memory(err) : 0;

	STRV_EACH(pmu, &all) {
		suggest_offer(&near, pmu);
		if (r == 0 && stands_for(directory, &all, name, pmu))
			r = resolve_one((struct lookup){ directory, pmu, counter, .err = err },
					terms);
	}
	if (r < 0 || counter->pmu_count)
		return r;
	return error_set(err, ENOENT, "this machine has no PMU '%s' in %s%s", name, directory,
			 suggest_hint(&near));
}

int pmu_spread_over_cores(const char *directory, const char *only, struct counter *counter,
			  struct error *err)
{
	CLEANUP(strv_clear) struct strv all = { 0 };
	const struct perf_event_attr *attr = &counter->attr;
	size_t core_count = 0;

	if (list_names(directory, "", "", &all) < 0)
		return error_no_memory(err);
	STRV_EACH(pmu, &all)
		core_count += is_core(directory, pmu);
	counter->is_core = true;
	STRV_EACH(pmu, &all) {
		struct lookup lookup = { directory, pmu, counter, .err = err };
		int r;

		if (core_count < 2 || !is_core(directory, pmu) ||
		    (only && !stands_for(directory, &all, only, pmu)))
			continue;
		if ((r = add_pmu(&lookup)) < 0 || !lookup.result)
			return r;
		lookup.result->config[0] = attr->config;
		/* A generic event keeps its type, and names the PMU in the upper half of config. */
		if (attr->type != PERF_TYPE_RAW) {
			lookup.result->config[0] |= (uint64_t)lookup.result->type << 32;
			lookup.result->type = attr->type;
		}
	}
	return 0;
}

int pmu_list_aliases(const char *directory, struct strv *names)
{
	CLEANUP(strv_clear) struct strv all = { 0 };
	int r = list_names(directory, "", "", &all);

	STRV_EACH(pmu, &all) {
		CLEANUP(strv_clear) struct strv aliases = { 0 };
		char name[2 * NAME_MAX + 3];

		r = r ?: list_names(directory, pmu, "events", &aliases);
		STRV_EACH(alias, &aliases) {
			snprintf(name, sizeof(name), "%s/%s/", pmu, alias);
			if (r == 0 && is_alias_name(alias))
				r = strv_add(names, name);
		}
	}
	return r;
}
