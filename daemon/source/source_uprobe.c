/*
 * Functions and USDT markers in programs and libraries. The kernel binds a uprobe to an inode, and
 * an upgrade puts a new inode at the path while processes go on running the old one. So a source
 * keeps its sites in the last few files that its path has led to.
 */
#include <fcntl.h>
#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/table.h"
#include "base/text.h"
#include "common/span.h"
#include "source/elf_query.h"
#include "source/uprobe_sites.h"

#define GLOB_MATCHES_MAX 256
#define FILES_MAX 4

/* A source's state. The first is the one at the path. */
struct probed_files {
	struct program_file items[FILES_MAX];
	size_t count;
};

/* A uretprobe replaces the return address, which these keep, use or do not have. */
#define NO_RETURN_PROBE                                                                            \
	"@(_start|_dl_runtime_resolve*|__restore_rt|*(_)?(sig)setjmp|?(__)@(get|swap)context|"     \
	"?(__|__libc_)vfork|dl?(m)open|dl?(v)sym)?([@]*)"

static bool claims(const char *pattern)
{
	return uprobe_name_prefix(pattern);
}

static int check_return(const struct uprobe_name *name, const struct elf_answer *answer,
			const char *function, struct error *err)
{
	if (name->is_return && answer->is_go)
		return error_set(err, EINVAL,
				 "%s is a Go program, and a probe on a return would crash it when "
				 "Go moves a stack; probe only the entry",
				 name->file);
	if (name->is_return && fnmatch(NO_RETURN_PROBE, function, FNM_EXTMATCH) == 0)
		return error_set(err, ENXIO,
				 "%s depends on its return address, so a probe on its return would "
				 "break the program; probe only the entry",
				 function);
	return 0;
}

static int ask(const struct uprobe_name *name, const struct program_file *file, bool is_name,
	       const struct elf_answer **ret, struct error *err)
{
	struct elf_query query = { file, name->is_marker, name->target, is_name };
	int r = elf_query_run(&query, ret, err);

	return r < 0 ? error_prefix(err, r, "%s: ", name->file) : 0;
}

static int match(const struct source_request *request, const char *pattern, struct strv *names,
		 struct error *err)
{
	CLEANUP(program_file_close) struct program_file file = { .fd = -1 };
	const struct elf_answer *answer;
	CLEANUP(text_clear) struct text full = { 0 };
	size_t count_before = names->count;
	struct uprobe_name name;
	int r;

	if ((r = uprobe_name_parse(pattern, &name, err)) < 0)
		return r;
	/* `list` would take -ENOENT for an empty list, and hide the mistake in the path. */
	if ((r = program_file_find(request->root_fd, name.file, &file, err)) < 0)
		return r == -ENOENT && !request->spec ? -EINVAL : r;
	if ((r = ask(&name, &file, false, &answer, err)) < 0)
		return r;
	name.is_return |= !name.is_marker && request->spec && spec_until_return(request->spec);
	for (const struct elf_site *site = answer->sites; site < answer->sites + answer->count;
	     site++) {
		if ((site > answer->sites && strcmp(site->name, site[-1].name) == 0) ||
		    (r = check_return(&name, answer, site->name, err)) < 0)
			continue;
		text_reset(&full);
		text_printf(&full, "%s%s:%s", name.prefix, name.file, site->name);
		if (full.failed || strv_add(names, full.data) < 0)
			return error_no_memory(err);
	}

	size_t count = names->count - count_before;

	if (request->spec && count > GLOB_MATCHES_MAX)
		return error_set(
			err, E2BIG, "'%s' matches %zu %s, more than the limit of %d; narrow it",
			pattern, count, name.is_marker ? "markers" : "functions", GLOB_MATCHES_MAX);
	return count ? 0 : r;
}

static int add_sites(const struct uprobe_name *name, const struct program_file *file,
		     struct uprobe_sites *sites, struct error *err)
{
	const struct elf_answer *answer;
	const struct elf_site *found;
	size_t count;
	int r;

	if ((r = ask(name, file, true, &answer, err)) < 0 ||
	    (r = check_return(name, answer, name->target, err)) < 0)
		return r;
	if (!(found = elf_answer_find(answer, name->target, &count)))
		return error_set(err, ENOENT, "%s no longer has '%s'", name->file, name->target);
	return uprobe_sites_add(sites, file->fd, found, count, err);
}

/* On another device, the old file belongs to a root or a mount that must be free to go away. */
static bool is_worth_keeping(const struct program_file *old, const struct program_file *current)
{
	return old->identity.device == current->identity.device &&
	       old->identity.inode != current->identity.inode && !program_file_is_overwritten(old);
}

static void add_old_files(const struct source_request *request, const struct uprobe_name *name,
			  struct probed_files *files, struct uprobe_sites *sites)
{
	const struct probed_files *before = request->before ? request->before->state : NULL;

	for (size_t i = 0; before && i < before->count && files->count < FILES_MAX; i++) {
		struct program_file old = before->items[i];

		if (!is_worth_keeping(&old, files->items) ||
		    (old.fd = fcntl(old.fd, F_DUPFD_CLOEXEC, 0)) < 0)
			continue;
		if (add_sites(name, &old, sites, NULL) == 0)
			files->items[files->count++] = old;
		else
			program_file_close(&old);
	}
}

static bool is_overwritten(const struct event_source *source)
{
	const struct probed_files *files = source->state;

	for (size_t i = 0; i < files->count; i++)
		if (program_file_is_overwritten(&files->items[i]))
			return true;
	return false;
}

static void free_files(void *state)
{
	struct probed_files *files = state;

	for (size_t i = 0; i < files->count; i++)
		program_file_close(&files->items[i]);
	free(files);
}

static int acquire(const struct source_request *request, const char *event,
		   struct event_source *source, struct error *err)
{
	CLEANUP(uprobe_sites_clear) struct uprobe_sites sites = { 0 };
	struct probed_files *files = malloc(sizeof(*files));
	struct uprobe_name name;
	int r;

	if (!files)
		return error_no_memory(err);
	*files = (struct probed_files){ { { .fd = -1 } }, 1 };
	source->state = files;
	source->free_state = free_files;
	source->is_overwritten = is_overwritten;
	if ((r = uprobe_name_parse(event, &name, err)) < 0 ||
	    (r = program_file_find(request->root_fd, name.file, files->items, err)) < 0 ||
	    (r = add_sites(&name, files->items, &sites, err)) < 0)
		return r;
	add_old_files(request, &name, files, &sites);
	if (request->spec)
		program_file_watch(files->items, request->catalog->inotify_fd);
	if (request->spec && !request->before && name.is_return &&
	    (strstr(name.target, "::") || starts_with(name.target, "_Z")))
		log_about(
			LOG_WARNING, request->spec->name,
			"%s: the program aborts if an exception passes through %s while its return "
			"is probed",
			request->spec->name, name.target);
	return uprobe_sites_acquire(&sites, request, event, &name, source, err);
}

static int name_return(const char *event, struct strv *names, struct error *err)
{
	CLEANUP(text_clear) struct text name = { 0 };

	if (strcmp(uprobe_name_prefix(event), UPROBE_PREFIX) != 0)
		return error_set(err, ENOENT, "%s is not the entry of a function", event);
	text_printf(&name, URETPROBE_PREFIX "%s", event + strlen(UPROBE_PREFIX));
	return name.failed || strv_add(names, name.data) < 0 ? error_no_memory(err) : 0;
}

static uint64_t stamp(const struct source_request *request, const char *pattern)
{
	CLEANUP(program_file_close) struct program_file file = { .fd = -1 };
	struct uprobe_name name;

	if (uprobe_name_parse(pattern, &name, NULL) < 0 ||
	    program_file_find(request->root_fd, name.file, &file, NULL) < 0)
		return 0;
	return table_hash(&file.identity, sizeof(file.identity)) | 1;
}

const struct source_kind source_uprobe = {
	claims, source_check_hit_keys, match, acquire, name_return, .stamp = stamp,
};
