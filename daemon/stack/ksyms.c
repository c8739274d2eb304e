/* A table is replaced as a whole, so a look-up takes no lock. */
#include "stack/ksyms.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/put.h"
#include "stack/kallsyms.h"
#include "stack/maps.h"

/* Samples are handled after the records of their time, so this much removed code is remembered. */
#define REMOVED_MAX 128
#define BPF_TAGGED_PREFIX_BYTES (sizeof("bpf_prog_0123456789abcdef") - 1)

_Static_assert(KALLSYMS_NAME_MAX + sizeof("+0x") + PUT_NUMBER_MAX <= KSYMS_TEXT_MAX, "");

struct table {
	struct kallsyms symbols;
	uint64_t began_ns; /* of its reading */
	struct table *next_retired;
};

struct removed {
	struct mapping code;
	uint64_t until_ns;
};

struct ksyms {
	_Atomic(struct table *) table, retired;
	struct maps *generated; /* Each path is a name. */
	struct removed removed[REMOVED_MAX];
	size_t removed_count; /* The newest overwrites the oldest. */
	uint64_t complete_since_ns, unloaded_ns, changed_ns;
	char path[];
};

static void free_tables(struct table *table)
{
	for (struct table *next; table; table = next) {
		next = table->next_retired;
		kallsyms_clear(&table->symbols);
		free(table);
	}
}

struct ksyms *ksyms_new(const char *path)
{
	struct ksyms *ksyms = calloc(1, sizeof(*ksyms) + strlen(path) + 1);

	if (ksyms) {
		strcpy(ksyms->path, path);
		ksyms->changed_ns = 1;
	}
	return ksyms;
}

void ksyms_free(struct ksyms *ksyms)
{
	if (!ksyms)
		return;
	ksyms_collect(ksyms);
	free_tables(ksyms->table);
	ref_drop(ksyms->generated);
	for (size_t i = 0; i < REMOVED_MAX; i++)
		ref_drop(ksyms->removed[i].code.dso);
	free(ksyms);
}

/* Sets *ret, even if reading fails. */
static int read_table(const char *path, struct table **ret)
{
	if (!(*ret = calloc(1, sizeof(**ret))))
		return -ENOMEM;
	(*ret)->began_ns = clock_mono_ns();
	return kallsyms_read(&(*ret)->symbols, path);
}

void ksyms_load(struct ksyms *ksyms)
{
	struct table *table;

	if (ksyms->table || !ksyms->path[0])
		return;

	int r = read_table(ksyms->path, &table);

	if (r < 0)
		log_warning("kernel addresses will have no names: cannot read %s: %s", ksyms->path,
			    strerror(-r));
	else if (!table->symbols.entries.length)
		log_warning("kernel addresses will have no names: %s hides them; grant CAP_SYSLOG, "
			    "and keep kernel.kptr_restrict below 2",
			    ksyms->path);
	ksyms->table = table;
}

void ksyms_reload(struct ksyms *ksyms)
{
	struct table *table = NULL;

	if (!ksyms->table || read_table(ksyms->path, &table) < 0) {
		free_tables(table);
		return;
	}
	struct table *old = atomic_exchange(&ksyms->table, table);

	/* Only this thread adds to the list, so it can take the list away while it does. */
	old->next_retired = atomic_exchange(&ksyms->retired, NULL);
	ksyms->retired = old;
}

bool ksyms_is_loaded(const struct ksyms *ksyms)
{
	return ksyms->table;
}

void ksyms_collect(struct ksyms *ksyms)
{
	free_tables(atomic_exchange(&ksyms->retired, NULL));
}

void ksyms_forget_modules(struct ksyms *ksyms)
{
	ksyms->changed_ns = ksyms->unloaded_ns = clock_mono_ns();
}

static void remember(struct ksyms *ksyms, const struct mapping *code, uint64_t until_ns)
{
	struct removed *slot = &ksyms->removed[ksyms->removed_count++ % REMOVED_MAX];

	ref_drop(slot->code.dso);
	*slot = (struct removed){ *code, until_ns };
	ref_share(code->dso);
}

static void add(struct ksyms *ksyms, struct sideband code, const char *name, uint64_t since_ns)
{
	char kept[KALLSYMS_NAME_MAX + 1] = "";

	code.name = memcpy(kept, name, kallsyms_name_length(name));
	maps_add_symbol(&ksyms->generated, &code, since_ns);
}

void ksyms_apply(struct ksyms *ksyms, const struct sideband *record, uint64_t time_ns)
{
	const struct mapping *old = maps_find(ksyms->generated, record->start);
	struct sideband code = *record;

	if (time_ns < ksyms->complete_since_ns)
		return;
	ksyms->changed_ns = MAX(ksyms->changed_ns, time_ns);
	if (old && record->kind == SIDEBAND_CODE_REMOVED) {
		code.end = old->end;
		remember(ksyms, old, time_ns);
	}
	add(ksyms, code, record->kind == SIDEBAND_CODE_ADDED ? record->name : "", time_ns);
}

void ksyms_lose_records(struct ksyms *ksyms, uint64_t from_ns, uint64_t until_ns)
{
	for (size_t i = 0; ksyms->generated && i < ksyms->generated->count; i++)
		remember(ksyms, &ksyms->generated->mappings[i], from_ns);
	ref_drop(TAKE(ksyms->generated));
	ksyms->complete_since_ns = MAX(ksyms->complete_since_ns, until_ns);
	ksyms->changed_ns = MAX(ksyms->changed_ns, until_ns);
}

uint64_t ksyms_changed_ns(const struct ksyms *ksyms)
{
	return ksyms->changed_ns;
}

/* The list has a program's tag and the start of its name, and the table may have all of the name.
 */
void ksyms_add_listed(struct ksyms *ksyms, const struct sideband *function)
{
	const struct table *table = ksyms->table;
	struct symbol symbol =
		table ? kallsyms_find(&table->symbols, function->start) : (struct symbol){ 0 };
	bool is_same = symbol.kind == SYMBOL_BPF && symbol.start == function->start &&
		       strncmp(symbol.name, function->name, BPF_TAGGED_PREFIX_BYTES) == 0;

	if (!maps_find_range(ksyms->generated, function->start, function->end))
		add(ksyms, *function, is_same ? symbol.name : function->name,
		    ksyms->complete_since_ns);
}

static const struct mapping *find_generated(const struct ksyms *ksyms, uint64_t address,
					    uint64_t time_ns)
{
	const struct mapping *code = maps_find(ksyms->generated, address);

	if (code && code->since_ns <= time_ns)
		return code;
	for (size_t i = 0; time_ns < ksyms->changed_ns && i < REMOVED_MAX; i++) {
		code = &ksyms->removed[i].code;
		if (code->start <= address && address < code->end && code->since_ns <= time_ns &&
		    time_ns < ksyms->removed[i].until_ns)
			return code;
	}
	return NULL;
}

static char *put_symbol(char *out, const char *name, uint64_t offset)
{
	out = stpcpy(out, name);
	return offset ? put_hex(PUT_LITERAL(out, "+0x"), offset) : out;
}

char *ksyms_put_at(const struct ksyms *ksyms, uint64_t address, uint64_t time_ns, char *out)
{
	const struct table *table = ksyms->table;
	const struct mapping *code;

	if (!table || !table->symbols.entries.length)
		return out;

	struct symbol symbol = kallsyms_find(&table->symbols, address);

	if (symbol.kind != SYMBOL_CORE && (code = find_generated(ksyms, address, time_ns)))
		return put_symbol(out, code->dso->path, address - code->start + code->offset);
	/* After an unload, other code may have had the address at one of these two times. */
	if (symbol.kind == SYMBOL_CORE ||
	    (symbol.kind == SYMBOL_MODULE && ksyms->unloaded_ns <= MIN(time_ns, table->began_ns)))
		return put_symbol(out, symbol.name, address - symbol.start);
	return out;
}

uint64_t ksyms_settled_ns(const struct ksyms *ksyms, uint64_t address, uint64_t time_ns)
{
	const struct table *table = ksyms->table;

	if (!table || (table->symbols.core_start <= address && address < table->symbols.core_end))
		return 0;
	return MIN(time_ns, ksyms->changed_ns);
}
