/* Names user stack frames from the ELF files of this machine. */
#pragma once

#include "ctl/base/value.h"

/*
 * Returns the function that holds a frame {"file","offset","build_id"}, valid until the next call.
 * Returns NULL if it is not known, as when the file on disk is another build. Every frame but the
 * innermost is a return address.
 */
const char *symbols_name(json_object *frame, bool is_return_address);
