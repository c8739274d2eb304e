/* The whole terminal, for a view that is redrawn. */
#pragma once

#include "ctl/base/terminal.h"

/* Switches to the alternate screen, and makes keys readable one by one. */
void screen_enter(void);

/* Puts the terminal back. Does nothing if the screen was not entered. */
void screen_leave(void);

/* Replaces what is shown with these lines, cut to the size. They must be safe for a terminal. */
void screen_draw(char *lines, struct terminal_size size);

/* The descriptor to poll for keys, or -1. */
int screen_keyboard_fd(void);

/* Reads the keys that were pressed, and returns whether one of them means quit. */
bool screen_wants_to_quit(void);
