/* Follows the links by which systemd gives a unit further names. It blocks. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Replaces an alias with the name that it stands for, and returns whether it was one. */
bool unit_alias_follow(char unit[NAME_MAX + 1]);
