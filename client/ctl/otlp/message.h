/*
 * What the encoders of OTLP share. They build a message in an obstack, which is their arena, and
 * pack it into another.
 */
#pragma once

#include <obstack.h>
#include <proto/otlp.pb-c.h>

#include "ctl/base/ctl.h"

/* A packed message. */
typedef ProtobufCBinaryData otlp_bytes;

void otlp_arena_init(struct obstack *arena);

/* Frees all that the arena holds, and leaves it ready for use. */
void otlp_arena_reset(struct obstack *arena);
void otlp_arena_close(struct obstack *arena);

#define OTLP_ARENA CLEANUP(otlp_arena_close) struct obstack

void *otlp_alloc(struct obstack *arena, size_t size);
void *otlp_copy(struct obstack *arena, const void *data, size_t size);

/* Returns the array, or a larger copy of it, with room for one more item. */
void *otlp_array_grow(struct obstack *arena, void *items, size_t count, size_t item_size);

#define OTLP_APPEND(arena, items, count, item)                                                     \
	do {                                                                                       \
		(items) = otlp_array_grow(arena, items, count, sizeof(typeof(*(items))));          \
		(items)[(count)++] = (item);                                                       \
	} while (0)

/* Adds an attribute, and returns its value, which is empty. The key is not copied. */
Otlp__AnyValue *otlp_attribute(struct obstack *arena, Otlp__Attributes *list, const char *key);

/* The text must be UTF-8, and is not copied. */
void otlp_set_text(Otlp__AnyValue *value, const char *text, size_t length);
void otlp_set_string(Otlp__AnyValue *value, const char *text);

otlp_bytes otlp_pack(struct obstack *arena, const ProtobufCMessage *message);
