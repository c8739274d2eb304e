#include "elf/elf_file.h"

#include <stdlib.h>
#include <string.h>

#define SEGMENTS_MAX 256

static int refuse_other_format(const void *bytes, size_t size, struct error *err)
{
	if (size >= 2 && memcmp(bytes, "#!", 2) == 0)
		return error_set(err, ENOEXEC,
				 "it is a script and not an ELF file; probe its interpreter");
	return error_set(err, ENOEXEC, "it is not an ELF file");
}

/* Linkers write the table of sections last. */
static bool is_whole(const GElf_Ehdr *header, size_t size)
{
	return header->e_shoff <= size &&
	       (size - header->e_shoff) / sizeof(Elf64_Shdr) >= header->e_shnum;
}

int elf_file_open(struct elf_file *file, const void *bytes, size_t size, struct error *err)
{
	GElf_Ehdr header;
	GElf_Shdr section;

	elf_version(EV_CURRENT);
	*file = (struct elf_file){ .bytes = bytes, .size = size };
	if (size < EI_NIDENT || memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return refuse_other_format(bytes, size, err);
	if (file->bytes[EI_CLASS] != ELFCLASS64 || file->bytes[EI_DATA] != ELFDATA2LSB)
		return error_set(err, ENOEXEC, "only 64-bit little-endian programs can be probed");
	file->elf = elf_memory((char *)bytes, size);
	if (!gelf_getehdr(file->elf, &header) || !is_whole(&header, size) ||
	    elf_getphdrnum(file->elf, &file->segment_count) < 0 ||
	    file->segment_count > SEGMENTS_MAX)
		return error_set(err, ENOEXEC, "the ELF file is cut short or damaged");
	if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
		return error_set(err, ENOEXEC, "it is neither a program nor a shared library");
	file->machine = header.e_machine;
	file->is_go = elf_file_section(file, ".gopclntab", &section) ||
		      elf_file_section(file, ".go.buildinfo", &section) ||
		      elf_file_section(file, ".note.go.buildid", &section);
	return 0;
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) &&
		    strcmp(elf_strptr(file->elf, names, header->sh_name) ?: "", name) == 0)
			return section;
	return NULL;
}

static bool get_segment(const struct elf_file *file, size_t index, unsigned type, GElf_Phdr *ret)
{
	return gelf_getphdr(file->elf, (int)index, ret) && ret->p_type == type &&
	       ret->p_offset <= file->size && ret->p_filesz <= file->size - ret->p_offset;
}

uint64_t elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t size,
			 unsigned flags)
{
	GElf_Phdr load;

	for (size_t i = 0; i < file->segment_count; i++)
		if (get_segment(file, i, PT_LOAD, &load) && (load.p_flags & flags) == flags &&
		    address >= load.p_vaddr && size <= load.p_filesz &&
		    address - load.p_vaddr <= load.p_filesz - size)
			return address - load.p_vaddr + load.p_offset;
	return 0;
}

static int compare_start(const void *wanted, const void *entry)
{
	int64_t key = *(const int64_t *)wanted;
	int32_t start;

	memcpy(&start, entry, sizeof(start));
	return (key > start) - (key < start);
}

/*
 * .eh_frame_hdr has a version and three encodings, a pointer, a count, and a sorted pair of numbers
 * for each function. The first of a pair is the distance from the section to the function.
 */
bool elf_file_unwinds_from(const struct elf_file *file, uint64_t address)
{
	static const uint8_t usual_encodings[] = { 1, 0x1b, 0x03, 0x3b };
	const size_t header_bytes = 12, pair_bytes = 8;
	GElf_Phdr table;

	for (size_t i = 0; i < file->segment_count; i++) {
		if (!get_segment(file, i, PT_GNU_EH_FRAME, &table) || table.p_filesz < header_bytes)
			continue;

		const uint8_t *bytes = file->bytes + table.p_offset;
		int64_t distance = (int64_t)(address - table.p_vaddr);

		return memcmp(bytes, usual_encodings, sizeof(usual_encodings)) == 0 &&
		       bsearch(&distance, bytes + header_bytes,
			       (table.p_filesz - header_bytes) / pair_bytes, pair_bytes,
			       compare_start);
	}
	return false;
}
