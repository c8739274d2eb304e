/*
 * The directories that one scope watches for new and removed cgroups. All sets use one inotify
 * descriptor, and a watch is removed with the last set that has it. Any thread may call these.
 */
#pragma once

struct watch_set;

/* Returns NULL without memory. */
struct watch_set *watch_set_new(int inotify_fd);
void watch_set_free(struct watch_set *set);

int watch_set_add(struct watch_set *set, const char *directory);

/* Each gets the other's watches. Either may be NULL, and then nothing changes. */
void watch_set_swap(struct watch_set *a, struct watch_set *b);
