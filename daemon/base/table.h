/* uthash, with the daemon's hash functions. An addition that fails leaves the item's hh.tbl NULL.
 */
#pragma once

#include <stdint.h>
#include <string.h>

/* Other users' processes choose the keys, so the hash is seeded afresh at each start. */
uint64_t table_hash(const void *key, size_t size);

/* Pids and cgroup ids are handed out in sequence, so their low bits are spread well already. */
static inline unsigned table_hash_id(const void *key, size_t size)
{
	uint32_t halves[2] = { 0 };

	memcpy(halves, key, size);
	return halves[0] ^ halves[1];
}

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)table_hash(key, size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* For a table whose items have an id as their key. */
#define TABLE_FIND_ID(head, id, ret)                                                               \
	HASH_FIND_BYHASHVALUE(hh, head, &(id), sizeof(id), table_hash_id(&(id), sizeof(id)), ret)
#define TABLE_ADD_ID(head, member, item)                                                           \
	HASH_ADD_BYHASHVALUE(hh, head, member, sizeof((item)->member),                             \
			     table_hash_id(&(item)->member, sizeof((item)->member)), item)
