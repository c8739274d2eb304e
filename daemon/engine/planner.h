/* The first phase of a transaction, which decides its operations and opens what they need. */
#pragma once

#include "engine/transaction.h"

/* Worker. */
void planner_run(struct transaction *txn);
