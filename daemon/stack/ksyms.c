/*
 * Only code is kept, at 12 bytes and a name for each function. A table never changes once it is
 * published, so a look-up takes no lock.
 */
#include "stack/ksyms.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/put.h"
#include "base/text.h"

#define NAME_BYTES_MAX (KSYMS_TEXT_MAX - sizeof("+0x") - PUT_NUMBER_MAX)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"
#define TABLE_BYTES_MAX (64 * MIB)

/* The file gives no sizes. An address this far past a module's last function is not in it. */
#define FUNCTION_BYTES_MAX (128 * KIB)

/* The name of an entry that only marks where the code before it ends. */
#define NO_NAME UINT32_MAX

struct entry {
	uint64_t address;
	uint32_t name; /* offset in names */
} __attribute__((packed, aligned(4)));

struct table {
	struct text entries, names;
	struct table *next_retired;
};

struct ksyms {
	_Atomic(struct table *) table, retired;
	char path[];
};

static void free_tables(struct table *table)
{
	for (struct table *next; table; table = next) {
		next = table->next_retired;
		text_clear(&table->entries);
		text_clear(&table->names);
		free(table);
	}
}

struct ksyms *ksyms_new(const char *path)
{
	struct ksyms *ksyms = calloc(1, sizeof(*ksyms) + strlen(path) + 1);

	if (ksyms)
		strcpy(ksyms->path, path);
	return ksyms;
}

void ksyms_free(struct ksyms *ksyms)
{
	if (!ksyms)
		return;
	ksyms_collect(ksyms);
	free_tables(ksyms->table);
	free(ksyms);
}

/* A line reads "ffffffff81000000 T name", and may go on with a module's name. */
static void add_line(struct table *table, char *line, bool *in_code)
{
	char *at;
	struct entry entry = { strtoull(line, &at, 16), NO_NAME };

	if (!entry.address || at[0] != ' ' || !at[1] || at[2] != ' ')
		return;
	char *name = at + 3;

	name[MIN(strspn(name, NAME_CHARACTERS), NAME_BYTES_MAX)] = '\0';
	/* Half of a recent kernel's symbols name the padding in front of a function. */
	if (strncmp(name, "__pfx_", 6) == 0 || strncmp(name, "__cfi_", 6) == 0 || name[0] == '$')
		return;
	bool is_code = strchr("tTwW", at[1]) && name[0] && strcmp(name, "_etext") != 0 &&
		       strcmp(name, "_einittext") != 0;

	if (is_code) {
		entry.name = table->names.length;
		text_append(&table->names, name, strlen(name) + 1);
	}
	if (is_code || *in_code)
		text_append(&table->entries, &entry, sizeof(entry));
	*in_code = is_code;
}

/* Of several names for one address, the file's first comes first, as the kernel prefers it. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

static size_t entry_count(const struct table *table)
{
	return table->entries.length / sizeof(struct entry);
}

static int read_table(const char *path, struct table *table)
{
	CLEANUP(fclosep) FILE *file = fopen(path, "re");
	bool in_code = false;
	char line[KIB];

	if (!file)
		return -errno;
	while (table->entries.length + table->names.length < TABLE_BYTES_MAX &&
	       fgets(line, sizeof(line), file))
		add_line(table, line, &in_code);
	if (table->entries.failed || table->names.failed) {
		text_clear(&table->entries);
		return -ENOMEM;
	}
	if (entry_count(table))
		qsort(table->entries.data, entry_count(table), sizeof(struct entry),
		      compare_entries);
	return 0;
}

void ksyms_load(struct ksyms *ksyms)
{
	if (ksyms->table)
		return;
	struct table *table = calloc(1, sizeof(*table));
	int r = table ? read_table(ksyms->path, table) : -ENOMEM;

	if (r < 0)
		log_warning("kernel addresses will have no names: cannot read %s: %s", ksyms->path,
			    strerror(-r));
	else if (!entry_count(table))
		log_warning("kernel addresses will have no names: %s hides them; grant CAP_SYSLOG, "
			    "and keep kernel.kptr_restrict below 2",
			    ksyms->path);
	ksyms->table = table;
}

void ksyms_reload(struct ksyms *ksyms)
{
	struct table *table = ksyms->table ? calloc(1, sizeof(*table)) : NULL;

	if (!table || read_table(ksyms->path, table) < 0) {
		free_tables(table);
		return;
	}
	struct table *old = atomic_exchange(&ksyms->table, table);

	/* Only this thread adds to the list, so it can take the list away while it does. */
	old->next_retired = atomic_exchange(&ksyms->retired, NULL);
	ksyms->retired = old;
}

void ksyms_collect(struct ksyms *ksyms)
{
	free_tables(atomic_exchange(&ksyms->retired, NULL));
}

static const struct entry *find_entry(const struct table *table, uint64_t address)
{
	const struct entry *first = (const void *)table->entries.data, *entry = first;
	size_t count = entry_count(table);

	if (!count || address < first->address)
		return NULL;
	for (size_t half; (half = count / 2); count -= half)
		if (entry[half].address <= address)
			entry += half;
	while (entry > first && entry[-1].address == entry->address)
		entry--;
	return entry;
}

char *ksyms_put(const struct ksyms *ksyms, uint64_t address, char *out)
{
	const struct table *table = ksyms->table;
	const struct entry *entry = table ? find_entry(table, address) : NULL;

	if (!entry || entry->name == NO_NAME || address - entry->address >= FUNCTION_BYTES_MAX)
		return out;
	out = stpcpy(out, table->names.data + entry->name);
	if (address == entry->address)
		return out;
	return put_hex(PUT_LITERAL(out, "+0x"), address - entry->address);
}
