#include "config/config.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/suggest.h"
#include "config/ini.h"
#include "config/keys.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
#define AT(member) .offset = offsetof(struct config, member)

static const struct key daemon_keys[] = {
	{ "socket_group", KEY_WORD, AT(socket_group) },
	{ "admin_group", KEY_WORD, AT(admin_group) },
	{ "max_clients", KEY_COUNT, AT(max_clients), "1024", .min = 1, .max = 65536 },
	{ "max_memory", KEY_BYTES, AT(max_memory), .min = MIB, .max = (uint64_t)MIB * MIB },
	{ 0 },
};

_Static_assert(ARRAY_SIZE(daemon_keys) <= CONFIG_DAEMON_KEYS_MAX, "origins has room for each key");

struct parser {
	struct config *config;
	const char *file;
	enum {
		BEFORE_SECTIONS,
		IN_DAEMON,
		IN_SUBSCRIPTION,
		IN_BROKEN_SECTION, /* whose keys would only give more errors */
	} state;
	unsigned daemon_line;
	bool has_header; /* The section has a header that is meant for a subscription. */
};

struct config *config_new(void)
{
	struct config *config = calloc(1, sizeof(*config));

	for (const struct key *key = daemon_keys; config && key->name; key++)
		key_reset(key, config);
	return config;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	for (const struct key *key = daemon_keys; key->name; key++) {
		key_reset(key, config);
		free(config->origins[key - daemon_keys]);
	}
	for (size_t i = 0; i < config->count; i++)
		spec_free(config->entries[i].spec);
	strv_clear(&config->errors);
	free(config);
}

int config_errors_append(struct strv *errors, const struct error *err)
{
	if (errors->count == CONFIG_ERRORS_MAX)
		return strv_add(errors, "more errors follow; only the first 100 are shown");
	return errors->count < CONFIG_ERRORS_MAX ? strv_add(errors, err->message) : 0;
}

void config_add_error(struct config *config, const struct error *err)
{
	config_errors_append(&config->errors, err);
	config->error_count++;
}

int config_locate(const struct config *config, const char *key, int code, struct error *err)
{
	const char *origin = config->origins[key_find(daemon_keys, key, NULL) - daemon_keys];

	return error_prefix(err, code, "%s: %s: ", origin ?: "[daemon]", key);
}

static struct config_entry *current_entry(const struct parser *parser)
{
	struct config *config = parser->config;

	return parser->state == IN_SUBSCRIPTION ? &config->entries[config->count - 1] : NULL;
}

static void end_section(struct parser *parser)
{
	struct config_entry *entry = current_entry(parser);
	struct error err;

	if (entry && !entry->is_broken && spec_validate(entry->spec, &err) < 0) {
		entry->is_broken = true;
		config_add_error(parser->config, &err);
	}
	parser->state = IN_BROKEN_SECTION;
}

static int begin_subscription(struct parser *parser, char *name, unsigned line, struct error *err)
{
	struct config *config = parser->config;
	size_t length = strlen(name);

	if (length >= 2 && strchr("\"'", name[0]) && name[length - 1] == name[0]) {
		name[length - 1] = '\0';
		name++;
		length -= 2;
	}
	if (!length)
		return error_set(err, EINVAL, "the subscription needs a name: [subscription NAME]");
	if (length > SPEC_NAME_MAX || name[strspn(name, NAME_CHARACTERS)])
		return error_set(
			err, EINVAL,
			"'%.80s' cannot be a name: use up to 64 letters, digits, '_' and '-'",
			name);
	for (size_t i = 0; i < config->count; i++) {
		const struct spec *other = config->entries[i].spec;

		if (strcmp(other->name, name) != 0)
			continue;
		/* The second may be meant to narrow the first, so neither can run. */
		config->entries[i].is_broken = true;
		return error_set(err, EINVAL, "subscription '%s' is already defined at %s:%u", name,
				 other->file, other->line);
	}
	if (config->count == CONFIG_SUBSCRIPTIONS_MAX)
		return error_set(err, E2BIG, "more than the limit of 1024 subscriptions");

	struct spec *spec = spec_new(name, parser->file, line);

	if (!spec)
		return error_no_memory(err);
	config->entries[config->count++].spec = spec;
	parser->state = IN_SUBSCRIPTION;
	return 0;
}

static int begin_section(struct parser *parser, const struct ini_item *item, struct error *err)
{
	char *kind = item->section, *rest = kind + strcspn(kind, " \t");
	struct suggestion near = { .wanted = kind };

	if (*rest)
		*rest++ = '\0';
	rest += strspn(rest, " \t");
	if (strcasecmp(kind, "subscription") == 0)
		return begin_subscription(parser, rest, item->line, err);
	if (strcasecmp(kind, "daemon") != 0) {
		suggest_offer(&near, "daemon");
		suggest_offer(&near, "subscription");
		return error_set(
			err, EINVAL,
			"unknown section '%.60s': there are [daemon] and [subscription NAME]%s",
			kind, suggest_hint(&near));
	}
	if (*rest)
		return error_set(err, EINVAL, "[daemon] takes no name");
	if (parser->daemon_line)
		return error_set(err, EINVAL, "[daemon] was already given on line %u",
				 parser->daemon_line);
	parser->daemon_line = item->line;
	parser->state = IN_DAEMON;
	return 0;
}

static int set_daemon_key(struct parser *parser, const struct ini_item *item, struct error *err)
{
	const struct key *key = key_find(daemon_keys, item->key, err);

	if (!key)
		return -EINVAL;

	char **origin = &parser->config->origins[key - daemon_keys];

	if (*origin)
		return error_set(err, EINVAL, "%s was already given at %s", key->name, *origin);
	if (asprintf(origin, "%s:%u", parser->file, item->line) < 0) {
		*origin = NULL;
		return error_no_memory(err);
	}
	return key_set(key, parser->config, item->value, err);
}

/* A stray key that would narrow what readers see may be meant for the subscription before it. */
static void distrust_last_entry(const struct parser *parser, const char *key)
{
	struct config *config = parser->config;

	if (config->count && parser->state != IN_SUBSCRIPTION && !parser->has_header &&
	    (strcasecmp(key, "readers") == 0 || strcasecmp(key, "redact") == 0))
		config->entries[config->count - 1].is_broken = true;
}

static int set_key(struct parser *parser, const struct ini_item *item, struct error *err)
{
	distrust_last_entry(parser, item->key);
	switch (parser->state) {
	case BEFORE_SECTIONS:
		parser->state = IN_BROKEN_SECTION;
		return error_set(
			err, EINVAL,
			"'%.60s' is in no section; put [subscription NAME] or [daemon] above it",
			item->key);
	case IN_DAEMON:
		return set_daemon_key(parser, item, err);
	case IN_SUBSCRIPTION:
		if (key_find(daemon_keys, item->key, NULL))
			return error_set(err, EINVAL, "%s belongs in [daemon]", item->key);
		return spec_set(current_entry(parser)->spec, item->key, item->value, item->line,
				err);
	default:
		return 0;
	}
}

void config_parse(struct config *config, const char *file, const char *text, size_t size)
{
	struct ini ini = { .next = text, .end = text + size };
	struct parser parser = { .config = config, .file = file };
	struct ini_item item;
	struct error err;

	for (int r; (r = ini_next(&ini, &item, &err)) != 0;) {
		if (item.section) {
			end_section(&parser);
			parser.has_header = strncasecmp(item.section, "sub", 3) == 0;
		}
		if (r > 0)
			r = item.section ? begin_section(&parser, &item, &err)
					 : set_key(&parser, &item, &err);
		if (r >= 0)
			continue;
		if (current_entry(&parser))
			current_entry(&parser)->is_broken = true;
		error_prefix(&err, r, "%s:%u: ", file, item.line);
		config_add_error(config, &err);
	}
	end_section(&parser);
}

static void read_file(struct config *config, const char *path)
{
	CLEANUP(freep) char *text = NULL;
	struct error err;
	size_t size = 0;

	int r = file_read(AT_FDCWD, path, CONFIG_FILE_MAX, &text, &size);
	if (r == 0) {
		config_parse(config, path, text, size);
		return;
	}
	if (r == -EFBIG)
		error_set(&err, r, "%s: the file is larger than the limit of 1 MiB", path);
	else
		error_set(&err, r, "%s: cannot read the file: %m", path);
	config_add_error(config, &err);
}

/* Editors leave hidden lock and swap files beside what they edit. */
static int list_directory(const char *directory, struct strv *names, struct error *err)
{
	DIR *stream = opendir(directory);
	int r = 0;

	if (!stream)
		return errno == ENOENT ? 0
				       : error_set(err, errno, "%s: cannot list it: %m", directory);
	for (struct dirent *entry; r == 0 && (entry = readdir(stream));) {
		if (fnmatch("*.conf", entry->d_name, FNM_PERIOD) != 0)
			continue;
		if (names->count == CONFIG_FILES_MAX)
			r = error_set(err, E2BIG, "%s: more than the limit of 2048 files",
				      directory);
		else if (strv_add(names, entry->d_name) < 0)
			r = error_no_memory(err);
	}
	closedir(stream);
	strv_sort_unique(names);
	return r;
}

void config_read(struct config *config, const char *path)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	const char *slash = strrchr(path, '/');
	char directory[PATH_MAX], file[PATH_MAX + NAME_MAX + 1];
	struct error err;

	read_file(config, path);
	snprintf(directory, sizeof(directory), "%.*sconf.d", slash ? (int)(slash - path + 1) : 0,
		 path);
	if (list_directory(directory, &names, &err) < 0) {
		config_add_error(config, &err);
		return;
	}
	STRV_EACH(name, &names) {
		snprintf(file, sizeof(file), "%s/%s", directory, name);
		read_file(config, file);
	}
	config_check_triggers(config, NULL, NULL);
}
