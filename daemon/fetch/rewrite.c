/* Finishes a copy of a probe's record, so that its fields can be read like any others. */
#include "fetch/path.h"
#include "format/bits.h"

/* A string's place is a 16-bit number. */
#define RECORD_BYTES_MAX 65535
/* The kernel measures a string up to this length, with its NUL. */
#define STRING_BYTES_MAX 4096

struct copy {
	const struct fetch_plan *plan;
	char *data;
	size_t size;
};

struct place {
	size_t offset, length;
};

static struct place get_place(const struct copy *copy, int argument)
{
	uint32_t word = bits_load(copy->data + copy->plan->arguments[argument].field->offset, 4);

	return (struct place){ word & 0xffff, word >> 16 };
}

static void set_place(const struct copy *copy, int argument, struct place place)
{
	bits_store(copy->data + copy->plan->arguments[argument].field->offset, 4,
		   place.length ? place.length << 16 | place.offset : 0);
}

/* Returns whether the spare bytes show that each string without bytes is an empty one. */
static bool has_only_empty_strings(const struct copy *copy)
{
	const struct fetch_plan *plan = copy->plan;
	size_t spare = plan->spare ? get_place(copy, plan->spare).length : 0, count = 0;

	for (int i = 0; spare && i < plan->comm; i++)
		count += plan->arguments[i].is_string && !get_place(copy, i).length;
	return spare && count == spare;
}

/*
 * The kernel measures all strings, and then copies them one after another. If it cannot read one,
 * it gives that no bytes or, if an earlier pointer failed, the bytes of those that follow. If one
 * has grown in between, it takes the room of those that follow, and may itself be cut.
 */
static void check_strings(const struct copy *copy)
{
	const struct fetch_plan *plan = copy->plan;
	size_t next = copy->size;
	bool is_last = true, has_empty = has_only_empty_strings(copy);
	struct place empty = { 0 };

	if (plan->spare)
		set_place(copy, plan->spare, empty);
	for (int i = plan->comm; i >= 0; i--) {
		if (!plan->arguments[i].is_string)
			continue;
		struct place place = get_place(copy, i);

		if (!place.length || place.offset < plan->fixed_size ||
		    place.offset + place.length > next) {
			set_place(copy, i, place.length ? (struct place){ 0 } : empty);
			continue;
		}
		if (i == plan->comm && has_empty)
			empty = (struct place){ place.offset + place.length - 1, 1 };
		next = place.offset;
		if ((is_last && i != plan->comm) || place.length > STRING_BYTES_MAX) {
			place.length = MIN(place.length - 1, STRING_BYTES_MAX);
			set_place(copy, i, place);
		}
		is_last = false;
	}
}

static void finish_path(struct copy *copy, const struct output *output, uint64_t time_ns)
{
	char *out = copy->data + copy->size;
	enum path_result result = PATH_NONE;
	struct place place = { copy->size, 0 };

	if (copy->size + PATH_BYTES_MAX <= RECORD_BYTES_MAX)
		result = path_assemble(copy->plan, &output->path, copy->data, copy->size, time_ns,
				       out);
	if (result != PATH_NONE)
		place.length = strlen(out) + (result == PATH_WHOLE);
	set_place(copy, output->argument, place);
	copy->size += place.length;
}

/* An array that is full has no NUL, and the kernel has read past its end. */
static void finish_array(const struct copy *copy, const struct output *output)
{
	struct place place = get_place(copy, output->argument);

	if (place.length <= output->length_max)
		return;
	copy->data[place.offset + output->length_max] = '\0';
	set_place(copy, output->argument, (struct place){ place.offset, output->length_max + 1 });
}

static void finish_number(const struct copy *copy, const struct output *output)
{
	const struct field *field = copy->plan->arguments[output->argument].field;
	uint64_t value = bits_load(copy->data + field->offset, field->size);
	uint64_t sign = output->signed_bits ? UINT64_C(1) << (output->signed_bits - 1) : 0;

	bits_store(copy->data + field->offset, field->size,
		   output->is_swapped ? bits_swap(value, field->size) : (value ^ sign) - sign);
}

static bool passes(const struct copy *copy, const struct sample *sample)
{
	struct place place = get_place(copy, copy->plan->comm);
	char comm[16] = "";

	memcpy(comm, copy->data + place.offset, MIN(place.length, sizeof(comm) - 1));
	return predicate_test(copy->plan->predicate, copy->data, copy->size,
			      &(struct predicate_task){ place.length ? comm : NULL, sample->cpu });
}

bool fetch_plan_rewrite(const struct fetch_plan *plan, struct sample *sample)
{
	static char buffer[RECORD_BYTES_MAX];
	struct copy copy = { plan, buffer, sample->raw_size };

	/* Whoever reads the fields of such a record finds it too short, and reports it as lost. */
	if (copy.size < plan->fixed_size || copy.size > sizeof(buffer))
		return true;
	memcpy(buffer, sample->raw, copy.size);
	check_strings(&copy);
	for (size_t i = 0; i < plan->output_count; i++) {
		const struct output *output = &plan->outputs[i];

		if (output->path.levels)
			finish_path(&copy, output, sample->time_ns);
		else if (output->length_max)
			finish_array(&copy, output);
		else if (output->is_swapped || output->signed_bits)
			finish_number(&copy, output);
	}
	sample->raw = buffer;
	sample->raw_size = copy.size;
	return !plan->predicate || passes(&copy, sample);
}
