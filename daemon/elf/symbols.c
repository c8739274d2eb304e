#include "elf/symbols.h"

#include <stdlib.h>
#include <string.h>

#include "elf/protocol.h"

#define VERSION_IS_OLD 0x8000
#define VERSIONS_MAX 1024
#define UNQUALIFIED "global"

struct versions {
	Elf_Data *of_symbols;
	const char *names[VERSIONS_MAX];
};

/* Returns the data of the first section of that type, or NULL. */
static Elf_Data *find_data(Elf *elf, unsigned type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return elf_getdata(section, NULL);
	return NULL;
}

static void read_versions(Elf *elf, struct versions *versions)
{
	GElf_Shdr header;
	GElf_Verdef version;
	GElf_Verdaux name;

	versions->of_symbols = find_data(elf, SHT_GNU_versym, &header);

	Elf_Data *data = find_data(elf, SHT_GNU_verdef, &header);

	for (size_t at = 0; data && at < data->d_size && gelf_getverdef(data, (int)at, &version);
	     at += version.vd_next ?: data->d_size)
		if (version.vd_ndx < VERSIONS_MAX && !(version.vd_flags & VER_FLG_BASE) &&
		    gelf_getverdaux(data, (int)(at + version.vd_aux), &name))
			versions->names[version.vd_ndx] =
				elf_strptr(elf, header.sh_link, name.vda_name);
}

/* .dynsym has versions in a section of their own. .symtab has NAME@OLD and NAME@@CURRENT. */
static void set_version(struct symbol *symbol, const char *name, const struct versions *versions,
			int index)
{
	const char *at = strchr(name, '@');
	GElf_Versym version;

	if (at) {
		symbol->is_old_version = at[1] != '@';
		symbol->qualifier = at + (symbol->is_old_version ? 1 : 2);
	} else if (versions && gelf_getversym(versions->of_symbols, index, &version) &&
		   (version & ~VERSION_IS_OLD) < VERSIONS_MAX) {
		symbol->is_old_version = version & VERSION_IS_OLD;
		symbol->qualifier = versions->names[version & ~VERSION_IS_OLD];
	}
}

/* Returns 1 if the file has such a table. */
static int read_table(struct symbols *symbols, Elf *elf, unsigned section_type,
		      const struct versions *versions)
{
	GElf_Shdr header;
	Elf_Data *data = find_data(elf, section_type, &header);
	const char *source = NULL;
	GElf_Sym entry;

	if (!data)
		return 0;

	struct symbol *items = reallocarray(
		symbols->items, symbols->count + data->d_size / sizeof(entry) + 1, sizeof(*items));

	if (!items)
		return -ENOMEM;
	symbols->items = items;
	for (int i = 0; gelf_getsym(data, i, &entry); i++) {
		const char *name = elf_strptr(elf, header.sh_link, entry.st_name) ?: "";
		unsigned type = GELF_ST_TYPE(entry.st_info);

		if (type == STT_FILE)
			source = basename(name);
		if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS ||
		    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT))
			continue;

		struct symbol symbol = {
			strndup(name, strcspn(name, "@")),
			GELF_ST_BIND(entry.st_info) == STB_LOCAL ? source : NULL,
			entry.st_value,
			entry.st_size,
			.type = type,
		};

		if (!symbol.name)
			return -ENOMEM;
		set_version(&symbol, name, versions, i);
		if (!symbol.qualifier || !elf_name_is_plain(symbol.qualifier))
			symbol.qualifier = UNQUALIFIED;
		items[symbols->count++] = symbol;
	}
	return 1;
}

static int compare_addresses(const void *a, const void *b)
{
	const struct symbol *first = a, *second = b;

	return (first->address > second->address) - (first->address < second->address);
}

int symbols_read(struct symbols *symbols, const struct elf_file *file, struct error *err)
{
	struct versions versions = { 0 };
	int r;

	read_versions(file->elf, &versions);
	if (read_table(symbols, file->elf, SHT_DYNSYM, &versions) < 0 ||
	    (r = read_table(symbols, file->elf, SHT_SYMTAB, NULL)) < 0)
		return error_no_memory(err);
	symbols->is_stripped = r == 0;
	if (symbols->count)
		qsort(symbols->items, symbols->count, sizeof(*symbols->items), compare_addresses);
	return 0;
}

void symbols_clear(struct symbols *symbols)
{
	SYMBOLS_EACH(symbol, symbols)
		free(symbol->name);
	free(symbols->items);
}

bool symbols_start_function(const struct symbols *symbols, const struct elf_file *file,
			    uint64_t address)
{
	const struct symbol key = { .address = address }, *found = NULL;

	if (symbols->count)
		found = bsearch(&key, symbols->items, symbols->count, sizeof(key),
				compare_addresses);
	return found ? found->type != STT_OBJECT : elf_file_unwinds_from(file, address);
}
