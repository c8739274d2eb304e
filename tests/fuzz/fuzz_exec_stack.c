/* The input is a copy of a stack. Its arguments must be argc strings, and free of the secret. */
#include "process/cmdline.h"
#include "process/exec_stack.h"

#define SECRET "pw="

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const uint8_t *data, size_t size, size_t word_bytes,
		  const struct redactor *redactor)
{
	struct exec_stack stack = exec_stack_parse(data, size, 0, word_bytes);
	size_t ends = 0;
	uint32_t narrow;
	uint64_t wide;

	if (!stack.arguments)
		return;
	memcpy(&narrow, data, sizeof(narrow));
	memcpy(&wide, data, sizeof(wide));
	for (size_t i = 0; i < stack.arguments_size; i++)
		ends += !stack.arguments[i];
	if (stack.is_whole != (ends == (word_bytes == 4 ? narrow : wide)) ||
	    (stack.is_whole && stack.arguments[stack.arguments_size - 1]))
		abort();

	struct blob *shown =
		cmdline_make(stack.arguments, stack.arguments_size, stack.is_whole, redactor)
			.arguments;

	if (shown && (shown->size > CMDLINE_MAX_BYTES ||
		      memmem(shown->data, shown->size, SECRET, strlen(SECRET))))
		abort();
	ref_drop(shown);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct redactor *redactor;
	static struct strv patterns;

	if (!redactor && (strv_add(&patterns, SECRET "[^ ]*") < 0 ||
			  redactor_new(&patterns, &redactor, NULL) < 0))
		abort();
	check(data, size, 4, redactor);
	check(data, size, 8, redactor);
	return 0;
}
