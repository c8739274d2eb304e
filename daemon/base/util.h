/* Macros that every part of the daemon uses. */
#pragma once

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

/* These evaluate an argument twice. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* The kernel's own dev_t has the minor number in these low bits. */
#define DEVICE_MINOR_BITS 20

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
