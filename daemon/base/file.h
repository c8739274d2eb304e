/* Reads whole files, including those of /proc and /sys that do not know their size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/*
 * Reads path, relative to dir_fd, into a NUL-terminated buffer that the caller frees. Returns
 * -EFBIG for a file longer than max_bytes. ret_size may be NULL.
 */
int file_read(int dir_fd, const char *path, size_t max_bytes, char **ret, size_t *ret_size);

/* Reads a file that holds one decimal number, such as a sysctl. */
int file_read_number(const char *path, long long *ret);

static inline bool file_has_sole_writer(const struct stat *status, uid_t user)
{
	return status->st_uid == user && !(status->st_mode & (S_IWGRP | S_IWOTH));
}
