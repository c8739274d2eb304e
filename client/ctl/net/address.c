#include "ctl/net/address.h"

#include "ctl/base/ctl.h"

bool address_parse(const char *text, struct address *ret)
{
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	size_t length = colon ? colon - text : 0, digits = strspn(port, "0123456789");

	if (length >= 2 && text[0] == '[' && text[length - 1] == ']') {
		text++;
		length -= 2;
	} else if (memchr(text, ':', length)) {
		return false;
	}
	if (length >= sizeof(ret->host) || digits == 0 || port[digits] ||
	    digits >= sizeof(ret->port) || strtoul(port, NULL, 10) > UINT16_MAX)
		return false;
	*(char *)mempcpy(ret->host, text, length) = '\0';
	memcpy(ret->port, port, digits + 1);
	return true;
}

const char *address_after(const char *text, const char *scheme)
{
	return strncmp(text, scheme, strlen(scheme)) == 0 ? text + strlen(scheme) : NULL;
}
