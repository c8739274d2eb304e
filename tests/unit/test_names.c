/* The names of frames: demangling, and perf maps. The symbols are those of g++ and rustc. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* tracepointctl has a function of this name */

#include "ctl/symbols/perf_map.h"
#include "ctl/symbols/symbol_name.h"

static void assert_demangles(const char *symbol, const char *expected)
{
	CLEANUP(freep) char *name = symbol_name_demangle(symbol);

	assert_string_equal(name, expected ?: symbol);
}

static void test_a_cxx_name_has_no_parameters_and_no_suffix_of_a_clone(void **state)
{
	assert_demangles("_ZN4shop4Cart5totalEi", "shop::Cart::total");
	assert_demangles("_ZNK4shop4Cart5totalEi.isra.0.cold", "shop::Cart::total");
	assert_demangles("_Z3maxIiET_S0_S0_", "max<int>");
	assert_demangles("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()");
	assert_demangles("read.part.0", NULL);
}

static void test_a_legacy_rust_name_has_no_hash_and_no_escapes(void **state)
{
	assert_demangles("_ZN1r17Cart$LT$T$C$_$GT$4show17hc28c3c47108e80dfE", "r::Cart<T,_>::show");
	assert_demangles("_ZN1r4main28_$u7b$$u7b$closure$u7d$$u7d$17hbb21a3812f2f856eE.llvm.12",
			 "r::main::{{closure}}");
	assert_demangles("_ZN30_$LT$a..B$u20$as$u20$c..Eq$GT$2eq17h0123456789abcdefE",
			 "<a::B as c::Eq>::eq");
}

static void test_a_v0_rust_name_has_its_types(void **state)
{
	assert_demangles("_RNvMCs6GmmlP4bgsG_1rINtB2_4CartsKj2_E4showB2_",
			 "<r::Cart<i16, 2>>::show");
	assert_demangles("_RINvCs6GmmlP4bgsG_1r4keepThEEB2_", "r::keep::<(u8,)>");
	assert_demangles("_RINvCs6GmmlP4bgsG_1r4keepFKCPhElEB2_",
			 "r::keep::<extern \"C\" fn(*const u8) -> i32>");
	assert_demangles(
		"_RINvNtCsgEmfK2I1SDS_4core3ptr13drop_in_placeNCNvCs6GmmlP4bgsG_1r4main0EBK_",
		"core::ptr::drop_in_place::<r::main::{closure#0}>");
	assert_demangles(
		"_RINvCs6GmmlP4bgsG_1r4keepINtNtCslNYArtu3iFV_5alloc5boxed3BoxDINtNtNtCsgEmf"
		"K2I1SDS_4core3ops8function2FnThEEp6OutputbNtNtB14_6marker4SendEL_EEB2_",
		"r::keep::<alloc::boxed::Box<dyn core::ops::function::Fn<(u8,), Output = "
		"bool> + core::marker::Send>>");
}

static void test_a_damaged_or_endless_symbol_stays_as_it_is(void **state)
{
	assert_demangles("_R", NULL);
	assert_demangles("_RNvC1r99short", NULL);
	assert_demangles("_RNvB_4loop", NULL);
	assert_demangles("_ZN99short", NULL);
}

static void test_a_perf_map_names_only_what_whole_lines_agree_on(void **state)
{
	struct perf_map map;

	perf_map_parse(&map, strdup("1000 100 LazyCompile:*work /app.js:1\r\n"
				    "nonsense\n\n"
				    "0x2000 0x100 int Shop.total()\n"
				    "2000 100 int Shop.total()\n"
				    "2080 10 other\n"
				    "ffffffffffffff00 200 wraps\n"
				    "3000 100 half writ"));
	assert_string_equal(perf_map_find(&map, 0x10ff), "LazyCompile:*work /app.js:1");
	assert_string_equal(perf_map_find(&map, 0x2090), "int Shop.total()");
	assert_null(perf_map_find(&map, 0x1100));
	assert_null(perf_map_find(&map, 0x2080));
	assert_null(perf_map_find(&map, 0x3000));
	assert_null(perf_map_find(&map, UINT64_MAX));
	perf_map_clear(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_cxx_name_has_no_parameters_and_no_suffix_of_a_clone),
		cmocka_unit_test(test_a_legacy_rust_name_has_no_hash_and_no_escapes),
		cmocka_unit_test(test_a_v0_rust_name_has_its_types),
		cmocka_unit_test(test_a_damaged_or_endless_symbol_stays_as_it_is),
		cmocka_unit_test(test_a_perf_map_names_only_what_whole_lines_agree_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
