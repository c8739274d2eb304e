#include "format/event_format.h"

#include <stdlib.h>

#include "base/suggest.h"
#include "common/span.h"

void field_clear(struct field *field)
{
	free(field->name);
	free(field->c_type);
	value_names_clear(&field->names);
}

void event_format_free(struct event_format *format)
{
	if (!format)
		return;
	for (size_t i = 0; i < format->field_count; i++)
		field_clear(&format->fields[i]);
	free(format->fields);
	free(format->name);
	free(format);
}

int event_format_reserve(struct event_format *format, size_t more)
{
	struct field *old = format->fields;
	struct field *fields = calloc(format->field_count + more + 1, sizeof(*fields));

	if (!fields)
		return -ENOMEM;
	for (size_t i = 0; i < format->field_count; i++) {
		fields[i] = old[i];
		fields[i].copy = old[i].copy ? fields + (old[i].copy - old) : NULL;
		fields[i].string = old[i].string ? fields + (old[i].string - old) : NULL;
	}
	if (format->common_flags)
		format->common_flags = fields + (format->common_flags - old);
	format->fields = fields;
	free(old);
	return 0;
}

const struct field *event_format_field(const struct event_format *format, const char *name,
				       struct error *err)
{
	for (size_t i = 0; i < format->field_count; i++)
		if (strcmp(format->fields[i].name, name) == 0 ||
		    (format->fields[i].alias && strcmp(format->fields[i].alias, name) == 0))
			return &format->fields[i];
	if (!err)
		return NULL;

	struct suggestion near = { .wanted = name };

	for (size_t i = 0; i < format->field_count; i++)
		suggest_offer(&near, format->fields[i].name);
	error_set(err, ENOENT, "%s has no field '%s'%s", format->name, name, suggest_hint(&near));
	return NULL;
}

bool field_is_internal(const struct field *field)
{
	return starts_with(field->name, "common_") || starts_with(field->name, "__");
}

bool field_read_integer(const struct field *field, const void *raw, size_t size, uint64_t *ret)
{
	if (field->offset + field->size > size || !bits_is_width(field->size))
		return false;
	*ret = bits_cut(bits_load((const char *)raw + field->offset, field->size), field->width,
			field->is_signed);
	if (UNLIKELY(field->all_ones_is_zero) && *ret == bits_mask(field->width))
		*ret = 0;
	return true;
}

bool field_read_bytes(const struct field *field, const void *raw, size_t size, const void **ret,
		      size_t *ret_size)
{
	size_t start = field->offset, length = field->size;

	if (start + length > size)
		return false;
	if (field->storage == STORED_TAIL) {
		length = size - start;
	} else if (field->storage != STORED_FIXED) {
		uint32_t descriptor = bits_load((const char *)raw + start, 4);

		start = (descriptor & 0xffff) + (field->storage == STORED_REL_LOC ? start + 4 : 0);
		length = descriptor >> 16;
		if (start + length > size)
			return false;
	}
	*ret = (const char *)raw + start;
	*ret_size =
		field->type == FIELD_STRING && !field->is_buffer ? strnlen(*ret, length) : length;
	return true;
}

bool field_is_cut(const struct field *field, const void *raw, size_t size)
{
	const void *bytes;
	size_t length;

	return field->state_offset && field->type == FIELD_STRING &&
	       field_read_bytes(field, raw, size, &bytes, &length) && length &&
	       length == bits_load((const char *)raw + field->offset, 4) >> 16;
}

bool field_points_to_string(const struct field *field)
{
	return field->type == FIELD_POINTER &&
	       (strcmp(field->c_type, "char *") == 0 || strcmp(field->c_type, "const char *") == 0);
}
