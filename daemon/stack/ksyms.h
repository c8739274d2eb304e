/*
 * Names a kernel address, if it is proved to lie in that symbol. The kernel's own functions and the
 * modules' come from /proc/kallsyms, and cost no memory until ksyms_load() is called. Code that the
 * kernel generates, such as a BPF program, comes from records that give its length.
 */
#pragma once

#include "perf/sideband.h"

/* The longest result of ksyms_put(). */
#define KSYMS_TEXT_MAX 160

struct ksyms;

/* path is /proc/kallsyms, or a file of that form. If it is empty, nothing is ever loaded. */
struct ksyms *ksyms_new(const char *path);
void ksyms_free(struct ksyms *ksyms);

/*
 * Both block, and run on one thread while the loop looks names up. ksyms_load() reads the table
 * unless it has been read, and warns once if the kernel hides addresses. ksyms_reload() reads it
 * again if it has been read, for when a module has come or gone.
 */
void ksyms_load(struct ksyms *ksyms);
void ksyms_reload(struct ksyms *ksyms);

/* All the calls below are for the loop. */

bool ksyms_is_loaded(const struct ksyms *ksyms);

/* Frees the table that ksyms_reload() replaced. */
void ksyms_collect(struct ksyms *ksyms);

/* A module may have gone by now. No module's code is named until the next ksyms_reload(). */
void ksyms_forget_modules(struct ksyms *ksyms);

/* Takes CODE_ADDED and CODE_REMOVED, in time order. */
void ksyms_apply(struct ksyms *ksyms, const struct sideband *record, uint64_t time_ns);

/* Such records are missing between the two times. */
void ksyms_lose_records(struct ksyms *ksyms, uint64_t from_ns, uint64_t until_ns);

/* When code was last added, removed or forgotten. */
uint64_t ksyms_changed_ns(const struct ksyms *ksyms);

/* Adds a BPF function that is older than the records, from a list made since the last change. */
void ksyms_add_listed(struct ksyms *ksyms, const struct sideband *function);

/*
 * Writes name+0x1a, or just the name at its first byte, unquoted and safe inside a JSON string.
 * Returns the new end, which is out itself for an address that was unknown at that time.
 */
char *ksyms_put_at(const struct ksyms *ksyms, uint64_t address, uint64_t time_ns, char *out);

static inline char *ksyms_put(const struct ksyms *ksyms, uint64_t address, char *out)
{
	return ksyms_put_at(ksyms, address, UINT64_MAX, out);
}

/*
 * A time at which the address had the same name as at time_ns, and which later samples share until
 * code next changes. It is 0 for an address whose name never changes.
 */
uint64_t ksyms_settled_ns(const struct ksyms *ksyms, uint64_t address, uint64_t time_ns);
