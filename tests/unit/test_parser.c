#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "ledger.h"
#include "transcript.h"

#define BOM "\xef\xbb\xbf"
#define HELLO(run, seq)                                                                            \
	"{\"type\":\"hello\",\"host\":\"h\",\"run\":\"" run                                        \
	"\",\"subscriptions\":{\"a\":{\"next_seq\":" #seq "}}}\n"
#define EVENT_WITH(seq, more) "{\"type\":\"event\",\"sub\":\"a\",\"seq\":" #seq more "}"
#define EVENT(seq) EVENT_WITH(seq, "") "\n"
#define LOST(seq, count) "{\"type\":\"lost\",\"sub\":\"a\",\"seq\":" #seq ",\"count\":" #count "}\n"

#define PENGUIN EVENT_WITH(4, ",\"comm\":\"\xf0\x9f\x90\xa7\\n\"")

static const char awkward[] =
	BOM HELLO("r", 4) "\r\n" PENGUIN "\r\nno\n" LOST(5, 3) EVENT(9) "{\"type\":\"ev";

static void assert_says(const char *stream, const char *expected)
{
	char *text = transcript_of(stream, strlen(stream), SIZE_MAX);

	if (!strstr(text, expected))
		fail_msg("'%s' is not in:\n%s", expected, text);
	free(text);
}

/* The checks of a stream's records, a letter each: '.', Hole, Fill, Repeat, Time; 'E' is an error.
 */
static void assert_checks(const char *stream, const char *expected)
{
	struct tpd_parser *parser = tpd_parser_open();
	const struct tpd_record *record;
	char found[32] = "", *end = found;

	tpd_parser_feed(parser, stream, strlen(stream));
	tpd_parser_finish(parser);
	for (enum tpd_state state; (state = tpd_parser_read(parser, &record)) != TPD_END;)
		*end++ = state == TPD_OK ? ".HFRT"[record->check] : 'E';
	tpd_parser_close(parser);
	assert_string_equal(found, expected);
}

static void test_every_split_gives_the_same_records(void **state)
{
	size_t size = strlen(awkward);
	char *whole = transcript_of(awkward, size, size);

	assert_checks(awkward, "..E.HE");
	for (size_t first = 0; first <= size; first++) {
		char *even = transcript_of(awkward, size, first + 1);

		assert_string_equal(even, whole);
		free(even);
		for (size_t second = first; second <= size; second++) {
			struct transcript split;

			transcript_open(&split);
			transcript_feed(&split, awkward, first);
			transcript_feed(&split, awkward + first, second - first);
			transcript_feed(&split, awkward + second, size - second);
			transcript_close(&split);
			assert_string_equal(split.text, whole);
			free(split.text);
		}
	}
	free(whole);
}

static void test_a_record_knows_its_place_and_its_count(void **state)
{
	assert_says(awkward, "line 1 at 3: type 1 check 0 h/r/ 0+0 {");
	assert_says(awkward, "line 3 at 80: type 2 check 0 h/r/a 4+1 {");
	assert_says(awkward, "line 5 at 135: type 4 check 0 h/r/a 5+3 {");
	assert_memory_equal(awkward + 135, LOST(5, 3), strlen(LOST(5, 3)));
	assert_says(awkward, "ledger h/r/a 4..10: delivered 2 lost 3 missing 1 repeated 0");
}

static void test_a_cut_anywhere_keeps_the_whole_records_and_is_located(void **state)
{
	const size_t start = strlen(EVENT(0)), end = 2 * start - 1;

	for (size_t size = start; size <= end; size++) {
		char *stream = strndup(EVENT(0) EVENT(1), size);

		assert_checks(stream, size == start ? "." : size == end ? ".." : ".E");
		if (size > start && size < end)
			assert_says(stream, "line 2 (byte 35): the stream is cut");
		free(stream);
	}
}

static void test_a_bad_line_is_one_error_and_reading_goes_on(void **state)
{
	static const char *const lines[] = {
		"[]",
		"{}",
		"{\"type\":1}",
		"{\"type\":\"event\",\"seq\":1}",
		"{\"type\":\"lost\",\"sub\":\"a\",\"seq\":1}",
		"{\"type\":\"lost\",\"sub\":\"a\",\"seq\":1,\"count\":18446744073709551615}",
		EVENT_WITH(-1, ""),
		EVENT_WITH(1.5, ""),
		EVENT_WITH(01, ""),
		EVENT_WITH(18446744073709551616, ""),
		EVENT_WITH(1, ","),
		EVENT_WITH(1, "") "x",
		EVENT_WITH(1, ",\"x\":NaN"),
		EVENT_WITH(1, ",\"x\":[1,]"),
		EVENT_WITH(1, ",\"x\":\"\x1b\""),
		EVENT_WITH(1, ",\"x\":\"\\q\""),
		EVENT_WITH(1, ",\"x\":\"\xff\""),
		EVENT_WITH(1, ",\"x\":\"\xc0\x80\""),
		EVENT_WITH(1, ",\"x\":\"\xed\xa0\x80\""),
		EVENT_WITH(1, ",\"x\":[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[["
			      "]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]"),
	};

	for (size_t i = 0; i < sizeof(lines) / sizeof(lines[0]); i++) {
		char stream[256];

		snprintf(stream, sizeof(stream), EVENT(0) "%s\n" EVENT(1), lines[i]);
		assert_checks(stream, ".E.");
	}
}

static void test_a_type_from_a_later_version_is_passed_on(void **state)
{
	assert_says("{\"type\":\"novel\",\"seq\":7}\n", "type 0 check 0");
	assert_says("{\"type\":\"los\"}\n", "type 0 check 0");
}

static void test_an_endless_line_is_refused_once_and_skipped(void **state)
{
	static char piece[1 << 20];
	struct transcript reading;

	memset(piece, 'x', sizeof(piece));
	transcript_open(&reading);
	for (size_t fed = 0; fed < TPD_LINE_MAX + 3 * sizeof(piece); fed += sizeof(piece))
		transcript_feed(&reading, piece, sizeof(piece));
	transcript_feed(&reading, "\n" EVENT(0), strlen(EVENT(0)) + 1);
	transcript_close(&reading);
	assert_ptr_equal(strstr(reading.text, "error: line 1 (byte 0): longer than the limit of "
					      "64 MiB\nline 2 at 70254593: type 2"),
			 reading.text);
	free(reading.text);
}

static void test_the_ledger_finds_holes_and_repeats(void **state)
{
	assert_checks(HELLO("r", 5) EVENT(5) LOST(6, 4) EVENT(10), "....");
	assert_checks(HELLO("r", 5) EVENT(6), ".H");
	assert_checks(EVENT(5) EVENT(8) EVENT(6) EVENT(6) LOST(7, 3), ".HFRR");
	assert_says(EVENT(5) EVENT(8) EVENT(6) EVENT(6) LOST(7, 3),
		    "5..10: delivered 3 lost 2 missing 0 repeated 2");
}

static void test_a_ledger_spans_connections_but_not_runs(void **state)
{
	assert_checks(HELLO("r", 0) EVENT(0) HELLO("r", 1) EVENT(1), "....");
	assert_checks(HELLO("r", 0) EVENT(0) HELLO("r", 3) EVENT(3), "...H");
	assert_checks(HELLO("r", 7) EVENT(7) HELLO("s", 0) EVENT(0), "....");
}

static void test_forwarded_records_go_to_the_ledger_of_their_own_run(void **state)
{
#define FROM(host, seq) EVENT_WITH(seq, ",\"host\":\"" host "\",\"run\":\"" host "1\"") "\n"
	const char *stream = FROM("x", 0) FROM("y", 0) FROM("x", 1) FROM("y", 2);

	assert_checks(stream, "...H");
	assert_says(stream, "ledger x/x1/a 0..2: delivered 2 lost 0 missing 0");
	assert_says(stream, "ledger y/y1/a 0..3: delivered 2 lost 0 missing 1");
}

static void test_an_older_event_must_say_that_it_is_late(void **state)
{
#define AT(seq, more) EVENT_WITH(seq, ",\"mono_ns\":" more) "\n"
	assert_checks(AT(0, "20") AT(1, "20") AT(2, "10") AT(3, "10,\"late\":true") AT(4, "19"),
		      "..T.T");
}

static void keep_ledger(const struct tpd_ledger *ledger, void *copy)
{
	*(struct tpd_ledger *)copy = *ledger;
}

static void test_any_order_of_ranges_agrees_with_a_bitmap(void **state)
{
	for (unsigned round = 0, seed = 1; round < 200; round++) {
		struct tpd_parser *parser = tpd_parser_open();
		const struct tpd_record *record;
		struct tpd_ledger ledger = { 0 };
		bool seen[256] = { false };
		uint64_t covered = 0;

		for (int turn = 0; turn < 60; turn++) {
			int seq = rand_r(&seed) % 240, count = 1 + rand_r(&seed) % 9, repeated = 0;
			char line[80];

			for (int i = seq; i < seq + count; i++) {
				repeated += seen[i];
				seen[i] = true;
			}
			covered += count - repeated;
			sprintf(line, "{\"type\":\"lost\",\"sub\":\"a\",\"seq\":%d,\"count\":%d}\n",
				seq, count);
			tpd_parser_feed(parser, line, strlen(line));
			assert_int_equal(tpd_parser_read(parser, &record), TPD_OK);
			assert_int_equal(record->repeated, repeated);
		}
		tpd_parser_ledgers(parser, keep_ledger, &ledger);
		assert_int_equal(ledger.lost, covered);
		assert_int_equal(ledger.missing, ledger.next_seq - ledger.first_seq - covered);
		tpd_parser_close(parser);
	}
}

static void count_ledger(const struct tpd_ledger *ledger, void *count)
{
	++*(size_t *)count;
}

static void test_past_the_limit_silent_runs_are_forgotten(void **state)
{
	struct tpd_parser *parser = tpd_parser_open();
	const struct tpd_record *record;
	size_t count = 0;

	for (int run = 0; run < LEDGER_ENTRIES_MAX; run++) {
		char line[80];

		sprintf(line, EVENT_WITH(0, ",\"run\":\"%d\"") "\n", run);
		tpd_parser_feed(parser, line, strlen(line));
		assert_int_equal(tpd_parser_read(parser, &record), TPD_OK);
	}
	tpd_parser_ledgers(parser, count_ledger, &count);
	assert_in_range(count, LEDGER_ENTRIES_MAX / 2 - 1, LEDGER_ENTRIES_MAX / 2);
	tpd_parser_close(parser);
}

static void test_integers_are_exact_to_64_bits(void **state)
{
	const struct tpd_record record = {
		.json = "{\"f\":{\"odd\":9007199254740993,\"max\":18446744073709551615,"
			"\"min\":-9223372036854775808,\"real\":1.5,\"none\":null},\"a\":[7,[8]]}"
	};
	uint64_t number;
	int64_t integer;

	assert_int_equal(tpd_record_int64(&record, "f.odd", &integer), 0);
	assert_true(integer == 9007199254740993);
	assert_int_equal(tpd_record_uint64(&record, "f.max", &number), 0);
	assert_true(number == UINT64_MAX);
	assert_int_equal(tpd_record_int64(&record, "f.min", &integer), 0);
	assert_true(integer == INT64_MIN);
	assert_int_equal(tpd_record_uint64(&record, "a.1.0", &number), 0);
	assert_int_equal(number, 8);

	assert_int_equal(tpd_record_int64(&record, "f.max", &integer), -ERANGE);
	assert_int_equal(tpd_record_uint64(&record, "f.min", &number), -ERANGE);
	assert_int_equal(tpd_record_uint64(&record, "f.real", &number), -EINVAL);
	assert_int_equal(tpd_record_uint64(&record, "f", &number), -EINVAL);
	assert_int_equal(tpd_record_uint64(&record, "f.none", &number), -ENOENT);
	assert_int_equal(tpd_record_uint64(&record, "a.2", &number), -ENOENT);
	assert_int_equal(tpd_record_uint64(&record, "odd", &number), -ENOENT);
}

static void test_strings_are_unescaped_within_their_buffer(void **state)
{
	const struct tpd_record record = {
		.json = "{\"s\":\"a\\n\\\"\\u00e9\\ud83d\\udc27\\ud800\",\"o\":{\"k\":[1, 2]}}"
	};
	const char *expected = "a\n\"\xc3\xa9\xf0\x9f\x90\xa7\xef\xbf\xbd", *json;
	char buffer[13];

	assert_int_equal(tpd_record_string(&record, "s", buffer, 13), 12);
	assert_string_equal(buffer, expected);
	assert_int_equal(tpd_record_string(&record, "s", buffer, 12), -ERANGE);
	assert_int_equal(tpd_record_string(&record, "o", buffer, 13), -EINVAL);
	assert_int_equal(tpd_record_json(&record, "o.k", &json), 6);
	assert_memory_equal(json, "[1, 2]", 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_split_gives_the_same_records),
		cmocka_unit_test(test_a_record_knows_its_place_and_its_count),
		cmocka_unit_test(test_a_cut_anywhere_keeps_the_whole_records_and_is_located),
		cmocka_unit_test(test_a_bad_line_is_one_error_and_reading_goes_on),
		cmocka_unit_test(test_a_type_from_a_later_version_is_passed_on),
		cmocka_unit_test(test_an_endless_line_is_refused_once_and_skipped),
		cmocka_unit_test(test_the_ledger_finds_holes_and_repeats),
		cmocka_unit_test(test_a_ledger_spans_connections_but_not_runs),
		cmocka_unit_test(test_forwarded_records_go_to_the_ledger_of_their_own_run),
		cmocka_unit_test(test_an_older_event_must_say_that_it_is_late),
		cmocka_unit_test(test_any_order_of_ranges_agrees_with_a_bitmap),
		cmocka_unit_test(test_past_the_limit_silent_runs_are_forgotten),
		cmocka_unit_test(test_integers_are_exact_to_64_bits),
		cmocka_unit_test(test_strings_are_unescaped_within_their_buffer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
