/* The first phase of a change, which decides its steps and opens what they need. */
#pragma once

#include "engine/transaction.h"

/* Worker. */
void planner_run(struct transaction *transaction);

/* Adds an error. The first one decides the result. */
void planner_refuse(struct transaction *transaction, enum transaction_result result,
		    const struct error *err);
