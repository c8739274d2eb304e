#include "ctl/sink/journald.h"

#include <glob.h>
#include <sys/statvfs.h>
#include <systemd/sd-id128.h>
#include <systemd/sd-login.h>

#include "ctl/base/library.h"

#define SOCKET_PATH "/run/systemd/journal/socket"
#define CONFIG_BYTES_MAX (1 << 20)
/* journald grows a file in steps of this size. */
#define FREE_BYTES_MIN (8 << 20)

struct config {
	uint64_t burst, interval_ns;
	bool storage_off, level_too_high;
};

static void take_setting(struct config *config, const char *key, const char *value)
{
	static const char *const without_info[] = { "emerg", "alert",   "crit",
						    "err",   "warning", "notice" };
	uint64_t number = UINT64_MAX;
	bool is_number = units_parse(UNITS_COUNT, value, &number) == 0;

	if (strcmp(key, "RateLimitBurst") == 0 && is_number) {
		config->burst = number;
	} else if (strcmp(key, "RateLimitIntervalSec") == 0 ||
		   strcmp(key, "RateLimitInterval") == 0) {
		if (is_number)
			config->interval_ns = number * NS_PER_S;
		else if (units_parse(UNITS_DURATION, value, &number) == 0)
			config->interval_ns = number;
	} else if (strcmp(key, "Storage") == 0) {
		config->storage_off = strcmp(value, "none") == 0;
	} else if (strcmp(key, "MaxLevelStore") == 0) {
		config->level_too_high = number < ARRAY_SIZE(without_info);
		for (size_t i = 0; i < ARRAY_SIZE(without_info); i++)
			config->level_too_high |= strcmp(value, without_info[i]) == 0;
	}
}

static bool read_config_file(struct config *config, const char *path)
{
	CLEANUP(freep) char *text = NULL;
	char key[32], value[32];

	if (!read_text_file(path, CONFIG_BYTES_MAX, &text))
		return false;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (sscanf(line, " %31[A-Za-z] = %31[^\r]", key, value) == 2)
			take_setting(config, key, trim_spaces(value));
	return true;
}

/* Drop-ins apply in the order of their names. For one name, /etc comes before /run and /usr. */
static int compare_drop_ins(const void *a, const void *b)
{
	const char *left = *(char *const *)a, *right = *(char *const *)b;

	return strcmp(basename(left), basename(right)) ?: strcmp(left, right);
}

static struct config read_config(void)
{
	struct config config = { .burst = 10000, .interval_ns = 30 * NS_PER_S };
	glob_t found = { 0 };

	if (!read_config_file(&config, "/etc/systemd/journald.conf"))
		read_config_file(&config, "/usr/lib/systemd/journald.conf");
	if (glob("/{etc,run,usr/lib}/systemd/journald.conf.d/*.conf", GLOB_BRACE, NULL, &found) ==
	    0)
		qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), compare_drop_ins);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (i == 0 ||
		    strcmp(basename(found.gl_pathv[i]), basename(found.gl_pathv[i - 1])) != 0)
			read_config_file(&config, found.gl_pathv[i]);
	globfree(&found);
	return config;
}

/* systemd hands a unit's own limits to journald as the targets of symbolic links. */
static void read_unit_limit(const char *unit, const char *name, uint64_t factor, uint64_t *value)
{
	CLEANUP(freep)
	char *path = xasprintf("/run/systemd/units/log-rate-limit-%s:%s", name, unit);
	char target[32] = "";

	if (readlink(path, target, sizeof(target) - 1) > 0 &&
	    units_parse(UNITS_COUNT, target, value) == 0)
		*value *= factor;
}

struct journald_limits journald_read_limits(void)
{
	struct config config = read_config();
	struct journald_limits limits = { .stores_info =
						  !config.storage_off && !config.level_too_high };
	CLEANUP(freep) char *unit = NULL;

	/* journald limits each unit, and no process that is outside all of them. */
	if (LIBSYSTEMD(sd_pid_get_unit)(0, &unit) < 0)
		return limits;
	read_unit_limit(unit, "burst", 1, &config.burst);
	read_unit_limit(unit, "interval", NS_PER_US, &config.interval_ns);
	limits.burst = config.interval_ns ? config.burst : 0;
	limits.interval_ns = config.interval_ns;
	return limits;
}

bool journald_is_ready(struct error *error)
{
	sd_id128_t machine = SD_ID128_NULL;
	struct statvfs disk;

	/* Where there is no journal, libsystemd drops entries and reports success. */
	if (access(SOCKET_PATH, W_OK) < 0)
		return error_set(error, SOCKET_PATH ": %m; is systemd-journald running?");
	LIBSYSTEMD(sd_id128_get_machine)(&machine);

	/* journald removes this directory when it moves to /var. */
	CLEANUP(freep)
	char *runtime =
		xasprintf("/run/log/journal/" SD_ID128_FORMAT_STR, SD_ID128_FORMAT_VAL(machine));
	const char *directory = access(runtime, F_OK) == 0 ? runtime : "/var/log/journal";

	if (statvfs(directory, &disk) == 0 && disk.f_blocks &&
	    disk.f_bfree * disk.f_frsize < FREE_BYTES_MIN)
		return error_set(error, "%s has under 8 MiB free, so journald may drop entries",
				 directory);
	return true;
}
