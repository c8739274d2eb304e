/*
 * The input is an ELF file. Whatever the helper answers about it, the daemon must accept. The same
 * bytes are then read as a marker's arguments, as a symbol, and as an answer of a subverted helper.
 */
#include "base/cleanup.h"
#include "common/demangle.h"
#include "elf/operand.h"
#include "elf/sites.h"
#include "source/elf_answer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int check_answer(const char *text, size_t length, size_t file_size)
{
	struct elf_argument arguments[ELF_ARGUMENTS_MAX];
	struct elf_answer *answer;
	int r = elf_answer_parse(text, length, file_size, &answer, NULL);

	for (size_t i = 0; r == 0 && i < answer->count; i++) {
		int count = elf_site_arguments(&answer->sites[i], arguments);

		if (count < 0 || answer->sites[i].offset >= file_size)
			abort();
		while (count--)
			if (strpbrk(arguments[count].location, " \t\n:=#"))
				abort();
	}
	if (r == 0)
		elf_answer_free(answer);
	return r;
}

static void ask(const uint8_t *data, size_t size, unsigned machine, const char *kind,
		const char *pattern)
{
	CLEANUP(text_clear) struct text out = { 0 };

	sites_answer(data, size, machine, kind, pattern, &out);
	if (check_answer(out.data, out.length, size) == -EPROTO)
		abort();
}

static void translate(const char *arguments, unsigned machine)
{
	CLEANUP(text_clear) struct text out = { 0 };

	text_puts(&out, "native\nname 1 0");
	operand_put_all(&(struct operand_site){ &(struct symbols){ 0 }, .machine = machine },
			arguments, &out);
	text_puts(&out, "\n");
	if (check_answer(out.data, out.length, 2) < 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const unsigned machines[] = { EM_X86_64, EM_AARCH64 };
	CLEANUP(freep) char *text = strndup((const char *)data, size);

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		ask(data, size, machines[i], "functions", "*");
		ask(data, size, machines[i], "functions", "twin");
		ask(data, size, machines[i], "functions", "0x1000");
		ask(data, size, machines[i], "markers", "*");
		translate(text, machines[i]);
	}
	free(demangle_name(text));
	check_answer((const char *)data, size, MIB);
	return 0;
}
