/*
 * For any bytes: splitting changes nothing, every ledger adds up, json-c accepts what the parser
 * accepts, and no record prints a control character.
 */
#include "../unit/transcript.h"
#include "ctl/view/print.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_record(const struct tpd_record *record)
{
	struct json_tokener *tokener = must(json_tokener_new_ex(64));
	OWNED *tree = json_tokener_parse_ex(tokener, record->json, record->length);
	CLEANUP(freep) char *text = NULL;
	char comm[16];
	size_t length;

	json_tokener_free(tokener);
	if (!tree)
		abort();
	tpd_record_string(record, "comm", comm, sizeof(comm));
	tpd_record_int64(record, "fields.args.1", &(int64_t){ 0 });
	/* Naming a user frame would open whatever file the input names. */
	if (value_at(tree, "stack.user") ||
	    (record->type == TPD_SUMMARY && strstr(value_json(tree), "\"user\":[")))
		return;

	FILE *out = must(open_memstream(&text, &length));

	for (unsigned style = 0; style < 4; style++) {
		print_set_style((struct print_style){ style & 1, style & 2, "n" });
		print_record(out, record);
	}
	fclose(out);
	for (size_t i = 0; i < length; i++)
		if ((unsigned char)text[i] < ' ' && text[i] != '\n')
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(freep) char *whole = transcript_of((const char *)data, size, size);
	CLEANUP(freep) char *split = transcript_of((const char *)data, size, 1 + size % 23);
	struct tpd_parser *parser = must(tpd_parser_open());
	const struct tpd_record *record;

	if (strcmp(whole, split) != 0)
		abort();
	tpd_parser_feed(parser, data, size);
	tpd_parser_finish(parser);
	for (enum tpd_state state; (state = tpd_parser_read(parser, &record)) != TPD_END;)
		if (state == TPD_OK)
			check_record(record);
	tpd_parser_close(parser);
	return 0;
}
