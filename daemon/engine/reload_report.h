/* Tells the log and the readers what came of a change. */
#pragma once

#include "engine/transaction.h"

/* Loop. Sets change->notice for a reload that was done. */
void reload_report_publish(struct transaction *transaction);
