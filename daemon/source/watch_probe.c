/*
 * Each hook lies below the lookup of the path, so it gets the dentry of the real file, however the
 * caller named it. Where the kernel has a hook after the change, that one is used, so that a
 * refused attempt is no event. The others come after the check of permissions.
 */
#include "source/watch_probe.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "filter/filter.h"
#include "source/hook_probe.h"

/* These bits of f_mode and ia_valid are macros, which BTF lacks. They date from Linux 4.19. */
#define FMODE_WRITE 0x2
#define FMODE_CREATED 0x100000
#define ATTR_SIZE 0x8
#define ATTR_OPEN 0x8000

#define FIELD_NAME_BYTES 32

struct hook {
	enum watch_hook hook;
	bool is_optional;
	const char *functions[4]; /* the best first */
	const char *dentries[2];
	const char *flags[2]; /* what the filter tests; a hook without them gives i_mode */
	unsigned existing;    /* how many of the dentries have an inode that matters */
};

/*
 * security_inode_create() would not do for open(), which calls it before it knows whether the file
 * exists. Access control lists have had hooks of their own since Linux 6.2.
 */
static const struct hook hooks[] = {
	{ WATCH_OPEN,
	  .functions = { "security_file_open" },
	  { "file->f_path.dentry" },
	  { "file->f_mode", "file->f_flags" },
	  1 },
	{ WATCH_CREATE, .functions = { "vfs_create" }, { "dentry" } },
	{ WATCH_CREATE, .functions = { "security_inode_mknod" }, { "dentry" } },
	{ WATCH_CREATE, .functions = { "security_inode_symlink" }, { "dentry" } },
	{ WATCH_MKDIR, .functions = { "security_inode_mkdir" }, { "dentry" } },
	{ WATCH_DELETE, .functions = { "d_delete" }, { "dentry" }, .existing = 1 },
	{ WATCH_RENAME, .functions = { "d_move" }, { "dentry", "target" }, .existing = 1 },
	{ WATCH_EXCHANGE, .functions = { "d_exchange" }, { "dentry1", "dentry2" }, .existing = 2 },
	{ WATCH_LINK,
	  .functions = { "security_inode_link" },
	  { "old_dentry", "new_dentry" },
	  .existing = 1 },
	{ WATCH_SETATTR,
	  .functions = { "security_inode_post_setattr", "evm_inode_post_setattr",
			 "security_inode_setattr" },
	  { "dentry" },
	  { "ia_valid|attr->ia_valid" },
	  1 },
	{ WATCH_XATTR,
	  .functions = { "security_inode_post_setxattr" },
	  { "dentry" },
	  .existing = 1 },
	{ WATCH_XATTR,
	  .functions = { "security_inode_post_removexattr", "evm_inode_post_removexattr",
			 "security_inode_removexattr" },
	  { "dentry" },
	  .existing = 1 },
	{ WATCH_XATTR,
	  true,
	  { "security_inode_post_set_acl", "security_inode_set_acl" },
	  { "dentry" },
	  .existing = 1 },
	{ WATCH_XATTR,
	  true,
	  { "security_inode_post_remove_acl", "security_inode_remove_acl" },
	  { "dentry" },
	  .existing = 1 },
};

static const char *field_name(char out[FIELD_NAME_BYTES], const char *kind, size_t chain,
			      size_t level)
{
	snprintf(out, FIELD_NAME_BYTES, "%s%c%zu", kind, (int)('a' + chain), level);
	return out;
}

/* A hook with one name has the root as its second. */
static void fetch_chain(struct hook_probe *probe, const struct hook *hook, size_t chain)
{
	static const char parents[] = "->d_parent->d_parent->d_parent->d_parent->d_parent"
				      "->d_parent->d_parent";
	const char *dentry = hook->dentries[chain];
	char name[FIELD_NAME_BYTES];

	for (size_t level = 0; level < CHAIN_NAMES; level++) {
		int length = (int)(level * strlen("->d_parent"));

		field_name(name, "", chain, level);
		if (dentry)
			hook_probe_fetch(probe, name, "string", "%s%.*s->d_name.name[0]", dentry,
					 length, parents);
		else
			hook_probe_fetch(probe, name, "string", "\\\"/\"");
		if (level >= CHAIN_INODES)
			continue;
		field_name(name, "i", chain, level);
		if (dentry && (level || chain < hook->existing))
			hook_probe_fetch(probe, name, "u64", "%s%.*s->d_inode->i_ino", dentry,
					 length, parents);
		else
			hook_probe_fetch(probe, name, "u64", "\\0");
	}
	field_name(name, "mode", chain, 0);
	if (chain < hook->existing && !hook->flags[0])
		hook_probe_fetch(probe, name, "u16", "%s->d_inode->i_mode", dentry);
	else
		hook_probe_fetch(probe, name, "u16", "\\0");
	hook_probe_fetch(probe, field_name(name, "flags", chain, 0), "u32", "%s",
			 hook->flags[chain] ?: "\\0");
}

int watch_probe_acquire(const struct source_request *request, const char *name,
			struct event_source *source, struct error *err)
{
	CLEANUP(hook_probe_clear) struct hook_probe probe = { .err = err };

	for (const struct hook *hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		if (!hook_probe_add(&probe, hook->functions, hook->is_optional))
			continue;
		hook_probe_fetch(&probe, "hook", "u8", "\\%d", hook->hook);
		hook_probe_fetch(&probe, "dev", "u32", "%s->d_sb->s_dev", hook->dentries[0]);
		hook_probe_fetch(&probe, "inode_dev", "u32", "%s",
				 hook->hook == WATCH_OPEN ? "file->f_inode->i_sb->s_dev" : "\\0");
		fetch_chain(&probe, hook, 0);
		fetch_chain(&probe, hook, 1);
		hook_probe_fetch(&probe, "comm", "string", "$comm");
	}
	return hook_probe_acquire(&probe, request, name, source);
}

void watch_probe_bind(struct watch_probe *probe, const struct event_source *source)
{
	char name[FIELD_NAME_BYTES];

	probe->hook = hook_probe_field(source, "hook");
	probe->device = hook_probe_field(source, "dev");
	probe->inode_device = hook_probe_field(source, "inode_dev");
	for (size_t chain = 0; chain < 2; chain++) {
		probe->modes[chain] = hook_probe_field(source, field_name(name, "mode", chain, 0));
		probe->flags[chain] = hook_probe_field(source, field_name(name, "flags", chain, 0));
		for (size_t level = 0; level < CHAIN_NAMES; level++)
			probe->names[chain][level] =
				hook_probe_field(source, field_name(name, "", chain, level));
		for (size_t level = 0; level < CHAIN_INODES; level++)
			probe->inodes[chain][level] =
				hook_probe_field(source, field_name(name, "i", chain, level));
	}
}

void watch_probe_read(const struct watch_probe *probe, const struct sample *sample,
		      struct watch_hit *ret)
{
	uint32_t device = hook_probe_number(probe->device, sample);

	ret->hook = hook_probe_number(probe->hook, sample);
	ret->is_truncation = ret->hook == WATCH_SETATTR &&
			     hook_probe_number(probe->flags[0], sample) & ATTR_SIZE;
	ret->is_second_open =
		ret->hook == WATCH_OPEN && hook_probe_number(probe->inode_device, sample) != device;
	for (size_t i = 0; i < 2; i++) {
		struct dentry_chain *chain = &ret->chains[i];

		ret->is_directory[i] = S_ISDIR(hook_probe_number(probe->modes[i], sample));
		chain->device = device;
		for (size_t level = 0; level < CHAIN_NAMES; level++)
			chain->names[level] = hook_probe_string(probe->names[i][level], sample);
		for (size_t level = 0; level < CHAIN_INODES; level++)
			chain->inodes[level] = hook_probe_number(probe->inodes[i][level], sample);
	}
}

/*
 * A file lies in a place if the place's last name comes at some level, and the root at the right
 * distance above that. Of a file that is deeper than the names reach, only the daemon can tell.
 */
static void write_names_test(const char *within, int chain, struct text *out)
{
	int depth = 0;

	for (const char *at = within; *at; at++)
		depth += *at == '/';
	text_printf(out, "__%c%d!=\"/\"", chain, CHAIN_NAMES - 1);
	for (int level = 0; level + depth < CHAIN_NAMES; level++)
		text_printf(out, "||__%c%d==\"%s\"&&__%c%d==\"/\"", chain, level,
			    strrchr(within, '/') + 1, chain, level + depth);
}

static void write_ancestors_test(const char *within, struct text *out)
{
	for (const char *at = within + 1, *end; (end = strchr(at, '/')); at = end + 1)
		text_printf(out, "||__a0==\"%.*s\"||__b0==\"%.*s\"", (int)(end - at), at,
			    (int)(end - at), at);
}

static void write_filter(const struct watch_places *places, enum watch_filter which,
			 bool tests_names, struct text *out)
{
	if (which == WATCH_CHANGES)
		text_printf(
			out,
			"(__hook!=%d||__flagsa0&%#x||__flagsb0&%#x)&&!(__hook==%d&&__flagsa0&%#x)",
			WATCH_OPEN, FMODE_WRITE, O_TRUNC, WATCH_SETATTR, ATTR_OPEN);
	else if (which == WATCH_CREATING_OPENS)
		text_printf(out, "__hook==%d&&__flagsa0&%#x", WATCH_OPEN, FMODE_CREATED);
	else
		text_printf(out, "(__hook==%d||__hook!=%d&&(__modea0&%#x||__modeb0&%#x))",
			    WATCH_MKDIR, WATCH_XATTR, S_IFDIR, S_IFDIR);
	for (size_t i = 0; i < places->count; i++) {
		const char *within = places->list[i].within;

		text_printf(out, "%s__dev==%u", i ? "||" : "&&(", places->list[i].device);
		if (!tests_names || *within != '/' || strchr(within, '"'))
			continue;
		text_puts(out, "&&(");
		write_names_test(within, 'a', out);
		text_puts(out, "||");
		write_names_test(within, 'b', out);
		if (which == WATCH_DIRECTORIES)
			write_ancestors_test(within, out);
		text_puts(out, ")");
	}
	text_puts(out, ")");
}

char *watch_probe_filter(const struct watch_places *places, enum watch_filter which)
{
	CLEANUP(text_clear) struct text filter = { 0 };

	write_filter(places, which, true, &filter);
	if (filter.length > FILTER_ROOMY_MAX) {
		text_reset(&filter);
		write_filter(places, which, false, &filter);
	}
	return filter.failed ? NULL : TAKE(filter.data);
}
