#include "source/elf_query.h"

#include "base/cleanup.h"
#include "sandbox/sandbox.h"

#define HELPER_SECONDS 10
#define ANSWER_BYTES_MAX (4 * MIB)

/* Without these, each function of a glob would start a helper of its own. */
static struct entry {
	struct file_identity identity;
	bool wants_markers;
	struct elf_answer *answer; /* NULL while the entry is unused */
} cache[16];
static size_t oldest, cached_bytes;

static const struct elf_answer *look_up(const struct elf_query *query)
{
	size_t count;

	for (const struct entry *entry = cache; entry < cache + ARRAY_SIZE(cache); entry++)
		if (entry->answer && entry->wants_markers == query->wants_markers &&
		    !memcmp(&entry->identity, &query->file->identity, sizeof(entry->identity)) &&
		    elf_answer_find(entry->answer, query->pattern, &count))
			return entry->answer;
	return NULL;
}

static int ask_helper(const struct elf_query *query, struct text *output, struct error *err)
{
#ifdef HAVE_ELF
	const char *argv[] = { ELF_HELPER, ELF_PROTOCOL,
			       query->wants_markers ? "markers" : "functions", query->pattern,
			       NULL };
	CLEANUP(close_fd) int fd = program_file_open(query->file, err);

	return fd < 0 ? fd
		      : sandbox_run(argv, fd,
				    (struct sandbox_limits){ HELPER_SECONDS, ANSWER_BYTES_MAX },
				    output, err);
#else
	return error_set(err, ENOTSUP,
			 "this tracepointd cannot read ELF files; build it with libelf, on x86-64 "
			 "or arm64");
#endif
}

int elf_query_run(const struct elf_query *query, const struct elf_answer **ret, struct error *err)
{
	CLEANUP(text_clear) struct text output = { 0 };

	if (query->is_name && (*ret = look_up(query)))
		return 0;

	int r = ask_helper(query, &output, err);

	if (cached_bytes + output.length > ANSWER_BYTES_MAX)
		elf_query_forget();
	cached_bytes += output.length;

	struct entry *entry = &cache[oldest++ % ARRAY_SIZE(cache)];

	elf_answer_free(entry->answer);
	*entry = (struct entry){ query->file->identity, query->wants_markers, NULL };
	r = r
		    ?: elf_answer_parse(output.data, output.length, query->file->identity.size,
					&entry->answer, err);
	*ret = entry->answer;
	return r;
}

void elf_query_forget(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(cache); i++)
		elf_answer_free(TAKE(cache[i].answer));
	cached_bytes = 0;
}

bool elf_query_has_cache(void)
{
	return cached_bytes;
}
