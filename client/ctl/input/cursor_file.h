/* Keeps a cursor on disk. A crash at any moment leaves the old cursor or the new one. */
#pragma once

#include "ctl/base/ctl.h"

struct cursor_file {
	const char *path;     /* NULL makes every function do nothing */
	char *text;           /* the latest position, or NULL while there is none */
	uint64_t complete_ns; /* that of the input at this position, if whoever stored it knows */
	bool unsaved;
	uint64_t saved_ns; /* of the last attempt */
	int save_errno;    /* of the last attempt, or 0 */
};

/* Reads the file into `text`. One that is absent or empty holds no position. */
int cursor_file_load(struct cursor_file *file);

/*
 * Takes a position whose records have all been delivered, or NULL, and saves it if that is due. A
 * save that fails is reported once and tried again, so a full disk does not stop the records.
 */
void cursor_file_advance(struct cursor_file *file, const char *cursor);

/* When cursor_file_advance() should be called again, even with nothing new; or WAIT_FOREVER. */
uint64_t cursor_file_due_ns(const struct cursor_file *file);

/* Saves what is unsaved, and frees `text`. Fails if the position could not be saved. */
int cursor_file_close(struct cursor_file *file);

/* Explains that the file holds no cursor that this command can use. */
int cursor_file_reject(const struct cursor_file *file, bool later_version);
