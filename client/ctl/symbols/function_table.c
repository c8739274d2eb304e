#include "ctl/symbols/function_table.h"

#include <elfutils/libdwfl.h>

#include "ctl/base/library.h"
#include "ctl/symbols/symbol_name.h"

#define SEGMENTS_MAX 16
/* A function may have others inside it, such as further entry points. */
#define NESTED_MAX 8

struct function {
	uint64_t address, size;
	char *name;
	unsigned rank; /* Among the names of one address, the lowest wins. */
	bool is_demangled;
};

struct function_table {
	struct segment {
		uint64_t offset, address, size;
	} segments[SEGMENTS_MAX];
	size_t segment_count;
	struct function *functions; /* by address */
	size_t count;
};

/* libdw asks for the debug file when it first reads symbols, and then owns the descriptor. */
static int give_debug_file(Dwfl_Module *module, void **userdata, const char *name, Dwarf_Addr base,
			   const char *path, const char *link, GElf_Word crc, char **ret_path)
{
	int fd = *(const int *)*userdata;

	return fd < 0 ? -1 : dup(fd);
}

/*
 * A debug file from objcopy has lost its segments' offsets. Linkers put each segment at the next
 * offset that agrees with its address, modulo its alignment.
 */
static void read_segments(struct function_table *table, Dwfl_Module *module)
{
	GElf_Addr bias;
	Elf *elf = LIBDW(dwfl_module_getelf)(module, &bias);
	uint64_t end = 0;
	GElf_Phdr load;

	for (int i = 0;
	     elf && LIBDW(gelf_getphdr)(elf, i, &load) && table->segment_count < SEGMENTS_MAX;
	     i++) {
		if (load.p_type != PT_LOAD)
			continue;

		uint64_t offset = load.p_filesz == load.p_memsz || !load.p_align
					  ? load.p_offset
					  : end + (load.p_vaddr - end) % load.p_align;

		if (load.p_flags & PF_X)
			table->segments[table->segment_count++] =
				(struct segment){ offset, bias + load.p_vaddr, load.p_memsz };
		end = offset + load.p_memsz;
	}
}

static int compare_functions(const void *a, const void *b)
{
	const struct function *left = a, *right = b;

	if (left->address != right->address)
		return left->address < right->address ? -1 : 1;
	return left->rank != right->rank ? (left->rank < right->rank ? 1 : -1)
					 : strcmp(right->name, left->name);
}

/* People know a function by its exported name, and as "read" rather than "__read". */
static unsigned rank_of(const char *name, const GElf_Sym *symbol)
{
	return (GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 16 |
	       MIN(strspn(name, "_"), 15) << 12 | MIN(strlen(name), 4095);
}

static void read_functions(struct function_table *table, Dwfl_Module *module)
{
	int count = LIBDW(dwfl_module_getsymtab)(module);

	table->functions = must(calloc(MAX(count, 1), sizeof(*table->functions)));
	for (int i = 0; i < count; i++) {
		GElf_Sym symbol;
		GElf_Addr address;
		GElf_Word section;
		const char *name = LIBDW(dwfl_module_getsym_info)(module, i, &symbol, &address,
								  &section, NULL, NULL);

		if (!name || !symbol.st_size || section == SHN_UNDEF ||
		    GELF_ST_TYPE(symbol.st_info) == STT_OBJECT ||
		    GELF_ST_TYPE(symbol.st_info) == STT_TLS)
			continue;

		/* Leave out the version of a name such as "read@GLIBC_2.2.5". */
		char *plain = must(strndup(name, strcspn(name, "@")));

		table->functions[table->count++] =
			(struct function){ address, symbol.st_size, plain,
					   .rank = rank_of(plain, &symbol) };
	}
	qsort(table->functions, table->count, sizeof(*table->functions), compare_functions);
}

struct function_table *function_table_read(int fd, int debug_fd)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = give_debug_file };
	Dwfl *session = must(LIBDW(dwfl_begin)(&callbacks));
	int libdw_fd = dup(fd);
	Dwfl_Module *module =
		libdw_fd < 0 ? NULL : LIBDW(dwfl_report_elf)(session, "", "", libdw_fd, 0, true);
	struct function_table *table = NULL;
	void **userdata;

	LIBDW(dwfl_report_end)(session, NULL, NULL);
	if (module) {
		LIBDW(dwfl_module_info)(module, &userdata, NULL, NULL, NULL, NULL, NULL, NULL);
		*userdata = &debug_fd;
		table = must(calloc(1, sizeof(*table)));
		read_segments(table, module);
		read_functions(table, module);
	} else if (libdw_fd >= 0) {
		close(libdw_fd);
	}
	LIBDW(dwfl_end)(session);
	return table;
}

void function_table_free(struct function_table *table)
{
	if (!table)
		return;
	for (size_t i = 0; i < table->count; i++)
		free(table->functions[i].name);
	free(table->functions);
	free(table);
}

size_t function_table_count(const struct function_table *table)
{
	return table->count;
}

/* In a stripped file, the nearest symbol may belong to some other function. */
static struct function *find_function(struct function_table *table, uint64_t address)
{
	size_t low = 0, high = table->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table->functions[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i-- > low - MIN(low, NESTED_MAX);)
		if (address - table->functions[i].address < table->functions[i].size)
			return &table->functions[i];
	return NULL;
}

const char *function_table_find(struct function_table *table, uint64_t offset)
{
	struct function *function = NULL;

	for (const struct segment *segment = table->segments;
	     segment < table->segments + table->segment_count && !function; segment++)
		if (offset - segment->offset < segment->size)
			function =
				find_function(table, offset - segment->offset + segment->address);
	if (function && !function->is_demangled) {
		CLEANUP(freep) char *symbol = function->name;

		function->name = symbol_name_demangle(symbol);
		function->is_demangled = true;
	}
	return function && function->name[0] ? function->name : NULL;
}
