/*
 *	alternatives = { item } { | { item } }
 *	item         = anchor | atom { * | + | ? | {MIN,MAX} }
 *	atom         = character | . | [...] | \w \W \s \S | ( alternatives )
 */
#include <ctype.h>
#include <regex.h>
#include <string.h>

#include "base/cleanup.h"
#include "common/span.h"
#include "process/pattern_program.h"

#define UNBOUNDED (-1)

struct compiler {
	const char *text, *at;
	bool ignores_case;
	int size, depth; /* for PATTERN_SIZE_MAX and PATTERN_NESTING_MAX */
	struct program *program;
	struct error *err;
	int status; /* of the first failure */
};

DEFINE_CLEANUP(struct pattern *, pattern_free);

static bool fail(struct compiler *compiler, const char *reason)
{
	compiler->status =
		error_set(compiler->err, EINVAL, "'%.200s' is not a POSIX extended expression: %s",
			  compiler->text, reason);
	return false;
}

static bool skip(struct compiler *compiler, const char *token)
{
	bool found = starts_with(compiler->at, token);

	compiler->at += found ? strlen(token) : 0;
	return found;
}

static bool add_size(struct compiler *compiler, int items)
{
	compiler->size += items;
	if (compiler->size > PATTERN_SIZE_MAX)
		compiler->status = error_set(compiler->err, E2BIG,
					     "'%.200s' multiplies out to more than the limit of %d "
					     "items; use * for long repeats, or split it",
					     compiler->text, PATTERN_SIZE_MAX);
	return !compiler->status;
}

static bool insert(struct compiler *compiler, int index, struct instruction instruction)
{
	struct program *program = compiler->program;
	struct instruction *code = reallocarray(program->code, program->length + 1, sizeof(*code));

	if (!code) {
		compiler->status = error_no_memory(compiler->err);
		return false;
	}
	memmove(code + index + 1, code + index, (program->length++ - index) * sizeof(*code));
	code[index] = instruction;
	program->code = code;
	return true;
}

static bool append(struct compiler *compiler, struct instruction instruction)
{
	return insert(compiler, compiler->program->length, instruction);
}

static void add_byte(struct instruction *instruction, uint8_t byte)
{
	instruction->bytes[byte / 8] |= 1 << byte % 8;
	if (byte == ' ')
		instruction->bytes[0] |= 1;
}

/* Returns the end of the bracket expression that opens at `at`, or of the text. */
static const char *bracket_end(const char *at)
{
	at += 1 + (at[1] == '^');
	for (at += *at == ']'; *at && *at != ']'; at++) {
		const char *close = at[0] == '[' && at[1] && strchr(":.=", at[1])
					    ? strstr(at + 2, (char[]){ at[1], ']', '\0' })
					    : NULL;

		if (close)
			at = close + 1;
	}
	return at + (*at != '\0');
}

/* Lets the C library parse the class that ends at `end`, and asks it about each byte. */
static bool compile_class(struct compiler *compiler, const char *end)
{
	CLEANUP(freep) char *class = strndup(compiler->at, end - compiler->at);
	struct instruction instruction = { CODE_BYTE, .bytes = { 0 } };
	int flags = REG_EXTENDED | REG_NOSUB | (compiler->ignores_case ? REG_ICASE : 0);
	char reason[128];
	regex_t regex;

	int code = class ? regcomp(&regex, class, flags) : REG_ESPACE;
	if (code) {
		regerror(code, NULL, reason, sizeof(reason));
		return fail(compiler, reason);
	}
	for (int byte = 1; byte < 256; byte++)
		if (regexec(&regex, (char[]){ (char)byte, '\0' }, 0, NULL, 0) == 0)
			add_byte(&instruction, byte);
	regfree(&regex);
	compiler->at = end;
	return append(compiler, instruction);
}

static bool compile_byte(struct compiler *compiler)
{
	struct instruction instruction = { CODE_BYTE, .bytes = { 0 } };
	const char *at = compiler->at;

	if (skip(compiler, "[[:arg:]]")) {
		memset(instruction.bytes, 0xff, sizeof(instruction.bytes));
		instruction.bytes[0] = 0xfe;
		return append(compiler, instruction);
	}
	if (skip(compiler, "[^[:arg:]]")) {
		add_byte(&instruction, '\0');
		return append(compiler, instruction);
	}
	if (*at == '[' || *at == '.')
		return compile_class(compiler, *at == '[' ? bracket_end(at) : at + 1);
	if (*at == '\\' && !*++at)
		return fail(compiler, "it ends in a backslash");
	if (at > compiler->at && strchr("wWsS", *at))
		return compile_class(compiler, at + 1);
	if (at > compiler->at && *at >= '1' && *at <= '9') {
		compiler->status = error_set(compiler->err, EINVAL,
					     "'%.200s' has a back-reference; write the text out",
					     compiler->text);
		return false;
	}
	add_byte(&instruction, compiler->ignores_case ? tolower((uint8_t)*at) : *at);
	add_byte(&instruction, compiler->ignores_case ? toupper((uint8_t)*at) : *at);
	compiler->at = at + 1;
	return append(compiler, instruction);
}

static int parse_count(struct compiler *compiler, int fallback)
{
	int count = isdigit((uint8_t)*compiler->at) ? 0 : fallback;

	for (; isdigit((uint8_t)*compiler->at); compiler->at++)
		count = MIN(10 * count + *compiler->at - '0', PATTERN_SIZE_MAX);
	return count;
}

static bool parse_repeat(struct compiler *compiler, int *min, int *max)
{
	char symbol = *compiler->at++;

	*min = symbol == '+';
	*max = symbol == '?' ? 1 : UNBOUNDED;
	if (symbol != '{')
		return true;

	const char *start = compiler->at;

	*min = parse_count(compiler, 0);
	*max = skip(compiler, ",") ? parse_count(compiler, UNBOUNDED) : *min;
	if (compiler->at == start || !skip(compiler, "}") || (*max != UNBOUNDED && *max < *min))
		return fail(compiler,
			    "a repeat looks like {2}, {2,} or {2,5}; write \\{ for a brace");
	return true;
}

/* Repeats the instructions from `start` on, by copying them. */
static bool repeat(struct compiler *compiler, int start, int min, int max)
{
	struct program *program = compiler->program;
	int length = program->length - start, copies = max == UNBOUNDED ? MAX(min, 1) : max;
	bool ok = true;

	if (max == 0)
		program->length = start;
	for (int i = 0; ok && i < (copies - 1) * length; i++)
		ok = append(compiler, program->code[start + i]);
	if (ok && max == UNBOUNDED)
		ok = append(compiler, (struct instruction){ CODE_FORK, .target = -length });
	/* Each optional copy starts with a fork to the end of the last one. */
	for (int copy = copies - 1; ok && copy >= min; copy--) {
		int index = start + copy * length;

		ok = insert(
			compiler, index,
			(struct instruction){ CODE_FORK, .target = program->length + 1 - index });
	}
	return ok;
}

static bool compile_alternatives(struct compiler *compiler);

/* compiler->at is past the opening parenthesis. */
static bool compile_group(struct compiler *compiler)
{
	if (++compiler->depth > PATTERN_NESTING_MAX) {
		compiler->status = error_set(compiler->err, E2BIG,
					     "'%.200s' nests deeper than the limit of %d",
					     compiler->text, PATTERN_NESTING_MAX);
		return false;
	}
	if (!compile_alternatives(compiler))
		return false;
	compiler->depth--;
	return skip(compiler, ")") ? add_size(compiler, 1) : fail(compiler, "a ( is not closed");
}

static bool compile_item(struct compiler *compiler)
{
	int start = compiler->program->length, size_before = compiler->size, min, max;
	const char *at = compiler->at;
	bool is_escaped = at[0] == '\\' && at[1];

	if (!add_size(compiler, 1))
		return false;
	if (strchr("*+?{", *at))
		return fail(compiler, "a *, +, ? or { has nothing to repeat");
	if (strchr(is_escaped ? "bB<>`'" : "^$", at[is_escaped])) {
		compiler->at += 1 + is_escaped;
		return append(compiler,
			      (struct instruction){ CODE_ANCHOR, .anchor = at[is_escaped] });
	}
	if (!(skip(compiler, "(") ? compile_group(compiler) : compile_byte(compiler)))
		return false;
	if (!compiler->depth && strchr("@:=/", *at) && !strspn(compiler->at, "*?{+"))
		compiler->program->required = *at;
	while (*compiler->at && strchr("*+?{", *compiler->at)) {
		if (!parse_repeat(compiler, &min, &max))
			return false;

		int copies = max == UNBOUNDED ? min + 1 : MAX(max, 1);

		if (!add_size(compiler, (compiler->size - size_before) * (copies - 1) + 1) ||
		    !repeat(compiler, start, min, max))
			return false;
	}
	return true;
}

static bool compile_sequence(struct compiler *compiler)
{
	/* Outside a group, a closing parenthesis is an ordinary character. */
	while (!strchr(compiler->depth ? "|)" : "|", *compiler->at))
		if (!compile_item(compiler))
			return false;
	return true;
}

static bool compile_alternatives(struct compiler *compiler)
{
	struct program *program = compiler->program;
	int start = program->length;

	if (!compile_sequence(compiler))
		return false;
	if (!skip(compiler, "|"))
		return true;

	int jump = program->length + 1;

	if (!add_size(compiler, 1) ||
	    !insert(compiler, start,
		    (struct instruction){ CODE_FORK, .target = jump + 1 - start }) ||
	    !append(compiler, (struct instruction){ .opcode = CODE_JUMP }) ||
	    !compile_alternatives(compiler))
		return false;
	program->code[jump].target = program->length - jump;
	if (!compiler->depth)
		program->required = 0;
	return true;
}

/* Fills program->prefix. Bit N of seen[index] says that index was visited for offset N. */
static void find_prefix(struct program *program, uint8_t *seen, int index, int offset)
{
	for (; offset < PREFIX_LENGTH && !(seen[index] >> offset & 1); index++) {
		const struct instruction *instruction = &program->code[index];
		enum opcode opcode = instruction->opcode;

		seen[index] |= 1 << offset;
		for (int byte = 0; opcode == CODE_BYTE && byte < 256; byte++)
			program->prefix[byte] |= instruction_accepts(instruction, byte) << offset;
		for (int byte = 0; opcode == CODE_MATCH && byte <= PAST_THE_END; byte++)
			program->prefix[byte] |= 0xff << offset;
		if (opcode == CODE_FORK || opcode == CODE_JUMP)
			find_prefix(program, seen, index + instruction->target, offset);
		if (opcode == CODE_JUMP || opcode == CODE_MATCH)
			return;
		offset += opcode == CODE_BYTE;
	}
}

static bool compile_program(struct compiler *compiler, struct program *program,
			    bool (*compile)(struct compiler *compiler))
{
	compiler->program = program;
	if (!compile(compiler) || !append(compiler, (struct instruction){ .opcode = CODE_MATCH }))
		return false;

	CLEANUP(freep) uint8_t *seen = calloc(program->length, 1);

	if (seen)
		find_prefix(program, seen, 0, 0);
	else
		compiler->status = error_no_memory(compiler->err);
	return seen;
}

int pattern_compile(const char *text, struct pattern **ret, struct error *err)
{
	CLEANUP(pattern_freep) struct pattern *pattern = calloc(1, sizeof(*pattern));
	struct compiler compiler = { .text = text, .at = text, .err = err };

	if (!pattern)
		return error_no_memory(err);
	compiler.ignores_case = skip(&compiler, "(?i)");
	if (!skip(&compiler, "(?<="))
		compile_program(&compiler, &pattern->main, compile_alternatives);
	else if (compile_program(&compiler, &pattern->before, compile_group) &&
		 compile_program(&compiler, &pattern->main, compile_sequence) && *compiler.at)
		fail(&compiler, "after (?<=...), put alternatives in parentheses");
	if (!compiler.status)
		*ret = TAKE(pattern);
	return compiler.status;
}

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	free(pattern->main.code);
	free(pattern->before.code);
	free(pattern);
}
