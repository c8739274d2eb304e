/* All that a parser says about a stream, as text, so that two readings can be compared. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <tracepointd.h>

struct transcript {
	struct tpd_parser *parser;
	FILE *out;
	char *text;
	size_t length;
};

static inline void transcript_open(struct transcript *self)
{
	self->parser = tpd_parser_open();
	self->out = open_memstream(&self->text, &self->length);
	if (!self->parser || !self->out)
		abort();
}

static inline enum tpd_state transcript_drain(struct transcript *self)
{
	for (const struct tpd_record *r;;) {
		enum tpd_state state = tpd_parser_read(self->parser, &r);

		if (state == TPD_ERROR)
			fprintf(self->out, "error: %s\n", tpd_parser_error(self->parser));
		else if (state == TPD_OK)
			fprintf(self->out,
				"line %" PRIu64 " at %" PRIu64
				": type %d check %d %s/%s/%s %" PRIu64 "+%" PRIu64 " %s\n",
				r->line, r->offset, r->type, r->check, r->host, r->run, r->sub,
				r->seq, r->count, r->json);
		else
			return state;
	}
}

static inline void transcript_feed(struct transcript *self, const void *data, size_t size)
{
	if (tpd_parser_feed(self->parser, data, size) < 0 ||
	    transcript_drain(self) != TPD_NEED_DATA)
		abort();
}

static inline void transcript_add_ledger(const struct tpd_ledger *l, void *out)
{
	if (l->next_seq - l->first_seq != l->delivered + l->lost + l->missing + l->withheld)
		abort();
	fprintf(out,
		"ledger %s/%s/%s %" PRIu64 "..%" PRIu64 ": delivered %" PRIu64 " lost %" PRIu64
		" missing %" PRIu64 " repeated %" PRIu64 "\n",
		l->host, l->run, l->sub, l->first_seq, l->next_seq, l->delivered, l->lost,
		l->missing, l->repeated);
}

/* Ends the input. The caller frees the result. */
static inline char *transcript_close(struct transcript *self)
{
	tpd_parser_finish(self->parser);
	if (transcript_drain(self) != TPD_END)
		abort();
	tpd_parser_ledgers(self->parser, transcript_add_ledger, self->out);
	tpd_parser_close(self->parser);
	fclose(self->out);
	return self->text;
}

/* Reads a stream in pieces of one size. */
static inline char *transcript_of(const char *data, size_t size, size_t piece)
{
	struct transcript self;

	transcript_open(&self);
	for (size_t at = 0; at < size; at += piece)
		transcript_feed(&self, data + at, piece < size - at ? piece : size - at);
	return transcript_close(&self);
}
