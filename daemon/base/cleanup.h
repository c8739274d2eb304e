/* Releases a variable when it leaves scope: CLEANUP(close_fd) int fd = open(...); */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines functionp, for CLEANUP(functionp) on a pointer that function releases. */
#define DEFINE_CLEANUP(type, function)                                                             \
	static inline void function##p(__typeof__(type) *pointer)                                  \
	{                                                                                          \
		if (*pointer)                                                                      \
			function(*pointer);                                                        \
	}                                                                                          \
	struct takes_a_semicolon

/* Moves a pointer out of a variable, which becomes NULL. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

DEFINE_CLEANUP(DIR *, closedir);
DEFINE_CLEANUP(FILE *, fclose);

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *fd if it is open, and leaves errno as it was. */
static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
