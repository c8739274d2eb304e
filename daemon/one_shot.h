/* --check and --describe. Each returns the exit status. */
#pragma once

#include "engine/transaction.h"
#include "options.h"

int one_shot_check(struct event_base *base, struct engine *engine);
int one_shot_describe(const char *tracefs_dir, const char *pattern);

static inline int exit_status_of(const struct transaction *transaction)
{
	if (transaction->result == TRANSACTION_DONE)
		return 0;
	return transaction->result == TRANSACTION_REFUSED ? EXIT_USAGE : 1;
}
