/* A spec, a source list and hits for tests of pairs and summaries. Include cmocka.h first. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "formats.h"
#include "process/hit.h"
#include "source/source_list.h"

enum {
	START,
	END
};

struct record {
	int32_t flags, tid;
	int64_t id, value;
	char name[16];
};

/* clang-format off */
#define RECORD_FORMAT(value) FORMAT( \
	FORMAT_FIELD("long id", 8, 8, 1) \
	FORMAT_FIELD("long " value, 16, 8, 1) \
	FORMAT_FIELD("char name[16]", 24, 16, 0), \
	"\"%s\", __print_symbolic(REC->id, { 7, \"SEVEN\" })")
/* clang-format on */

struct setup {
	struct spec *spec;
	struct source_list sources;
};

/* A hit, with all that it points to. */
struct made_hit {
	struct record record;
	struct sample sample;
	struct context context;
	struct hit hit;
};

/* keys holds lines of key=value. The start has the fields id, size and name; the end has ret. */
static inline void setup_init(struct setup *setup, const char *keys)
{
	struct source_list *sources = &setup->sources;
	char *copy = strdup(keys), *rest = copy;
	struct error err;

	setup->spec = spec_new("test", NULL, 0);
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *key = strsep(&line, "=");

		if (spec_set(setup->spec, key, line, 0, &err) < 0)
			fail_msg("%s", err.message);
	}
	free(copy);
	*sources = (struct source_list){ calloc(2, sizeof(struct source_item)), .start_count = 1,
					 .count = 1 };
	format_parse("test:start", RECORD_FORMAT("size"), &sources->items[START].source.format,
		     NULL);
	if (!setup->spec->until.count)
		return;
	format_parse("test:end", RECORD_FORMAT("ret"), &sources->items[END].source.format, NULL);
	sources->items[END].source.attr.config = !strv_contains(&setup->spec->until, "test:start");
	sources->count++;
}

static inline void setup_clear(struct setup *setup)
{
	source_list_clear(&setup->sources);
	spec_free(setup->spec);
	setup->spec = NULL;
}

static inline struct hit *make_hit(struct made_hit *made, unsigned event, uint64_t time_ns,
				   struct record record)
{
	static struct blob *comm;

	made->record = record;
	made->sample = (struct sample){ .time_ns = time_ns,
					.pid = record.tid,
					.tid = record.tid,
					.event = event,
					.raw = &made->record,
					.raw_size = sizeof(record) };
	comm = comm ?: blob_new("task", 4);
	made->context = (struct context){ .task.comm = comm };
	made->hit = (struct hit){ &made->sample, .context = &made->context };
	return &made->hit;
}

static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return *state ^ *state >> 32;
}

static inline void assert_says(const struct error *err, const char *part)
{
	if (!strstr(err->message, part))
		fail_msg("'%s' is not in: %s", part, err->message);
}
