/* The push parser: lines, then records, then the ledger. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ledger.h"
#include "lines.h"

struct tpd_parser {
	struct lines lines;
	struct ledger ledger;
	struct record record;
	char error[160];
};

struct tpd_parser *tpd_parser_open(void)
{
	return calloc(1, sizeof(struct tpd_parser));
}

int tpd_parser_feed(struct tpd_parser *parser, const void *data, size_t size)
{
	if (parser->lines.finished)
		return -EINVAL;
	if (size == 0)
		return 0;

	char *room = lines_reserve(&parser->lines, size);

	if (!room)
		return -ENOMEM;
	memcpy(room, data, size);
	parser->lines.end += size;
	return 0;
}

void tpd_parser_finish(struct tpd_parser *parser)
{
	parser->lines.finished = true;
}

static enum tpd_state reject(struct tpd_parser *parser, const char *why)
{
	const struct tpd_record *record = &parser->record.view;

	snprintf(parser->error, sizeof(parser->error), "line %" PRIu64 " (byte %" PRIu64 "): %s",
		 record->line, record->offset, why);
	return TPD_ERROR;
}

enum tpd_state tpd_parser_read(struct tpd_parser *parser, const struct tpd_record **ret)
{
	enum tpd_state state = lines_next(&parser->lines, &parser->record.view);

	if (state == TPD_ERROR)
		return reject(parser, "longer than the limit of 64 MiB");
	if (state != TPD_OK)
		return state;

	const char *fault = record_decode(&parser->record, false);

	if (fault && parser->lines.unterminated && parser->record.view.json[0] == '{')
		fault = "the stream is cut in the middle of this record";
	if (fault)
		return reject(parser, fault);

	int r = ledger_add_record(&parser->ledger, &parser->record);

	if (r < 0)
		return reject(parser, r == -E2BIG ? "more than the limit of 131,072 ledgers"
						  : "out of memory");
	*ret = &parser->record.view;
	return TPD_OK;
}

const char *tpd_parser_error(const struct tpd_parser *parser)
{
	return parser->error;
}

void tpd_parser_ledgers(const struct tpd_parser *parser, tpd_ledger_fn *visit, void *userdata)
{
	ledger_visit(&parser->ledger, NULL, visit, userdata);
}

void tpd_parser_close(struct tpd_parser *parser)
{
	if (!parser)
		return;
	lines_clear(&parser->lines);
	ledger_clear(&parser->ledger);
	free(parser);
}
