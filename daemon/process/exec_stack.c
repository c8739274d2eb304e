#include "process/exec_stack.h"

#include <elf.h>
#include <string.h>

#include "base/util.h"

/* The gap is up to 8 KiB on x86, and up to a page on arm64. */
#define GAP_BYTES (8 * KIB)
#define BESIDES_GAP_BYTES (8 * KIB)
/* A record's size has 16 bits. The kernel shortens the copy to leave room for the rest. */
#define COPY_MAX_BYTES (64 * KIB - 8)

struct copy {
	const char *bytes;
	size_t size, word_bytes, word_count;
	uint64_t address;
};

static uint64_t word_at(const struct copy *copy, size_t index)
{
	const char *at = copy->bytes + index * copy->word_bytes;
	uint32_t narrow;
	uint64_t wide;

	if (copy->word_bytes == sizeof(narrow)) {
		memcpy(&narrow, at, sizeof(narrow));
		return narrow;
	}
	memcpy(&wide, at, sizeof(wide));
	return wide;
}

static bool find_ids(const struct copy *copy, size_t index, struct ids *ids)
{
	unsigned found = 0;

	for (; index + 1 < copy->word_count; index += 2) {
		uint64_t type = word_at(copy, index);
		uint32_t *id = type == AT_UID    ? &ids->uid
			       : type == AT_GID  ? &ids->gid
			       : type == AT_EUID ? &ids->euid
						 : NULL;

		if (type == AT_NULL)
			break;
		if (id) {
			*id = word_at(copy, index + 1);
			found |= 1U << type;
		}
	}
	return found == (1U << AT_UID | 1U << AT_GID | 1U << AT_EUID);
}

/* Each argument must begin where the one before it ends, so only argc strings are ever taken. */
static void find_arguments(const struct copy *copy, size_t count, struct exec_stack *stack)
{
	uint64_t start = word_at(copy, 1) - copy->address, at = start;
	size_t taken = 0;

	for (; taken < count && at < copy->size; taken++) {
		const char *end = memchr(copy->bytes + at, '\0', copy->size - at);

		if (word_at(copy, 1 + taken) != copy->address + at)
			return;
		stack->is_whole = end && taken + 1 == count;
		at = end ? (size_t)(end + 1 - copy->bytes) : copy->size;
	}
	if (taken) {
		stack->arguments = copy->bytes + start;
		stack->arguments_size = at - start;
	}
}

struct exec_stack exec_stack_parse(const void *bytes, size_t size, uint64_t address,
				   size_t word_bytes)
{
	struct copy copy = { bytes, size, word_bytes, size / word_bytes, address };
	struct exec_stack stack = { 0 };

	if (copy.word_count < 2)
		return stack;

	uint64_t count = word_at(&copy, 0);

	if (count > copy.word_count - 2 || word_at(&copy, 1 + count) != 0)
		return stack;
	find_arguments(&copy, count, &stack);

	size_t index = count + 2;

	while (index < copy.word_count && word_at(&copy, index) != 0)
		index++;
	stack.has_ids = find_ids(&copy, index + 1, &stack.ids);
	return stack;
}

uint32_t exec_stack_copy_bytes(size_t page_bytes)
{
	return MIN(MAX(page_bytes, GAP_BYTES) + BESIDES_GAP_BYTES, COPY_MAX_BYTES);
}
