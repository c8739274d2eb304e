/* uthash for keys that are small integers. An addition that fails leaves hh.tbl NULL. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Pids and cgroup ids are handed out in sequence, so their low bits are spread well already. */
static inline unsigned hash_integer(const void *key, size_t size)
{
	uint32_t halves[2] = { 0 };

	memcpy(halves, key, size);
	return halves[0] ^ halves[1];
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_integer(key, size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
