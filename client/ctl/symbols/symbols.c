#include "ctl/symbols/symbols.h"

#ifdef HAVE_DW

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/stat.h>

/* Past either limit the cache is emptied, and files are read again as needed. */
#define FILES_MAX 128
#define NAMES_MAX 65536

struct elf_file {
	char *path, *build_id;
	Dwfl *session;
	Dwfl_Module *module; /* NULL if the file cannot be used */
	json_object *names;  /* by offset, since libdw searches symbols one by one */
};

static struct elf_file files[FILES_MAX];
static size_t file_count, name_count;

static bool is_build(Dwfl_Module *module, const char *build_id)
{
	const unsigned char *bits;
	GElf_Addr address;
	int size = dwfl_module_build_id(module, &bits, &address);
	char hex[3];

	if (size <= 0 || strlen(build_id) > 2 * (size_t)size)
		return !build_id[0];
	/* The kernel reports at most the first 20 bytes. */
	for (; *build_id; build_id += 2) {
		snprintf(hex, sizeof(hex), "%02x", *bits++);
		if (strncmp(hex, build_id, 2) != 0)
			return false;
	}
	return true;
}

static void file_load(struct elf_file *file)
{
	/* Separate debug files are found by build id, on this machine only. */
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	struct stat info;

	/* The path comes from a record, and opening a device or a FIFO can act or block. */
	if (file->path[0] != '/' || stat(file->path, &info) < 0 || !S_ISREG(info.st_mode))
		return;

	int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return;
	file->session = must(dwfl_begin(&callbacks));
	file->module = dwfl_report_elf(file->session, file->path, file->path, fd, 0, true);
	dwfl_report_end(file->session, NULL, NULL);
	if (!file->module)
		close(fd);
	else if (!is_build(file->module, file->build_id))
		file->module = NULL;
}

static struct elf_file *file_get(const char *path, const char *build_id)
{
	for (size_t i = 0; i < file_count; i++)
		if (strcmp(files[i].path, path) == 0 && strcmp(files[i].build_id, build_id) == 0)
			return &files[i];

	struct elf_file *file = &files[file_count++];

	*file = (struct elf_file){ must(strdup(path)), must(strdup(build_id)),
				   .names = must(json_object_new_object()) };
	file_load(file);
	return file;
}

static const char *look_up(Dwfl_Module *module, uint64_t offset)
{
	GElf_Addr bias;
	Elf *elf = dwfl_module_getelf(module, &bias);
	GElf_Phdr segment;
	GElf_Off within;
	GElf_Sym symbol;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || offset - segment.p_offset >= segment.p_filesz)
			continue;

		GElf_Addr address = bias + segment.p_vaddr + offset - segment.p_offset;
		const char *name =
			dwfl_module_addrinfo(module, address, &within, &symbol, NULL, NULL, NULL);

		/* In a stripped file, the nearest symbol may belong to some other function. */
		return name && within < symbol.st_size ? name : "";
	}
	return "";
}

static void clear_cache(void)
{
	while (file_count > 0) {
		struct elf_file *file = &files[--file_count];

		dwfl_end(file->session);
		free(file->path);
		free(file->build_id);
		json_object_put(file->names);
	}
	name_count = 0;
}

const char *symbols_name(json_object *frame, bool is_return_address)
{
	if (!value_at(frame, "offset"))
		return NULL;
	if (file_count == FILES_MAX || name_count >= NAMES_MAX)
		clear_cache();

	struct elf_file *file =
		file_get(value_string(frame, "file"), value_string(frame, "build_id"));
	/* After a call that ends its function, the return address lies in the next one. */
	uint64_t offset = value_uint64(frame, "offset") - is_return_address;
	char key[48];

	if (!file->module)
		return NULL;
	snprintf(key, sizeof(key), "%" PRIx64, offset);
	if (!value_member(file->names, key)) {
		const char *found = look_up(file->module, offset);

		/* Leave out the version of a name such as "read@GLIBC_2.2.5". */
		value_set(file->names, key, json_object_new_string_len(found, strcspn(found, "@")));
		name_count++;
	}
	return value_string(file->names, key)[0] ? value_string(file->names, key) : NULL;
}

#else

const char *symbols_name(json_object *frame, bool is_return_address)
{
	return NULL;
}

#endif
