#include "resume.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "scan.h"

#define CURSOR_VERSION 1

struct writer {
	FILE *out;
	char *text;
	size_t length;
	const char *separator;
};

static bool writer_open(struct writer *writer)
{
	*writer = (struct writer){ .separator = "" };
	writer->out = open_memstream(&writer->text, &writer->length);
	return writer->out != NULL;
}

static char *writer_finish(struct writer *writer)
{
	bool failed = ferror(writer->out);

	if (fclose(writer->out) == 0 && !failed)
		return writer->text;
	free(writer->text);
	return NULL;
}

static void write_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text; text++) {
		if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
			fprintf(out, "\\u%04x", *text);
		else
			fputc(*text, out);
	}
	fputc('"', out);
}

static void write_item(struct writer *writer, const char *text)
{
	fputs(writer->separator, writer->out);
	writer->separator = ",";
	write_string(writer->out, text);
}

static void write_account(const struct tpd_ledger *account, void *userdata)
{
	struct writer *writer = userdata;

	write_item(writer, account->sub);
	fprintf(writer->out, ":%" PRIu64, account->next_seq);
}

static void write_position(struct writer *writer, const char *run, const struct ledger *ledger)
{
	fputs("\"run\":", writer->out);
	write_string(writer->out, run);
	fputs(",\"seq\":{", writer->out);
	ledger_visit(ledger, run, write_account, writer);
	fputc('}', writer->out);
}

int resume_set_subs(struct resume *resume, const char *const *subs)
{
	struct writer writer;

	free(resume->subs);
	resume->subs = NULL;
	if (!subs || !*subs)
		return 0;
	if (!writer_open(&writer))
		return -ENOMEM;
	fputc('[', writer.out);
	for (; *subs; subs++)
		write_item(&writer, *subs);
	fputc(']', writer.out);
	resume->subs = writer_finish(&writer);
	return resume->subs ? 0 : -ENOMEM;
}

int resume_load_cursor(struct resume *resume, struct ledger *ledger, const char *cursor)
{
	char run[NAME_SIZE], sub[NAME_SIZE];
	uint64_t version, seq;
	struct json_span seqs;

	cursor = scan_skip_space(cursor);
	if (scan_find_uint64(cursor, "version", &version) < 0)
		return -EINVAL;
	if (version != CURSOR_VERSION)
		return -EPROTONOSUPPORT;
	if (scan_find_string(cursor, "run", run, sizeof(run)) <= 0 ||
	    scan_find(cursor, "seq", &seqs) < 0 || *seqs.start != '{')
		return -EINVAL;

	for (struct scan scan = scan_open(seqs.start); scan_next(&scan);) {
		if (scan_string(scan.name, sub, sizeof(sub)) <= 0 ||
		    scan_uint64(scan.value, &seq) < 0)
			return -EINVAL;

		int r = ledger_start(ledger, run, sub, seq);

		if (r < 0)
			return r;
	}
	memcpy(resume->run, run, strlen(run) + 1);
	return 0;
}

char *resume_cursor(const struct resume *resume, const struct ledger *ledger)
{
	struct writer writer;

	if (!resume->run[0] || !writer_open(&writer))
		return NULL;
	fprintf(writer.out, "{\"version\":%d,", CURSOR_VERSION);
	write_position(&writer, resume->run, ledger);
	fputc('}', writer.out);
	return writer_finish(&writer);
}

char *resume_params(const struct resume *resume, const struct ledger *ledger)
{
	struct writer writer;

	if (!writer_open(&writer))
		return NULL;
	fputc('{', writer.out);
	if (resume->subs)
		fprintf(writer.out, "\"subs\":%s,", resume->subs);
	if (resume->run[0]) {
		fputs("\"from\":{", writer.out);
		write_position(&writer, resume->run, ledger);
		fputs("}}", writer.out);
	} else {
		fprintf(writer.out, "\"from\":\"%s\"}", resume->from_oldest ? "oldest" : "now");
	}
	return writer_finish(&writer);
}

char *resume_hello(const char *hello, const char *reply)
{
	struct json_span offered, granted;
	char *text;

	if (scan_find(hello, "subscriptions", &offered) < 0 ||
	    scan_find(reply, "result.subscriptions", &granted) < 0)
		return strdup(hello);
	if (asprintf(&text, "%.*s%.*s%s", (int)(offered.start - hello), hello,
		     (int)(granted.end - granted.start), granted.start, offered.end) < 0)
		return NULL;
	return text;
}
