/* --keep: the filter language, on records as JSON. */
#pragma once

#include "ctl/input/input.h"

#define KEEP_HELP "only the events and summaries that pass, as in 'uid != 0'\n"

/*
 * Drops the events and summaries that fail the test, and no other record. It returns NULL if text
 * is NULL, and ends the program with a usage error if that is no filter.
 */
struct filter *filter_open_keep(const struct ctl *ctl, const char *text);

/* The same, but a mistake gives NULL and its cause. */
struct filter *keep_parse(const char *text, struct error *error);

/*
 * For an index: whether only records with `name == *ret` can pass. keep may be NULL.
 *
 * A bare name is the event's field if it has one, so the `pid` of a signal is its target's, and
 * `PID` the record's own. An index must therefore file a record under what keep_read_number() gives
 * for that name.
 */
bool keep_requires_number(const struct filter *keep, const char *name, int64_t *ret);

/* The number that a name stands for in this record. Returns false if it is none. */
bool keep_read_number(const struct tpd_record *record, const char *name, int64_t *ret);
