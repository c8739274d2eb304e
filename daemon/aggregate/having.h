/* The key `having`: a filter on the measures of a summary's groups. */
#pragma once

#include "aggregate/group_table.h"
#include "config/spec.h"

struct having;

/* It borrows spec. *ret stays NULL without the key, and the other calls accept that. */
int having_new(const struct spec *spec, struct having **ret, struct error *err);
void having_free(struct having *having);

bool having_passes_group(const struct having *having, const struct group_table_shape *shape,
			 const struct group *group);

/* Whether any group passes. A table without `by` counts as one group, even if it is empty. */
bool having_passes_table(const struct having *having, const struct group_table *table);
