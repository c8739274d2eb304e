/*
 * A saved stream, from its start to its end. A line that is not a record is reported and skipped.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "ctl/input/input.h"
#include "ctl/view/format.h"

#define PROGRESS_AFTER_NS NS_PER_S
#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)

struct file_input {
	struct input input;
	int fd;
	bool failed;
	uint64_t done, total;     /* in bytes; total is 0 for a pipe */
	uint64_t progress_due_ns; /* UINT64_MAX if the terminal has no free line for it */
};

static void show_progress(struct file_input *self)
{
	if (clock_mono_ns() < self->progress_due_ns)
		return;
	self->progress_due_ns = clock_mono_ns() + PROGRESS_PERIOD_NS;
	fprintf(stderr, "\r\033[Kread %s", format_bytes(self->done).text);
	if (self->total)
		fprintf(stderr, " of %s (%" PRIu64 "%%)", format_bytes(self->total).text,
			self->done * 100 / self->total);
	fflush(stderr);
	self->input.progress_shown = true;
}

/* Recognises a file of another kind by its first bytes. One message then explains every line. */
static const char *recognise(const char *start, size_t size)
{
	static const char compressed[] = "is compressed; unpack it into a pipe, and give - as FILE";
	static const char wide[] = "is UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'";
	static const struct {
		const char *magic, *fault;
	} kinds[] = {
		{ "\x1f\x8b", compressed },
		{ "\x28\xb5\x2f\xfd", compressed },
		{ "\xfd\x37zXZ", compressed },
		{ "\xff\xfe", wide },
		{ "\xfe\xff", wide },
		{ "-- tracepointd ", "is in the form for people; save with --json, not --text" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (size >= strlen(kinds[i].magic) &&
		    memcmp(start, kinds[i].magic, strlen(kinds[i].magic)) == 0)
			return kinds[i].fault;
	return NULL;
}

static enum tpd_state file_read(struct input *input, const struct tpd_record **ret)
{
	enum tpd_state state;

	if (((struct file_input *)input)->failed)
		return TPD_ERROR;
	while ((state = tpd_parser_read(input->parser, ret)) == TPD_ERROR)
		input_complain(input, "%s", tpd_parser_error(input->parser));
	if (state == TPD_END)
		input_erase_progress(input);
	return state;
}

/* The file may be a pipe, so the read that can block is made here, after the sink was flushed. */
static void file_wait(struct input *input, uint64_t deadline_ns)
{
	static char piece[128 * 1024];
	struct file_input *self = (struct file_input *)input;
	ssize_t size = read(self->fd, piece, sizeof(piece));
	const char *fault = self->done || size < 0 ? NULL : recognise(piece, size);

	if (size < 0)
		self->failed = fail("cannot read %s: %m", input->name);
	else if (fault)
		self->failed = fail("%s %s", input->name, fault);
	else if (size == 0)
		tpd_parser_finish(input->parser);
	else if (tpd_parser_feed(input->parser, piece, size) < 0)
		must(NULL);
	self->done += MAX(size, 0);
	show_progress(self);
}

static int file_close(struct input *input)
{
	input_erase_progress(input);
	tpd_parser_close(input->parser);
	close(((struct file_input *)input)->fd);
	return 0;
}

struct input *input_open_file(const char *path, bool prints)
{
	bool is_stdin = strcmp(path, "-") == 0;
	bool free_line = isatty(STDERR_FILENO) && !(prints && isatty(STDOUT_FILENO));
	const char *name = is_stdin ? "standard input" : path;
	int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat info;

	if (fd < 0) {
		notify("cannot open %s: %m", name);
		return NULL;
	}

	struct input input = { file_read, file_wait, file_close, .name = name,
			       .parser = must(tpd_parser_open()) };

	return NEW(struct file_input, input, fd,
		   .total = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? info.st_size : 0,
		   .progress_due_ns = free_line ? clock_mono_ns() + PROGRESS_AFTER_NS : UINT64_MAX);
}
