/* A history's directory: who may write and read it, and what becomes of a damaged file. */
#pragma once

#include "ctl/base/ctl.h"

/* While it is connected, a writer stores the time at least this often. */
#define HEARTBEAT_NS (60 * NS_PER_S)

/*
 * Creates the directory and an empty database file if they are missing, and takes the lock that
 * only one writer can have. Returns its descriptor, or -1 with errno set.
 */
int directory_lock(const char *directory, struct error *error);

/* Keeps the files from anyone who may see fewer subscriptions than this process. */
bool directory_protect(const char *directory, struct error *error);

/* Renames the database and its log. Returns the new path, which the caller frees, or NULL. */
char *directory_set_aside(const char *directory, struct error *error);

/* The writer says whether it is storing what the daemon publishes, and readers ask. */
void directory_set_live(int lock_fd, bool is_live);
bool directory_is_live(const char *directory);
