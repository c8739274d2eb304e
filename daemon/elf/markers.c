/* The sites of USDT markers, from the notes that <sys/sdt.h> leaves. A pattern is PROVIDER:NAME. */
#include <fnmatch.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/strv.h"
#include "base/suggest.h"
#include "elf/operand.h"
#include "elf/protocol.h"
#include "elf/sites.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

struct marker {
	struct {
		uint64_t code, base, semaphore;
	} addresses;
	const char *provider, *name, *arguments;
};

struct search {
	const struct elf_file *file;
	const struct symbols *symbols;
	const char *pattern;
	uint64_t base; /* the address of .stapsdt.base, or 0 */
	struct strv lines;
	struct suggestion near;
	bool has_markers;
};

/* Three addresses, then three strings. */
static bool parse_note(const char *bytes, size_t size, struct marker *marker)
{
	const char **strings[] = { &marker->provider, &marker->name, &marker->arguments };
	size_t at = sizeof(marker->addresses);

	if (size < at)
		return false;
	memcpy(&marker->addresses, bytes, at);
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		if (!memchr(bytes + at, '\0', size - at))
			return false;
		*strings[i] = bytes + at;
		at += strlen(bytes + at) + 1;
	}
	return true;
}

/* A marker is a nop. A note that points to anything else is left over from discarded code. */
static uint64_t find_nop(const struct elf_file *file, uint64_t address)
{
	bool is_arm64 = file->machine == EM_AARCH64;
	const char *nop = is_arm64 ? "\x1f\x20\x03\xd5" : "\x90";
	uint64_t offset = elf_file_offset(file, address, is_arm64 ? 4 : 3, PF_X);

	if (offset && !is_arm64 && memcmp(file->bytes + offset, "\x0f\x1f", 2) == 0)
		return offset;
	return offset && memcmp(file->bytes + offset, nop, strlen(nop)) == 0 ? offset : 0;
}

static int add_marker(struct search *search, const struct marker *marker)
{
	/* prelink moves a file without changing its notes. */
	uint64_t moved =
		search->base && marker->addresses.base ? search->base - marker->addresses.base : 0;
	uint64_t address = marker->addresses.code + moved, semaphore = 0;
	struct operand_site site = { search->symbols, search->file->machine, address };
	uint64_t offset = find_nop(search->file, address);
	CLEANUP(text_clear) struct text line = { 0 };

	text_printf(&line, "%s:%s", marker->provider, marker->name);
	if (line.failed)
		return -ENOMEM;
	if (marker->addresses.semaphore &&
	    !(semaphore = elf_file_offset(search->file, marker->addresses.semaphore + moved,
					  sizeof(uint16_t), PF_W)))
		return 0;
	if (!offset || !elf_name_is_plain(line.data))
		return 0;
	search->has_markers = true;

	const char *name = strchr(search->pattern, ':') ? line.data : marker->name;

	suggest_offer(&search->near, name);
	if (fnmatch(search->pattern, name, 0) != 0)
		return 0;
	text_printf(&line, " %" PRIx64 " %" PRIx64, offset, semaphore);
	operand_put_all(&site, marker->arguments, &line);
	return line.failed ? -ENOMEM : strv_add(&search->lines, line.data);
}

static int read_notes(struct search *search)
{
	GElf_Shdr header;
	Elf_Data *data =
		elf_getdata(elf_file_section(search->file, ".note.stapsdt", &header), NULL);
	size_t at = 0, owner_at, content_at;
	struct marker marker;
	GElf_Nhdr note;
	int r = 0;

	if (elf_file_section(search->file, ".stapsdt.base", &header))
		search->base = header.sh_addr;
	while (r == 0 && data && (at = gelf_getnote(data, at, &note, &owner_at, &content_at))) {
		const char *bytes = data->d_buf;

		if (note.n_type == NOTE_TYPE && note.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp(bytes + owner_at, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0 &&
		    parse_note(bytes + content_at, note.n_descsz, &marker))
			r = add_marker(search, &marker);
	}
	return r;
}

int sites_of_markers(const struct elf_file *file, const struct symbols *symbols,
		     const char *pattern, struct text *out, struct error *err)
{
	struct search search = { file, symbols, pattern, .near.wanted = pattern };
	int r = read_notes(&search) < 0 ? error_no_memory(err) : 0;

	if (r == 0 && !search.has_markers)
		r = error_set(err, ENOENT, "it has no USDT markers");
	else if (r == 0 && !search.lines.count)
		r = error_set(err, ENOENT, "there is no marker '%s'%s", pattern,
			      suggest_hint(&search.near));
	strv_sort_unique(&search.lines);
	STRV_EACH(line, &search.lines)
		text_printf(out, "%s\n", line);
	strv_clear(&search.lines);
	return r;
}
