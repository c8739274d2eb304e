#include "ctl/input/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/base/output.h"
#include "ctl/base/units.h"

#define PROBLEMS_SHOWN 20
#define PROGRESS_AFTER_NS NS_PER_S
#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)

struct progress {
	uint64_t due_ns; /* UINT64_MAX where there is no place for it */
	uint64_t done, total;
};

static bool progress_shown;

static void progress_erase(void)
{
	if (progress_shown) {
		fputs("\r\033[K", stderr);
		fflush(stderr);
	}
	progress_shown = false;
}

static struct progress progress_start(const struct saved *saved, int fd)
{
	bool free_line = isatty(STDERR_FILENO) && !(saved->prints && isatty(STDOUT_FILENO));
	struct stat info;

	return (struct progress){
		.due_ns = free_line ? clock_mono_ns() + PROGRESS_AFTER_NS : UINT64_MAX,
		.total = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? info.st_size : 0,
	};
}

static void progress_add(struct progress *progress, size_t size)
{
	progress->done += size;
	if (clock_mono_ns() < progress->due_ns)
		return;
	progress->due_ns = clock_mono_ns() + PROGRESS_PERIOD_NS;
	fprintf(stderr, "\r\033[Kread %s", format_bytes(progress->done).text);
	if (progress->total)
		fprintf(stderr, " of %s (%" PRIu64 "%%)", format_bytes(progress->total).text,
			progress->done * 100 / progress->total);
	fflush(stderr);
	progress_shown = true;
}

static const char *display_name(const struct saved *saved)
{
	return strcmp(saved->path, "-") == 0 ? "standard input" : saved->path;
}

void saved_complain(struct saved *saved, const char *problem)
{
	if (++saved->problems > PROBLEMS_SHOWN + 1)
		return;
	progress_erase();
	notify("%s: %s", display_name(saved),
	       saved->problems > PROBLEMS_SHOWN ? "further problems are not listed" : problem);
}

/* Says what is wrong with a file that starts like this, where one cause explains every line. */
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

static int pump(struct saved *saved, int fd, struct tpd_parser *parser)
{
	static char piece[128 * 1024];
	struct progress progress = progress_start(saved, fd);
	const struct tpd_record *record;
	enum tpd_state state;

	while ((state = tpd_parser_read(parser, &record)) != TPD_END && !output_broken()) {
		if (state == TPD_OK)
			saved->take(record, saved->userdata);
		if (state == TPD_ERROR)
			saved_complain(saved, tpd_parser_error(parser));
		if (state != TPD_NEED_DATA)
			continue;

		/* The input may be a live stream, whose records should not wait for the next. */
		fflush(stdout);

		ssize_t size = read(fd, piece, sizeof(piece));

		if (size < 0)
			return fail("cannot read %s: %m", display_name(saved));

		const char *fault = progress.done ? NULL : recognise(piece, size);

		if (fault)
			return fail("%s %s", display_name(saved), fault);
		if (size == 0)
			tpd_parser_finish(parser);
		else if (tpd_parser_feed(parser, piece, size) < 0)
			return fail("out of memory");
		progress_add(&progress, size);
	}
	return 0;
}

int saved_read(struct saved *saved)
{
	int fd = strcmp(saved->path, "-") == 0 ? dup(STDIN_FILENO)
					       : open(saved->path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail("cannot open %s: %m", display_name(saved));

	struct tpd_parser *parser = must(tpd_parser_open());
	int status = pump(saved, fd, parser);

	progress_erase();
	if (saved->take_ledger)
		tpd_parser_ledgers(parser, saved->take_ledger, saved->userdata);
	tpd_parser_close(parser);
	close(fd);
	return status;
}
