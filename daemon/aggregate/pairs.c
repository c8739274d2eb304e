#include "aggregate/pairs.h"

#include "aggregate/key_expr.h"
#include "base/cleanup.h"
#include "base/memory.h"
#include "base/table.h"
#include "filter/filter.h"

/* Other architectures keep the return address in a register. */
#if defined(__x86_64__) || defined(__i386__)
#define RETURN_POPS_ADDRESS true
#else
#define RETURN_POPS_ADDRESS false
#endif

/* Its key and the raw data of its sample follow it in one allocation. */
struct start {
	UT_hash_handle hh;
	size_t bytes;
	struct start *replaced; /* until it is known whether this hit is also that one's end */
	struct sample sample;
	struct context context;
};

struct pairs {
	const struct spec *spec;
	const struct source_list *sources;
	struct key_expr start_keys[SPEC_KEY_NAMES_MAX], end_keys[SPEC_KEY_NAMES_MAX];
	size_t key_count;
	const struct key_expr *thread_key; /* if both sides match on tid */
	bool has_returns;
	/* By event. A return must close its call in any case, so its until_filter is run here. */
	struct predicate **until_filter;

	struct start *open; /* in the order of their times */
	struct start *closed;
	size_t bytes;
	struct text key;
	uint64_t distrust_ns, last_end_ns;
	struct pair_counts counts;
};

DEFINE_CLEANUP(struct pairs *, pairs_free);

static void start_free(struct start *start)
{
	if (!start)
		return;
	memory_charge(MEMORY_TABLES, -(ptrdiff_t)start->bytes);
	context_apply(&start->context, ref_drop);
	free(start);
}

static int add_key(struct pairs *pairs, const char *both, struct error *err)
{
	struct key_expr *start = &pairs->start_keys[pairs->key_count];
	struct key_expr *end = &pairs->end_keys[pairs->key_count++];
	CLEANUP(freep) char *name = strndup(both, strcspn(both, ":"));
	const char *colon = strchr(both, ':');

	if (!name)
		return error_no_memory(err);

	int r = key_expr_init(start, name, USE_START_KEY, pairs->spec, pairs->sources, err);
	if (r == 0)
		r = key_expr_init(end, colon ? colon + 1 : name, USE_END_KEY, pairs->spec,
				  pairs->sources, err);
	if (r == 0 && (start->has_numbers != end->has_numbers || start->has_text != end->has_text))
		r = error_set(err, EINVAL,
			      "'%s' compares a number with text, and would never match", both);
	if (start->member == MEMBER_TID && end->member == MEMBER_TID && !start->has_fields &&
	    !end->has_fields)
		pairs->thread_key = start;
	return r;
}

static int compile_until_filter(struct pairs *pairs, struct error *err)
{
	const struct source_list *sources = pairs->sources;
	int r = 0;

	if (!(pairs->until_filter = calloc(sources->count + 1, sizeof(void *))))
		return error_no_memory(err);
	for (size_t i = sources->start_count; i < sources->count && r == 0; i++)
		r = predicate_new(source_list_format(sources, i), pairs->spec->until_filter,
				  &pairs->until_filter[i], err);
	return r < 0 ? spec_locate(pairs->spec, "until_filter", r, err) : 0;
}

int pairs_new(const struct spec *spec, const struct source_list *sources, struct pairs **ret,
	      struct error *err)
{
	CLEANUP(pairs_freep) struct pairs *pairs = calloc(1, sizeof(*pairs));
	int r;

	if (!pairs)
		return error_no_memory(err);
	pairs->spec = spec;
	pairs->sources = sources;
	pairs->has_returns = spec_until_return(spec);
	if (spec->min_duration_ns > spec->timeout_ns) {
		error_set(err, EINVAL,
			  "is longer than timeout, so no pair could pass; raise timeout");
		return spec_locate(spec, "min_duration", EINVAL, err);
	}
	STRV_EACH(name, &spec->match)
		if ((r = add_key(pairs, name, err)) < 0)
			return spec_locate(spec, "match", r, err);
	if (pairs->has_returns && spec->until_filter && (r = compile_until_filter(pairs, err)) < 0)
		return r;
	*ret = TAKE(pairs);
	return 0;
}

void pairs_free(struct pairs *pairs)
{
	if (!pairs)
		return;
	pairs_distrust(pairs, 0);
	for (size_t i = 0; i < pairs->key_count; i++) {
		key_expr_clear(&pairs->start_keys[i]);
		key_expr_clear(&pairs->end_keys[i]);
	}
	for (size_t i = 0; pairs->until_filter && i < pairs->sources->count; i++)
		predicate_free(pairs->until_filter[i]);
	free(pairs->until_filter);
	start_free(pairs->closed);
	text_clear(&pairs->key);
	free(pairs);
}

bool pairs_enrich_ends(const struct pairs *pairs)
{
	for (size_t i = 0; i < pairs->key_count; i++)
		if (key_expr_reads_context(&pairs->end_keys[i]))
			return true;
	return pairs->until_filter;
}

unsigned pairs_context(const struct pairs *pairs)
{
	unsigned context = 0;

	for (size_t i = 0; i < pairs->key_count; i++)
		context |= key_expr_context(&pairs->start_keys[i]) |
			   key_expr_context(&pairs->end_keys[i]);
	return context;
}

bool pairs_stay_in_thread(const struct pairs *pairs)
{
	return pairs->thread_key || pairs->has_returns;
}

bool pairs_have_unique_keys(const struct pairs *pairs)
{
	for (size_t key = 0; key < pairs->key_count; key++) {
		const struct field *const *fields = pairs->start_keys[key].fields;
		size_t unique = 0;

		for (size_t i = 0; fields && i < pairs->sources->start_count; i++)
			unique += fields[i] && fields[i]->is_unique;
		if (unique == pairs->sources->start_count)
			return true;
	}
	return false;
}

static struct start *copy_start(const struct text *key, const struct hit *hit)
{
	size_t raw_size = hit->sample->raw_size,
	       bytes = sizeof(struct start) + key->length + raw_size;
	struct start *start = malloc(bytes);

	if (!start)
		return NULL;
	*start = (struct start){ .bytes = bytes + context_apply(hit->context, ref_keep),
				 .sample = *hit->sample,
				 .context = *hit->context };

	memory_charge(MEMORY_TABLES, (ptrdiff_t)start->bytes);
	start->sample.user_stack = start->sample.user_registers = start->sample.frames = NULL;
	start->sample.user_stack_size = start->sample.frame_count = 0;
	start->sample.raw =
		memcpy(mempcpy(start + 1, key->data, key->length), hit->sample->raw, raw_size);
	return start;
}

static struct start *take_replaced(struct pairs *pairs, struct start *start)
{
	if (start->replaced)
		pairs->bytes -= start->replaced->bytes;
	return TAKE(start->replaced);
}

static struct start *take_out(struct pairs *pairs, struct start *start)
{
	pairs->counts.unmatched += start->replaced != NULL;
	start_free(take_replaced(pairs, start));
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): start is in the table */
	HASH_DELETE(hh, pairs->open, start);
	pairs->bytes -= start->bytes;
	pairs->counts.open--;
	return start;
}

static void give_up(struct pairs *pairs, struct start *start, uint64_t *count)
{
	start_free(take_out(pairs, start));
	++*count;
}

/*
 * A call is known by its thread, its function and its place on the stack. So each return finds its
 * own entry, however many others a filter has hidden. System calls do not nest, and need no place.
 */
static int make_call_key(struct pairs *pairs, const struct sample *sample)
{
	const struct source_list *sources = pairs->sources;
	size_t start = sample->event % sources->start_count;
	uint32_t offset = sources->items[sample->event].source.stack_pointer_offset;
	int32_t tid = sample_common_pid(sample);
	/* Each CPU has an idle task of its own, and all of them have tid 0. */
	uint64_t key[] = { tid ?: -1 - sample->cpu, start, 0 };

	if (tid < 0 || offset + sizeof(key[2]) > sample->raw_size)
		return -EBADMSG;
	if (sources->items[start].source.stack_pointer_offset &&
	    sources->items[start + sources->start_count].source.stack_pointer_offset) {
		memcpy(&key[2], (const char *)sample->raw + offset, sizeof(key[2]));
		/* The address that a return pops has 8 bytes, or 4 in a 32-bit program. */
		key[2] = (key[2] - (RETURN_POPS_ADDRESS && sample->event != start)) / 8;
	}
	text_reset(&pairs->key);
	text_append(&pairs->key, key, sizeof(key));
	return pairs->key.failed ? -ENOMEM : 0;
}

/* Fills pairs->key. Returns what key_exprs_make_key() does. */
static int make_key(struct pairs *pairs, const struct key_expr *keys, const struct hit *hit)
{
	if (pairs->has_returns)
		return make_call_key(pairs, hit->sample);

	int r = key_exprs_make_key(keys, pairs->key_count, hit, &pairs->key);
	struct key_value tid;

	/* Each CPU has an idle task of its own, and all of them have tid 0. */
	if (pairs->thread_key && !hit->sample->tid &&
	    key_expr_read(&keys[pairs->thread_key - pairs->start_keys], hit, &tid) && !tid.number)
		text_append(&pairs->key, &hit->sample->cpu, sizeof(hit->sample->cpu));
	return r;
}

static struct start *find(const struct pairs *pairs)
{
	struct start *start;

	HASH_FIND(hh, pairs->open, pairs->key.data, pairs->key.length, start);
	return start;
}

/*
 * One hit can be both an end and a start. The kernel writes the end's copy first, as it should be
 * taken, except where only the start is tied to a task.
 */
static bool end_may_follow(const struct pairs *pairs, const struct sample *start)
{
	const struct source_list *sources = pairs->sources;

	if (!pairs->spec->pid || (pairs_stay_in_thread(pairs) && !cpuset_count(&pairs->spec->cpus)))
		return false;
	for (size_t i = sources->start_count; i < sources->count; i++)
		if (sources->items[i].source.attr.config ==
		    sources->items[start->event].source.attr.config)
			return true;
	return false;
}

static struct start *add(struct pairs *pairs, const struct hit *hit)
{
	struct start *start = copy_start(&pairs->key, hit);

	if (start)
		HASH_ADD_KEYPTR(hh, pairs->open, start + 1, pairs->key.length, start);
	if (!start || !start->hh.tbl) {
		start_free(start);
		pairs->counts.dropped++;
		return NULL;
	}
	pairs->bytes += start->bytes;
	pairs->counts.open++;
	return start;
}

int pairs_start(struct pairs *pairs, const struct hit *hit)
{
	uint64_t time_ns = hit->sample->time_ns;

	int unknown = make_key(pairs, pairs->start_keys, hit);
	if (unknown < 0)
		return unknown;

	struct start *old = find(pairs);

	if (unknown || (old && old->sample.time_ns > time_ns)) {
		pairs->counts.unmatched++;
		return 0;
	}
	/*
	 * If it comes late, its end may have passed already, and it could take a later one. That
	 * cannot happen within one thread, or with a key that is never used again.
	 */
	if (time_ns <= pairs->distrust_ns ||
	    (time_ns < pairs->last_end_ns && !pairs_stay_in_thread(pairs) &&
	     !pairs_have_unique_keys(pairs))) {
		if (old)
			give_up(pairs, old, &pairs->counts.unmatched);
		pairs->counts.unmatched++;
		return 0;
	}
	if (old)
		take_out(pairs, old);

	struct start *start = add(pairs, hit);

	if (old && start && end_may_follow(pairs, hit->sample)) {
		start->replaced = old;
		pairs->bytes += old->bytes;
	} else if (old) {
		start_free(old);
		pairs->counts.unmatched++;
	}
	while (pairs->counts.open > PAIRS_MAX || pairs->bytes > PAIRS_MAX_BYTES ||
	       (pairs->counts.open > 1 && memory_tables_are_full()))
		give_up(pairs, pairs->open, &pairs->counts.dropped);
	return 0;
}

static bool is_same_hit(const struct pairs *pairs, const struct sample *start,
			const struct sample *end)
{
	return end_may_follow(pairs, start) && start->cpu == end->cpu &&
	       start->raw_size == end->raw_size && memcmp(start->raw, end->raw, end->raw_size) == 0;
}

static bool passes(struct predicate *const *by_event, const struct hit *hit)
{
	const struct sample *end = hit->sample;
	struct predicate_task task = { blob_data(hit->context->task.comm), end->cpu };

	return !by_event || predicate_test(by_event[end->event], end->raw, end->raw_size, &task);
}

int pairs_end(struct pairs *pairs, const struct hit *hit, struct hit *pair)
{
	const struct sample *end = hit->sample;

	int r = make_key(pairs, pairs->end_keys, hit);

	if (r < 0)
		return r;
	pairs->last_end_ns = MAX(pairs->last_end_ns, end->time_ns);

	struct start *start = find(pairs);

	if (!start || end->time_ns < start->sample.time_ns)
		return 0;
	start_free(pairs->closed);
	start = pairs->closed = is_same_hit(pairs, &start->sample, end)
					? take_replaced(pairs, start)
					: take_out(pairs, start);
	if (!start)
		return 0;

	uint64_t duration_ns = end->time_ns - start->sample.time_ns;

	if (duration_ns > pairs->spec->timeout_ns) {
		pairs->counts.expired++;
		return 0;
	}
	*pair = (struct hit){ &start->sample, end, &start->context };
	return duration_ns >= pairs->spec->min_duration_ns && passes(pairs->until_filter, hit);
}

void pairs_distrust(struct pairs *pairs, uint64_t until_ns)
{
	while (pairs->open)
		give_up(pairs, pairs->open, &pairs->counts.unmatched);
	pairs->distrust_ns = MAX(pairs->distrust_ns, until_ns);
}

uint64_t pairs_expire(struct pairs *pairs, uint64_t now_ns)
{
	while (pairs->open) {
		uint64_t expiry_ns = pairs->open->sample.time_ns + pairs->spec->timeout_ns + 1;

		if (expiry_ns > now_ns)
			return expiry_ns;
		give_up(pairs, pairs->open, &pairs->counts.expired);
	}
	return 0;
}

struct pair_counts *pairs_counts(struct pairs *pairs)
{
	return &pairs->counts;
}
