/* The stacks in a stream, each with its weight: what the formats for profiles have in common. */
#pragma once

#include "ctl/export/export.h"

struct profile_frame {
	enum {
		FRAME_LABEL, /* The comm, or a remark such as [truncated]. */
		FRAME_USER,
		FRAME_KERNEL,
	} kind;
	const char *name;
	bool has_function;  /* Otherwise the name is that of its file, in brackets. */
	json_object *frame; /* FRAME_USER: as the record has it */
	bool is_innermost;  /* FRAME_USER: its address is no return address. */
};

/* It is valid during the call. */
struct profile_stack {
	const struct profile_frame *frames; /* The comm, then the outermost frame first. */
	size_t count;
	uint64_t weight;
	json_object *event; /* or what summary_group_as_event() gives; its stack is empty */
};

/* The same text is named otherwise in each of these. */
enum frame_place {
	PLACE_KERNEL,
	PLACE_INNERMOST,
	PLACE_OUTER,
	PLACE_COUNT,
};

/* The first member of each format's own structure. */
struct profile {
	struct sink sink;
	enum export_weight weight;
	void (*add)(struct profile *profile, const struct profile_stack *stack);
	/* Writes the result if `writes`, and frees all but the structure itself. */
	void (*finish)(struct profile *profile, bool writes);

	uint64_t first_ns, last_ns; /* of the records with stacks, or 0 */
	uint64_t stacks, unweighed, past_limit, lost, gaps;

	/* For profile.c alone. */
	struct known_frame *known[PLACE_COUNT];
	size_t known_bytes;
	json_object *subs_by_stack; /* a member for each whose summaries have had stacks */
	struct profile_frame *frames;
	size_t frame_count, frame_capacity;
};

/* A format's first member, with its two functions. */
struct profile profile_new(enum export_weight weight,
			   void (*add)(struct profile *profile, const struct profile_stack *stack),
			   void (*finish)(struct profile *profile, bool writes));
