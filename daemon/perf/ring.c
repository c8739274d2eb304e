#include "perf/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

size_t ring_data_size(size_t wanted_bytes, size_t page_bytes)
{
	size_t size = page_bytes;

	while (size < wanted_bytes)
		size *= 2;
	return size;
}

int ring_map(struct ring *ring, int fd, size_t size)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -errno;
	*ring = (struct ring){ .control = (void *)memory, .data = memory + page, .size = size };
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, ring->data - (char *)ring->control + ring->size);
	ring->control = NULL;
}
