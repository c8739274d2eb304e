#include "base/mountinfo.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/util.h"

#define MOUNTS_MAX 100000 /* the default of fs.mount-max */

void mount_list_clear(struct mount_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->entries[i].root);
		free(list->entries[i].point);
	}
	free(list->entries);
	*list = (struct mount_list){ 0 };
}

int mount_list_add(struct mount_list *list, struct mount_entry entry)
{
	/* The array doubles whenever its count reaches a power of two. */
	if (!(list->count & (list->count - 1))) {
		void *entries = reallocarray(list->entries, MAX(2 * list->count, 1), sizeof(entry));

		if (!entries)
			return -ENOMEM;
		list->entries = entries;
	}
	entry.root = strdup(entry.root);
	entry.point = strdup(entry.point);
	list->entries[list->count++] = entry;
	return entry.root && entry.point ? 0 : -ENOMEM;
}

/* The kernel writes a space, a tab, a newline or a backslash as three octal digits. */
static char *unescape(char *path)
{
	char *out = path;

	for (const char *at = strcmp(path, "/") ? path : ""; *at; out++) {
		bool is_escape = *at == '\\' && strspn(at + 1, "01234567") >= 3;

		*out = (char)(is_escape ? (at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at);
		at += is_escape ? 4 : 1;
	}
	*out = '\0';
	return path;
}

/* A line reads: 36 35 98:0 /root /point OPTIONS... - ext4 ... */
bool mount_entry_parse(char *line, struct mount_entry *ret)
{
	char *words[5], *minor;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!(words[i] = strsep(&line, " ")))
			return false;

	uint32_t major = strtoul(words[2], &minor, 10);
	const char *type = line ? strstr(line, " - ") : NULL;

	*ret = (struct mount_entry){
		.id = strtoul(words[0], NULL, 10),
		.parent_id = strtoul(words[1], NULL, 10),
		.device = major << DEVICE_MINOR_BITS | strtoul(minor + !!*minor, NULL, 10),
		.root = unescape(words[3]),
		.point = unescape(words[4]),
	};
	if (type)
		sscanf(type, " - %15s", ret->type);
	return true;
}

int mount_list_read(FILE *file, struct mount_list *list)
{
	CLEANUP(freep) char *line = NULL;
	struct mount_entry entry;
	size_t size = 0;
	int r = 0;

	mount_list_clear(list);
	rewind(file);
	while (r == 0 && list->count < MOUNTS_MAX && getline(&line, &size, file) > 0)
		r = mount_entry_parse(line, &entry) ? mount_list_add(list, entry) : 0;
	if (r == 0 && ferror(file))
		r = -EIO;
	if (r < 0)
		mount_list_clear(list);
	return r;
}

const char *path_below(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	return !strncmp(path, directory, length) && (!path[length] || path[length] == '/')
		       ? path + length
		       : NULL;
}
