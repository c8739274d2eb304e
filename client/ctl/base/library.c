#include "ctl/base/library.h"

#include <dlfcn.h>

#include "ctl/base/ctl.h"

void *library_find(const char *soname, const char *function)
{
	void *library = dlopen(soname, RTLD_NOW);
	void *address = library ? dlsym(library, function) : NULL;

	if (!address)
		exit(fail("cannot load %s: %s; install the package that has it", soname,
			  dlerror()));
	return address;
}
