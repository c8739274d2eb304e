/* Tells the log and the readers what came of a change. */
#pragma once

#include "engine/transaction.h"

/* Loop. Sets change->notice for a reload that was done. */
void bulletin_publish(struct change *change);
