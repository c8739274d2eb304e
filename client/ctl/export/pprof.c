/*
 * pprof's gzipped protocol buffer. Messages that follow each other are read as one, with their
 * lists joined, so each string, function, location and sample is written as soon as it is known.
 */
#include <proto/pprof.pb-c.h>
#include <zlib.h>

#include "ctl/base/terminal.h"
#include "ctl/export/profile.h"

/* Past this many ids, a table is emptied, and what comes again gets a new id. */
#define REMEMBERED_MAX 500000
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

struct ids {
	json_object *by_key;
	uint64_t last;
};

struct pprof {
	struct profile profile;
	z_stream gzip;
	bool is_started;
	struct ids strings, functions, mappings, locations;
};

static void compress_out(struct pprof *pprof, uint8_t *data, size_t size, int flush)
{
	uint8_t piece[16384];

	pprof->gzip.next_in = data;
	pprof->gzip.avail_in = size;
	do {
		pprof->gzip.next_out = piece;
		pprof->gzip.avail_out = sizeof(piece);
		deflate(&pprof->gzip, flush);
		fwrite(piece, 1, sizeof(piece) - pprof->gzip.avail_out, stdout);
	} while (!pprof->gzip.avail_out);
}

static void write_part(struct pprof *pprof, const Pprof__Profile *part)
{
	CLEANUP(freep) uint8_t *bytes = must(malloc(pprof__profile__get_packed_size(part) + 1));

	compress_out(pprof, bytes, pprof__profile__pack(part, bytes), Z_NO_FLUSH);
}

/* Writes one item of one of the profile's lists. */
#define WRITE_ITEM(pprof, list, item)                                                              \
	write_part(pprof,                                                                          \
		   &(Pprof__Profile){ PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor),        \
				      .n_##list = 1, .list = (__typeof__(item)[]){ item } })

/* Returns whether the key is new. Ids count from 1. */
static bool find_id(struct ids *ids, const char *key, uint64_t *ret)
{
	if ((*ret = json_object_get_uint64(value_member(ids->by_key, key))))
		return false;
	if (!ids->by_key || json_object_object_length(ids->by_key) == REMEMBERED_MAX) {
		json_object_put(ids->by_key);
		ids->by_key = must(json_object_new_object());
	}
	value_set_uint64(ids->by_key, key, *ret = ++ids->last);
	return true;
}

/* pprof prints names as they are, so they are made safe for a terminal. */
static int64_t string_index(struct pprof *pprof, const char *text)
{
	uint64_t id;

	if (find_id(&pprof->strings, text, &id)) {
		CLEANUP(freep) char *escaped = terminal_escape(text);

		WRITE_ITEM(pprof, string_table, escaped);
	}
	return (int64_t)id - 1;
}

static uint64_t function_id(struct pprof *pprof, const char *name)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;

	if (find_id(&pprof->functions, name, &function.id)) {
		function.name = string_index(pprof, name);
		WRITE_ITEM(pprof, function, &function);
	}
	return function.id;
}

/* Each file is as if mapped whole at address 0, so that an address is an offset in it. */
static uint64_t mapping_id(struct pprof *pprof, const char *file, const char *build_id)
{
	CLEANUP(freep) char *key = xasprintf("%s %s", build_id, file);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	if (find_id(&pprof->mappings, key, &mapping.id)) {
		mapping.memory_limit = INT64_MAX;
		mapping.filename = string_index(pprof, file);
		mapping.build_id = string_index(pprof, build_id);
		mapping.has_functions = true;
		WRITE_ITEM(pprof, mapping, &mapping);
	}
	return mapping.id;
}

static uint64_t location_id(struct pprof *pprof, const struct profile_frame *frame)
{
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;
	char key[96];

	line.function_id = function_id(pprof, frame->name);
	if (frame->kind == FRAME_KERNEL)
		location.mapping_id = mapping_id(pprof, "[kernel.kallsyms]", "");
	if (value_at(frame->frame, "offset")) {
		location.mapping_id = mapping_id(pprof, value_string(frame->frame, "file"),
						 value_string(frame->frame, "build_id"));
		location.address = value_uint64(frame->frame, "offset") - !frame->is_innermost;
	}
	snprintf(key, sizeof(key), "%" PRIx64 " %" PRIx64 " %" PRIx64, line.function_id,
		 location.mapping_id, location.address);
	if (find_id(&pprof->locations, key, &location.id)) {
		location.n_line = 1;
		location.line = (Pprof__Line *[]){ &line };
		WRITE_ITEM(pprof, location, &location);
	}
	return location.id;
}

static void start(struct pprof *pprof)
{
	static const char *const types[][2] = { [WEIGHT_COUNT] = { "samples", "count" },
						[WEIGHT_DURATION] = { "duration", "nanoseconds" },
						[WEIGHT_SUM] = { "sum", "count" } };
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	if (pprof->is_started)
		return;
	if (deflateInit2(&pprof->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		must(NULL);
	pprof->is_started = true;
	/* The first string must be the empty one. */
	string_index(pprof, "");
	type.type = string_index(pprof, types[pprof->profile.weight][0]);
	type.unit = string_index(pprof, types[pprof->profile.weight][1]);
	WRITE_ITEM(pprof, sample_type, &type);
}

static void add(struct profile *profile, const struct profile_stack *stack)
{
	static const char *const labeled[] = { "comm", "cgroup.unit", "cgroup.container" };
	struct pprof *pprof = (struct pprof *)profile;
	CLEANUP(freep) uint64_t *locations = must(calloc(stack->count, sizeof(*locations)));
	Pprof__Label labels[ARRAY_SIZE(labeled)], *label_list[ARRAY_SIZE(labeled)];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	int64_t weight = (int64_t)MIN(stack->weight, INT64_MAX);

	start(pprof);
	/* pprof takes the first mapping for the program's, which is that of the outermost frame. */
	for (size_t i = 0; i < stack->count; i++)
		locations[stack->count - 1 - i] = location_id(pprof, &stack->frames[i]);
	for (size_t i = 0; i < ARRAY_SIZE(labeled); i++) {
		const char *text = value_string(stack->event, labeled[i]),
			   *dot = strchr(labeled[i], '.');

		if (!text[0])
			continue;
		pprof__label__init(&labels[i]);
		labels[i].key = string_index(pprof, dot ? dot + 1 : labeled[i]);
		labels[i].str = string_index(pprof, text);
		label_list[sample.n_label++] = &labels[i];
	}
	sample.label = label_list;
	sample.n_location_id = stack->count;
	sample.location_id = locations;
	sample.n_value = 1;
	sample.value = &weight;
	WRITE_ITEM(pprof, sample, &sample);
}

static void write_end(struct pprof *pprof)
{
	const struct profile *profile = &pprof->profile;
	Pprof__Profile end = PPROF__PROFILE__INIT;

	start(pprof);
	if (profile->lost || profile->gaps) {
		CLEANUP(freep)
		char *text = xasprintf("lacks %" PRIu64 " lost events and %" PRIu64 " gaps",
				       profile->lost, profile->gaps);
		int64_t comment = string_index(pprof, text);

		WRITE_ITEM(pprof, comment, comment);
	}
	end.has_time_nanos = end.has_duration_nanos = true;
	end.time_nanos = (int64_t)profile->first_ns;
	end.duration_nanos = (int64_t)(profile->last_ns - profile->first_ns);
	write_part(pprof, &end);
	compress_out(pprof, NULL, 0, Z_FINISH);
	deflateEnd(&pprof->gzip);
}

static void finish(struct profile *profile, bool writes)
{
	struct pprof *pprof = (struct pprof *)profile;

	if (writes)
		write_end(pprof);
	json_object_put(pprof->strings.by_key);
	json_object_put(pprof->functions.by_key);
	json_object_put(pprof->mappings.by_key);
	json_object_put(pprof->locations.by_key);
}

struct sink *export_open_pprof(enum export_weight weight)
{
	if (isatty(STDOUT_FILENO)) {
		notify("a pprof profile is binary; redirect it to a file, as with '> "
		       "profile.pb.gz'");
		return NULL;
	}
	return NEW(struct pprof, .profile = profile_new(weight, add, finish));
}
