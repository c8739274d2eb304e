#include "stack/stack.h"

#include "base/table.h"

struct interned_stack {
	struct stack stack;
	UT_hash_handle hh;
	struct frame key[]; /* code_ns and kernel_count, then the frames. The DSOs follow. */
};

static void clear_stack(void *object)
{
	struct stack *stack = object;

	for (size_t i = 0; i < stack->count; i++)
		ref_drop(stack->dsos[i]);
}

static void forget(struct stack_table *table, struct interned_stack *entry)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this entry. */
	HASH_DEL(table->stacks, entry);
	table->bytes -= ref_bytes(entry);
	ref_drop(entry);
}

static bool add(struct stack_table *table, struct interned_stack *entry)
{
	HASH_ADD_KEYPTR(hh, table->stacks, entry->key,
			(entry->stack.count + 1) * sizeof(struct frame), entry);
	if (!entry->hh.tbl) {
		ref_drop(entry);
		return false;
	}
	table->bytes += ref_bytes(entry);
	return true;
}

/* A stack that is still held goes to the back, so that it keeps its id. */
static void make_room(struct stack_table *table)
{
	for (int held_count = 0; held_count < 4 && table->bytes > STACKS_MAX_BYTES;) {
		struct interned_stack *oldest = table->stacks;
		struct interned_stack *held =
			oldest->stack.ref.count > 1 ? ref_share(oldest) : NULL;

		forget(table, oldest);
		if (held)
			held_count += add(table, held);
	}
}

/* A mapping that was made after the sample has replaced the one that the frame was in. */
static const struct mapping *find_mapping(const struct maps *maps, uint64_t address,
					  uint64_t time_ns)
{
	const struct mapping *mapping = maps_find(maps, address);

	return mapping && mapping->since_ns <= time_ns ? mapping : NULL;
}

struct stack *stack_table_intern(struct stack_table *table, const struct sample *sample,
				 const struct maps *maps, size_t frames_max)
{
	size_t count = 0, kernel_count = 0;
	struct interned_stack *entry;
	uint64_t context = 0, code_ns = 0;

	text_reset(&table->key);

	struct frame *key = (void *)text_reserve(
		&table->key, (sample->frame_count + 1) * (sizeof(*key) + sizeof(void *)));

	if (!key)
		return NULL;

	struct dso **dsos = (void *)(key + sample->frame_count + 1);

	/* Markers divide the chain. A virtual machine's frames have their own, and are left out. */
	for (size_t i = 0; i < sample->frame_count; i++) {
		uint64_t address = sample->frames[i];

		if (address >= PERF_CONTEXT_MAX) {
			context = address;
		} else if (context == PERF_CONTEXT_KERNEL || context == PERF_CONTEXT_USER) {
			const struct mapping *in =
				context == PERF_CONTEXT_USER
					? find_mapping(maps, address, sample->time_ns)
					: NULL;

			kernel_count += context == PERF_CONTEXT_KERNEL;
			if (context == PERF_CONTEXT_KERNEL && !code_ns)
				code_ns = ksyms_settled_ns(table->ksyms, address, sample->time_ns);
			dsos[count++] = in ? in->dso : NULL;
			key[count] = in ? (struct frame){ in->dso->hash,
							  address - in->start + in->offset }
					: (struct frame){ 0, address };
		}
	}
	key[0] = (struct frame){ code_ns, kernel_count };

	size_t key_bytes = (count + 1) * sizeof(*key);

	HASH_FIND(hh, table->stacks, key, key_bytes, entry);
	if (entry)
		return &entry->stack;
	make_room(table);
	if (!(entry = ref_new(sizeof(*entry) + key_bytes + count * sizeof(void *), clear_stack)))
		return NULL;
	memcpy(entry->key, key, key_bytes);
	entry->stack = (struct stack){ entry->stack.ref,
				       ++table->last_id,
				       count >= frames_max,
				       kernel_count,
				       count,
				       entry->key + 1,
				       (void *)(entry->key + count + 1),
				       code_ns };
	for (size_t i = 0; i < count; i++) {
		entry->stack.dsos[i] = ref_share(dsos[i]);
		/* It may outlive the process, and be all that holds these files. */
		if (!i || dsos[i] != dsos[i - 1])
			entry->stack.ref.bytes += ref_bytes(dsos[i]);
	}
	return add(table, entry) ? &entry->stack : NULL;
}

void stack_table_clear(struct stack_table *table)
{
	while (table->stacks)
		forget(table, table->stacks);
	text_clear(&table->key);
}
