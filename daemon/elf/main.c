/* tracepointd-elf: the helper that parses ELF files for the daemon. See protocol.h. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "elf/protocol.h"
#include "elf/sites.h"
#include "sandbox/sandbox.h"

#define MEMORY_BYTES (1024 * MIB)

#ifdef __aarch64__
#define NATIVE_MACHINE EM_AARCH64
#else
#define NATIVE_MACHINE EM_X86_64
#endif

static int answer(const char *protocol, const char *kind, const char *pattern, struct text *out,
		  struct error *err)
{
	int r = sandbox_enter(MEMORY_BYTES, err);

	if (r < 0)
		return r;
	if (strcmp(protocol, ELF_PROTOCOL) != 0)
		return error_set(err, EPROTO,
				 ELF_HELPER " is of another release than the daemon; restart that");

	/* In a private mapping, the kernel would put the breakpoints of running probes. */
	off_t size = lseek(STDIN_FILENO, 0, SEEK_END);
	const void *bytes =
		size > 0 ? mmap(NULL, size, PROT_READ, MAP_SHARED, STDIN_FILENO, 0) : "";

	if (size < 0 || bytes == MAP_FAILED)
		return error_set(err, errno, "cannot read it: %m");
	sites_answer(bytes, size, NATIVE_MACHINE, kind, pattern, out);
	return out->failed ? error_no_memory(err) : 0;
}

int main(int argc, char **argv)
{
	struct text out = { 0 };
	struct error err;

	if (argc != 4) {
		fputs(ELF_HELPER " is a helper that only tracepointd runs.\n", stderr);
		return EXIT_FAILURE;
	}

	int r = answer(argv[1], argv[2], argv[3], &out, &err);

	if (r < 0)
		sites_put_error(r, &err, &out);

	bool is_written = out.data && fputs(out.data, stdout) >= 0 && fflush(stdout) == 0;

	/* What a sanitizer does at exit() is forbidden by now. */
	_exit(is_written ? EXIT_SUCCESS : EXIT_FAILURE);
}
