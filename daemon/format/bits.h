/* Integers of 1, 2, 4 or 8 bytes, held in 64 bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool bits_is_width(uint64_t bytes)
{
	return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

static inline uint64_t bits_mask(unsigned width)
{
	return width >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * width) - 1;
}

static inline uint64_t bits_sign(unsigned width)
{
	return bits_mask(width) / 2 + 1;
}

/* Converts as C does: cuts value to width, then extends the sign. */
static inline uint64_t bits_cut(uint64_t value, unsigned width, bool is_signed)
{
	uint64_t sign = is_signed ? bits_sign(width) : 0;

	return ((value & bits_mask(width)) ^ sign) - sign;
}

/* Reads an unsigned value in the host's byte order, from any alignment. */
static inline uint64_t bits_load(const void *at, unsigned width)
{
	uint16_t two;
	uint32_t four;
	uint64_t eight;

	switch (width) {
	case 8:
		memcpy(&eight, at, 8);
		return eight;
	case 4:
		memcpy(&four, at, 4);
		return four;
	case 2:
		memcpy(&two, at, 2);
		return two;
	default:
		return *(const uint8_t *)at;
	}
}

static inline void bits_store(void *at, unsigned width, uint64_t value)
{
	size_t skip = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(value) - width : 0;

	memcpy(at, (const char *)&value + skip, width);
}

/* Reverses the order of the low bytes. */
static inline uint64_t bits_swap(uint64_t value, unsigned width)
{
	return __builtin_bswap64(value) >> (64 - 8 * width);
}
