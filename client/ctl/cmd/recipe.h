/* Recipes: small config files that answer one question each. */
#pragma once

/* Reads the recipe of that name, or the file if name has a slash or ends in .conf. */
int recipe_read(const char *name, char **ret_text);
