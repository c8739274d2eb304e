/* From the text of a format and the bytes of a record to JSON. Records here are little-endian. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <arpa/inet.h>
#include <cmocka.h>

#include "encode.h"
#include "formats.h"

#define F FORMAT_FIELD

struct setting {
	const char *name, *field, *prefix, *constants;
};

static uint8_t record[256];

static void set(size_t offset, size_t size, uint64_t value)
{
	memcpy(record + offset, &value, size);
}

static void set_dynamic(size_t offset, size_t at, const char *data, size_t size)
{
	set(offset, 4, size << 16 | at);
	memcpy(record + at, data, size);
}

/* In expected, ' stands for ". NULL expects a record that cannot be decoded. */
static void expect_with(struct setting setting, const char *text, size_t size, const char *expected)
{
	struct event_format *format;
	struct strv fields = { 0 };
	struct field_encoder *encoder;

	assert_int_equal(format_parse(setting.name ?: "test:test", text, &format, NULL), 0);
	assert_int_equal(format_add_constants(format, setting.constants ?: ""), 0);
	assert_int_equal(setting.field ? strv_add(&fields, setting.field) : 0, 0);
	assert_int_equal(field_encoder_new(&(struct field_encoder_config){ format, &fields,
									   setting.prefix, NULL },
					   &encoder, NULL),
			 0);
	char *json = encode_record(encoder, record, size);

	for (char *quote = json; quote && (quote = strchr(quote, '"'));)
		*quote = '\'';
	assert_string_equal(json ?: "undecodable", expected ?: "undecodable");
	free(json);
	field_encoder_free(encoder);
	strv_clear(&fields);
	event_format_free(format);
}

static void expect(const char *text, size_t size, const char *expected)
{
	expect_with((struct setting){ 0 }, text, size, expected);
}

static void test_data_loc_is_followed_but_never_out_of_the_record(void **state)
{
	const char *format = FORMAT(F("__data_loc char[] filename", 8, 4, 0), "");

	set(8, 4, 0x000a0014);
	memcpy(record + 20, "/bin/true", 10);
	expect(format, 30, "{'fields':{'filename':'/bin/true'}}");
	expect(format, 29, NULL);
	expect(format, 11, NULL);
	set(8, 4, 0xffffffff);
	expect(format, 30, NULL);
}

static void test_rel_loc_counts_from_the_end_of_the_field(void **state)
{
	set(8, 4, 0x00050000);
	memcpy(record + 12, "Test", 5);
	expect(FORMAT(F("__rel_loc char text[]", 8, 4, 0), ""), 17, "{'fields':{'text':'Test'}}");
	expect(FORMAT(F("__rel_loc char[] text", 8, 4, 0), ""), 17, "{'fields':{'text':'Test'}}");
	expect(FORMAT(F("__rel_loc char[] text", 8, 4, 0), ""), 16, NULL);
}

static void test_an_extra_common_field_changes_no_value(void **state)
{
	const char *expected = "{'fields':{'filename':'sh','pid':5,'old_pid':6}}";

	for (size_t shift = 0; shift <= 4; shift += 4) {
		set_dynamic(8 + shift, 24, "sh", 3);
		set(12 + shift, 4, 5);
		set(16 + shift, 4, 6);
		expect(shift ? FORMAT(F("unsigned char common_preempt_lazy_count", 8, 1,
					0) F("__data_loc char[] filename", 12, 4, 0)
					      F("pid_t pid", 16, 4, 1) F("pid_t old_pid", 20, 4, 1),
				      "")
			     : FORMAT(F("__data_loc char[] filename", 8, 4, 0)
					      F("pid_t pid", 12, 4, 1) F("pid_t old_pid", 16, 4, 1),
				      ""),
		       28, expected);
	}
}

static void test_fixed_and_dynamic_names_give_the_same_json(void **state)
{
	const char *expected = "{'fields':{'comm':'make','pid':7}}";

	memcpy(record + 8, "make\0stale", 11);
	set(24, 4, 7);
	expect(FORMAT(F("char comm[16]", 8, 16, 0) F("pid_t pid", 24, 4, 1), ""), 28, expected);
	set_dynamic(8, 16, "make", 5);
	set(12, 4, 7);
	expect(FORMAT(F("__data_loc char[] comm", 8, 4, 0) F("pid_t pid", 12, 4, 1), ""), 21,
	       expected);
}

static void test_lengths_come_from_the_size_whatever_the_bounds_say(void **state)
{
	memcpy(record + 8, "abcdefgh", 9);
	expect(FORMAT(F("char a[TASK_COMM_LEN]", 8, 4, 1), ""), 16, "{'fields':{'a':'abcd'}}");
	expect(FORMAT(F("char a[(sizeof(x[0]) > 8 ? 8 : 2)]", 8, 2, 0), ""), 16,
	       "{'fields':{'a':'ab'}}");
	expect(FORMAT(F("__u8 a[sizeof(struct pair)]", 8, 2, 0), ""), 16,
	       "{'fields':{'a':[97,98]}}");
	expect(FORMAT(F("char a[]", 8, 0, 0), ""), 11, "{'fields':{'a':'abc'}}");
	expect(FORMAT(F("struct three a", 8, 3, 0), ""), 11, "{'fields':{'a':[97,98,99]}}");
}

static void test_an_int_in_a_register_is_cut_and_signed(void **state)
{
	const uint64_t forms[] = { 0xffffff9c, 0xffffffffffffff9c, 0x12345678ffffff9c };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		set(8, 8, forms[i]);
		expect(FORMAT(F("int dfd", 8, 8, 0), ""), 16, "{'fields':{'dfd':-100}}");
		expect_with((struct setting){ .name = SYSCALL_NAME },
			    FORMAT(F("umode_t mode", 8, 8, 0), ""), 16,
			    "{'fields':{'mode':65436}}");
	}
}

static void test_64_bit_values_are_exact(void **state)
{
	set(8, 8, 9007199254740993);
	set(16, 8, UINT64_MAX);
	set(24, 8, INT64_MIN);
	expect(FORMAT(F("u64 a", 8, 8, 0) F("u64 b", 16, 8, 0) F("s64 c", 24, 8, 1), ""), 32,
	       "{'fields':{'a':9007199254740993,'b':18446744073709551615,"
	       "'c':-9223372036854775808}}");
}

static void test_each_type_has_its_json_form(void **state)
{
	set(8, 8, 0xfffe0001);
	expect(FORMAT(F("bool a", 8, 1, 0) F("void * b", 8, 8, 0) F("s16 c[2]", 8, 4, 1)
			      F("unknown_t d[2]", 8, 4, 0) F("s8 e", 10, 1, 1),
		      ""),
	       16, "{'fields':{'a':true,'b':'0xfffe0001','c':[1,-2],'d':[1,65534],'e':-2}}");
	expect(FORMAT(F("u8 a_name_that_is_longer_than_one_block_of_a_key", 8, 1, 0), ""), 9,
	       "{'fields':{'a_name_that_is_longer_than_one_block_of_a_key':1}}");
	expect(FORMAT("", ""), 8, "{'fields':{}}");
}

static void test_a_string_that_is_not_utf8_is_kept_whole_in_bytes(void **state)
{
	const char *format = FORMAT(F("char a[4]", 8, 4, 0), "");

	memcpy(record + 8, "/\xff\n", 4);
	expect(format, 12, "{'fields':{'a':'/\xef\xbf\xbd\\n'},'bytes':{'a':'2fff0a'}}");
	expect_with((struct setting){ .prefix = ".end.fields." }, format, 12,
		    "{'fields':{'a':'/\xef\xbf\xbd\\n'},'bytes':{'.end.fields.a':'2fff0a'}}");
}

#define ADDRESS(size, conversion)                                                                  \
	FORMAT(F("u8 a[" #size "]", 8, size, 0), "\"" conversion "\", REC->a")

static void test_addresses_have_their_usual_spelling(void **state)
{
	for (size_t i = 0; i < 28; i++)
		record[8 + i] = i + 1;
	expect(ADDRESS(4, "%pI4"), 36, "{'fields':{'a':'1.2.3.4'}}");
	expect(ADDRESS(6, "%pM"), 36, "{'fields':{'a':'01:02:03:04:05:06'}}");
	expect(ADDRESS(16, "%pU"), 36, "{'fields':{'a':'01020304-0506-0708-090a-0b0c0d0e0f10'}}");
	expect(ADDRESS(16, "%pUl"), 36, "{'fields':{'a':'04030201-0605-0807-090a-0b0c0d0e0f10'}}");
	expect(ADDRESS(2, "%pI4"), 36, "{'fields':{'a':[1,2]}}");
	expect(ADDRESS(28, "%pISpc"), 36, "{'fields':{'a':null}}");
	set(8, 2, AF_INET);
	expect(ADDRESS(28, "%pISpc"), 36, "{'fields':{'a':'5.6.7.8:772'}}");
	set(8, 2, AF_INET6);
	inet_pton(AF_INET6, "2001:db8::1", record + 16);
	expect(ADDRESS(28, "%pISpc"), 36, "{'fields':{'a':'[2001:db8::1]:772'}}");
	expect(ADDRESS(16, "%pISpc"), 36, "{'fields':{'a':null}}");
}

static void test_ipv6_agrees_with_inet_ntop_for_every_pattern_of_zeros(void **state)
{
	char address[INET6_ADDRSTRLEN], expected[128];

	for (unsigned groups = 0; groups < 256; groups++) {
		for (size_t i = 0; i < 8; i++)
			set(8 + 2 * i, 2, groups >> i & 1 ? (i == 5 ? 0xffff : 0x0a01) : 0);
		inet_ntop(AF_INET6, record + 8, address, sizeof(address));
		/* glibc alone still writes the withdrawn form ::1.2.3.4. */
		if (strchr(address, '.') && !strstr(address, "ffff"))
			continue;
		stpcpy(stpcpy(stpcpy(expected, "{'fields':{'a':'"), address), "'}}");
		expect(ADDRESS(16, "%pI6c"), 24, expected);
	}
}

/* Checks the text of a field that the format declares at offset 8. */
static void expect_text(const char *format, const char *name, int value, const char *text)
{
	struct text expected = { 0 };

	text_printf(&expected, "{'fields':{'%s':%d}", name, value);
	if (text)
		text_printf(&expected, ",'text':{'%s':'%s'}", name, text);
	text_puts(&expected, "}");
	set(8, 8, value);
	expect_with((struct setting){ .field = name }, format, 16, expected.data);
	text_clear(&expected);
}

#define PRINTED(...) FORMAT(F("int a", 8, 4, 1) F("int b", 12, 4, 1), #__VA_ARGS__)

static void test_enums_are_named_through_casts_shifts_and_conditions(void **state)
{
	/* clang-format off */
	const char *plain = PRINTED("%*d%% %s", 3, REC->b, __print_symbolic((long)REC->a,
		{ (u8)0x101, "ONE" }, { -(1 << 1), "MINUS_" "TWO" }, { 1, "AGAIN" },
		{ NO_VALUE, "X" }, { TCP_LISTEN, "LISTEN" }, { -1, ((void *)0) }));
	const char *part = PRINTED("%s", __print_symbolic((REC->a >> 4) & 3, { 2, "TWO" }));
	const char *negated = PRINTED("%s", __print_symbolic(-REC->a, { 2, "TWO" }));
	const char *bit = PRINTED("%s", __print_flags(1 << REC->a, "|", { 1 << 3, "THREE" }));
	const char *guarded = PRINTED("%s", REC->a ? __print_symbolic(REC->a, { 1, "ON" }) : "OFF");
	const char *foreign = PRINTED("%s", REC->b ? __print_symbolic(REC->a, { 1, "ON" }) : "OFF");
	/* clang-format on */

	expect_text(plain, "a", 1, "ONE");
	expect_text(plain, "a", -2, "MINUS_TWO");
	expect_text(plain, "a", 10, "LISTEN");
	expect_text(plain, "a", 0, NULL);
	expect_text(plain, "a", -1, NULL);
	expect_text(part, "a", 0x6f, "TWO");
	expect_text(negated, "a", -2, "TWO");
	expect_text(bit, "a", 3, "THREE");
	expect_text(guarded, "a", 0, "OFF");
	expect_text(guarded, "a", 1, "ON");
	expect_text(foreign, "a", 1, NULL);
}

static void test_flags_and_task_states_read_as_the_kernel_prints_them(void **state)
{
	/* clang-format off */
	const char *flags = PRINTED("%s", __print_flags(REC->a, ",",
		{ 3, "BOTH" }, { 1, "A" }, { 2, "B" }, { 1U << 31, "TOP" }));
	const char *task = PRINTED("%s%s", REC->a & (8 - 1) ? __print_flags(REC->a & (8 - 1), "|",
		{ 1, "S" }, { 2, "D" }) : "R", REC->a & 8 ? "+" : "");
	/* clang-format on */

	expect_text(flags, "a", 3, "BOTH");
	expect_text(flags, "a", 0x12, "B,0x10");
	expect_text(flags, "a", INT32_MIN + 1, "A,TOP");
	expect_text(flags, "a", 0, NULL);
	expect_text(task, "a", 0, "R");
	expect_text(task, "a", 8, "R+");
	expect_text(task, "a", 3, "S|D");
}

static void test_signals_errors_and_devices_are_known_by_convention(void **state)
{
	expect_text(FORMAT(F("int sig", 8, 4, 1), ""), "sig", 9, "SIGKILL");
	expect_text(FORMAT(F("long ret", 8, 8, 1), ""), "ret", -2, "ENOENT");
	expect_text(FORMAT(F("long ret", 8, 8, 1), ""), "ret", -512, "ERESTARTSYS");
	expect_text(FORMAT(F("long ret", 8, 8, 1), ""), "ret", 2, NULL);
	expect_text(FORMAT(F("int error", 8, 4, 1), ""), "error", 111, "ECONNREFUSED");
	expect_text(FORMAT(F("int error", 8, 4, 1), ""), "error", 0, NULL);
	expect_text(FORMAT(F("dev_t dev", 8, 4, 0), ""), "dev", 8 << 20 | 17, "8:17");
	expect_text(PRINTED("%d:%d", REC->a >> 20, REC->a & 0xfffff), "a", 8 << 20, "8:0");
}

static void test_a_print_line_that_is_not_understood_costs_only_its_own_text(void **state)
{
	expect_text(FORMAT(F("int a", 8, 4, 1), "\"%s\", __print_symbolic(REC->a, {{{ ((\""), "a",
		    1, NULL);
	expect_text(FORMAT(F("int a", 8, 4, 1),
			   "\"%s %s\", ({ char *s = f(p, \",)\"); s; }), "
			   "__print_symbolic(REC->a, { sizeof(int), \"X\" }, { 1, \"ONE\" })"),
		    "a", 1, "ONE");
}

static void test_constant_strings_come_from_printk_formats(void **state)
{
	const struct setting setting = { .constants = "0x10 : \"other\"\n0xff01 : \"a\\tb\"\n" };
	const char *format = FORMAT(F("const char * s", 8, 8, 0), "\"%s\", REC->s");

	set(8, 8, 0xff01);
	expect_with(setting, format, 16, "{'fields':{'s':'0xff01'},'text':{'s':'a\\tb'}}");
	set(8, 8, 0xff02);
	expect_with(setting, format, 16, "{'fields':{'s':'0xff02'}}");
}

static void test_a_cpu_mask_reads_as_a_list(void **state)
{
	set_dynamic(8, 16, "\x1d\0\0\0\0\0\0\0", 8);
	expect(FORMAT(F("__data_loc cpumask_t m", 8, 4, 0), "\"%s\", __get_cpumask(m)"), 24,
	       "{'fields':{'m':[29]},'text':{'m':'0,2-4'}}");
}

#define X21 "xxxxxxxxxxxxxxxxxxxxx"

static void test_a_copied_path_is_text_and_says_when_it_is_cut(void **state)
{
	const struct setting setting = { .name = SYSCALL_NAME, .field = "filename" };

	set(24, 8, 0x1000);
	set_dynamic(56, 60, "a...", 5);
	expect_with(setting, SYSCALL_FORMAT, 128,
		    "{'fields':{'filename':'0x1000'},'text':{'filename':'a...'}}");
	set_dynamic(56, 60, X21 X21 X21 "...", 67);
	expect_with(setting, SYSCALL_FORMAT, 128,
		    "{'fields':{'filename':'0x1000'},'text':{'filename':'" X21 X21 X21
		    "'},'truncated':['.text.filename']}");
	set_dynamic(56, 60, "", 0);
	expect_with(setting, SYSCALL_FORMAT, 128, "{'fields':{'filename':'0x1000'}}");
}

static void test_data_buffers_stay_out_unless_named(void **state)
{
	const char *name = "syscalls:sys_enter_write";
	const char *write = FORMAT(F("const char * buf", 8, 8, 0) F("size_t count", 16, 8, 0)
					   F("__data_loc char[] __buf_val", 24, 4, 0),
				   "\"%s\", __print_dynamic_array(__buf_val, 1)");
	const char *bus = FORMAT(F("__data_loc u8[] buf", 24, 4, 0), "");

	set(8, 8, 0x1000);
	set(16, 8, 100);
	set_dynamic(24, 28, "a\0b", 3);
	expect_with((struct setting){ .name = name }, write, 31,
		    "{'fields':{'buf':'0x1000','count':100}}");
	expect_with((struct setting){ .name = name, .field = "buf" }, write, 31,
		    "{'fields':{'buf':'0x1000'},'text':{'buf':'a\\u0000b'},"
		    "'truncated':['.text.buf']}");
	expect(bus, 31, "{'fields':{}}");
	expect_with((struct setting){ .field = "buf" }, bus, 31, "{'fields':{'buf':[97,0,98]}}");
}

static void test_only_interrupt_flags_mark_an_interrupt(void **state)
{
	struct event_format *format;

	assert_int_equal(format_parse("test:test", FORMAT("", ""), &format, NULL), 0);
	for (unsigned bit = 1; bit < 256; bit <<= 1) {
		record[2] = bit;
		assert_int_equal(event_format_in_irq(format, record, 8),
				 bit == 0x08 || bit == 0x10 || bit == 0x40);
		assert_false(event_format_in_irq(format, record, 2));
	}
	event_format_free(format);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_data_loc_is_followed_but_never_out_of_the_record),
		cmocka_unit_test(test_rel_loc_counts_from_the_end_of_the_field),
		cmocka_unit_test(test_an_extra_common_field_changes_no_value),
		cmocka_unit_test(test_fixed_and_dynamic_names_give_the_same_json),
		cmocka_unit_test(test_lengths_come_from_the_size_whatever_the_bounds_say),
		cmocka_unit_test(test_an_int_in_a_register_is_cut_and_signed),
		cmocka_unit_test(test_64_bit_values_are_exact),
		cmocka_unit_test(test_each_type_has_its_json_form),
		cmocka_unit_test(test_a_string_that_is_not_utf8_is_kept_whole_in_bytes),
		cmocka_unit_test(test_addresses_have_their_usual_spelling),
		cmocka_unit_test(test_ipv6_agrees_with_inet_ntop_for_every_pattern_of_zeros),
		cmocka_unit_test(test_enums_are_named_through_casts_shifts_and_conditions),
		cmocka_unit_test(test_flags_and_task_states_read_as_the_kernel_prints_them),
		cmocka_unit_test(test_signals_errors_and_devices_are_known_by_convention),
		cmocka_unit_test(test_a_print_line_that_is_not_understood_costs_only_its_own_text),
		cmocka_unit_test(test_constant_strings_come_from_printk_formats),
		cmocka_unit_test(test_a_cpu_mask_reads_as_a_list),
		cmocka_unit_test(test_a_copied_path_is_text_and_says_when_it_is_cut),
		cmocka_unit_test(test_data_buffers_stay_out_unless_named),
		cmocka_unit_test(test_only_interrupt_flags_mark_an_interrupt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
