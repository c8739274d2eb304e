/* Tells the log and the readers what came of a transaction. */
#pragma once

#include "engine/transaction.h"

/* Loop. Sets request.notice for a reload that was done. */
void reload_report_publish(struct transaction *txn);
