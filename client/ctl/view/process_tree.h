/* Execs and exits, put together as a tree of processes for people. */
#pragma once

#include "ctl/base/value.h"

struct process_tree;

struct process_tree *process_tree_new(void);
void process_tree_free(struct process_tree *tree);

/* Takes an event of that host, and returns false if it is neither an exec nor an exit. */
bool process_tree_add(struct process_tree *tree, json_object *event, const char *host);

/* About how much memory it holds. */
size_t process_tree_bytes(const struct process_tree *tree);

/* Writes a heading, and a line for each program. The tree can then only be freed. */
void process_tree_print(FILE *out, struct process_tree *tree);
