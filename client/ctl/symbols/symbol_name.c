#include "ctl/symbols/symbol_name.h"

#include "common/demangle.h"
#include "ctl/base/library.h"

/* A compiler's clones and cold parts, such as _Z1fv.isra.0, take the name of their function. */
static char *cxx_name(const char *symbol)
{
	CLEANUP(freep) char *plain = must(strndup(symbol, strcspn(symbol, ".")));
	CLEANUP(freep) char *signature = demangle_signature_with(LIBSTDCXX(__cxa_demangle), plain);

	return signature ? demangle_name(signature) : NULL;
}

char *symbol_name_demangle(const char *symbol)
{
	char *name = NULL;

	/* Rust's older symbols are valid C++ too, so they are tried first. */
	if (strlen(symbol) <= SYMBOL_NAME_MAX)
		name = rust_name_v0(symbol) ?: rust_name_legacy(symbol) ?: cxx_name(symbol);
	return name ?: must(strdup(symbol));
}
