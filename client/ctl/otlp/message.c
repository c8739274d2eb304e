#include "ctl/otlp/message.h"

#define CHUNK_BYTES (8 << 10)
#define ARRAY_ITEMS_MIN 16

void otlp_arena_init(struct obstack *arena)
{
	/* When memory runs out, an obstack says so and ends the program. */
	obstack_specify_allocation(arena, CHUNK_BYTES, 0, malloc, free);
}

void otlp_arena_close(struct obstack *arena)
{
	obstack_free(arena, NULL);
}

void otlp_arena_reset(struct obstack *arena)
{
	otlp_arena_close(arena);
	otlp_arena_init(arena);
}

/* glibc's macro aligns an address by adding it to a null pointer, which clang's UBSan reports. */
__attribute__((no_sanitize("pointer-overflow"))) void *otlp_alloc(struct obstack *arena,
								  size_t size)
{
	return obstack_alloc(arena, size);
}

void *otlp_copy(struct obstack *arena, const void *data, size_t size)
{
	return memcpy(otlp_alloc(arena, size), data, size);
}

void *otlp_array_grow(struct obstack *arena, void *items, size_t count, size_t item_size)
{
	if (!items || count == 0)
		return otlp_alloc(arena, ARRAY_ITEMS_MIN * item_size);
	if (count < ARRAY_ITEMS_MIN || (count & (count - 1)))
		return items;
	return memcpy(otlp_alloc(arena, 2 * count * item_size), items, count * item_size);
}

Otlp__AnyValue *otlp_attribute(struct obstack *arena, Otlp__Attributes *list, const char *key)
{
	struct {
		Otlp__KeyValue pair;
		Otlp__AnyValue value;
	} *both = otlp_alloc(arena, sizeof(*both));

	both->pair = (Otlp__KeyValue)OTLP__KEY_VALUE__INIT;
	both->value = (Otlp__AnyValue)OTLP__ANY_VALUE__INIT;
	both->pair.key = (char *)key;
	both->pair.value = &both->value;
	OTLP_APPEND(arena, list->values, list->n_values, &both->pair);
	return &both->value;
}

void otlp_set_text(Otlp__AnyValue *value, const char *text, size_t length)
{
	value->value_case = OTLP__ANY_VALUE__VALUE_STRING_VALUE;
	value->string_value = (otlp_bytes){ length, (uint8_t *)text };
}

void otlp_set_string(Otlp__AnyValue *value, const char *text)
{
	otlp_set_text(value, text, strlen(text));
}

otlp_bytes otlp_pack(struct obstack *arena, const ProtobufCMessage *message)
{
	uint8_t *data = otlp_alloc(arena, protobuf_c_message_get_packed_size(message));

	return (otlp_bytes){ protobuf_c_message_pack(message, data), data };
}
