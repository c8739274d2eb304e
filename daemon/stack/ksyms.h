/* Names kernel addresses. It costs no memory until ksyms_load() is called. */
#pragma once

#include <stdint.h>

/* The longest result of ksyms_put(). */
#define KSYMS_TEXT_MAX 160

struct ksyms;

/* path is /proc/kallsyms, or a file of that form. */
struct ksyms *ksyms_new(const char *path);
void ksyms_free(struct ksyms *ksyms);

/*
 * Both block, and run on one thread while another looks names up. ksyms_load() reads the table
 * unless it has been read, and warns once if the kernel hides addresses. ksyms_reload() reads it
 * again if it has been read, for when a module has come or gone.
 */
void ksyms_load(struct ksyms *ksyms);
void ksyms_reload(struct ksyms *ksyms);

/* Frees the table that ksyms_reload() replaced. Call it on the thread that looks names up. */
void ksyms_collect(struct ksyms *ksyms);

/*
 * Writes name+0x1a, or just the name at its first byte, unquoted and safe inside a JSON string.
 * Returns the new end, which is out itself for an unknown address.
 */
char *ksyms_put(const struct ksyms *ksyms, uint64_t address, char *out);
