#include "ctl/base/gzip.h"

#ifdef HAVE_ZLIB
#include <endian.h>
#include <zlib.h>

#define WINDOW_BITS (MAX_WBITS + 16) /* The 16 asks for gzip's header and trailer. */
#define MEMORY_LEVEL 8

char *gzip_compress(const void *data, size_t size, size_t *ret_size)
{
	z_stream stream = { .next_in = (Bytef *)data, .avail_in = size };

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		must(NULL);
	stream.avail_out = deflateBound(&stream, size);

	char *result = must(malloc(stream.avail_out));

	stream.next_out = (Bytef *)result;
	deflate(&stream, Z_FINISH);
	deflateEnd(&stream);
	*ret_size = stream.total_out;
	return result;
}

char *gzip_expand(const void *data, size_t size, size_t max_bytes, size_t *ret_size)
{
	z_stream stream = { .next_in = (Bytef *)data, .avail_in = size };
	uint32_t stated; /* The trailer ends with the size, which inflate() checks. */

	if (size < sizeof(stated))
		return NULL;
	memcpy(&stated, (const char *)data + size - sizeof(stated), sizeof(stated));
	*ret_size = stream.avail_out = le32toh(stated);
	if (*ret_size > max_bytes)
		return NULL;

	char *result = must(malloc(*ret_size + 1));

	stream.next_out = (Bytef *)result;
	result[*ret_size] = '\0';
	if (inflateInit2(&stream, WINDOW_BITS) != Z_OK)
		must(NULL);

	bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_in;

	inflateEnd(&stream);
	if (whole)
		return result;
	free(result);
	return NULL;
}
#else
char *gzip_compress(const void *data, size_t size, size_t *ret_size)
{
	return NULL;
}

char *gzip_expand(const void *data, size_t size, size_t max_bytes, size_t *ret_size)
{
	return NULL;
}
#endif
