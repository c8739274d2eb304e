#include "fetch/path.h"

#include <limits.h>

#define LEVELS_MIN 2
#define LEVELS_MAX 12

/* In a superblock's flags: it cannot be mounted, as with sockets, pipes and memfds. */
#define SB_NOUSER 0x80000000U

/* Follows members, such as "d_name.name", through pointers and structs alike. */
static int follow(struct compiler *compiler, struct value *value, const char *members)
{
	int r = 0;

	for (const char *at = members; *at && r == 0; at += *at == '.') {
		struct span name = span_word(at);

		r = type_is_pointer(&value->type) ? value_index(compiler, value, 0) : 0;
		r = r ?: value_member(compiler, value, name);
		at += name.length;
	}
	return r;
}

static int add_member(struct compiler *compiler, struct value value, const char *members,
		      const char *type)
{
	return follow(compiler, &value, members) ?: plan_add_argument(compiler, &value, type);
}

static int add_name(struct compiler *compiler, struct value dentry)
{
	int r = follow(compiler, &dentry, "d_name.name") ?: value_index(compiler, &dentry, 0);

	return r ?: plan_add_string(compiler, &dentry);
}

static bool is_struct(struct compiler *compiler, const struct value *value, const char *name)
{
	struct type type;

	return value->type.pointers <= 1 && !value->type.is_array &&
	       kernel_types_find(compiler->btf, span_of("struct"), name, &type) &&
	       type.id == value->type.id;
}

static int add_dentry(struct compiler *compiler, struct value dentry, struct path_arguments *path)
{
	int r;

	if ((r = path->root = add_member(compiler, dentry, "d_sb.s_root", "u64")) < 0 ||
	    (r = path->device = add_member(compiler, dentry, "d_sb.s_dev", "u32")) < 0 ||
	    (r = path->flags = add_member(compiler, dentry, "d_sb.s_flags", "u32")) < 0)
		return r;
	path->names = compiler->plan->argument_count;
	for (; path->levels < LEVELS_MAX && (r = add_name(compiler, dentry)) >= 0; path->levels++)
		if ((r = follow(compiler, &dentry, "d_parent")) < 0)
			return r;
	if (r < 0 && (r != -E2BIG || path->levels < LEVELS_MIN))
		return r;
	return path->top = plan_add_argument(compiler, &dentry, "u64");
}

/* A struct vfsmount is the member mnt of a struct mount, which has the id. */
static int add_mount(struct compiler *compiler, struct value mount, struct path_arguments *path)
{
	struct member_type inner;
	struct value root = mount;
	struct type outer;
	int r;

	if (!kernel_types_find(compiler->btf, span_of("struct"), "mount", &outer) ||
	    !kernel_types_member(compiler->btf, outer.id, span_of("mnt"), &inner))
		return error_set(compiler->err, EINVAL,
				 "this kernel's mounts have an unknown form");
	if ((r = follow(compiler, &root, "mnt_root")) < 0 ||
	    (r = path->mount_root_name = add_name(compiler, root)) < 0 ||
	    (r = path->mount_root = plan_add_argument(compiler, &root, "u64")) < 0 ||
	    (r = value_index(compiler, &mount, 0)) < 0)
		return r;
	mount.type = outer;
	mount.offset -= inner.bit_offset / 8;
	return path->mount_id = add_member(compiler, mount, "mnt_id", "u32");
}

int output_path(struct compiler *compiler, struct value *value, struct output *output)
{
	struct path_arguments *path = &output->path;
	struct fetch_plan *plan = compiler->plan;
	int r = compiler_need_types(compiler, "path()");

	path->mount_id = -1;
	if (r == 0 && is_struct(compiler, value, "file"))
		r = follow(compiler, value, "f_path");
	if (r == 0 && is_struct(compiler, value, "path")) {
		struct value mount = *value;

		r = follow(compiler, &mount, "mnt") ?: add_mount(compiler, mount, path);
		r = r < 0 ? r : follow(compiler, value, "dentry");
	}
	if (r < 0)
		return r;
	if (!is_struct(compiler, value, "dentry") || !value->type.pointers)
		return error_set(
			compiler->err, EINVAL,
			"path() takes a struct file, a struct path or a pointer to a struct "
			"dentry; for a string, use str()");
	if ((r = add_dentry(compiler, *value, path)) < 0 ||
	    (!plan->mounts && (r = mount_table_acquire(&plan->mounts, compiler->err)) < 0))
		return r;
	output->argument = output->fault_check = path->names;
	output->field.type = FIELD_STRING;
	output->field.storage = STORED_DATA_LOC;
	output->field.size = sizeof(uint32_t);
	output->field.width = 1;
	output->field.is_path = true;
	output->field.c_type = strdup("char[]");
	return output->field.c_type ? 0 : error_no_memory(compiler->err);
}

struct record {
	const struct fetch_plan *plan;
	const void *raw;
	size_t size;
};

static uint64_t number(const struct record *record, int argument)
{
	uint64_t value = 0;

	field_read_integer(record->plan->arguments[argument].field, record->raw, record->size,
			   &value);
	return value;
}

static struct span name(const struct record *record, int argument)
{
	const void *data = "";
	size_t length = 0;

	field_read_bytes(record->plan->arguments[argument].field, record->raw, record->size, &data,
			 &length);
	return (struct span){ data, length };
}

enum path_result path_assemble(const struct fetch_plan *plan, const struct path_arguments *path,
			       const void *raw, size_t size, uint64_t time_ns,
			       char out[PATH_BYTES_MAX])
{
	const struct record record = { plan, raw, size };
	char within[LEVELS_MAX * (NAME_MAX + 1) + 1], *start = within + sizeof(within) - 1;
	struct file_place place = { .device = number(&record, path->device) };
	uint64_t top = number(&record, path->top);
	bool is_whole = top == number(&record, path->root);

	if (!name(&record, path->names).length || number(&record, path->flags) & SB_NOUSER)
		return PATH_NONE;
	if (path->mount_id >= 0 && name(&record, path->mount_root_name).length) {
		place.has_mount = true;
		place.mount_id = number(&record, path->mount_id);
		place.mount_is_whole = span_is(name(&record, path->mount_root_name), "/");
		/* NFS mounts a root that is not its superblock's. */
		is_whole |= place.mount_is_whole && top == number(&record, path->mount_root);
	}
	*start = '\0';
	/* A root is called "/", and is its own parent. */
	for (int level = 0; level < path->levels; level++) {
		struct span part = name(&record, path->names + level);

		if (span_is(part, "/"))
			break;
		if (!part.length || part.length > NAME_MAX) {
			is_whole = false;
			break;
		}
		start = (char *)memcpy(start - part.length, part.at, part.length) - 1;
		*start = '/';
	}
	place.path = start;
	if (is_whole && mount_table_resolve(plan->mounts, &place, time_ns, out, PATH_BYTES_MAX))
		return PATH_WHOLE;
	stpcpy(stpcpy(out, PATH_ELLIPSIS), start);
	return PATH_CUT;
}

/*
 * Writes "(the file is directory, or lies below it)", for a directory within the file system: its
 * names, and then the root's, come at some level. Only the levels that were fetched can tell.
 */
static void write_names_test(const struct path_arguments *path, const char *directory, bool surely,
			     struct text *out)
{
	const char *separator = "";
	int depth = 0;

	for (const char *at = directory; *at; at++)
		depth += *at == '/';
	text_puts(out, "(");
	if (!surely) {
		text_printf(out, "__%d!=\"/\"", path->names + path->levels - 1);
		separator = "||";
	}
	for (int first = surely; first + depth < path->levels; first++) {
		int level = first + depth;

		text_printf(out, "%s__%d==\"/\"", separator, path->names + level);
		for (const char *at = directory; *at;) {
			struct span part = span_between(at + 1, strchrnul(at + 1, '/'));
			char quote = memchr(part.at, '"', part.length) ? '\'' : '"';

			text_printf(out, "&&__%d==%c%.*s%c", path->names + --level, quote,
				    SPAN_ARGS(part), quote);
			at = part.at + part.length;
		}
		separator = "||";
	}
	text_printf(out, *separator ? ")" : "__%d&0)", path->device);
}

/* Writes whether the file is shown through entry, as mount_table_fixed() defines that. */
static bool write_mount_test(const struct path_arguments *path, const struct mount_entry *entry,
			     struct text *out)
{
	if (*entry->root && (path->mount_id < 0 || strpbrk(entry->root, "'\"")))
		return false;
	text_printf(out, "||__%d==%u", path->device, entry->device);
	if (*entry->root)
		text_printf(out, "&&__%d==%u", path->mount_id, entry->id);
	else if (path->mount_id >= 0)
		text_printf(out, "&&__%d==\"/\"", path->mount_root_name);
	return true;
}

/* "May lie there" is written as "does not surely lie elsewhere". */
void path_write_test(const struct fetch_plan *plan, const struct path_arguments *path,
		     const char *directory, bool surely, struct text *out)
{
	const struct mount_entry *entry;

	text_printf(out, surely ? "(__%d&0" : "!(__%d&%#x", path->flags, SB_NOUSER);
	for (size_t i = 0; (entry = mount_table_fixed(plan->mounts, i)); i++) {
		const char *rest = path_below(directory, entry->point);
		const char *inside = path_below(entry->point, directory);
		bool is_all_below = inside && *inside;
		char within[2 * PATH_BYTES_MAX];

		if (is_all_below || !rest) {
			if (is_all_below == surely)
				write_mount_test(path, entry, out);
		} else if (strlen(entry->root) + strlen(rest) < sizeof(within) &&
			   write_mount_test(path, entry, out)) {
			stpcpy(stpcpy(within, entry->root), rest);
			text_puts(out, surely ? "&&" : "&&!");
			write_names_test(path, within, surely, out);
			/* The mount's own root does not lie below itself. */
			if (surely)
				text_printf(out, "&&__%d!=\"/\"", path->names);
		}
	}
	text_puts(out, ")");
}
