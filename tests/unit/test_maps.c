#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "stack/maps.h"

#define PAGES 64

/* The model keeps each page's file offset, or 0. */
static void test_a_mapping_replaces_exactly_what_it_overlaps(void **state)
{
	uint64_t model[PAGES] = { 0 };
	struct maps *maps = NULL;
	unsigned seed = 1;

	for (uint64_t step = 1; step < 5000; step++) {
		uint64_t start = rand_r(&seed) % PAGES, end = start + 1 + rand_r(&seed) % 12;
		bool is_file = rand_r(&seed) % 3;
		struct sideband record = { .name = is_file ? "/lib" : "//anon",
					   .start = start,
					   .end = end,
					   .offset = step * 1000 };

		maps_add_record(&maps, &record, 0);
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *found = maps_find(maps, page);

			if (page >= start && page < end)
				model[page] = is_file ? record.offset + page - start : 0;
			assert_int_equal(found ? found->offset + page - found->start : 0,
					 model[page]);
		}
	}
	assert_int_equal(maps->bytes, maps->count * strlen("/lib"));
	ref_drop(maps);
}

static void test_a_child_s_mapping_does_not_reach_its_parent(void **state)
{
	struct maps *parent = NULL;

	maps_add_record(&parent, &(struct sideband){ .name = "/a", .end = 10 }, 0);

	struct maps *child = ref_share(parent);

	maps_add_record(&child, &(struct sideband){ .name = "/b", .end = 10 }, 0);
	assert_string_equal(maps_find(parent, 5)->dso->path, "/a");
	assert_string_equal(maps_find(child, 5)->dso->path, "/b");
	ref_drop(parent);
	ref_drop(child);
}

static void test_mappings_stop_at_their_limit(void **state)
{
	struct maps *maps = NULL;

	for (uint64_t at = 0; at < MAPS_MAX + 10; at++)
		maps_add_record(
			&maps,
			&(struct sideband){ .name = "/a", .start = 4 * at, .end = 4 * at + 3 }, 0);
	maps_add_record(&maps, &(struct sideband){ .name = "//anon", .start = 1, .end = 2 }, 0);
	assert_int_equal(maps->count, MAPS_MAX);
	assert_null(maps_find(maps, 1));
	ref_drop(maps);
}

static void test_long_paths_stop_at_their_limit(void **state)
{
	struct maps *maps = NULL;
	char path[4000] = "/";

	memset(path + 1, 'x', sizeof(path) - 2);
	for (uint64_t at = 0; at < MAPS_MAX; at++)
		maps_add_record(&maps,
				&(struct sideband){ .name = path, .start = at, .end = at + 1 }, 0);
	assert_in_range(maps->bytes, MAPS_PATHS_MAX_BYTES, MAPS_PATHS_MAX_BYTES + sizeof(path));
	ref_drop(maps);
}

static void test_a_chrooted_mapping_takes_its_path_only_from_a_later_look(void **state)
{
	struct maps *shown = NULL, *recorded = NULL;

	maps_add_record(&shown, &(struct sideband){ .name = "/jail/a (deleted)", .end = 10 }, 0);
	maps_add_record(
		&recorded,
		&(struct sideband){
			.name = "/a", .end = 10, .file.generation = 7, .may_be_chrooted = true },
		50);

	struct maps *early = maps_merge(shown, 49, recorded),
		    *late = maps_merge(shown, 50, recorded);

	assert_true(maps_find(early, 5)->dso->may_be_chrooted && early->chrooted_ns == 50);
	assert_false(maps_find(late, 5)->dso->may_be_chrooted || late->chrooted_ns);
	assert_string_equal(maps_find(late, 5)->dso->path, "/jail/a");
	assert_int_equal(maps_find(late, 5)->dso->file.generation, 7);
	ref_drop(shown);
	ref_drop(recorded);
	ref_drop(early);
	ref_drop(late);
}

static void test_only_lines_that_map_code_are_taken(void **state)
{
	char file[] = "1000-3000 r-xp 00026000 fe:10 12   /opt/my app\\0122";
	char anonymous[] = "1000-3000 rwxp 00000000 00:00 0 ";
	char data[] = "1000-3000 r--p 00000000 fe:00 12   /opt/app", cut[] = "1000-3000 r";
	struct sideband record;

	assert_true(maps_parse_line(file, &record));
	assert_true(record.start == 0x1000 && record.end == 0x3000 && record.offset == 0x26000);
	assert_true(record.file.major == 254 && record.file.minor == 16 && record.file.inode == 12);
	assert_string_equal(record.name, "/opt/my app\n2");
	assert_true(maps_parse_line(anonymous, &record));
	assert_false(sideband_maps_file(&record));
	assert_false(maps_parse_line(data, &record));
	assert_false(maps_parse_line(cut, &record));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_mapping_replaces_exactly_what_it_overlaps),
		cmocka_unit_test(test_a_child_s_mapping_does_not_reach_its_parent),
		cmocka_unit_test(test_mappings_stop_at_their_limit),
		cmocka_unit_test(test_long_paths_stop_at_their_limit),
		cmocka_unit_test(test_a_chrooted_mapping_takes_its_path_only_from_a_later_look),
		cmocka_unit_test(test_only_lines_that_map_code_are_taken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
