#include "elf/sites.h"

#include "base/cleanup.h"
#include "elf/protocol.h"

void sites_put_error(int code, const struct error *err, struct text *out)
{
	text_reset(out);
	text_printf(out, "error %d ", -code);
	for (const char *at = err->message; *at; at++)
		text_append(out, (unsigned char)*at < ' ' || *at == 0x7f ? "?" : at, 1);
	text_puts(out, "\n");
}

static int put_sites(const struct elf_file *file, const char *kind, const char *pattern,
		     struct text *out, struct error *err)
{
	CLEANUP(symbols_clear) struct symbols symbols = { 0 };
	int r = symbols_read(&symbols, file, err);

	if (r < 0)
		return r;
	text_puts(out, file->is_go ? "go\n" : "native\n");
	return strcmp(kind, "markers") == 0 ? sites_of_markers(file, &symbols, pattern, out, err)
					    : sites_of_functions(file, &symbols, pattern, out, err);
}

void sites_answer(const void *bytes, size_t size, unsigned machine, const char *kind,
		  const char *pattern, struct text *out)
{
	CLEANUP(elf_file_close) struct elf_file file;
	struct error err;
	int r = elf_file_open(&file, bytes, size, &err);

	if (r == 0 && file.machine != machine)
		r = error_set(&err, ENOEXEC, "it was built for another kind of CPU");
	if (r == 0)
		r = put_sites(&file, kind, pattern, out, &err);
	if (r < 0)
		sites_put_error(r, &err, out);
}
