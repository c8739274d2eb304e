/* The kernel's side of a watch: its hooks in the VFS, what they record, and the filters on that. */
#pragma once

#include "source/source.h"
#include "source/watch_index.h"

enum watch_hook {
	WATCH_OPEN,
	WATCH_CREATE,
	WATCH_MKDIR,
	WATCH_DELETE,
	WATCH_RENAME,
	WATCH_EXCHANGE,
	WATCH_LINK,
	WATCH_SETATTR,
	WATCH_XATTR,
};

struct watch_hit {
	enum watch_hook hook;
	bool is_truncation;
	bool is_directory[2]; /* of each file that is deleted or renamed */
	bool is_second_open;  /* Overlayfs opens the file that it shows, under the same name. */
	struct dentry_chain chains[2]; /* The second is for the hooks with two names. */
};

struct watch_probe {
	const struct field *hook, *modes[2], *flags[2], *device, *inode_device;
	const struct field *names[2][CHAIN_NAMES], *inodes[2][CHAIN_INODES];
};

/* Defines the probe, which all watches share. */
int watch_probe_acquire(const struct source_request *request, const char *name,
			struct event_source *source, struct error *err);

/* Finds its fields, once no more are added to the format. */
void watch_probe_bind(struct watch_probe *probe, const struct event_source *source);

/* The names point into the sample. */
void watch_probe_read(const struct watch_probe *probe, const struct sample *sample,
		      struct watch_hit *ret);

enum watch_filter {
	WATCH_CHANGES,
	WATCH_CREATING_OPENS,
	WATCH_DIRECTORIES, /* what the index must know */
};

/* Returns a kernel filter that passes all such hits in the places, or NULL without memory. */
char *watch_probe_filter(const struct watch_places *places, enum watch_filter which);
