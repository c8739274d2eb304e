/* What the kernel's habits in naming fields tell, where a print line shows a bare number. */
#pragma once

#include "format/event_format.h"

/* Call it after print_line_apply(), whose value names it leaves alone. */
void conventions_apply(struct event_format *format);
