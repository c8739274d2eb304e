#include "elf/ifunc.h"

#include <string.h>

#define RESOLVER_BYTES_MAX (16 * KIB)

struct search {
	const struct elf_file *file;
	const struct symbols *symbols;
	const struct symbol *resolver;
	uint64_t *targets;
	size_t count; /* It may pass the limit. */
};

static void offer(struct search *search, uint64_t address)
{
	if (address == search->resolver->address ||
	    !elf_file_offset(search->file, address, 1, PF_X) ||
	    !symbols_start_function(search->symbols, search->file, address))
		return;
	for (size_t i = 0; i < MIN(search->count, IFUNC_TARGETS_MAX); i++)
		if (search->targets[i] == address)
			return;
	if (search->count < IFUNC_TARGETS_MAX)
		search->targets[search->count] = address;
	search->count++;
}

static int32_t read_int32(const uint8_t *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/*
 * The instructions are `lea DISTANCE(%rip), REG` and, without PIE, `mov $ADDRESS, REG`. Bytes that
 * only look like them do no harm, since they do not lead to the start of a function.
 */
static void scan_x86(struct search *search, const uint8_t *code, size_t size)
{
	for (size_t i = 0; i + 5 <= size; i++) {
		uint64_t operand = (int64_t)read_int32(code + i + 1);

		if (i >= 2 && (code[i - 2] & 0xfb) == 0x48 && code[i - 1] == 0x8d &&
		    (code[i] & 0xc7) == 0x05)
			offer(search, search->resolver->address + i + 5 + operand);
		else if ((code[i] & 0xf8) == 0xb8 ||
			 (i >= 1 && code[i - 1] == 0xc7 && (code[i] & 0xf8) == 0xc0))
			offer(search, operand);
	}
}

/* `adrp` loads a page and `add` the rest. `adr` loads a near address at once. */
static void scan_arm64(struct search *search, const uint8_t *code, size_t size)
{
	uint64_t pages[32] = { 0 };

	for (size_t i = 0; i + 4 <= size; i += 4) {
		uint32_t word = read_int32(code + i);
		uint64_t pc = search->resolver->address + i;
		uint64_t distance = (word >> 3 & 0x1ffffc) | (word >> 29 & 3);

		distance -= (distance & 0x100000) << 1;
		if ((word & 0x9f000000) == 0x90000000)
			pages[word & 31] = (pc & ~0xfffULL) + (distance << 12);
		else if ((word & 0x9f000000) == 0x10000000)
			offer(search, pc + distance);
		else if ((word & 0xffc00000) == 0x91000000 && pages[word >> 5 & 31])
			offer(search, pages[word >> 5 & 31] + (word >> 10 & 0xfff));
	}
}

size_t ifunc_targets(const struct elf_file *file, const struct symbols *symbols,
		     const struct symbol *resolver, uint64_t targets[IFUNC_TARGETS_MAX])
{
	struct search search = { file, symbols, resolver, .targets = targets };
	uint64_t offset = elf_file_offset(file, resolver->address, resolver->size, PF_X);

	if (!offset || resolver->size > RESOLVER_BYTES_MAX)
		return 0;
	(file->machine == EM_AARCH64 ? scan_arm64 : scan_x86)(&search, file->bytes + offset,
							      resolver->size);
	return search.count <= IFUNC_TARGETS_MAX ? search.count : 0;
}
