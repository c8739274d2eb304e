#include "aggregate/having.h"

#include "common/comparison.h"

static const struct statistic {
	const char *name;
	enum {
		OF_COUNT,
		OF_SUM,
		OF_MIN,
		OF_MAX,
		OF_QUANTILE,
	} kind;
	unsigned percent;
} statistics[] = {
	{ "count", .kind = OF_COUNT }, { "sum", .kind = OF_SUM },  { "min", .kind = OF_MIN },
	{ "max", .kind = OF_MAX },     { "p50", OF_QUANTILE, 50 }, { "p90", OF_QUANTILE, 90 },
	{ "p99", OF_QUANTILE, 99 },
};

struct having {
	struct filter_parser parser;
	const struct spec *spec;
	struct span name; /* the last that was parsed */
	const struct statistic *statistic;
};

struct test {
	const struct statistic *statistic;
	struct comparison comparison;
};

struct input {
	const struct group_table_shape *shape;
	const struct group *group;
};

static bool take_name(struct filter_parser *parser, struct span name)
{
	struct having *having = CONTAINER_OF(parser, struct having, parser);
	const struct statistic *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(statistics); i++)
		if (span_is(name, statistics[i].name))
			found = &statistics[i];
	having->name = name;
	having->statistic = found;
	if (!found)
		return filter_parser_fail(parser, name.at,
					  "'%.*s' is not one of count, sum, min, max, p50, p90, "
					  "p99; to choose the hits that are counted, use keep",
					  SPAN_ARGS(name));
	if (found->kind == OF_COUNT ||
	    (found->kind == OF_SUM ? having->spec->sum : having->spec->histogram))
		return true;
	return filter_parser_fail(parser, name.at, "%s needs the key %s, the field that it is of",
				  found->name, found->kind == OF_SUM ? "sum" : "histogram");
}

static void *take_value(struct filter_parser *parser, enum filter_op op)
{
	struct having *having = CONTAINER_OF(parser, struct having, parser);
	struct test *test = filter_parser_alloc(parser, sizeof(*test));

	if (!test || !comparison_parse(parser, op, &test->comparison) ||
	    !comparison_suits_number(parser, &test->comparison, having->name))
		return NULL;
	test->statistic = having->statistic;
	return test;
}

int having_new(const struct spec *spec, struct having **ret, struct error *err)
{
	if (!spec->having)
		return 0;

	struct having *having = malloc(sizeof(*having));

	if (!having)
		return error_no_memory(err);
	*having = (struct having){ { spec->having, take_name, .take_value = take_value },
				   .spec = spec };
	if (filter_parse(&having->parser)) {
		*ret = having;
		return 0;
	}

	int r = error_set(err, having->parser.status, "%s", having->parser.error);

	having_free(having);
	return spec_locate(spec, "having", r, err);
}

void having_free(struct having *having)
{
	if (having)
		filter_parser_clear(&having->parser);
	free(having);
}

static struct filter_number measure(const struct statistic *statistic, const struct input *input)
{
	const struct histogram *histogram = &input->group->histogram;
	bool is_signed = input->shape->histogram_is_signed;

	switch (statistic->kind) {
	case OF_COUNT:
		return filter_number_of(input->group->count, false);
	case OF_SUM:
		return filter_number_of(input->group->sum, input->shape->sum_is_signed);
	case OF_MIN:
		return filter_number_of(histogram->min, is_signed);
	case OF_MAX:
		return filter_number_of(histogram->max, is_signed);
	default:
		return filter_number_of(
			histogram_quantile(histogram, statistic->percent, is_signed), is_signed);
	}
}

static bool run_test(void *opaque, bool is_negated, const void *userdata)
{
	const struct test *test = opaque;
	const struct input *input = userdata;
	bool is_known = test->statistic->kind <= OF_SUM || input->group->histogram.count;

	return comparison_verdict(
		&test->comparison, is_known,
		is_known && comparison_matches_number(&test->comparison,
						      measure(test->statistic, input)));
}

bool having_passes_group(const struct having *having, const struct group_table_shape *shape,
			 const struct group *group)
{
	return !having ||
	       filter_expr_run(having->parser.root, run_test, &(struct input){ shape, group });
}

bool having_passes_table(const struct having *having, const struct group_table *table)
{
	if (!having)
		return true;
	if (!having->spec->by.count && !table->groups && !table->overflow)
		return having_passes_group(having, &table->shape,
					   &(struct group){ .count = table->count });
	for (const struct group *group = table->groups; group; group = group->hh.next)
		if (having_passes_group(having, &table->shape, group))
			return true;
	return table->overflow && having_passes_group(having, &table->shape, table->overflow);
}
