/* The names of this machine's systemd units, for a hint about a misspelt one. */
#pragma once

/*
 * Returns the name of the running or installed unit that is spelt most like `name`, for the caller
 * to free, or NULL if none is close or one has that very name. A name without a type is taken for a
 * service.
 */
char *unit_names_nearest(const char *name);
