/* A program or a library in memory. Nothing in it is trusted. Only the helper has this code. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/error.h"

struct elf_file {
	Elf *elf;
	const uint8_t *bytes;
	size_t size;
	unsigned machine; /* EM_X86_64 or EM_AARCH64 */
	size_t segment_count;
	bool is_go;
};

int elf_file_open(struct elf_file *file, const void *bytes, size_t size, struct error *err);
void elf_file_close(struct elf_file *file);

/* Returns the section of that name and fills header, or returns NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/*
 * Returns the offset in the file of size bytes at an address, or 0 if no segment with these flags
 * (PF_X, PF_W) holds them.
 */
uint64_t elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t size,
			 unsigned flags);

/* Whether the unwind table, which stripping leaves in place, has a function that starts there. */
bool elf_file_unwinds_from(const struct elf_file *file, uint64_t address);
