/* The first phase of a transaction, which decides its operations and opens what they need. */
#pragma once

#include "engine/transaction.h"

/* Worker. */
void planner_run(struct transaction *txn);

/* Adds an error. The first one decides the result. */
void planner_refuse(struct transaction *txn, enum engine_result result, const struct error *err);
