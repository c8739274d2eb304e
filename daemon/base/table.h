/* uthash for keys of any length. An addition that fails leaves the item's hh.tbl NULL. */
#pragma once

#include <stddef.h>

/* Other users' processes choose the keys, so the hash is seeded afresh at each start. */
unsigned table_hash(const void *key, size_t size);

#define HASH_FUNCTION(key, size, hash) ((hash) = table_hash(key, size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
