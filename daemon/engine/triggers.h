/* Ties each flight recorder to the subscriptions that its key `trigger` names. */
#pragma once

#include "engine/subscription.h"

/* Loop. Marks the channels that some recorder listens to. Call it when the list has changed. */
void triggers_update(struct engine *engine);

/* Loop. sub, whose channel is so marked, has published the record seq, which is of time_ns. */
void triggers_fire(const struct subscription *sub, uint64_t seq, uint64_t time_ns);
