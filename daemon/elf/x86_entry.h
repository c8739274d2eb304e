/*
 * The kernel decodes the instruction under a uprobe without regard to an AVX prefix. It refuses
 * some, and takes others for jumps and leaves them out, which corrupts the program. Functions such
 * as memset start with one of those.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns how many bytes into a function its probe must go, or -1 if there is no safe place. */
int x86_entry_skip(const uint8_t *code, size_t size);
