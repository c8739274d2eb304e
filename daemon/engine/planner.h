/* The first phase of a transaction, which decides its operations and opens what they need. */
#pragma once

#include "engine/transaction.h"

/* Worker. */
void planner_run(struct transaction *transaction);

/* Adds an error. The first one decides the result. */
void planner_refuse(struct transaction *transaction, enum engine_result result,
		    const struct error *err);
