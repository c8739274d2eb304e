/* The input is the name of a counter or a breakpoint. It resolves, or gets a message. */
#include "../unit/fake_sysfs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *name = strndup((const char *)data, size);
	struct counter counter;
	struct error err = { "" };

	if (!fake_pmus[0])
		fake_sysfs_make();
	if (counter_resolve(name, &fake_paths, &counter, &err) < 0 ? !err.message[0]
								   : !counter_classify(name, NULL))
		abort();
	counter_clear(&counter);
	free(name);
	return 0;
}
