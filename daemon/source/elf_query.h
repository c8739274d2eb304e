/* Asks the helper what is in a program or a library, and remembers its last answers. It blocks. */
#pragma once

#include "source/elf_answer.h"
#include "source/program_file.h"

struct elf_query {
	const struct program_file *file;
	bool wants_markers; /* or else functions */
	const char *pattern;
	bool is_name; /* It came from an answer, so any answer with that name in it will do. */
};

/* *ret holds until the next call of either of the first two. All are for one thread at a time. */
int elf_query_run(const struct elf_query *query, const struct elf_answer **ret, struct error *err);
void elf_query_forget(void);
bool elf_query_has_cache(void);
