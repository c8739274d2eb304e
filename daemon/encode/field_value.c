#include "encode/field_value.h"

#include <arpa/inet.h>

#include "base/put.h"
#include "format/bits.h"

/* "[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]:65535", and what put_unsigned() scribbles. */
#define ADDRESS_TEXT_MAX (INET6_ADDRSTRLEN + 8 + PUT_NUMBER_MAX)

void field_value_bound(const struct field *field, const struct field_context *context,
		       struct size_bound *bound)
{
	/* A byte takes at most \u0000 and two hex digits in a string, and "false," in an array. */
	const size_t per_byte = 8;

	bound->fixed += ADDRESS_TEXT_MAX;
	if (field->type != FIELD_STRING && field->type != FIELD_ARRAY)
		return;
	bound->fixed +=
		JSON_EXTRAS_ENTRY_MAX(strlen(context->value_prefix) + strlen(field->name), 0);
	if (field->storage == STORED_FIXED)
		bound->fixed += per_byte * field->size;
	else
		bound->per_byte += per_byte;
}

static char *put_number(char *out, enum field_type type, bool is_signed, uint64_t value)
{
	if (type == FIELD_BOOLEAN)
		return value ? PUT_LITERAL(out, "true") : PUT_LITERAL(out, "false");
	if (type == FIELD_POINTER)
		return PUT_LITERAL(put_hex(PUT_LITERAL(out, "\"0x"), value), "\"");
	return is_signed ? put_signed(out, value) : put_unsigned(out, value);
}

static char *put_array(char *out, const struct field *field, const uint8_t *bytes, size_t size)
{
	*out++ = '[';
	for (size_t i = 0; i + field->width <= size; i += field->width) {
		uint64_t value = bits_load(bytes + i, field->width);

		if (i)
			*out++ = ',';
		out = put_number(out, field->element, field->is_signed,
				 bits_cut(value, field->width, field->is_signed));
	}
	return PUT_LITERAL(out, "]");
}

static char *put_ipv4(char *out, const uint8_t *bytes)
{
	for (int i = 0; i < 4; i++)
		out = PUT_LITERAL(put_unsigned(out, bytes[i]), ".");
	return out - 1;
}

/* RFC 5952. inet_ntop() goes through sprintf(), and alone would cost more than a whole event. */
static char *put_ipv6(char *out, const uint8_t *bytes)
{
	static const uint8_t mapped[12] = { [10] = 0xff, [11] = 0xff };
	size_t gap = 8, gap_length = 1;

	if (memcmp(bytes, mapped, sizeof(mapped)) == 0)
		return put_ipv4(PUT_LITERAL(out, "::ffff:"), bytes + sizeof(mapped));
	for (size_t i = 0, zeros = 0; i < 8; i++) {
		zeros = bytes[2 * i] || bytes[2 * i + 1] ? 0 : zeros + 1;
		if (zeros > gap_length) {
			gap = i + 1 - zeros;
			gap_length = zeros;
		}
	}
	for (size_t i = 0; i < 8; i++) {
		if (i == gap) {
			out = PUT_LITERAL(out, "::");
			i += gap_length - 1;
			continue;
		}
		if (i && i != gap + gap_length)
			*out++ = ':';
		out = put_hex(out, bytes[2 * i] << 8 | bytes[2 * i + 1]);
	}
	return out;
}

static char *put_mac(char *out, const uint8_t *bytes)
{
	for (int i = 0; i < 6; i++)
		out = PUT_LITERAL(put_hex_bytes(out, bytes + i, 1), ":");
	return out - 1;
}

static char *put_uuid(char *out, const uint8_t *bytes, bool little_endian)
{
	static const uint8_t swapped[8] = { 3, 2, 1, 0, 5, 4, 7, 6 };

	for (int i = 0; i < 16; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*out++ = '-';
		out = put_hex_bytes(out, bytes + (little_endian && i < 8 ? swapped[i] : i), 1);
	}
	return out;
}

static char *put_socket_address(char *out, const uint8_t *bytes, size_t size)
{
	const size_t ipv4 = offsetof(struct sockaddr_in, sin_addr);
	const size_t ipv6 = offsetof(struct sockaddr_in6, sin6_addr);
	unsigned family = size < sizeof(sa_family_t) ? AF_UNSPEC : bits_load(bytes, 2);

	if (family == AF_INET && size >= ipv4 + 4)
		out = PUT_LITERAL(put_ipv4(out, bytes + ipv4), ":");
	else if (family == AF_INET6 && size >= ipv6 + 16)
		out = PUT_LITERAL(put_ipv6(PUT_LITERAL(out, "["), bytes + ipv6), "]:");
	else
		return NULL;
	return put_unsigned(out, ntohs(bits_load(bytes + sizeof(sa_family_t), 2)));
}

/* Returns NULL if the bytes are too few or of an unknown family. */
static char *put_address(char *out, enum address_kind kind, const uint8_t *bytes, size_t size)
{
	switch (kind) {
	case ADDRESS_IPV4:
		return size < 4 ? NULL : put_ipv4(out, bytes);
	case ADDRESS_IPV6:
		return size < 16 ? NULL : put_ipv6(out, bytes);
	case ADDRESS_MAC:
		return size < 6 ? NULL : put_mac(out, bytes);
	case ADDRESS_UUID:
	case ADDRESS_GUID:
		return size < 16 ? NULL : put_uuid(out, bytes, kind == ADDRESS_GUID);
	default:
		return put_socket_address(out, bytes, size);
	}
}

char *field_value_put(const struct field *field, const struct field_context *context,
		      const void *raw, size_t size, char *out, struct json_extras *extras)
{
	const void *bytes;
	size_t length;
	uint64_t value;

	if (field_is_null(field, raw, size))
		return PUT_LITERAL(out, "null");
	if (field_is_number(field))
		return field_read_integer(field, raw, size, &value)
			       ? put_number(out, field->type, field->is_signed, value)
			       : NULL;
	if (!field_read_bytes(field, raw, size, &bytes, &length))
		return NULL;
	if (field->type == FIELD_ARRAY)
		return put_array(out, field, bytes, length);
	if (field->type == FIELD_ADDRESS) {
		char *end = put_address(PUT_LITERAL(out, "\""), field->address, bytes, length);

		return end ? PUT_LITERAL(end, "\"") : PUT_LITERAL(out, "null");
	}

	bool invalid = false;

	if (UNLIKELY(field->state_offset) && extras && field_is_cut(field, raw, size))
		json_extras_add_truncated(extras, context->value_prefix, field->name);
	out = put_string(out, bytes, length, &invalid);
	if (UNLIKELY(invalid) && extras)
		json_extras_add_bytes(extras, context->value_prefix, field->name, bytes, length);
	return out;
}
