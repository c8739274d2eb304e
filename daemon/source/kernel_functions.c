/*
 * Where the kernel has ftrace, it takes a kprobe only on a function that ftrace lists. Otherwise,
 * any in kallsyms may do.
 */
#include "source/kernel_functions.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/suggest.h"
#include "common/span.h"

#define LIST_BYTES_MAX (128 * MIB)
#define FTRACE_LIST "available_filter_functions"
#define KALLSYMS "/proc/kallsyms"

struct function_list {
	char *text;
	struct kernel_function *items;
};

static struct function_list probeable;

static void list_clear(struct function_list *list)
{
	free(TAKE(list->text));
	free(TAKE(list->items));
}

/* A line is "NAME [MODULE]". In kallsyms, an address and a letter for the type come first. */
static bool parse_line(char *line, bool is_kallsyms, struct kernel_function *ret)
{
	if (is_kallsyms && (!strsep(&line, " ") || !line || !strchr("tTwW", *line) ||
			    !strsep(&line, " ") || !line))
		return false;
	*ret = (struct kernel_function){ .name = strsep(&line, " \t") };
	if (line && *line++ == '[')
		ret->module = strsep(&line, "]");
	return *ret->name && !starts_with(ret->name, "__ftrace_invalid_address") &&
	       !starts_with(ret->name, "__pfx_");
}

static int read_list(int dir_fd, const char *path, struct function_list *list)
{
	int r = file_read(dir_fd, path, LIST_BYTES_MAX, &list->text, NULL);
	size_t lines = 1, count = 0;

	if (r < 0)
		return r;
	for (const char *at = list->text; (at = strchr(at, '\n')); at++)
		lines++;
	if (!(list->items = calloc(lines + 1, sizeof(*list->items)))) {
		list_clear(list);
		return -ENOMEM;
	}
	for (char *next = list->text, *line; (line = strsep(&next, "\n"));)
		count += parse_line(line, dir_fd == AT_FDCWD, &list->items[count]);
	list->items[count].name = NULL;
	return 0;
}

int kernel_functions_load(struct tracefs *tracefs, const struct kernel_function **ret,
			  struct error *err)
{
	int r = 0;

	if (!probeable.items && read_list(tracefs_fd(tracefs), FTRACE_LIST, &probeable) < 0)
		r = read_list(AT_FDCWD, KALLSYMS, &probeable);
	*ret = probeable.items;
	return r < 0 ? error_set(err, EIO, "cannot list the kernel's functions in " KALLSYMS ": %s",
				 strerror(-r))
		     : 0;
}

bool kernel_functions_are_loaded(void)
{
	return probeable.items;
}

void kernel_functions_forget(void)
{
	list_clear(&probeable);
}

int kernel_functions_explain(const char *name, struct error *err)
{
	CLEANUP(list_clear) struct function_list all = { 0 };
	struct suggestion near = { .wanted = name };
	const struct kernel_function *at;

	for (at = probeable.items; at->name; at++) {
		if (starts_with(at->name, name) && at->name[strlen(name)] == '.' &&
		    !strstr(at->name, ".cold"))
			return error_set(
				err, ENOENT,
				"the compiler has inlined or changed %s, and left %s, whose "
				"arguments may differ; probe that, or a caller",
				name, at->name);
		suggest_offer(&near, at->name);
	}
	read_list(AT_FDCWD, KALLSYMS, &all);
	for (at = all.items; at && at->name; at++)
		if (strcmp(at->name, name) == 0)
			return error_set(err, ENOENT,
					 "the kernel does not allow a probe on %s; probe a caller",
					 name);
	return error_set(err, ENOENT,
			 "no such kernel function '%.200s': it may be inlined, or in a module that "
			 "is not loaded%s",
			 name, suggest_hint(&near));
}
