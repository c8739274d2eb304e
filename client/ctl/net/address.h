/* Network addresses, as users write them. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

struct address {
	char host[NI_MAXHOST]; /* empty if none was given */
	char port[6];
};

/* Reads HOST:PORT, [IPV6]:PORT, :PORT or PORT. */
bool address_parse(const char *text, struct address *ret);

/* Returns what follows a prefix such as "tcp://", or NULL if text does not start with it. */
const char *address_after(const char *text, const char *scheme);
