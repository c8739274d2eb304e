/* The helper's answer, checked as if the file's owner had written it. See elf/protocol.h. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "elf/protocol.h"

struct elf_site {
	const char *name;
	uint64_t offset, semaphore_offset; /* in the file; the second is 0 for none */
	const char *arguments;
};

struct elf_answer {
	char *text; /* The sites point into it. */
	bool is_go;
	struct elf_site *sites;
	size_t count;
};

struct elf_argument {
	unsigned size; /* in bytes, or 0 if the kernel cannot fetch it */
	bool is_signed;
	char location[ELF_LOCATION_MAX + 1];
};

/* Returns the helper's own error if it gave one, and -EPROTO if the text is malformed. */
int elf_answer_parse(const char *text, size_t length, uint64_t file_size, struct elf_answer **ret,
		     struct error *err);
void elf_answer_free(struct elf_answer *answer);

/* Returns the first site of that name and how many follow in all, or NULL. */
const struct elf_site *elf_answer_find(const struct elf_answer *answer, const char *name,
				       size_t *ret_count);

/* Returns how many arguments the site has. */
int elf_site_arguments(const struct elf_site *site, struct elf_argument ret[ELF_ARGUMENTS_MAX]);
