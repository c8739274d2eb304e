#include "base/file.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/util.h"

int file_read(int dir_fd, const char *path, size_t max_bytes, char **ret, size_t *ret_size)
{
	/* With O_NONBLOCK, a path that is a FIFO cannot hang the caller. */
	CLEANUP(close_fd) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	CLEANUP(freep) char *data = NULL;
	size_t size = 0, capacity = 0;

	if (fd < 0)
		return -errno;
	for (;;) {
		if (size == capacity) {
			capacity = MIN(MAX(capacity * 2, 4 * KIB), max_bytes + 1);
			char *grown = realloc(data, capacity + 1);
			if (!grown)
				return -ENOMEM;
			data = grown;
		}
		ssize_t n = read(fd, data + size, capacity - size);
		if (n < 0 && errno == EINTR)
			continue;
		if (n < 0)
			return -errno;
		if (n == 0)
			break;
		size += n;
		if (size > max_bytes)
			return -EFBIG;
	}
	data[size] = '\0';
	*ret = TAKE(data);
	if (ret_size)
		*ret_size = size;
	return 0;
}

int file_read_number(const char *path, long long *ret)
{
	CLEANUP(freep) char *text = NULL;
	char *end;

	int r = file_read(AT_FDCWD, path, 64, &text, NULL);
	if (r < 0 || !text)
		return r;
	*ret = strtoll(text, &end, 10);
	return end == text ? -EINVAL : 0;
}
