/*
 * The names of users, from /etc/passwd alone: NSS could load modules, use the network, and block.
 * The file is read in the background, and again whenever inotify tells of a change.
 */
#pragma once

#include "base/blob.h"
#include "process/proc_queue.h"

struct user_names;

/* Loop. Starts the first read, on queue. Returns NULL, with a warning, if it cannot. */
struct user_names *user_names_new(struct proc_queue *queue, void (*on_each_read)(void *userdata),
				  void *userdata);

/* The queue's worker must be freed first. */
void user_names_free(struct user_names *names);

/* Loop. Returns the name or NULL, and sets *is_pending if a read is worth waiting for. */
const struct blob *user_names_find(struct user_names *names, uint32_t uid, bool *is_pending);
