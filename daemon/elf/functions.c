/*
 * The sites of functions. A pattern is NAME[@QUALIFIER] or the address of a function. NAME is tried
 * as a symbol, then as a C++ name, and only then as a glob, since `main.(*T).Run` is a name in Go.
 */
#include <fnmatch.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "common/demangle.h"
#include "common/span.h"
#include "elf/ifunc.h"
#include "elf/protocol.h"
#include "elf/sites.h"
#include "elf/x86_entry.h"

#define X86_GO_ARGUMENTS " 8@%ax 8@%bx 8@%cx 8@%di 8@%si 8@%r8 8@%r9 8@%r10"
#define ARM64_GO_ARGUMENTS " 8@%x0 8@%x1 8@%x2 8@%x3 8@%x4 8@%x5 8@%x6 8@%x7"

enum pass {
	AS_SYMBOL,
	AS_CPP_NAME,
	AS_GLOB
};

struct match {
	char *name; /* under which it is reported */
	const struct symbol *symbol;
	bool is_overload; /* Functions that share a C++ name are probed together. */
};

struct search {
	const struct elf_file *file;
	const struct symbols *symbols;
	const char *pattern;
	char *name;
	const char *qualifier; /* or NULL */
	bool go_uses_registers;
	struct match *matches;
	size_t count;
	enum pass pass;
	struct text *out;
	struct error *err;
};

static void search_clear(struct search *search)
{
	for (size_t i = 0; i < search->count; i++)
		free(search->matches[i].name);
	free(search->matches);
	free(search->name);
}

static bool matches(const char *pattern, const char *name)
{
	return fnmatch(pattern, name, 0) == 0;
}

static bool equal_but_for_spaces(const char *typed, const char *signature)
{
	for (; *signature; signature++)
		if (*signature != ' ' && *signature != *typed++)
			return false;
	return !*typed;
}

/* Returns the name under which the pattern selects symbol, or NULL. */
static const char *select_name(const struct search *search, const char *symbol,
			       const char *signature, const char *cpp_name)
{
	const char *wanted = search->name;

	if (search->pass == AS_SYMBOL)
		return strcmp(wanted, symbol) == 0 ? symbol : NULL;
	if (search->pass == AS_CPP_NAME)
		return cpp_name && (equal_but_for_spaces(wanted, cpp_name) ||
				    equal_but_for_spaces(wanted, signature))
			       ? wanted
			       : NULL;
	if (cpp_name && matches(wanted, cpp_name))
		return elf_name_is_plain(cpp_name) ? cpp_name : symbol;
	return matches(wanted, symbol) ? symbol : NULL;
}

static int compare_matches(const void *a, const void *b)
{
	const struct match *first = a, *second = b;

	return strcmp(first->name, second->name)
		       ?: (first->symbol > second->symbol) - (first->symbol < second->symbol);
}

/* Leaves the matches sorted by name, and then by address. */
static int collect(struct search *search, enum pass pass)
{
	search->pass = pass;
	SYMBOLS_EACH(symbol, search->symbols) {
		if (symbol->type == STT_OBJECT ||
		    (search->qualifier && strcmp(search->qualifier, symbol->qualifier) != 0))
			continue;

		CLEANUP(freep)
		char *signature = pass == AS_SYMBOL ? NULL : demangle_signature(symbol->name);
		CLEANUP(freep) char *cpp_name = signature ? demangle_name(signature) : NULL;
		const char *name = select_name(search, symbol->name, signature, cpp_name);

		if (!name || !elf_name_is_plain(name))
			continue;

		struct match match = { strdup(name), symbol, name != symbol->name };

		if (!match.name)
			return error_no_memory(search->err);
		search->matches[search->count++] = match;
	}
	qsort(search->matches, search->count, sizeof(*search->matches), compare_matches);
	return 0;
}

/* Go passes arguments in registers of its own choice, and on the stack before 1.17. */
static const char *arguments_of(const struct search *search, const char *symbol)
{
	if (!search->file->is_go || (symbol && !strchr(symbol, '.')))
		return "";
	if (!symbol || !search->go_uses_registers || matches("*.abi0", symbol))
		return " ?";
	return search->file->machine == EM_AARCH64 ? ARM64_GO_ARGUMENTS : X86_GO_ARGUMENTS;
}

static int put_site(struct search *search, const char *name, uint64_t address, const char *symbol)
{
	const struct elf_file *file = search->file;
	uint64_t offset = elf_file_offset(file, address, 1, PF_X);

	if (!offset)
		return error_set(search->err, EINVAL,
				 "it has no code for '%s', as if it held only debug information",
				 name);

	int skip = file->machine == EM_X86_64
			   ? x86_entry_skip(file->bytes + offset, file->size - offset)
			   : 0;

	if (skip < 0)
		return error_set(search->err, EINVAL,
				 "'%s' starts with an instruction that the kernel cannot probe",
				 name);
	text_printf(search->out, "%s %" PRIx64 " 0%s\n", name, offset + skip,
		    arguments_of(search, symbol));
	return 0;
}

static int put_function(struct search *search, const char *name, const struct symbol *symbol)
{
	uint64_t targets[IFUNC_TARGETS_MAX] = { symbol->address };
	size_t count = 1;
	int r = 0;

	if (matches("*.cold", symbol->name) || matches("*.cold.[0-9]*", symbol->name))
		return error_set(search->err, EINVAL,
				 "'%s' is a part of a function that is jumped to, and not called",
				 name);
	if (symbol->type == STT_GNU_IFUNC &&
	    fnmatch("?(__)@(time|gettimeofday)", symbol->name, FNM_EXTMATCH) == 0)
		return error_set(search->err, EINVAL,
				 "'%s' runs in the vDSO, where the kernel allows no probe", name);
	if (symbol->type == STT_GNU_IFUNC &&
	    !(count = ifunc_targets(search->file, search->symbols, symbol, targets)))
		return error_set(search->err, EINVAL,
				 "'%s' is an IFUNC, and its resolver does not show which functions "
				 "it chooses from; name those in its place",
				 name);
	for (size_t i = 0; i < count && r == 0; i++)
		r = put_site(search, name, targets[i], symbol->name);
	return r;
}

/*
 * Keeps one match for each address, and old versions only if there is no other. Returns how many
 * are now at the front.
 */
static size_t keep_distinct(struct match *group, size_t count)
{
	bool has_current = false;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		has_current |= !group[i].symbol->is_old_version;
	for (size_t i = 0; i < count; i++) {
		struct match match = group[i];

		if ((has_current && match.symbol->is_old_version) ||
		    (kept && group[kept - 1].symbol->address == match.symbol->address))
			continue;
		group[i] = group[kept];
		group[kept++] = match;
	}
	return kept;
}

static int refuse_ambiguous(struct search *search, const struct match *group, size_t count)
{
	CLEANUP(text_clear) struct text choices = { 0 };

	for (size_t i = 0; i < MIN(count, 8); i++)
		text_printf(&choices, "%s%s@%s", i ? ", " : "", group->name,
			    group[i].symbol->qualifier);
	return error_set(search->err, ENOTUNIQ, "%zu functions are named '%s'; choose from %s%s",
			 count, group->name, choices.data ?: "", count > 8 ? " and others" : "");
}

/* A glob passes over what cannot be probed, and gives each of an ambiguous name its qualifier. */
static int put_group(struct search *search, struct match *group, size_t count)
{
	bool is_glob = search->pass == AS_GLOB;

	count = keep_distinct(group, count);

	bool is_ambiguous = count > 1 && !group->is_overload && !search->qualifier;

	if (is_ambiguous && !is_glob)
		return refuse_ambiguous(search, group, count);
	for (size_t i = 0, length_before = search->out->length; i < count; i++) {
		char name[ELF_NAME_MAX + 2];
		bool is_qualified = is_ambiguous || search->qualifier;

		snprintf(name, sizeof(name), "%s%s%s", group->name, is_qualified ? "@" : "",
			 is_qualified ? group[i].symbol->qualifier : "");

		int r = elf_name_is_plain(name) ? put_function(search, name, group[i].symbol) : 0;

		/* A name with only some of its sites would miss calls in silence. */
		if (r < 0) {
			text_commit(search->out, search->out->data + length_before);
			return is_glob ? 0 : r;
		}
	}
	return 0;
}

static int put_matches(struct search *search)
{
	struct match *all = search->matches;
	int r = 0;

	for (size_t first = 0, end = 0; first < search->count && r == 0; first = end) {
		while (end < search->count && strcmp(all[first].name, all[end].name) == 0)
			end++;
		r = put_group(search, all + first, end - first);
	}
	return r;
}

static int refuse_missing(const struct search *search)
{
	struct suggestion near = { .wanted = search->qualifier ? search->pattern : search->name };
	const char *remedy = "";

	SYMBOLS_EACH(symbol, search->symbols) {
		CLEANUP(freep) char *signature = demangle_signature(symbol->name);
		CLEANUP(freep) char *cpp_name = signature ? demangle_name(signature) : NULL;
		char name[SUGGEST_WORD_MAX + 2];

		if (symbol->type == STT_OBJECT && strcmp(symbol->name, search->name) == 0)
			return error_set(search->err, EINVAL,
					 "'%s' is a variable, and not a function", search->name);
		snprintf(name, sizeof(name), "%s%s%s", cpp_name ?: symbol->name,
			 search->qualifier ? "@" : "", search->qualifier ? symbol->qualifier : "");
		if (symbol->type != STT_OBJECT)
			suggest_offer(&near, name);
	}
	if (search->symbols->is_stripped)
		remedy = " among those that it exports, and the file is stripped";
	else if (!near.best[0])
		remedy = "; it may be inlined, or in a library";
	return error_set(search->err, ENOENT, "there is no function '%s'%s%s", search->pattern,
			 remedy, suggest_hint(&near));
}

/* A breakpoint in the middle of an instruction would corrupt the program. */
static int put_address(struct search *search)
{
	char *end;
	uint64_t address = strtoull(search->pattern, &end, 16);

	if (*end || !symbols_start_function(search->symbols, search->file, address))
		return error_set(search->err, ENOENT,
				 "no function starts at %s; give an address as nm prints it",
				 search->pattern);
	return put_site(search, search->pattern, address, NULL);
}

int sites_of_functions(const struct elf_file *file, const struct symbols *symbols,
		       const char *pattern, struct text *out, struct error *err)
{
	const char *at = strchr(pattern, '@');
	CLEANUP(search_clear)
	struct search search = {
		file,
		symbols,
		pattern,
		.name = strndup(pattern, strcspn(pattern, "@")),
		.qualifier = at ? at + strspn(at, "@") : NULL,
		.matches = calloc(symbols->count + 1, sizeof(struct match)),
		.out = out,
		.err = err,
	};
	size_t length_before = out->length;
	int r = 0;

	if (!search.name || !search.matches)
		return error_no_memory(err);
	if (starts_with(pattern, "0x"))
		return put_address(&search);
	SYMBOLS_EACH(symbol, symbols)
		search.go_uses_registers |= file->is_go && matches("*.abi0", symbol->name);
	for (enum pass pass = AS_SYMBOL; pass <= AS_GLOB && !search.count && r == 0; pass++)
		r = collect(&search, pass);
	r = r ?: put_matches(&search);
	return r == 0 && out->length == length_before ? refuse_missing(&search) : r;
}
