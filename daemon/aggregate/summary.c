#include "aggregate/summary.h"

#include "base/cleanup.h"

/* Half of what the client library takes as one line. */
#define STACK_KEYS_MAX_BYTES (32 * MIB)

DEFINE_CLEANUP(struct summary *, summary_free);

static int init_key_expr(struct summary *summary, struct key_expr *expr, const char *key,
			 const char *name, struct error *err)
{
	enum key_use use = strcmp(key, "by") == 0 ? USE_GROUP_KEY : USE_MEASURE;
	int r = name ? key_expr_init(expr, name, use, summary->spec, summary->sources, err) : 0;

	return r < 0 ? spec_locate(summary->spec, key, r, err) : 0;
}

static int init_key_exprs(struct summary *summary, struct error *err)
{
	const struct spec *spec = summary->spec;

	int r = init_key_expr(summary, &summary->sum, "sum", spec->sum, err);
	if (r == 0)
		r = init_key_expr(summary, &summary->histogram, "histogram", spec->histogram, err);
	for (size_t i = 0; i < spec->by.count && r == 0; i++) {
		const char *name = spec->by.items[i];

		if (strv_contains(&(struct strv){ spec->by.items + i + 1, spec->by.count - i - 1 },
				  name))
			return spec_locate(spec, "by",
					   error_set(err, EINVAL, "'%s' is given twice", name),
					   err);
		r = init_key_expr(summary, &summary->keys[i], "by", name, err);
	}
	return r;
}

int summary_new(const struct spec *spec, const struct source_list *sources, struct summary **ret,
		struct error *err)
{
	CLEANUP(summary_freep) struct summary *summary = calloc(1, sizeof(*summary));

	if (!summary)
		return error_no_memory(err);
	summary->spec = spec;
	summary->sources = sources;

	int r = init_key_exprs(summary, err) ?: having_new(spec, &summary->having, err);

	if (r < 0)
		return r;
	summary->totals.shape = summary->interval.shape = (struct group_table_shape){
		.counter_count = source_list_is_counted(sources) ? sources->count : 0,
		.has_groups = spec->by.count || spec->sum || spec->histogram,
		.has_sum = spec->sum,
		.has_histogram = spec->histogram,
		.sum_is_signed = summary->sum.is_signed,
		.histogram_is_signed = summary->histogram.is_signed,
	};
	/* A stack takes kilobytes. Two summaries should still fit in the backlog. */
	if (spec->stack)
		summary->interval.shape.keys_max_bytes =
			MIN(spec->backlog_bytes / 2, STACK_KEYS_MAX_BYTES);
	*ret = TAKE(summary);
	return 0;
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	for (size_t i = 0; i < SPEC_KEY_NAMES_MAX; i++)
		key_expr_clear(&summary->keys[i]);
	key_expr_clear(&summary->sum);
	key_expr_clear(&summary->histogram);
	having_free(summary->having);

	group_table_clear(&summary->interval);
	group_table_clear(&summary->totals);
	text_clear(&summary->key);

	free(summary);
}

unsigned summary_context(const struct summary *summary)
{
	unsigned context = key_expr_context(&summary->sum) | key_expr_context(&summary->histogram);

	for (size_t i = 0; i < summary->spec->by.count; i++)
		context |= key_expr_context(&summary->keys[i]);
	return context;
}

bool summary_reads_fields(const struct summary *summary)
{
	bool reads = summary->sum.has_fields || summary->histogram.has_fields;

	for (size_t i = 0; i < summary->spec->by.count; i++)
		reads |= summary->keys[i].has_fields;
	return reads;
}

/* A null field adds nothing to a sum, but has no place in a histogram. */
static bool read_measure(const struct key_expr *expr, const struct hit *hit, bool takes_null,
			 uint64_t *ret)
{
	struct key_value value = { 0 };
	bool is_read = !expr->fields || key_expr_read(expr, hit, &value);

	*ret = value.number;
	return is_read && (takes_null || value.kind != VALUE_UNKNOWN ||
			   (!value.field && expr->member != MEMBER_CONTEXT));
}

/* Finds or makes the group of summary->key. *ret is NULL where there is no room for it. */
static inline int find_group(struct summary *summary, const struct hit *hit, struct group **ret)
{
	struct group_table *table = &summary->interval;

	if ((*ret = group_table_find(table, &summary->key)) || group_table_is_full(table))
		return 0;

	const struct text *label = summary->make_label(summary->userdata, hit);

	/* The key was readable, so only memory can be lacking. */
	if (!label)
		return -ENOMEM;
	*ret = group_table_add_group(table, &summary->key, label);
	return 0;
}

struct group *summary_find_group(struct summary *summary, const struct hit *hit)
{
	struct group *group = NULL;

	if (key_exprs_make_key(summary->keys, summary->spec->by.count, hit, &summary->key) >= 0)
		find_group(summary, hit, &group);
	return group;
}

static int add_to_group(struct summary *summary, const struct hit *hit)
{
	struct group_table *table = &summary->interval;
	uint64_t sum, histogram;
	int r = key_exprs_make_key(summary->keys, summary->spec->by.count, hit, &summary->key);

	if (r < 0)
		return r;
	if (!read_measure(&summary->sum, hit, true, &sum) ||
	    !read_measure(&summary->histogram, hit, false, &histogram))
		return -EBADMSG;

	struct group *group;

	if ((r = find_group(summary, hit, &group)) < 0)
		return r;
	summary->sum_has_negative |= table->shape.sum_is_signed && (int64_t)sum < 0;
	return group_table_measure(table, group, sum, histogram);
}

int summary_add(struct summary *summary, const struct hit *hit)
{
	int r = summary->interval.shape.has_groups ? add_to_group(summary, hit) : 0;

	if (r == 0)
		group_table_count(&summary->interval, hit->sample->cpu, 1);
	return r;
}

void summary_count(struct summary *summary, int cpu, uint64_t count)
{
	group_table_count(&summary->interval, cpu, count);
}

void summary_lose(struct summary *summary, uint64_t count)
{
	summary->interval.lost += count;
}

/* An optional counter may have come or gone. */
static bool has_same_counters(const struct summary *a, const struct summary *b)
{
	bool is_same = a->totals.shape.counter_count == b->totals.shape.counter_count;

	for (size_t i = 0; is_same && i < a->totals.shape.counter_count; i++)
		is_same = strcmp(source_list_name(a->sources, i),
				 source_list_name(b->sources, i)) == 0;
	return is_same;
}

void summary_inherit(struct summary *summary, struct summary *from)
{
	if (spec_counts_the_same(summary->spec, from->spec) && has_same_counters(summary, from) &&
	    summary->sum.is_signed == from->sum.is_signed &&
	    summary->histogram.is_signed == from->histogram.is_signed) {
		group_table_absorb(&summary->totals, &from->totals);
		summary->sum_has_negative |= from->sum_has_negative;
	}
}
