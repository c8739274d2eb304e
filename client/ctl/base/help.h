/* The table of commands, and the help that is made from it. */
#pragma once

#include "ctl/base/ctl.h"

/* Returns NULL for an unknown name. */
const struct command *help_find_command(const char *name);

/* Prints the help of one command, or with NULL that of the program. */
void help_print(const struct command *command);
