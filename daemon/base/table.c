#include "base/table.h"

#include <stdint.h>
#include <sys/auxv.h>

#include "base/util.h"

static uint64_t mix(uint64_t state, uint64_t word)
{
	state = (state ^ word) * 0x9e3779b97f4a7c15;
	state = (state ^ state >> 32) * 0xd6e8feb86659fd93;
	return state ^ state >> 32;
}

uint64_t table_hash(const void *key, size_t size)
{
	static _Thread_local uint64_t seed;
	const char *bytes = key;
	uint64_t word;

	if (UNLIKELY(!seed)) {
		memcpy(&word, (const void *)getauxval(AT_RANDOM), sizeof(word));
		seed = mix(word, 0) | 1;
	}

	uint64_t state = seed ^ size;

	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		state = mix(state, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | (uint8_t)*bytes++;
	return mix(state, word);
}
