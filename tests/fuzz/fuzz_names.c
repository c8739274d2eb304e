/* Symbols of Rust and the lines of a perf map, both of which any user's program chooses. */
#include <assert.h>

#include "ctl/symbols/perf_map.h"
#include "ctl/symbols/symbol_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = must(strndup((const char *)data, size));
	CLEANUP(freep) char *name = rust_name_v0(text) ?: rust_name_legacy(text);
	uint64_t address = strtoull(text, NULL, 16);
	struct perf_map map;

	assert(!name || strlen(name) <= SYMBOL_NAME_MAX);
	perf_map_parse(&map, text);

	const char *found = perf_map_find(&map, address);

	assert(!found || (found[0] && !strchr(found, '\n')));
	perf_map_clear(&map);
	return 0;
}
