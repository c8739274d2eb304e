/*
 * Says who caused a sample, and where, as things stood at the sample's own moment. It keeps the
 * table of tasks from the kernel's side-band records, which the drain delivers in time order with
 * the samples.
 */
#pragma once

#include "config/spec.h"
#include "encode/json_extras.h"
#include "format/event_format.h"
#include "perf/evlist.h"
#include "source/tracefs.h"
#include "stack/ksyms.h"

/* One for the daemon. */
struct witness;

/* Loop. /proc is read on reader, a worker that does nothing else and is freed first. */
int witness_new(struct drain *drain, struct worker *reader, struct ksyms *ksyms,
		struct witness **ret, struct error *err);
void witness_free(struct witness *witness);

/* Worker. Opens the host-wide evlist of task records, which the caller runs and frees. */
int witness_open_evlist(const struct cpuset *online, struct worker *worker, struct evlist **ret,
			struct error *err);

/* Loop. Makes the witness the handler of such an evlist. One replaces another when CPUs change. */
void witness_listen(struct witness *witness, struct evlist *evlist);

/* Loop. Records were missed: the evlist has just started, or a CPU ran without one. */
void witness_resync(struct witness *witness);

/* Loop. Whether the reader is free enough that one may give it a job, or wait for one. */
bool witness_reader_keeps_up(struct witness *witness);

/* What one subscription asks about its samples: `context`, `subject`, `redact` and `stack`. */
struct inquiry;

struct inquiry_spec {
	const struct spec *spec; /* borrowed for the inquiry's life; locate errors with it */
	/* By sample->event, and borrowed likewise. Ends of pairs follow the others. */
	struct event_format *const *formats; /* a NULL one is cpu-clock */
	size_t count, end_count;
	unsigned also_context; /* CONTEXT_* that keys such as `by = unit` take, unpublished */
};

/* Worker. It does not touch the witness's tables. */
int inquiry_new(struct witness *witness, const struct inquiry_spec *spec, struct inquiry **ret,
		struct error *err);

/* Loop. */
void inquiry_free(struct inquiry *inquiry);

/*
 * Worker. Opens the companion of a subscription's evlist, for what the inquiry needs from the
 * kernel besides the samples: mappings and the stack at exec. It has the scope of main, which has
 * just been opened. *ret is NULL if nothing is needed. The caller runs it in step with main and
 * frees it. It outlives the inquiry if the subscription changes without a change to main,
 * `context`, `subject` or `stack`.
 */
int inquiry_open_companion(const struct inquiry *inquiry, const struct evlist_config *main,
			   struct tracefs *tracefs, struct worker *worker, struct evlist **ret,
			   struct error *err);

/* Loop. Makes the inquiry the handler of its companion, which may be NULL. */
void inquiry_listen(struct inquiry *inquiry, struct evlist *companion);

/* Strings are raw bytes, and NULL where unknown. */
struct party {
	const char *comm, *unit, *container;
};

/* It holds until the next call on the witness or on any inquiry. */
struct answer {
	struct party task, subject;

	/* The task's comm as a JSON value. 32 bytes can be read there, whatever its length. */
	const char *comm_json;
	size_t comm_json_length;

	/* ,"process":{...},"cgroup":{...},"subject":{...},"stack":{...} as far as they are asked
	 * for */
	const char *members;
	size_t members_length;
	const struct json_extras
		*extras; /* entries for comm and members, or NULL if there are none */
};

/*
 * Loop; the hot path. Returns false, only if sample->has_room, when the answer will be better in a
 * moment: the caller puts the sample off, and the witness calls drain_retry(). Without
 * with_members, as for a summary or an end, it fills only task and subject.
 */
bool inquiry_answer(struct inquiry *inquiry, const struct sample *sample, bool with_members,
		    struct answer *ret);
