/*
 * What the daemon and the helper tracepointd-unwind say to each other, over a SOCK_SEQPACKET
 * socket. A request names one page of a file's code, and comes with the file's descriptor. The
 * answer has that page's call frame information (CFI), reduced to rules of one fixed form.
 *
 * The helper parses files that users control, so it is never given a stack. The daemon applies the
 * rules to the stack where the kernel has put it, in the ring.
 */
#pragma once

#include "perf/sideband.h"

#define UNWIND_HELPER "tracepointd-unwind"
/* The helper's argument. Change it with any of the structs below. */
#define UNWIND_PROTOCOL "1"

#define UNWIND_PAGE_BYTES 4096
#define UNWIND_RULES_MAX 512

/* Registers have DWARF's numbers. */
#ifdef __aarch64__
enum {
	DWARF_FP = 29,
	DWARF_EXTRA = 30, /* The link register, which a signal frame restores. */
	DWARF_SP = 31,
	DWARF_PC = 32,
};
#else
enum {
	DWARF_EXTRA = 3, /* rbx, by which the dynamic linker finds its frame. */
	DWARF_FP = 6,
	DWARF_SP = 7,
	DWARF_PC = 16,
};
#endif

#define DWARF_REGISTERS (DWARF_PC + 1)
#define UNWIND_BASE_CFA DWARF_REGISTERS
#define UNWIND_BASE_UNKNOWN (DWARF_REGISTERS + 1)

/* It stands for base + offset; or, with is_loaded, for the word at that address plus addend. */
struct unwind_value {
	int32_t offset;
	int16_t addend;
	uint8_t base; /* a register, or UNWIND_BASE_* */
	uint8_t is_loaded;
};

enum unwind_kind {
	UNWIND_NO_CFI,    /* Only the frame pointer can lead on. */
	UNWIND_CALL,      /* The next pc is a return address. */
	UNWIND_SIGNAL,    /* The next pc is that of an interrupted instruction. */
	UNWIND_OUTERMOST, /* The entry point of a program or a thread. */
};

/* The first three and one more register are all that is followed from frame to frame. */
struct unwind_rule {
	uint32_t kind;
	struct unwind_value cfa; /* the canonical frame address */
	struct unwind_value pc, sp, fp, extra;
};

/* A rule holds from its row's start, which is an offset in the page, to that of the next row. */
struct unwind_row {
	uint16_t start, rule;
};

/* One without a descriptor is for the vDSO. */
struct unwind_request {
	uint64_t offset; /* of the page */
	uint8_t build_id[BUILD_ID_MAX];
	uint32_t build_id_size; /* The file must have that build id, unless this is 0. */
};

/* The rows follow the rules. It has neither if the file has another build id. */
struct unwind_page {
	uint8_t build_id[BUILD_ID_MAX]; /* the file's own */
	uint32_t build_id_size;
	uint16_t rule_count, row_count;
	struct unwind_rule rules[];
};

static inline size_t unwind_page_bytes(size_t rule_count, size_t row_count)
{
	return sizeof(struct unwind_page) + rule_count * sizeof(struct unwind_rule) +
	       row_count * sizeof(struct unwind_row);
}

#define UNWIND_PAGE_MAX_BYTES unwind_page_bytes(UNWIND_RULES_MAX, UNWIND_PAGE_BYTES)

static inline const struct unwind_row *unwind_page_rows(const struct unwind_page *page)
{
	return (const void *)(page->rules + page->rule_count);
}

#define UNWIND_UNKNOWN ((struct unwind_value){ .base = UNWIND_BASE_UNKNOWN })
#define UNWIND_SUM(base, offset) ((struct unwind_value){ offset, 0, base, false })
#define UNWIND_LOAD(base, offset) ((struct unwind_value){ offset, 0, base, true })
