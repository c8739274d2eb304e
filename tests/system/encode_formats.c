/*
 * encode_formats TRACEFS [EVENT...]: for each tracepoint that * or an EVENT selects, prints its
 * name on a line, and then the JSON of some generated records, one a line. test_formats.py judges
 * the output.
 */
#include <stdio.h>

#include "../unit/encode.h"
#include "source/tracefs.h"

#define DYNAMIC_BYTES 40

enum filling {
	ZEROS,
	ONES,
	NOISE,
	NAMES,
	FILLINGS
};

static uint32_t next_random(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005 + 1442695040888963407;
	return state >> 32;
}

/* Gives each dynamic field its own place after the fixed ones, and returns the record's size. */
static size_t generate(const struct event_format *format, enum filling filling, uint8_t *raw)
{
	const struct field *field, *end = format->fields + format->field_count;
	size_t fixed = 0, size;

	for (field = format->fields; field < end; field++)
		fixed = MAX(fixed, field->offset + field->size);
	size = fixed + format->field_count * DYNAMIC_BYTES;
	for (size_t i = 0; i < size; i++)
		raw[i] = filling == ZEROS ? 0 : filling == ONES ? 0xff : next_random();

	for (field = format->fields, size = fixed; field < end; field++) {
		const struct value_names *names = &field->names;

		if (field->storage == STORED_DATA_LOC || field->storage == STORED_REL_LOC) {
			size_t base = field->storage == STORED_REL_LOC ? field->offset + 4 : 0;
			uint32_t descriptor = DYNAMIC_BYTES << 16 | (size - base);

			memcpy(raw + field->offset, &descriptor, sizeof(descriptor));
			size += DYNAMIC_BYTES;
		} else if (filling == NAMES && names->count) {
			memcpy(raw + field->offset,
			       &names->labels[next_random() % names->count].value, field->size);
		}
	}
	return size;
}

static int print_records(struct tracefs *tracefs, const char *name, struct error *err)
{
	static uint8_t raw[256 * KIB];
	struct event_format *format;
	struct field_encoder *field_encoder = NULL;

	int r = tracefs_load(tracefs, name, &format, err);
	if (r < 0)
		return r;
	r = field_encoder_new(&(struct field_encoder_config){ .format = format }, &field_encoder,
			      err);
	printf("\"%s\"\n", name);
	for (enum filling filling = 0; r == 0 && filling < FILLINGS; filling++) {
		size_t size = generate(format, filling, raw);
		char *json = encode_record(field_encoder, raw, size);

		puts(json ? json : "null");
		free(json);
		free(encode_record(field_encoder, raw, next_random() % (size + 1)));
	}
	field_encoder_free(field_encoder);
	event_format_free(format);
	return r;
}

int main(int argc, char **argv)
{
	struct tracefs *tracefs = NULL;
	struct strv names = { 0 };
	struct error err;

	int r = tracefs_open(argv[1], &tracefs, &err);
	if (r == 0)
		r = tracefs_match(tracefs, "*", &names, &err);
	for (int i = 2; r == 0 && i < argc; i++)
		r = tracefs_match(tracefs, argv[i], &names, &err);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		r = print_records(tracefs, names.items[i], &err);
	if (r < 0)
		fprintf(stderr, "%s\n", err.message);
	strv_clear(&names);
	tracefs_free(tracefs);
	return r < 0;
}
