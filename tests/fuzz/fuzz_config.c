/* The input is a config file. Each error has a place, and each subscription equals its copy. */
#include <stdlib.h>
#include <string.h>

#include "config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct config *config = config_new();

	config_parse(config, "f", (const char *)data, size);
	for (size_t i = 0; i < MIN(config->errors.count, CONFIG_ERRORS_MAX); i++)
		if (strncmp(config->errors.items[i], "f:", 2) != 0)
			abort();
	for (size_t i = 0; i < config->count; i++) {
		const struct config_entry *entry = &config->entries[i];
		struct spec *copy = spec_copy(entry->spec);

		if (!spec_equal(copy, entry->spec) || (entry->is_broken && !config->error_count) ||
		    (!entry->is_broken && !copy->events.count))
			abort();
		spec_free(copy);
	}
	config_free(config);
	return 0;
}
