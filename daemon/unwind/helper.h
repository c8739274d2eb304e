/* The daemon's side of tracepointd-unwind. These calls block, and one thread at a time makes them.
 */
#pragma once

#include "base/error.h"
#include "unwind/rules.h"

/* All zeros is one that does not run. */
struct unwind_helper {
	int pid, fd;
};

/*
 * Starts the helper if need be, and returns the size of its checked answer in page, which has room
 * for UNWIND_PAGE_MAX_BYTES. fd is that of the file, or -1 for the vDSO. After a failure the helper
 * has been stopped.
 */
int unwind_helper_ask(struct unwind_helper *helper, const struct unwind_request *request, int fd,
		      struct unwind_page *page, struct error *err);

void unwind_helper_stop(struct unwind_helper *helper);
