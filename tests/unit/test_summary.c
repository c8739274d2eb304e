/* Groups and histograms, judged by the JSON that they publish. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <json.h>

#include "aggregate/group_table.h"
#include "base/cleanup.h"
#include "base/json_strict.h"
#include "encode/summary_encoder.h"
#include "hits.h"

static struct setup setup;
static struct summary *summary;
static struct summary_encoder *encoder;
static struct timeline timeline;
static struct channel *channel;
static struct json_object *json;
static struct made_hit made;

static int teardown(void **state)
{
	summary_encoder_free(TAKE(encoder));
	summary_free(TAKE(summary));
	channel_free(TAKE(channel));
	json_object_put(TAKE(json));
	setup_clear(&setup);
	return 0;
}

static void use(const char *keys)
{
	teardown(NULL);
	setup_init(&setup, keys);
	timeline_init(&timeline);
	channel = channel_new(&timeline, "test", 0);
	channel->backlog.limit_bytes = 4 * KIB;
	assert_int_equal(summary_new(setup.spec, &setup.sources, &summary, NULL), 0);
	assert_int_equal(summary_encoder_new(summary, NULL, &encoder, NULL), 0);
}

static void add(struct record record)
{
	assert_int_equal(summary_add(summary, make_hit(&made, START, 1, record)), 0);
}

static void parse(const char *text, size_t length)
{
	struct json_tokener *tokener = json_tokener_new();

	json_set_strict(tokener);
	json_object_put(json);
	json = json_tokener_parse_ex(tokener, text, length);
	json_tokener_free(tokener);
	assert_non_null(json);
}

static void publish(void)
{
	summary_encoder_publish(encoder, channel, 1000, 3000);

	const struct chunk *chunk = channel->backlog.newest;
	uint32_t offset = chunk_offset(chunk, channel->backlog.next_index - 1);

	parse(chunk->data + offset, chunk->used - offset);
}

static void read_totals(void)
{
	CLEANUP(text_clear) struct text text = { 0 };

	summary_encoder_put_totals(encoder, &text);
	parse(text.data, text.length);
}

static struct json_object *at(struct json_object *object, const char *path)
{
	struct json_object *found;

	if (json_pointer_get(object, path, &found) < 0)
		fail_msg("nothing at %s", path);
	return found;
}

static int64_t number_at(struct json_object *object, const char *path)
{
	return json_object_get_int64(at(object, path));
}

/* In expected, ' stands for ". */
static void expect(const char *path, const char *expected)
{
	CLEANUP(freep)
	char *text = strdup(json_object_to_json_string_ext(at(json, path), JSON_C_TO_STRING_PLAIN));

	for (char *quote; (quote = strchr(text, '"'));)
		*quote = '\'';
	assert_string_equal(text, expected);
}

static int64_t add_up(struct json_object *array, const char *path)
{
	int64_t total = 0;

	for (size_t i = 0; i < json_object_array_length(array); i++)
		total += number_at(json_object_array_get_idx(array, i), path);
	return total;
}

static void test_counts_are_given_for_each_cpu_that_took_part(void **state)
{
	use("interval=1s");
	summary_count(summary, 0, 111);
	summary_count(summary, 2, 0);
	summary_count(summary, 130, 241);
	summary_lose(summary, 5);
	publish();
	expect("/per_cpu", "{'0':111,'2':0,'130':241}");
	expect("/count", "352");
	expect("/lost", "5");
	expect("/interval_ns", "2000");
	assert_false(json_object_object_get_ex(json, "groups", NULL));
	publish();
	expect("/seq", "1");
	expect("/count", "0");
	expect("/lost", "0");
}

static void test_groups_come_busiest_first_with_their_text(void **state)
{
	use("by=id, name, COMM\nsum=size");
	add((struct record){ .id = -1, .name = "\xff", .value = 5 });
	add((struct record){ .id = 7, .name = "a", .value = 10 });
	add((struct record){ .id = 7, .name = "a\0junk", .value = -14 });
	publish();
	expect("/groups/0", "{'key':{'id':7,'name':'a','COMM':'task'},'text':{'id':'SEVEN'},'count'"
			    ":2,'sum':-4}");
	expect("/groups/1", "{'key':{'id':-1,'name':'\xef\xbf\xbd','COMM':'task'},"
			    "'bytes':{'name':'ff'},'count':1,'sum':5}");
	publish();
	expect("/groups", "[]");
}

static void test_what_is_unknown_is_null_in_a_key(void **state)
{
	struct hit *hit = make_hit(&made, START, 1, (struct record){ .tid = 77 });

	use("by=unit, pid, event");
	made.sample.pid = made.sample.tid = 0;
	assert_int_equal(summary_add(summary, hit), 0);
	add((struct record){ .tid = 0 });
	publish();
	expect("/groups/0/key", "{'unit':null,'pid':null,'event':'test:start'}");
	expect("/groups/1/key", "{'unit':null,'pid':0,'event':'test:start'}");
}

static void test_a_pair_is_grouped_by_either_side(void **state)
{
	struct made_hit end;
	struct hit *hit = make_hit(&made, START, 100, (struct record){ .id = 1 });

	use("until=test:end\nby=id, end.id, end.ret\nhistogram=duration_ns");
	hit->end = make_hit(&end, END, 125, (struct record){ .id = 7, .value = -2 })->sample;
	assert_int_equal(summary_add(summary, hit), 0);
	publish();
	expect("/groups/0/key", "{'id':1,'end.id':7,'end.ret':-2}");
	expect("/groups/0/text", "{'end.id':'SEVEN','end.ret':'ENOENT'}");
	expect("/groups/0/histogram",
	       "{'min':25,'max':25,'p50':25,'p90':25,'p99':25,'sum':25,'buckets':[[25,1]]}");
}

static void test_bounds_are_inclusive_up_to_the_ends_of_the_range(void **state)
{
	static const int64_t values[] = { INT64_MIN, -33, -32, 0, 32, 33, 34, INT64_MAX };

	use("histogram=size");
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		add((struct record){ .value = values[i] });
	publish();
	expect("/groups/0/key", "{}");
	expect("/groups/0/histogram/buckets", "[[-9223372036854775808,1],[-32,2],[0,1],[33,2],"
					      "[35,1],[9223372036854775807,1]]");
}

static void test_a_sum_stops_at_the_end_of_its_range(void **state)
{
	uint64_t sum = UINT64_MAX - 1;

	measure_add(&sum, (struct measure){ 2, false });
	assert_int_equal(sum, UINT64_MAX);
	sum = INT64_MAX;
	measure_add(&sum, (struct measure){ 1, true });
	assert_int_equal(sum, INT64_MAX);
	sum = INT64_MIN;
	measure_add(&sum, (struct measure){ -1, true });
	assert_int_equal(sum, INT64_MIN);
}

static int64_t draw(int shape, uint64_t *seed)
{
	uint64_t bits = next_random(seed), more = next_random(seed);

	switch (shape) {
	case 0: /* even */
		return bits % 1000000;
	case 1: /* of every magnitude */
		return bits >> (1 + more % 63);
	case 2: /* a cache that mostly hits */
		return more % 20 ? 900 + bits % 200 : 8000000 + bits % 4000000;
	case 3: /* of both signs */
		return (int64_t)bits >> (more % 64);
	default: /* small */
		return bits % 40;
	}
}

static int compare(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static double magnitude(double value)
{
	return value < 0 ? -value : value;
}

static void test_quantiles_are_within_3_2_percent_of_exact_ones(void **state)
{
	static int64_t values[5000];
	uint64_t seed = 1;

	for (int round = 0; round < 100; round++) {
		size_t count = 1 + next_random(&seed) % (round < 25 ? 10 : ARRAY_SIZE(values));
		struct histogram halves[2] = { 0 };

		for (size_t i = 0; i < count; i++) {
			values[i] = draw(round % 5, &seed);
			histogram_add(&halves[i % 2], (struct measure){ values[i], true });
		}
		histogram_merge(&halves[0], &halves[1], true);
		qsort(values, count, sizeof(*values), compare);
		assert_int_equal(halves[0].min, values[0]);
		assert_int_equal(halves[0].max, values[count - 1]);
		for (unsigned percent = 1; percent <= 100; percent++) {
			size_t rank = (count * percent + 99) / 100;
			double exact = values[rank - 1];
			double found = (int64_t)histogram_quantile(&halves[0], percent, true);

			if (magnitude(found - exact) > 0.032 * magnitude(exact))
				fail_msg("round %d: p%u is %g, not %g", round, percent, found,
					 exact);
		}
		histogram_clear(&halves[0]);
		histogram_clear(&halves[1]);
	}
}

static void expect_all_counted(int64_t count, int64_t sum)
{
	struct json_object *groups = at(json, "/groups");

	assert_int_equal(number_at(json, "/count"), count);
	assert_int_equal(add_up(groups, "/count"), count);
	assert_int_equal(add_up(groups, "/sum"), sum);
	assert_null(at(json_object_array_get_idx(groups, json_object_array_length(groups) - 1),
		       "/key"));
}

static void test_a_million_keys_stay_within_the_limit_and_add_up(void **state)
{
	use("by=id\nsum=size");
	for (int half = 0; half < 2; half++) {
		for (int i = 0; i < 500000; i++)
			add((struct record){ .id = 2 * i + half, .value = 3 });
		publish();
		assert_int_equal(json_object_array_length(at(json, "/groups")), 10001);
		expect_all_counted(500000, 1500000);
	}
	read_totals();
	assert_int_equal(json_object_array_length(at(json, "/groups")), 10001);
	expect_all_counted(1000000, 3000000);
}

static void test_buckets_stay_within_their_limit_and_add_up(void **state)
{
	int64_t buckets = 0, values = 0;

	use("by=id\nsum=cpu\nhistogram=size");
	for (int i = 0; i < 300000; i++)
		add((struct record){ .id = i / 50, .value = INT64_C(1) << i % 50 });
	publish();
	expect_all_counted(300000, 0);
	for (size_t i = 0; i < json_object_array_length(at(json, "/groups")); i++) {
		struct json_object *group = json_object_array_get_idx(at(json, "/groups"), i);

		buckets += json_object_array_length(at(group, "/histogram/buckets"));
		values += add_up(at(group, "/histogram/buckets"), "/1");
	}
	assert_int_equal(buckets, GROUP_TABLE_BUCKETS_MAX + 50);
	assert_int_equal(values, 300000);

	/* A group that needs no new bucket goes on counting. */
	add((struct record){ .id = 0, .value = 1 });
	publish();
	read_totals();
	expect("/groups/0/key", "{'id':0}");
	expect("/groups/0/count", "51");
}

static int64_t count_inherited_by(const char *keys)
{
	struct setup next;
	struct summary *heir;

	use("by=id\nsum=size");
	add((struct record){ .id = 1 });
	publish();
	setup_init(&next, keys);
	assert_int_equal(summary_new(next.spec, &next.sources, &heir, NULL), 0);
	summary_inherit(heir, summary);
	summary_encoder_free(encoder);
	summary_free(summary);
	summary = heir;
	assert_int_equal(summary_encoder_new(summary, NULL, &encoder, NULL), 0);
	read_totals();
	summary_encoder_free(TAKE(encoder));
	summary_free(TAKE(summary));
	setup_clear(&next);
	return number_at(json, "/count");
}

static void test_totals_survive_a_change_that_keeps_their_meaning(void **state)
{
	assert_int_equal(count_inherited_by("by=id\nsum=size\nfilter=id > 0\ninterval=5s"), 1);
	assert_int_equal(count_inherited_by("by=name\nsum=size"), 0);
	assert_int_equal(count_inherited_by("by=id"), 0);
	assert_int_equal(count_inherited_by("by=id\nsum=size\nreaders=adm"), 0);
}

static void test_a_short_record_counts_nowhere(void **state)
{
	struct hit *hit = make_hit(&made, START, 1, (struct record){ 0 });

	use("by=id\nsum=size");
	made.sample.raw_size = 20;
	assert_int_equal(summary_add(summary, hit), -EBADMSG);
	publish();
	expect("/count", "0");
	expect("/groups", "[]");
}

static void test_names_that_cannot_work_are_refused_with_the_remedy(void **state)
{
	static const char *const cases[][2] = {
		{ "by=szie", "did you mean 'size'" },
		{ "by=id, id", "by: 'id' is given twice" },
		{ "sum=name", "sum: 'name' is not a number" },
		{ "histogram=duration_ns", "add until and match" },
		{ "by=end.ret", "add until and match" },
		{ "by=subject.unit", "needs subject" },
		{ "until=test:end\nby=ret", "write end.ret" },
		{ "until=test:end\nby=end.comm", "leave out 'end.'" },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		teardown(NULL);
		setup_init(&setup, cases[i][0]);
		assert_true(summary_new(setup.spec, &setup.sources, &summary, &err) < 0);
		assert_says(&err, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_counts_are_given_for_each_cpu_that_took_part),
		cmocka_unit_test(test_groups_come_busiest_first_with_their_text),
		cmocka_unit_test(test_what_is_unknown_is_null_in_a_key),
		cmocka_unit_test(test_a_pair_is_grouped_by_either_side),
		cmocka_unit_test(test_bounds_are_inclusive_up_to_the_ends_of_the_range),
		cmocka_unit_test(test_a_sum_stops_at_the_end_of_its_range),
		cmocka_unit_test(test_quantiles_are_within_3_2_percent_of_exact_ones),
		cmocka_unit_test(test_a_million_keys_stay_within_the_limit_and_add_up),
		cmocka_unit_test(test_buckets_stay_within_their_limit_and_add_up),
		cmocka_unit_test(test_totals_survive_a_change_that_keeps_their_meaning),
		cmocka_unit_test(test_a_short_record_counts_nowhere),
		cmocka_unit_test(test_names_that_cannot_work_are_refused_with_the_remedy),
	};

	return cmocka_run_group_tests(tests, NULL, teardown);
}
