/*
 * The daemon's walk, with an input that is the registers, a helper's answer and a stack. The
 * helper's reading of a file is libdw's, and confined.
 */
#include <assert.h>
#include <stdlib.h>

#include "unwind/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct unwind_page *page;

static const struct unwind_rule *find_rule(struct walk *walk, const struct mapping *mapping,
					   uint64_t offset)
{
	return page->row_count ? unwind_page_find(page, offset) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t registers[DWARF_REGISTERS], frames[UNWIND_FRAMES_MAX];
	struct unwind_page head;
	struct maps *maps = NULL;

	if (size < sizeof(registers) + sizeof(head))
		return 0;
	memcpy(registers, data, sizeof(registers));
	memcpy(&head, data += sizeof(registers), sizeof(head));
	size -= sizeof(registers);

	size_t page_bytes = MIN(size, unwind_page_bytes(head.rule_count, head.row_count));
	CLEANUP(freep) void *copy = malloc(page_bytes);
	struct sample sample = { .user_abi = PERF_SAMPLE_REGS_ABI_64,
				 .user_registers = registers,
				 .user_sp = registers[DWARF_SP],
				 .user_stack = data + page_bytes,
				 .user_stack_size = size - page_bytes };

	page = memcpy(copy, data, page_bytes);
	if (!unwind_page_is_valid(page, page_bytes))
		return 0;
	maps_add_record(&maps, &(struct sideband){ .name = "/app", .end = UINT32_MAX }, 0);

	struct walk walk = { &sample, maps, .find_rule = find_rule };

	walk_stack(&walk, frames);
	assert(walk.count >= 1 && walk.count <= UNWIND_FRAMES_MAX);
	for (size_t i = 1; i < walk.count; i++)
		assert(frames[i] <= UINT64_C(1) << 48);
	ref_drop(maps);
	return 0;
}
