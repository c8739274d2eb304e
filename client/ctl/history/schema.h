/* The tables of a history. They are a released format, which docs/history.md describes. */
#pragma once

#include "ctl/history/database.h"

/* What a row and its index entries take beyond the record's text, roughly. */
#define SCHEMA_ROW_BYTES 72

/* Returns whether the file has the tables. One of another program or a later version fails. */
bool schema_check(struct database *db);

/* Creates the tables in an empty file. */
void schema_create(struct database *db);
