#include "common/demangle.h"

#include <string.h>

char *demangle_signature_with(typeof(__cxa_demangle) *demangle, const char *symbol)
{
	int status;

	/* Thunks, guards and clones would all pass for the function that they serve. */
	if (strncmp(symbol, "_Z", 2) != 0 || strchr("TG", symbol[2]) || strchr(symbol, '.'))
		return NULL;
	return demangle(symbol, NULL, NULL, &status);
}

/* Removes each stretch that begins with `first`, up to and including the next `last`. */
static void cut_out(char *text, const char *first, const char *last)
{
	for (char *end; (text = strstr(text, first)) && (end = strstr(text, last));)
		memmove(text, end + strlen(last), strlen(end + strlen(last)) + 1);
}

static void cut_parameters(char *name)
{
	char *at = strrchr(name, ')');

	for (int depth = 0; at && at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

/* Only templates have their return type in their signature. */
static void cut_return_type(char *name)
{
	const char *end = strstr(name, "operator") ?: strchr(name, '\0'), *start = name;
	int depth = 0;

	for (const char *at = name; at < end; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth && *at == ' ' && !strchr(name, '{'))
			start = at + 1;
	}
	memmove(name, start, strlen(start) + 1);
}

char *demangle_name(const char *signature)
{
	char *name = strdup(signature);

	if (name) {
		cut_out(name, "(anonymous namespace)", "::");
		cut_out(name, "[abi:", "]");
		cut_parameters(name);
		cut_return_type(name);
	}
	return name;
}
