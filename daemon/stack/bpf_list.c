#include "stack/bpf_list.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/put.h"
#include "stack/maps.h"

/* The kernel's BPF_MAX_SUBPROGS. */
#define FUNCTIONS_MAX 256

static int call(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static void add_program(uint32_t id, struct text *found)
{
	uint64_t starts[FUNCTIONS_MAX] = { 0 };
	uint32_t lengths[FUNCTIONS_MAX] = { 0 };
	uint8_t tags[FUNCTIONS_MAX][BPF_TAG_SIZE] = { 0 };
	struct bpf_prog_info info = {
		.nr_jited_ksyms = FUNCTIONS_MAX,
		.jited_ksyms = (uintptr_t)starts,
		.nr_jited_func_lens = FUNCTIONS_MAX,
		.jited_func_lens = (uintptr_t)lengths,
		.nr_prog_tags = FUNCTIONS_MAX,
		.prog_tags = (uintptr_t)tags,
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;

	CLEANUP(close_fd) int fd = call(BPF_PROG_GET_FD_BY_ID, &attr);

	attr.info.bpf_fd = fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	if (fd < 0 || call(BPF_OBJ_GET_INFO_BY_FD, &attr) < 0 || !info.jited_prog_len)
		return;
	for (size_t i = 0; i < FUNCTIONS_MAX && starts[i] && lengths[i]; i++) {
		struct bpf_function function = { starts[i], starts[i] + lengths[i], "" };
		char *end = put_hex_bytes(PUT_LITERAL(function.name, "bpf_prog_"), tags[i],
					  BPF_TAG_SIZE);

		if (i == 0 && info.name[0])
			memcpy(PUT_LITERAL(end, "_"), info.name, sizeof(info.name));
		text_append(found, &function, sizeof(function));
	}
}

void bpf_list_functions(struct text *found)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	for (size_t count = 0; count < MAPS_MAX && call(BPF_PROG_GET_NEXT_ID, &attr) == 0;
	     count++) {
		add_program(attr.next_id, found);
		attr.start_id = attr.next_id;
	}
}
