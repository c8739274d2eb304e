/* gzip, from memory to memory. Without zlib, both functions fail. */
#pragma once

#include "ctl/base/ctl.h"

/* Each returns memory that the caller frees, or NULL. */
char *gzip_compress(const void *data, size_t size, size_t *ret_size);

/* It fails for damaged data, and past max_bytes. A NUL follows the result. */
char *gzip_expand(const void *data, size_t size, size_t max_bytes, size_t *ret_size);
