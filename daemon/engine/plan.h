/* The steps by which the planner builds a transaction's operations and errors. For the worker. */
#pragma once

#include "engine/sub_op.h"
#include "engine/transaction.h"

/* Each adds an error, and the first one decides the result. plan_fail() derives it from code. */
void plan_refuse(struct transaction *txn, enum engine_result result, const struct error *err);
void plan_fail(struct transaction *txn, int code, const struct error *err);

/* The same for a part of the config that a best-effort start can do without. */
void plan_fail_part(struct transaction *txn, int code, const struct error *err);

struct sub_op *plan_add_op(struct transaction *txn, struct subscription *from,
			   struct subscription *to);

/* Takes spec, and builds a version from it. Nothing is opened until all have been added up. */
void plan_version(struct transaction *txn, struct spec *spec, struct subscription *from);

/* Where the request can do without a version, the largest is left out until the rest fit. */
void plan_fit_memory(struct transaction *txn);

/* Opens or checks each version, and adds the operation that leads to it. */
void plan_open_versions(struct transaction *txn);
