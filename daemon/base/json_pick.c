#include "base/json_pick.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define STEP_MAX_BYTES 64

struct scanner {
	FILE *file;
	size_t bytes;
	int next; /* the byte that has been read and not yet taken, or EOF */
	struct json_pick *picks;
	size_t count;
	/* That of the value in hand. A key that no pick can name is an empty step. */
	char path[JSON_PICK_DEPTH_MAX * (STEP_MAX_BYTES + 1) + 1];
};

static int take(struct scanner *scanner)
{
	int byte = scanner->next;

	scanner->next =
		scanner->bytes++ < JSON_PICK_FILE_MAX_BYTES ? getc_unlocked(scanner->file) : EOF;
	return byte;
}

/* Skips white space, and takes the next byte if it is this one. */
static bool accept_byte(struct scanner *scanner, int byte)
{
	while (isspace(scanner->next))
		take(scanner);
	return scanner->next == byte && take(scanner);
}

/* Returns the character that follows a backslash, 0 if it is not printable ASCII, or EOF. */
static int scan_escape(struct scanner *scanner)
{
	int byte = take(scanner);
	char digits[5] = "";

	if (byte != 'u')
		return byte == '"' || byte == '\\' || byte == '/' || byte == EOF ? byte : 0;
	for (size_t i = 0; i < 4; i++) {
		if (!isxdigit(scanner->next))
			return EOF;
		digits[i] = (char)take(scanner);
	}
	return (int)strtol(digits, NULL, 16);
}

/* Reads past the closing quote. `to` has room for max_bytes and a NUL, or is NULL. */
static bool scan_string(struct scanner *scanner, char *to, size_t max_bytes)
{
	bool is_kept = to;
	size_t length = 0;

	for (int byte; (byte = take(scanner)) != '"';) {
		if (byte == '\\')
			byte = scan_escape(scanner);
		if (byte == EOF)
			return false;
		is_kept = is_kept && byte >= ' ' && byte <= '~' && length < max_bytes;
		if (is_kept)
			to[length++] = (char)byte;
	}
	if (to)
		to[is_kept ? length : 0] = '\0';
	return true;
}

/* Takes a number, true, false or null, with no look at its spelling. */
static bool scan_word(struct scanner *scanner)
{
	size_t before = scanner->bytes;

	while (isalnum(scanner->next) || scanner->next == '-' || scanner->next == '+' ||
	       scanner->next == '.')
		take(scanner);
	return scanner->bytes > before;
}

static bool scan_key(struct scanner *scanner, char *step)
{
	if (!accept_byte(scanner, '"') || !scan_string(scanner, step, STEP_MAX_BYTES))
		return false;
	/* Otherwise the key "a/b" would pass for b inside a. */
	if (strchr(step, '/'))
		*step = '\0';
	return accept_byte(scanner, ':');
}

static bool scan_value(struct scanner *scanner, unsigned depth);

/* Reads the rest of an object or an array, up to its closing byte. */
static bool scan_members(struct scanner *scanner, int closing, unsigned depth)
{
	char *end = strchr(scanner->path, '\0');
	size_t index = 0;

	if (depth > JSON_PICK_DEPTH_MAX)
		return false;
	if (accept_byte(scanner, closing))
		return true;
	*end = '/';
	do {
		if (closing == ']')
			snprintf(end + 1, STEP_MAX_BYTES + 1, "%zu", index++);
		if ((closing == '}' && !scan_key(scanner, end + 1)) || !scan_value(scanner, depth))
			return false;
	} while (accept_byte(scanner, ','));
	*end = '\0';
	return accept_byte(scanner, closing);
}

static char *wanted_value(struct scanner *scanner)
{
	for (size_t i = 0; i < scanner->count; i++)
		if (scanner->picks[i].path && strcmp(scanner->picks[i].path, scanner->path) == 0)
			return scanner->picks[i].value;
	return NULL;
}

static bool scan_value(struct scanner *scanner, unsigned depth)
{
	if (accept_byte(scanner, '{'))
		return scan_members(scanner, '}', depth + 1);
	if (accept_byte(scanner, '['))
		return scan_members(scanner, ']', depth + 1);
	if (accept_byte(scanner, '"'))
		return scan_string(scanner, wanted_value(scanner), JSON_PICK_VALUE_MAX_BYTES);
	return scan_word(scanner);
}

/* Returns false. */
static bool forget_values(struct scanner *scanner)
{
	for (size_t i = 0; i < scanner->count; i++)
		scanner->picks[i].value[0] = '\0';
	return false;
}

static bool scan_object(struct scanner *scanner)
{
	forget_values(scanner);
	return accept_byte(scanner, '{') && scan_members(scanner, '}', 1);
}

bool json_pick_object(FILE *file, struct json_pick *picks, size_t count)
{
	struct scanner scanner = { file, .next = ' ', .picks = picks, .count = count };

	return scan_object(&scanner) || forget_values(&scanner);
}

bool json_pick_element(FILE *file, const char *id, struct json_pick *picks, size_t count)
{
	struct scanner scanner = { file, .next = ' ', .picks = picks, .count = count };

	for (int before = '['; accept_byte(&scanner, before) && scan_object(&scanner); before = ',')
		if (strcmp(picks[0].value, id) == 0)
			return true;
	return forget_values(&scanner);
}
