#include "ctl/input/cursor_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "ctl/base/value.h"
#include "ctl/base/wait.h"

#define CURSOR_BYTES_MAX (1 << 20)
/* A signal cannot cut short a write within one page. */
#define OVERWRITE_BYTES_MAX 4096
/* A save waits for the disk. The period limits that cost, and how much a crash repeats. */
#define SAVE_PERIOD_NS (500 * NS_PER_MS)

int cursor_file_load(struct cursor_file *file)
{
	struct stat info;

	if (!file->path)
		return 0;
	/* A save renames over the path, which would destroy a device such as /dev/null. */
	if (stat(file->path, &info) == 0 && !S_ISREG(info.st_mode))
		return fail("the cursor %s is not a regular file", file->path);
	CLEANUP(freep) char *copy = must(strdup(file->path));

	/* Refuse a wrong path now. A save that fails later is only retried. */
	if (access(dirname(copy), W_OK) < 0)
		return fail("cannot write the cursor %s: %m", file->path);
	if (!read_text_file(file->path, CURSOR_BYTES_MAX, &file->text))
		return errno == ENOENT ? 0 : fail("cannot read the cursor %s: %m", file->path);

	if (!trim_spaces(file->text)[0])
		return cursor_file_close(file);

	/* The next save would destroy any text after the cursor, so refuse such a file. */
	size_t length = strlen(file->text);
	json_tokener *tokener = must(json_tokener_new());
	OWNED *tree = json_tokener_parse_ex(tokener, file->text, length);
	bool whole = tree && json_tokener_get_parse_end(tokener) == length;

	json_tokener_free(tokener);
	return whole ? 0 : cursor_file_reject(file, false);
}

/* Returns 0 or an errno. */
static int replace(const struct cursor_file *file)
{
	CLEANUP(freep) char *draft = xasprintf("%s.new", file->path);

	unlink(draft);

	int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	bool saved = fd >= 0 && dprintf(fd, "%s\n", file->text) > 0 && fsync(fd) == 0 &&
		     rename(draft, file->path) == 0;
	int code = saved ? 0 : errno;

	if (fd >= 0)
		close(fd);
	if (!saved)
		unlink(draft);
	return code;
}

/*
 * A full disk has no room for a new file, but the old one still has its block. Spaces pad the
 * cursor to the old length, so that one write replaces all of it.
 */
static bool overwrite(const struct cursor_file *file)
{
	int fd = open(file->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd < 0)
		return false;

	off_t old_size = lseek(fd, 0, SEEK_END);
	char line[OVERWRITE_BYTES_MAX + sizeof("\n")];
	int size = snprintf(line, sizeof(line), "%-*s\n",
			    (int)MIN(MAX(old_size - 1, 0), OVERWRITE_BYTES_MAX), file->text);
	bool saved = old_size > 0 && size <= OVERWRITE_BYTES_MAX &&
		     (size <= old_size || fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) == 0) &&
		     pwrite(fd, line, size, 0) == size && fsync(fd) == 0;

	close(fd);
	return saved;
}

static void save(struct cursor_file *file)
{
	int code = replace(file);

	if ((code == ENOSPC || code == EDQUOT) && overwrite(file))
		code = 0;
	if (code && code != file->save_errno)
		notify("cannot write the cursor %s: %s; until it is saved, a restart repeats "
		       "records",
		       file->path, strerror(code));
	else if (!code && file->save_errno)
		notify("the cursor %s is saved again", file->path);
	file->save_errno = code;
	file->unsaved = code;
	file->saved_ns = clock_mono_ns();
}

void cursor_file_advance(struct cursor_file *file, const char *cursor)
{
	if (!file->path)
		return;
	if (cursor && (!file->text || strcmp(file->text, cursor) != 0)) {
		free(file->text);
		file->text = must(strdup(cursor));
		file->unsaved = true;
	}
	if (file->unsaved && clock_mono_ns() >= cursor_file_due_ns(file))
		save(file);
}

uint64_t cursor_file_due_ns(const struct cursor_file *file)
{
	if (!file->unsaved)
		return WAIT_FOREVER;
	return file->saved_ns ? file->saved_ns + SAVE_PERIOD_NS : 0;
}

int cursor_file_close(struct cursor_file *file)
{
	if (file->path && file->unsaved)
		save(file);
	free(file->text);
	file->text = NULL;
	return file->unsaved ? EXIT_FAILURE : 0;
}

int cursor_file_reject(const struct cursor_file *file, bool later_version)
{
	if (!file->path)
		return fail(
			"the history's cursor is damaged; move its file away to start a new one");
	if (later_version)
		return fail("%s was written by a later version of tracepointctl", file->path);
	return fail("%s is not a cursor for this input; name another file, or remove it to start "
		    "afresh",
		    file->path);
}
