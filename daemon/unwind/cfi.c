#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "base/cleanup.h"
#include "elf/elf_file.h"

#define OPERANDS_MAX 8
/* Entry code without CFI, as in the dynamic linker and musl, makes its calls within this much. */
#define ENTRY_BYTES 64

/* The code that returns from a signal handler, and where the kernel has saved the registers. */
#ifdef __aarch64__
#define INSTRUCTION_MIN_BYTES 4
#define SIGRETURN_CODE "\x68\x11\x80\xd2\x01\x00\x00\xd4"
#define SIGRETURN_RULE                                                                             \
	(struct unwind_rule)                                                                       \
	{                                                                                          \
		UNWIND_SIGNAL, UNWIND_SUM(DWARF_SP, 0), UNWIND_LOAD(DWARF_SP, 568),                \
			UNWIND_LOAD(DWARF_SP, 560), UNWIND_LOAD(DWARF_SP, 544),                    \
			UNWIND_LOAD(DWARF_SP, 552)                                                 \
	}
#define LEAF_RULE                                                                                  \
	(struct unwind_rule)                                                                       \
	{                                                                                          \
		UNWIND_CALL, UNWIND_SUM(DWARF_SP, 0), UNWIND_SUM(DWARF_EXTRA, 0),                  \
			UNWIND_SUM(DWARF_SP, 0), UNWIND_SUM(DWARF_FP, 0), UNWIND_UNKNOWN           \
	}
#else
#define INSTRUCTION_MIN_BYTES 1
#define SIGRETURN_CODE "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"
#define SIGRETURN_RULE                                                                             \
	(struct unwind_rule)                                                                       \
	{                                                                                          \
		UNWIND_SIGNAL, UNWIND_SUM(DWARF_SP, 0), UNWIND_LOAD(DWARF_SP, 168),                \
			UNWIND_LOAD(DWARF_SP, 160), UNWIND_LOAD(DWARF_SP, 120),                    \
			UNWIND_LOAD(DWARF_SP, 128)                                                 \
	}
#define LEAF_RULE                                                                                  \
	(struct unwind_rule)                                                                       \
	{                                                                                          \
		UNWIND_CALL, UNWIND_SUM(DWARF_SP, 0), UNWIND_LOAD(DWARF_SP, 0),                    \
			UNWIND_SUM(DWARF_SP, 8), UNWIND_SUM(DWARF_FP, 0),                          \
			UNWIND_SUM(DWARF_EXTRA, 0)                                                 \
	}
#endif

#define BASE_NONE (UNWIND_BASE_UNKNOWN + 1)

struct reader {
	struct elf_file file;
	Dwarf_CFI *eh_frame, *debug_frame; /* Either may be NULL. */
	Dwarf *dwarf;
	uint64_t entry, plt_start, plt_end;
	uint64_t address; /* that a rule is being made for */
	bool uses_pc;     /* That rule holds for this address alone. */
};

/* An operand of a DWARF expression: a number, which has BASE_NONE, or what a rule can express. */
struct operand {
	unsigned base;
	bool is_loaded;
	uint64_t offset, addend;
};

static struct operand number(uint64_t value)
{
	return (struct operand){ BASE_NONE, .offset = value };
}

static struct operand from_register(struct reader *reader, uint64_t index, uint64_t offset)
{
	/* x86's PLT looks at the low bits of the pc, which are the same wherever it is loaded. */
	if (index == DWARF_PC) {
		reader->uses_pc = true;
		return number(reader->address + offset);
	}
	return (struct operand){ index < DWARF_PC ? index : UNWIND_BASE_UNKNOWN, .offset = offset };
}

static struct operand loaded(struct operand address)
{
	if (address.is_loaded || address.base == BASE_NONE)
		address.base = UNWIND_BASE_UNKNOWN;
	address.is_loaded = true;
	return address;
}

static struct operand plus(struct operand operand, uint64_t amount)
{
	*(operand.is_loaded ? &operand.addend : &operand.offset) += amount;
	return operand;
}

static struct operand combine(unsigned atom, struct operand left, struct operand right)
{
	bool are_numbers = left.base == BASE_NONE && right.base == BASE_NONE;

	if ((atom == DW_OP_plus || atom == DW_OP_minus) && right.base == BASE_NONE)
		return plus(left, atom == DW_OP_plus ? right.offset : -right.offset);
	if (atom == DW_OP_and && are_numbers)
		return number(left.offset & right.offset);
	if (atom == DW_OP_ge && are_numbers)
		return number((int64_t)left.offset >= (int64_t)right.offset);
	if (atom == DW_OP_shl && are_numbers && right.offset < 64)
		return number(left.offset << right.offset);
	return (struct operand){ .base = UNWIND_BASE_UNKNOWN };
}

/* A register's expression gives the place of its value, unless it says otherwise. */
static struct unwind_value evaluate(struct reader *reader, const Dwarf_Op *ops, size_t count,
				    bool is_place)
{
	struct operand stack[OPERANDS_MAX];
	size_t depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		unsigned atom = op->atom;

		if (depth == OPERANDS_MAX)
			return UNWIND_UNKNOWN;
		if (atom == DW_OP_stack_value || atom == DW_OP_regx)
			is_place = false;
		if (atom == DW_OP_call_frame_cfa) {
			stack[depth++] = (struct operand){ .base = UNWIND_BASE_CFA };
		} else if (atom == DW_OP_regx || atom == DW_OP_bregx) {
			stack[depth++] = from_register(reader, op->number,
						       atom == DW_OP_bregx ? op->number2 : 0);
		} else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
			stack[depth++] = from_register(reader, atom - DW_OP_breg0, op->number);
		} else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
			stack[depth++] = number(atom - DW_OP_lit0);
		} else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
			stack[depth++] = number(op->number);
		} else if (depth && atom == DW_OP_deref) {
			stack[depth - 1] = loaded(stack[depth - 1]);
		} else if (depth && atom == DW_OP_plus_uconst) {
			stack[depth - 1] = plus(stack[depth - 1], op->number);
		} else if (depth > 1 && atom != DW_OP_stack_value) {
			depth--;
			stack[depth - 1] = combine(atom, stack[depth - 1], stack[depth]);
		} else if (atom != DW_OP_stack_value) {
			return UNWIND_UNKNOWN;
		}
	}
	if (!depth)
		return UNWIND_UNKNOWN;

	struct operand top = is_place ? loaded(stack[depth - 1]) : stack[depth - 1];
	struct unwind_value value = { (int32_t)top.offset, (int16_t)top.addend, top.base,
				      top.is_loaded };

	return top.base < UNWIND_BASE_UNKNOWN && value.offset == (int64_t)top.offset &&
			       value.addend == (int64_t)top.addend
		       ? value
		       : UNWIND_UNKNOWN;
}

/* Returns false if the CFI calls the register undefined, and then takes it to be unchanged. */
static bool read_register(struct reader *reader, Dwarf_Frame *frame, int index,
			  struct unwind_value *ret)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	*ret = UNWIND_UNKNOWN;
	if (index < 0 || index > DWARF_PC ||
	    dwarf_frame_register(frame, index, room, &ops, &count) < 0)
		return true;
	if (count)
		*ret = evaluate(reader, ops, count, true);
	else if (index != DWARF_PC)
		*ret = UNWIND_SUM(index, 0);
	return count || !ops;
}

/* Sets *ret_end to the address at which the rule may end. */
static struct unwind_rule read_frame(struct reader *reader, Dwarf_Frame *frame, uint64_t *ret_end)
{
	bool is_signal = false;
	int return_register = dwarf_frame_info(frame, NULL, ret_end, &is_signal);
	struct unwind_rule rule = { is_signal ? UNWIND_SIGNAL : UNWIND_CALL,
				    .cfa = UNWIND_UNKNOWN };
	Dwarf_Op *ops;
	size_t count;

	if (!read_register(reader, frame, return_register, &rule.pc))
		return (struct unwind_rule){ .kind = UNWIND_OUTERMOST };
	if (dwarf_frame_cfa(frame, &ops, &count) == 0)
		rule.cfa = evaluate(reader, ops, count, false);
	read_register(reader, frame, DWARF_SP, &rule.sp);
	if (rule.sp.base == DWARF_SP && !rule.sp.offset)
		rule.sp = UNWIND_SUM(UNWIND_BASE_CFA, 0);
	read_register(reader, frame, DWARF_FP, &rule.fp);
	read_register(reader, frame, DWARF_EXTRA, &rule.extra);
	/* A call has overwritten the caller's link register. */
	if (return_register == DWARF_EXTRA)
		rule.extra = UNWIND_UNKNOWN;
	return rule;
}

/* It is looked up by the byte before it too, as any return address is. */
static bool is_sigreturn(const struct elf_file *file, uint64_t offset)
{
	const size_t length = sizeof(SIGRETURN_CODE) - 1;
	uint64_t from = offset - MIN(offset, length - 1),
		 to = MIN(offset + INSTRUCTION_MIN_BYTES + length, file->size);

	return from < to && memmem(file->bytes + from, to - from, SIGRETURN_CODE, length);
}

/* Returns the number of bytes for which the rule holds. */
static uint64_t read_rule(struct reader *reader, uint64_t offset, struct unwind_rule *ret)
{
	uint64_t address = reader->address, end = 0;
	CLEANUP(freep) Dwarf_Frame *frame = NULL;

	reader->uses_pc = false;
	if (dwarf_cfi_addrframe(reader->eh_frame, address, &frame) == 0 ||
	    dwarf_cfi_addrframe(reader->debug_frame, address, &frame) == 0)
		*ret = read_frame(reader, frame, &end);
	else if (is_sigreturn(&reader->file, offset))
		*ret = SIGRETURN_RULE;
	else if (address >= reader->plt_start && address < reader->plt_end)
		*ret = LEAF_RULE;
	else
		*ret = (struct unwind_rule){ .kind = reader->entry && address - reader->entry <
									      ENTRY_BYTES
							     ? UNWIND_OUTERMOST
							     : UNWIND_NO_CFI };
	return end > address && !reader->uses_pc ? end - address : INSTRUCTION_MIN_BYTES;
}

static void open_sections(struct reader *reader)
{
	GElf_Shdr section;
	GElf_Ehdr header;

	reader->eh_frame = dwarf_getcfi_elf(reader->file.elf);
	/* For a compressed one, libdw would unpack all the debug information. */
	if (elf_file_section(&reader->file, ".debug_frame", &section) &&
	    !(section.sh_flags & SHF_COMPRESSED))
		reader->dwarf = dwarf_begin_elf(reader->file.elf, DWARF_C_READ, NULL);
	reader->debug_frame = dwarf_getcfi(reader->dwarf);
	if (elf_file_section(&reader->file, ".plt", &section)) {
		reader->plt_start = section.sh_addr;
		reader->plt_end = section.sh_addr + section.sh_size;
	}
	/* Go's entry point is one jump, and other functions follow at once. */
	if (!reader->file.is_go && gelf_getehdr(reader->file.elf, &header))
		reader->entry = header.e_entry;
}

/* Finds the executable segment that has a part in the page. */
static bool find_segment(const struct elf_file *file, uint64_t offset, GElf_Phdr *ret)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (gelf_getphdr(file->elf, (int)i, ret) && ret->p_type == PT_LOAD &&
		    ret->p_flags & PF_X && ret->p_offset < offset + UNWIND_PAGE_BYTES &&
		    offset < ret->p_offset + ret->p_filesz)
			return true;
	return false;
}

static void read_build_id(Elf *elf, struct unwind_page *page)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &id);

	if (size > 0)
		memcpy(page->build_id, id, page->build_id_size = MIN(size, BUILD_ID_MAX));
}

/* The last place is kept for a rule that ends the walk, which stands for all that do not fit. */
static uint16_t add_rule(struct unwind_page *page, struct unwind_rule rule)
{
	for (uint16_t i = 0; i < page->rule_count; i++)
		if (memcmp(&page->rules[i], &rule, sizeof(rule)) == 0)
			return i;
	if (page->rule_count >= UNWIND_RULES_MAX - 1) {
		page->rule_count = UNWIND_RULES_MAX - 1;
		rule = (struct unwind_rule){ UNWIND_CALL, .pc = UNWIND_UNKNOWN };
	}
	page->rules[page->rule_count] = rule;
	return page->rule_count++;
}

size_t cfi_read_page(const void *bytes, size_t size, const struct unwind_request *request,
		     struct unwind_page *page)
{
	struct unwind_row rows[UNWIND_PAGE_BYTES];
	struct reader reader = { 0 };
	struct error err;
	GElf_Phdr segment;
	bool is_elf = elf_file_open(&reader.file, bytes, size, &err) == 0;

	*page = (struct unwind_page){ 0 };
	if (is_elf)
		read_build_id(reader.file.elf, page);

	bool is_wanted = !request->build_id_size ||
			 (page->build_id_size == request->build_id_size &&
			  memcmp(page->build_id, request->build_id, page->build_id_size) == 0);
	bool has_code =
		is_elf && is_wanted && find_segment(&reader.file, request->offset, &segment);

	if (has_code)
		open_sections(&reader);
	/* A JIT may keep its code in a file that is not ELF. */
	for (uint64_t at = 0, length = UNWIND_PAGE_BYTES; is_wanted && at < UNWIND_PAGE_BYTES;
	     at += MIN(length, UNWIND_PAGE_BYTES)) {
		struct unwind_rule rule = { .kind = UNWIND_NO_CFI };

		if (has_code) {
			reader.address = request->offset + at - segment.p_offset + segment.p_vaddr;
			length = read_rule(&reader, request->offset + at, &rule);
		}

		uint16_t index = add_rule(page, rule);

		if (!page->row_count || rows[page->row_count - 1].rule != index)
			rows[page->row_count++] = (struct unwind_row){ at, index };
	}
	memcpy(page->rules + page->rule_count, rows, page->row_count * sizeof(*rows));
	dwarf_cfi_end(reader.eh_frame);
	dwarf_end(reader.dwarf);
	elf_file_close(&reader.file);
	return unwind_page_bytes(page->rule_count, page->row_count);
}
