#include "stack/stack.h"

#include "base/table.h"

struct interned_stack {
	struct stack stack;
	UT_hash_handle hh;
	struct frame key[]; /* What holds for the whole stack, then the frames. The DSOs follow. */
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

/* Markers divide the chain. A virtual machine's frames have their own, and are left out. */
static const uint64_t *find_part(const struct sample *sample, uint64_t marker, size_t *ret_count)
{
	size_t start = 0, end;

	while (start < sample->frame_count && sample->frames[start++] != marker)
		continue;
	for (end = start; end < sample->frame_count && sample->frames[end] < PERF_CONTEXT_MAX;)
		end++;
	*ret_count = end - start;
	return end > start ? sample->frames + start : NULL;
}

struct chain chain_of_sample(const struct sample *sample, size_t frames_max)
{
	struct chain chain = { 0 };

	chain.kernel = find_part(sample, PERF_CONTEXT_KERNEL, &chain.kernel_count);
	chain.user = find_part(sample, PERF_CONTEXT_USER, &chain.user_count);
	/* The two parts share one limit, and the user's part comes last. */
	if (chain.kernel_count + chain.user_count >= frames_max)
		*(chain.user_count ? &chain.user_is_truncated : &chain.kernel_is_truncated) = true;
	return chain;
}

struct stack *stack_table_intern(struct stack_table *table, const struct chain *chain,
				 const struct maps *maps, uint64_t time_ns)
{
	size_t kernel_count = chain->kernel_count, count = kernel_count + chain->user_count;
	struct interned_stack *entry;
	uint64_t code_ns = 0;

	text_reset(&table->key);

	struct frame *key =
		(void *)text_reserve(&table->key, (count + 1) * (sizeof(*key) + sizeof(void *)));

	if (!key)
		return NULL;

	struct dso **dsos = (void *)(key + count + 1);

	for (size_t i = 0; i < count; i++) {
		bool is_user = i >= kernel_count;
		uint64_t address = is_user ? chain->user[i - kernel_count] : chain->kernel[i];
		const struct mapping *in = is_user ? maps_find_at(maps, address, time_ns) : NULL;

		if (!is_user && !code_ns)
			code_ns = ksyms_settled_ns(table->ksyms, address, time_ns);
		dsos[i] = in ? in->dso : NULL;
		if (in && chain->user_dsos && chain->user_dsos[i - kernel_count])
			dsos[i] = chain->user_dsos[i - kernel_count];
		key[i + 1] = in ? (struct frame){ dsos[i]->hash, address - in->start + in->offset }
				: (struct frame){ 0, address };
	}
	key[0] = (struct frame){ code_ns, kernel_count << 2 | chain->kernel_is_truncated << 1 |
						  chain->user_is_truncated };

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
				       chain->kernel_is_truncated,
				       chain->user_is_truncated,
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
