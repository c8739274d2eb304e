/*
 * Only code is kept, at 12 bytes and a name for each function. The file gives no sizes, so a
 * function ends where the next entry starts, and an entry without a name follows each run of code.
 */
#include "stack/kallsyms.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "common/span.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"
#define TABLE_BYTES_MAX (64 * MIB)
#define NO_NAME UINT32_MAX

struct entry {
	uint64_t address;
	uint32_t name; /* The offset in names of its kind, which its name follows. */
} __attribute__((packed, aligned(4)));

struct module {
	char name[64];
	uint64_t start, size;
	uint64_t last_function; /* or 0 */
};

struct reading {
	struct kallsyms *table;
	struct text modules;
	struct module *module; /* of the last line that had one */
};

size_t kallsyms_name_length(const char *name)
{
	return MIN(strspn(name, NAME_CHARACTERS), KALLSYMS_NAME_MAX);
}

/* A line reads "NAME SIZE USERS NEEDED_BY STATE ADDRESS". Only a live module's code stays put. */
static void read_modules(const char *kallsyms_path, struct text *modules)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*smodules", (int)(basename(kallsyms_path) - kallsyms_path),
		 kallsyms_path);

	CLEANUP(fclosep) FILE *file = fopen(path, "re");
	CLEANUP(freep) char *line = NULL;
	struct module module = { 0 };

	for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;)
		if (sscanf(line, "%63s %" SCNu64 " %*s %*s Live %" SCNx64, module.name,
			   &module.size, &module.start) == 3)
			text_append(modules, &module, sizeof(module));
}

static struct module *find_module(struct reading *reading, const char *name)
{
	struct module *modules = (void *)reading->modules.data;

	if (reading->module && strcmp(reading->module->name, name) == 0)
		return reading->module;
	for (size_t i = 0; i < reading->modules.length / sizeof(*modules); i++)
		if (strcmp(modules[i].name, name) == 0)
			return reading->module = &modules[i];
	return NULL;
}

static void add_entry(struct kallsyms *table, uint64_t address, enum symbol_kind kind,
		      const char *name)
{
	struct entry entry = { address, kind ? table->names.length : NO_NAME };

	text_append(&table->entries, &entry, sizeof(entry));
	if (!kind)
		return;
	text_append(&table->names, &(char){ (char)kind }, 1);
	text_append(&table->names, name, kallsyms_name_length(name));
	text_append(&table->names, "", 1);
}

/* The kernel's own symbols come first and in order. Its code after _etext is freed after the boot.
 */
static void add_core(struct kallsyms *table, uint64_t address, const char *name)
{
	if (table->core_end)
		return;
	table->core_start = table->core_start ?: address;
	if (strcmp(name, "_etext") == 0)
		table->core_end = address;
	add_entry(table, address, table->core_end ? SYMBOL_NONE : SYMBOL_CORE, name);
}

/* A line reads "ffffffff81000000 T name", and may go on with "\t[module]". */
static void add_line(struct reading *reading, char *line)
{
	char *at;
	uint64_t address = strtoull(line, &at, 16);

	if (!address || at[0] != ' ' || !at[1] || at[2] != ' ')
		return;

	bool is_code = strchr("tTwW", at[1]);
	char *rest = at + 3;
	const char *name = strsep(&rest, "\t\n");
	const char *owner = rest && *rest++ == '[' ? strsep(&rest, "]") : NULL;
	struct module *module;

	/* Half of a recent kernel's symbols name the padding in front of a function. */
	if ((!is_code && strcmp(name, "_etext") != 0) || !kallsyms_name_length(name) ||
	    starts_with(name, "__pfx_") || starts_with(name, "__cfi_") || name[0] == '$')
		return;
	if (!owner) {
		add_core(reading->table, address, name);
	} else if (strcmp(owner, "bpf") == 0) {
		add_entry(reading->table, address, SYMBOL_BPF, name);
	} else if ((module = find_module(reading, owner)) &&
		   address - module->start < module->size) {
		module->last_function = MAX(module->last_function, address);
		add_entry(reading->table, address, SYMBOL_MODULE, name);
	}
}

/* A module's size counts its data too. All that is sure of its last function is its first page. */
static void end_modules(struct reading *reading)
{
	const struct module *modules = (const void *)reading->modules.data;

	for (size_t i = 0; i < reading->modules.length / sizeof(*modules); i++)
		if (modules[i].last_function)
			add_entry(reading->table,
				  (modules[i].last_function | (getpagesize() - 1)) + 1, SYMBOL_NONE,
				  NULL);
}

/* Of several names for one address, the file's first comes first, as the kernel prefers it. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

int kallsyms_read(struct kallsyms *table, const char *path)
{
	CLEANUP(fclosep) FILE *file = fopen(path, "re");
	struct reading reading = { .table = table };
	char line[KIB];

	if (!file)
		return -errno;
	read_modules(path, &reading.modules);
	while (table->entries.length + table->names.length < TABLE_BYTES_MAX &&
	       fgets(line, sizeof(line), file))
		add_line(&reading, line);
	end_modules(&reading);
	text_clear(&reading.modules);

	int r = table->entries.failed || table->names.failed ? -ENOMEM : feof(file) ? 0 : -EFBIG;

	if (r < 0)
		kallsyms_clear(table);
	else if (table->entries.length)
		qsort(table->entries.data, table->entries.length / sizeof(struct entry),
		      sizeof(struct entry), compare_entries);
	return r;
}

void kallsyms_clear(struct kallsyms *table)
{
	text_clear(&table->entries);
	text_clear(&table->names);
	*table = (struct kallsyms){ 0 };
}

struct symbol kallsyms_find(const struct kallsyms *table, uint64_t address)
{
	const struct entry *first = (const void *)table->entries.data, *entry = first;
	size_t count = table->entries.length / sizeof(*entry);

	if (!count || address < first->address)
		return (struct symbol){ 0 };
	for (size_t half; (half = count / 2); count -= half)
		if (entry[half].address <= address)
			entry += half;
	while (entry > first && entry[-1].address == entry->address)
		entry--;

	const char *kind = entry->name == NO_NAME ? NULL : table->names.data + entry->name;

	if (!kind || (*kind == SYMBOL_CORE && address >= table->core_end))
		return (struct symbol){ 0 };
	return (struct symbol){ *kind, entry->address, kind + 1 };
}
