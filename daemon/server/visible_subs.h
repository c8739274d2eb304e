/* The subscriptions as one viewer knows them. A hidden one is just like one that does not exist. */
#pragma once

#include "server/call.h"

/* Reads `subs`, or else ends the call. A glob may match nothing, but a name must exist. */
bool visible_subs_read_subs(struct call *call, struct strv *patterns);

/* Ends the call with `no_such_subscription`. */
void visible_subs_refuse_name(struct call *call, const char *name);

/* Each appends "subscriptions":{...}: where the reader's ledgers stand, or where each would start.
 */
void visible_subs_put_followed(const struct reader *reader, struct text *out);
void visible_subs_put_visible(const struct channel_registry *registry,
			      const struct peer_creds *creds, struct text *out);
