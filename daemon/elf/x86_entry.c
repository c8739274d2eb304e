#include "elf/x86_entry.h"

#include <stdbool.h>

#define INSTRUCTION_BYTES_MAX 15
#define SKIP_BYTES_MAX 32
#define LOCK_PREFIX 0xf0

/* Returns the length of a VEX or an EVEX prefix, or 0. */
static int prefix_length(uint8_t first)
{
	return first == 0xc5 ? 2 : first == 0xc4 ? 3 : first == 0x62 ? 4 : 0;
}

/* Without the prefix, these would be jumps, calls, returns, interrupts, a nop, or port I/O. */
static bool is_misread(uint8_t opcode)
{
	return (opcode >= 0x6c && opcode <= 0x7f) || (opcode >= 0xe4 && opcode <= 0xef) ||
	       (opcode >= 0xca && opcode <= 0xcf) || opcode == 0xc2 || opcode == 0x90 ||
	       opcode == 0x9a || opcode == 0x9d || opcode == 0xf4 || opcode == 0xfa ||
	       opcode == 0xfb;
}

/* vmovd, vpxor and vpbroadcast between registers spoil no argument that the function uses. */
static bool may_skip(unsigned map, uint8_t opcode, uint8_t operands)
{
	return operands >> 6 == 3 && (map == 1 ? opcode == 0x6e || opcode == 0x7e || opcode == 0xef
					       : map == 2 && opcode >= 0x78 && opcode <= 0x7c);
}

int x86_entry_skip(const uint8_t *code, size_t size)
{
	int at = 0;

	while (at < SKIP_BYTES_MAX && at + (size_t)INSTRUCTION_BYTES_MAX <= size) {
		const uint8_t *first = code + at;
		int length = prefix_length(*first);

		if (!length || !is_misread(first[length]))
			return *first == LOCK_PREFIX ? -1 : at;
		if (!may_skip(length == 2 ? 1 : first[1] & 7, first[length], first[length + 1]))
			return -1;
		at += length + 2;
	}
	return -1;
}
