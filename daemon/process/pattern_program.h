/* A compiled pattern: what pattern_compile.c writes and pattern_match.c runs. */
#pragma once

#include "process/pattern.h"

#define PREFIX_LENGTH 8
#define PAST_THE_END 256 /* stands for each byte after the text */

enum opcode {
	CODE_BYTE,   /* consumes a byte that is in `bytes` */
	CODE_FORK,   /* goes on both at the next instruction and at `target` */
	CODE_JUMP,   /* goes on at `target` */
	CODE_ANCHOR, /* goes on if `anchor` holds at this position */
	CODE_MATCH,
};

struct instruction {
	enum opcode opcode;
	union {
		int target;  /* relative, so that a repeat can copy instructions */
		char anchor; /* ^ $ or the character after the backslash of \b \B \< \> \` \' */
		uint8_t bytes[32];
	};
};

struct program {
	struct instruction *code;
	int length;
	char required; /* a punctuation mark that every match has, or 0 */
	/* Bit N of prefix[byte] is set if a match can have that byte at offset N, or end before it.
	 */
	uint8_t prefix[PAST_THE_END + 1];
};

struct pattern {
	struct program main;
	struct program before; /* of (?<=BEFORE); its length is 0 if there is none */
};

static inline bool instruction_accepts(const struct instruction *instruction, uint8_t byte)
{
	return instruction->bytes[byte / 8] >> byte % 8 & 1;
}
