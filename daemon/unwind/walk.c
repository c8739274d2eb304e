#include "unwind/walk.h"

#define CODE_MIN_ADDRESS 0x10000
#define CODE_MAX_ADDRESS (UINT64_C(1) << 48)
#define FRAME_MAX_BYTES MIB

#ifdef __aarch64__
#define HAS_LINK_REGISTER true
#else
#define HAS_LINK_REGISTER false
#endif

/* The last two are the CFA, and the base that is never known. */
struct registers {
	uint64_t values[UNWIND_BASE_UNKNOWN + 1];
	uint64_t known; /* a bit for each */
	bool is_exact;  /* The pc is that of an instruction, and not a return address. */
	bool has_fp_from_chain;
};

static bool value_is_valid(struct unwind_value value)
{
	return value.base <= UNWIND_BASE_UNKNOWN;
}

bool unwind_page_is_valid(const struct unwind_page *page, size_t size)
{
	if (size < sizeof(*page) || size != unwind_page_bytes(page->rule_count, page->row_count) ||
	    page->build_id_size > BUILD_ID_MAX)
		return false;
	for (const struct unwind_rule *rule = page->rules; rule < page->rules + page->rule_count;
	     rule++)
		if (rule->kind > UNWIND_OUTERMOST || !value_is_valid(rule->cfa) ||
		    !value_is_valid(rule->pc) || !value_is_valid(rule->sp) ||
		    !value_is_valid(rule->fp) || !value_is_valid(rule->extra))
			return false;
	for (size_t i = 0; i < page->row_count; i++)
		if (unwind_page_rows(page)[i].rule >= page->rule_count)
			return false;
	return true;
}

const struct unwind_rule *unwind_page_find(const struct unwind_page *page, uint64_t offset)
{
	const struct unwind_row *rows = unwind_page_rows(page);
	size_t low = 0, high = page->row_count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (rows[middle].start <= offset % UNWIND_PAGE_BYTES)
			low = middle;
		else
			high = middle;
	}
	return &page->rules[rows[low].rule];
}

static bool has(const struct registers *registers, unsigned number)
{
	return registers->known >> number & 1;
}

static void set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= UINT64_C(1) << number;
}

static void read_registers(const struct sample *sample, struct registers *ret)
{
	/* The place of each DWARF register among those of SAMPLE_USER_REGISTERS. */
	static const uint8_t x86_places[DWARF_REGISTERS] = { 0,  3,  2,  1,  4,  5,  6,  7, 9,
							     10, 11, 12, 13, 14, 15, 16, 8 };

	*ret = (struct registers){ .is_exact = true };
	for (unsigned i = 0; i < DWARF_REGISTERS; i++)
		set(ret, i, sample->user_registers[HAS_LINK_REGISTER ? i : x86_places[i]]);
}

static bool load(const struct sample *sample, uint64_t address, uint64_t *ret)
{
	uint64_t at = address - sample->user_sp;

	if (at >= sample->user_stack_size || sample->user_stack_size - at < sizeof(*ret))
		return false;
	memcpy(ret, (const char *)sample->user_stack + at, sizeof(*ret));
	return true;
}

/* Gives register `number` of `to` the value, if that can be known. */
static bool recover(const struct sample *sample, const struct registers *from,
		    struct unwind_value value, struct registers *to, unsigned number)
{
	uint64_t word = from->values[value.base] + value.offset;

	if (!has(from, value.base))
		return false;
	/* In an epilogue, the CFI still names the slot that a register has been popped from. */
	if (value.is_loaded && from->is_exact && word < from->values[DWARF_SP] &&
	    number < DWARF_SP && has(from, number))
		word = from->values[number];
	else if (value.is_loaded && !load(sample, word, &word))
		return false;
	set(to, number, word + value.addend);
	return true;
}

/* With pointer authentication, arm64 keeps a signature in the upper bits of a return address. */
static uint64_t without_signature(uint64_t address)
{
#ifdef __aarch64__
	register uint64_t link __asm__("x30") = address;

	/* This is xpaclri, which older CPUs ignore. */
	__asm__("hint 7" : "+r"(link));
	return link;
#else
	return address;
#endif
}

static bool has_frame_pointer(const struct registers *registers)
{
	uint64_t fp = registers->values[DWARF_FP];

	return has(registers, DWARF_FP) && fp % 8 == 0 &&
	       fp - registers->values[DWARF_SP] < FRAME_MAX_BYTES;
}

/* Replaces the registers with those of the caller. */
static bool step(const struct sample *sample, const struct unwind_rule *rule,
		 struct registers *registers)
{
	struct registers caller = { .is_exact = rule->kind == UNWIND_SIGNAL,
				    .has_fp_from_chain = rule->kind == UNWIND_NO_CFI };

	/*
	 * On arm64 the saved fp and return address may lie anywhere in a frame, so one without CFI
	 * leaves the sp in doubt. A caller that has a frame pointer is found by that instead.
	 */
	if (HAS_LINK_REGISTER && registers->has_fp_from_chain && rule->fp.base == UNWIND_BASE_CFA &&
	    has_frame_pointer(registers))
		set(registers, UNWIND_BASE_CFA, registers->values[DWARF_FP] - rule->fp.offset);
	else
		recover(sample, registers, rule->cfa, registers, UNWIND_BASE_CFA);
	if (!recover(sample, registers, rule->pc, &caller, DWARF_PC))
		return false;
	caller.values[DWARF_PC] = without_signature(caller.values[DWARF_PC]);
	recover(sample, registers, rule->fp, &caller, DWARF_FP);
	recover(sample, registers, rule->extra, &caller, DWARF_EXTRA);
	recover(sample, registers, rule->sp, &caller, DWARF_SP);

	/* A caller's frame lies above, unless a signal has switched stacks or this has no frame. */
	if (!has(&caller, DWARF_SP) ||
	    (!caller.is_exact &&
	     caller.values[DWARF_SP] < registers->values[DWARF_SP] + !registers->is_exact))
		return false;
	*registers = caller;
	return true;
}

/*
 * arm64's vDSO has no CFI, and calls nothing outside itself. So a link register that leads out of
 * it is the return address, whether or not a frame has been set up.
 */
static bool is_in_vdso_without_frame(const struct sample *sample, const struct mapping *mapping,
				     const struct registers *registers)
{
	uint64_t link = without_signature(registers->values[DWARF_EXTRA]), saved = 0;

	return registers->is_exact && mapping && dso_is_vdso(mapping->dso) &&
	       (link < mapping->start || link >= mapping->end) &&
	       (!load(sample, registers->values[DWARF_FP] + 8, &saved) ||
		without_signature(saved) != link);
}

static bool step_by_frame_pointer(const struct sample *sample, const struct mapping *mapping,
				  struct registers *registers)
{
	struct unwind_rule rule = {
		UNWIND_NO_CFI,
		UNWIND_UNKNOWN,
		.pc = UNWIND_LOAD(DWARF_FP, 8),
		.sp = UNWIND_SUM(DWARF_FP, 16),
		.fp = UNWIND_LOAD(DWARF_FP, 0),
		.extra = UNWIND_UNKNOWN,
	};

	if (HAS_LINK_REGISTER && is_in_vdso_without_frame(sample, mapping, registers)) {
		rule.pc = UNWIND_SUM(DWARF_EXTRA, 0);
		rule.sp = UNWIND_SUM(DWARF_SP, 0);
		rule.fp = UNWIND_SUM(DWARF_FP, 0);
		return step(sample, &rule, registers);
	}
	return has_frame_pointer(registers) && step(sample, &rule, registers);
}

/*
 * A word from the stack is published only if it leads into code. Code in no file, as a JIT's, is
 * not among the mappings, so there it must look like code and come with a frame pointer. An address
 * at the start of a page is the trampoline that a uretprobe has put in place of a return address.
 */
static bool may_be_generated_code(const struct sample *sample, const struct registers *registers)
{
	uint64_t pc = registers->values[DWARF_PC];

	return pc >= CODE_MIN_ADDRESS && pc < CODE_MAX_ADDRESS && pc % UNWIND_PAGE_BYTES &&
	       pc - sample->user_sp > sample->user_stack_size && has_frame_pointer(registers);
}

bool walk_stack(struct walk *walk, uint64_t *frames)
{
	static const struct unwind_rule no_cfi = { .kind = UNWIND_NO_CFI };
	const struct sample *sample = walk->sample;
	struct registers registers;

	walk->count = 0;
	if (sample->user_abi == PERF_SAMPLE_REGS_ABI_NONE)
		return true;
	read_registers(sample, &registers);
	while (walk->count < UNWIND_FRAMES_MAX) {
		uint64_t address = registers.values[DWARF_PC] - !registers.is_exact;
		const struct mapping *mapping = maps_find_at(walk->maps, address, sample->time_ns);

		if (walk->count && !mapping && !may_be_generated_code(sample, &registers))
			break;
		frames[walk->count] = address + (walk->count > 0);
		walk->count++;
		if (!walk->maps || sample->user_abi != PERF_SAMPLE_REGS_ABI_64)
			break;

		const struct unwind_rule *rule =
			mapping ? walk->find_rule(walk, mapping,
						  address - mapping->start + mapping->offset)
				: &no_cfi;

		if (!rule)
			break;
		/* A chain of frame pointers ends in a null one. */
		if (rule->kind == UNWIND_OUTERMOST ||
		    (rule->kind == UNWIND_NO_CFI && registers.has_fp_from_chain &&
		     has(&registers, DWARF_FP) && !registers.values[DWARF_FP]))
			return true;
		if (!(rule->kind == UNWIND_NO_CFI
			      ? step_by_frame_pointer(sample, mapping, &registers)
			      : step(sample, rule, &registers)))
			break;
	}
	return false;
}
