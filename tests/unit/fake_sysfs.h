/* The PMUs of a hybrid machine with two sockets, and a kallsyms, as plain files. */
#pragma once

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "source/counter.h"

static char fake_root[] = "/tmp/tracepointd-sysfs-XXXXXX";
static char fake_pmus[64], fake_kallsyms[64];
static const struct counter_paths fake_paths = { fake_pmus, fake_kallsyms };

static const char *const fake_files[][2] = {
	{ "pmus/cpu_core/type", "4" },
	{ "pmus/cpu_core/cpus", "0-3" },
	{ "pmus/cpu_core/format/event", "config:0-7,32-35" },
	{ "pmus/cpu_core/format/umask", "config:8-15" },
	{ "pmus/cpu_core/format/edge", "config:18" },
	{ "pmus/cpu_core/format/ldlat", "config1:0-15" },
	{ "pmus/cpu_core/format/far", "config3:0-7" },
	{ "pmus/cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3,period=1000" },
	{ "pmus/cpu_core/events/open", "event=0x1,umask=?" },
	{ "pmus/cpu_atom/type", "10" },
	{ "pmus/cpu_atom/cpus", "4-7" },
	{ "pmus/cpu_atom/format/event", "config:0-7" },
	{ "pmus/cpu_atom/format/umask", "config:8-15" },
	{ "pmus/cpu_atom/format/edge", "config:18" },
	{ "pmus/uncore_imc_0/type", "20" },
	{ "pmus/uncore_imc_0/cpumask", "0,4" },
	{ "pmus/uncore_imc_0/events/cas_count_read", "config=0x304" },
	{ "pmus/uncore_imc_0/events/cas_count_read.scale", "6.103515625e-5" },
	{ "pmus/uncore_imc_0/events/cas_count_read.unit", "MiB" },
	{ "pmus/uncore_imc_1/type", "21" },
	{ "pmus/uncore_imc_1/cpumask", "0,4" },
	{ "pmus/uncore_imc_1/events/cas_count_read", "config=0x304" },
	{ "pmus/uncore_imc_1/events/cas_count_read.scale", "6.103515625e-5" },
	{ "pmus/uncore_imc_1/events/cas_count_read.unit", "MiB" },
	{ "pmus/uncore_imc_free_running_0/type", "22" },
	{ "pmus/msr/type", "9" },
	{ "pmus/msr/events/thermal", "config=7" },
	{ "pmus/msr/events/thermal.snapshot", "1" },
	{ "pmus/msr/events/tsc", "config=0" },
	{ "kallsyms", "ffffffff81000010 D jiffies_64\n"
		      "ffffffff81000020 D jiffies\n"
		      "ffffffff81000030 t twice\n"
		      "ffffffffc0000040 t twice\t[mod]\n"
		      "ffffffffc0000050 t in_module\t[mod]\n"
		      "0000000000000000 D hidden" },
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static void fake_sysfs_remove(void)
{
	nftw(fake_root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* It is removed at exit. */
static void fake_sysfs_make(void)
{
	char path[PATH_MAX];

	if (!mkdtemp(fake_root) || atexit(fake_sysfs_remove) != 0)
		abort();
	snprintf(fake_pmus, sizeof(fake_pmus), "%s/pmus", fake_root);
	snprintf(fake_kallsyms, sizeof(fake_kallsyms), "%s/kallsyms", fake_root);
	for (size_t i = 0; i < ARRAY_SIZE(fake_files); i++) {
		snprintf(path, sizeof(path), "%s/%s", fake_root, fake_files[i][0]);
		for (char *slash = path + strlen(fake_root); (slash = strchr(slash + 1, '/'));) {
			*slash = '\0';
			mkdir(path, 0700);
			*slash = '/';
		}

		FILE *file = fopen(path, "w");

		if (!file || fprintf(file, "%s\n", fake_files[i][1]) < 0 || fclose(file) != 0)
			abort();
	}
}
