/*
 * The PMUs that sysfs describes, each in a folder of `directory`. A core PMU has the counters of
 * the processor itself, and a hybrid processor has one for each type of core. Every call blocks.
 */
#pragma once

#include "source/counter.h"

/*
 * Fills the counter for NAME/TERMS/. As in perf, `uncore_imc` stands for all of uncore_imc_0,
 * uncore_imc_1 and so on; and `cpu` stands for every core PMU where none has that name.
 */
int pmu_resolve(const char *directory, const char *name, const char *terms, struct counter *counter,
		struct error *err);

/*
 * For a generic event in counter->attr. On a hybrid processor, it adds a PMU for each type of core,
 * or for the one that `only` names.
 */
int pmu_spread_over_cores(const char *directory, const char *only, struct counter *counter,
			  struct error *err);

/* Appends PMU/ALIAS/ for each alias. */
int pmu_list_aliases(const char *directory, struct strv *names);
