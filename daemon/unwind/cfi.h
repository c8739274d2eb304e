/* Reduces a file's call frame information to rules, with libdw. Only the helper has this code. */
#pragma once

#include "unwind/rules.h"

/*
 * Answers the request for a file in memory, of which nothing is trusted. page has room for
 * UNWIND_PAGE_MAX_BYTES. Returns the size of the answer.
 */
size_t cfi_read_page(const void *bytes, size_t size, const struct unwind_request *request,
		     struct unwind_page *page);
