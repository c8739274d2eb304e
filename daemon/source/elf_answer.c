#include "source/elf_answer.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "common/span.h"

/* A register, memory near one, or a constant. No other text may reach tracefs. */
#define LOCATION_PATTERN "@(%+([a-z0-9])|[-+]+([0-9])[(]%+([a-z0-9])[)]|\\\\[-+]+([0-9]))"

static bool parse_argument(const char *word, size_t length, struct elf_argument *argument)
{
	*argument = (struct elf_argument){ .is_signed = word[0] == '-' };
	if (length == 1)
		return word[0] == '?';
	word += argument->is_signed;
	length -= argument->is_signed;
	if (length < 3 || length - 2 > ELF_LOCATION_MAX || !strchr("1248", word[0]) ||
	    word[1] != '@')
		return false;
	argument->size = word[0] - '0';
	memcpy(argument->location, word + 2, length - 2);
	return fnmatch(LOCATION_PATTERN, argument->location, FNM_EXTMATCH) == 0;
}

int elf_site_arguments(const struct elf_site *site, struct elf_argument ret[ELF_ARGUMENTS_MAX])
{
	int count = 0;

	for (const char *at = site->arguments; *at; at += *at == ' ') {
		size_t length = strcspn(at, " ");

		if (count == ELF_ARGUMENTS_MAX || !parse_argument(at, length, &ret[count++]))
			return -EPROTO;
		at += length;
	}
	return count;
}

static bool parse_offset(const char *word, uint64_t file_size, uint64_t *ret)
{
	return word && word[0] && !word[strspn(word, "0123456789abcdef")] &&
	       (*ret = strtoull(word, NULL, 16)) < file_size;
}

/* before is the site of the line before, or NULL. Most have the same arguments as that. */
static bool parse_site(char *line, uint64_t file_size, const struct elf_site *before,
		       struct elf_site *site)
{
	struct elf_argument arguments[ELF_ARGUMENTS_MAX];

	site->name = strsep(&line, " ");
	if (!elf_name_is_plain(site->name) ||
	    !parse_offset(strsep(&line, " "), file_size, &site->offset) ||
	    !parse_offset(strsep(&line, " "), file_size, &site->semaphore_offset))
		return false;
	site->arguments = line ?: "";
	return (before && strcmp(before->arguments, site->arguments) == 0) ||
	       elf_site_arguments(site, arguments) >= 0;
}

static int refuse(struct error *err)
{
	return error_set(err, EPROTO, ELF_HELPER " gave a malformed answer");
}

static int take_error(const char *line, struct error *err)
{
	char *message;
	long code = strtol(line, &message, 10);

	for (const char *at = message; *at; at++)
		if ((unsigned char)*at < ' ' || *at == 0x7f)
			return refuse(err);
	if (code <= 0 || code > EHWPOISON || *message != ' ')
		return refuse(err);
	return error_set(err, (int)code, "%s", message + 1);
}

static int parse_lines(struct elf_answer *answer, uint64_t file_size, struct error *err)
{
	char *rest = answer->text, *line = strsep(&rest, "\n");

	if (starts_with(line, "error "))
		return take_error(line + strlen("error "), err);
	answer->is_go = strcmp(line, "go") == 0;
	if ((!answer->is_go && strcmp(line, "native") != 0) || !rest)
		return refuse(err);

	size_t count = 1;

	for (const char *at = rest; (at = strchr(at, '\n')); at++)
		count++;
	if (!(answer->sites = calloc(count, sizeof(*answer->sites))))
		return error_no_memory(err);
	for (struct elf_site *site = answer->sites; (line = strsep(&rest, "\n")); site++)
		if (!parse_site(line, file_size, answer->count++ ? site - 1 : NULL, site))
			return refuse(err);
	return 0;
}

void elf_answer_free(struct elf_answer *answer)
{
	if (!answer)
		return;
	free(answer->text);
	free(answer->sites);
	free(answer);
}

int elf_answer_parse(const char *text, size_t length, uint64_t file_size, struct elf_answer **ret,
		     struct error *err)
{
	if (!length || text[length - 1] != '\n' || memchr(text, '\0', length))
		return refuse(err);

	struct elf_answer *answer = calloc(1, sizeof(*answer));
	int r = answer && (answer->text = strndup(text, length - 1))
			? parse_lines(answer, file_size, err)
			: error_no_memory(err);

	if (r < 0)
		elf_answer_free(answer);
	else
		*ret = answer;
	return r;
}

const struct elf_site *elf_answer_find(const struct elf_answer *answer, const char *name,
				       size_t *ret_count)
{
	const struct elf_site *first = answer->sites, *end = first + answer->count, *last;

	while (first < end && strcmp(first->name, name) != 0)
		first++;
	for (last = first; last < end && strcmp(last->name, name) == 0;)
		last++;
	*ret_count = last - first;
	return first < end ? first : NULL;
}
