/* A record has the kernel's fixed part, then a slot for each field, and then the strings. */
#include "source/derived.h"

#include "base/cleanup.h"
#include "source/hook_probe.h"

static char record[UINT16_MAX];
static size_t record_bytes;

int derived_check(const struct spec *spec, struct error *err)
{
	if (spec->sample_every > 1)
		return spec_refuse(spec, "sample_every",
				   "does not apply to a watch or a TCP session, since the kernel "
				   "would count hits that are no events; use max_rate",
				   err);
	return source_check_hit_keys(spec, err);
}

static int compile_filter(struct event_source *source, const char *text, char **ret,
			  struct error *err)
{
	struct derived *derived = source->state;
	int r;

	predicate_free(TAKE(derived->predicate));
	if ((r = predicate_new(source->format, text, &derived->predicate, err)) < 0)
		return r;
	return (*ret = strdup(source->kernel_filter)) ? 0 : error_no_memory(err);
}

/* The place of a string says whether it is null. Any other field is followed by a word for that. */
static int add_field(struct derived *derived, struct event_format *format,
		     const struct derived_field *from)
{
	bool is_string = from->type == FIELD_STRING;
	uint32_t size = is_string ? sizeof(uint32_t) : from->size;
	struct field *field = &format->fields[format->field_count++];

	*field = (struct field){
		.name = strdup(from->name),
		.c_type = strdup(from->c_type),
		.type = from->type,
		.is_signed = from->names,
		.kernel_signed = from->names,
		.storage = is_string ? STORED_DATA_LOC : STORED_FIXED,
		.offset = derived->fixed_bytes,
		.size = size,
		.width = is_string ? 1 : MIN(size, sizeof(uint64_t)),
		.address = size == 16 ? ADDRESS_IPV6 : ADDRESS_IPV4,
		.state_offset = derived->fixed_bytes + (is_string ? 0 : size),
		.is_path = from->is_path,
		.is_unique = from->is_unique,
	};
	derived->fixed_bytes = field->state_offset + sizeof(uint32_t);
	if (!field->name || !field->c_type ||
	    (from->names && value_names_copy(&field->names, from->names) < 0))
		return -ENOMEM;
	field->names.either_sign = field->names.kind == NAMES_ERRNO;
	return 0;
}

int derived_init(struct event_source *source, const struct derived_field *fields, size_t count,
		 struct error *err)
{
	struct event_format *format = source->format;
	struct derived *derived = source->state;

	if (event_format_reserve(format, count) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < format->field_count; i++)
		derived->kernel_bytes = MAX(derived->kernel_bytes,
					    format->fields[i].offset + format->fields[i].size);
	derived->fixed_bytes = derived->kernel_bytes;
	derived->fields = format->fields + format->field_count;
	derived->comm = hook_probe_field(source, "comm");
	for (size_t i = 0; i < count; i++)
		if (add_field(derived, format, &fields[i]) < 0)
			return error_no_memory(err);
	source->compile_filter = compile_filter;
	source->traits &= ~SOURCE_CAN_COUNT;
	return 0;
}

void derived_clear(struct derived *derived)
{
	predicate_free(derived->predicate);
}

void derived_begin(const struct derived *derived, const struct sample *sample)
{
	record_bytes = derived->fixed_bytes;
	memset(record, 0, record_bytes);
	memcpy(record, sample->raw, MIN(sample->raw_size, derived->kernel_bytes));
}

void derived_set_number(const struct derived *derived, size_t index, uint64_t value)
{
	const struct field *field = &derived->fields[index];

	bits_store(record + field->offset, field->size, value);
	bits_store(record + field->state_offset, sizeof(uint32_t), true);
}

void derived_set_address(const struct derived *derived, size_t index, const void *bytes)
{
	const struct field *field = &derived->fields[index];

	memcpy(record + field->offset, bytes, field->size);
	bits_store(record + field->state_offset, sizeof(uint32_t), true);
}

/* A string that is cut has no NUL, as in any probe. */
void derived_set_string(const struct derived *derived, size_t index, const char *text, bool is_cut)
{
	size_t length = strlen(text) + !is_cut;

	memcpy(record + record_bytes, text, length);
	bits_store(record + derived->fields[index].offset, sizeof(uint32_t),
		   length << 16 | record_bytes);
	record_bytes += length;
}

bool derived_finish(const struct derived *derived, struct sample *sample)
{
	struct span name = hook_probe_string(derived->comm, sample);
	char comm[16] = "";

	memcpy(comm, name.at, MIN(name.length, sizeof(comm) - 1));
	sample->raw = record;
	sample->raw_size = record_bytes;
	return !derived->predicate || predicate_test(derived->predicate, record, record_bytes,
						     &(struct predicate_task){ comm, sample->cpu });
}
