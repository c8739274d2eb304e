/* The inside of an inquiry. Only its own files include this. */
#pragma once

#include "filter/filter.h"
#include "process/dossier.h"
#include "process/witness_state.h"

#define EXEC_TRACEPOINT "sched:sched_process_exec"
#define EXIT_TRACEPOINT "sched:sched_process_exit"

struct inquiry {
	struct witness *witness;
	const struct spec *spec;
	struct event_format *const *formats;
	struct witness_watcher watcher; /* linked once it listens */

	bool is_plain;         /* it asks for the comm alone */
	bool only_execs;       /* every sample is an exec */
	bool needs_namespaces; /* to make sense of ids on a stack, or of a pid in a system call */
	unsigned context;      /* CONTEXT_*, published or not */
	unsigned shown;        /* FACT_* in the member `process` */
	const struct field **subjects; /* by event; NULL without `subject` */
	size_t frames_max;
	struct redactor *redactor, *reader_redactor; /* a copy for each thread */

	struct archive archive;
	bool is_accompanied;     /* its companion has started */
	uint64_t blind_until_ns; /* the companion's records up to here are incomplete */
	struct list errands;
	struct text survey; /* the pids that are still to be read in advance */
	bool is_surveying;

	bool keeps_vigil;              /* it wakes at an exec, to reach /proc in time */
	struct predicate *comm_filter; /* the execs that will lead to an event; NULL for all */
	struct list early;             /* errands sent ahead of the stream, oldest first */
	size_t early_count;
	unsigned calm; /* how little a wake-up at each exec has been worth of late */
	uint64_t last_stack_ns, wakes_paid_ns;

	struct text members;
	struct json_extras extras;
	char comm_json[PUT_STRING_MAX(COMM_MAX)];
};

/* Whether it listens for changes of ids. If not, only those on the stack at exec can be trusted. */
static inline bool inquiry_follows_ids(const struct inquiry *inquiry)
{
#ifdef EVLIST_STACK_REGISTER
	if (inquiry->only_execs && !inquiry->subjects)
		return false;
#endif
	return inquiry->context & CONTEXT_PROCESS;
}

/*
 * Makes the dossier hold the wanted facts as of the sample, as far as they can be known. Returns
 * true if an answer from /proc is on its way.
 */
bool inquiry_gather(struct inquiry *inquiry, struct dossier *dossier, unsigned wanted,
		    const struct sample *sample);

/* Has the reader look for facts. They count as tried, and dossier->reader is set meanwhile. */
void inquiry_send(struct inquiry *inquiry, struct dossier *dossier, unsigned wanted);

/* Has the reader fetch the arguments that a copy of the stack lacks, before its turn has come. */
void inquiry_send_early(struct inquiry *inquiry, const struct sample *copy);

/* Makes such an errand the dossier's own, if there is one for its exec. */
void inquiry_claim_early(struct inquiry *inquiry, struct dossier *dossier);

/* Reads ahead of need what could not be learned about a process once it has begun to exit. */
void inquiry_survey(struct inquiry *inquiry);

/* Lets the errands that are under way end without the inquiry. */
void inquiry_dismiss_errands(struct inquiry *inquiry);

enum companion_news {
	NEWS_NONE,
	NEWS_EXEC,
	NEWS_IDS,  /* they have changed */
	NEWS_EXIT, /* the sample has the task's last cgroup */
	NEWS_MOVE, /* to another cgroup */
};

/* Tells what a sample of the companion is about, and whom: *ret_tid is a thread or a process. */
enum companion_news companion_read(const struct witness *witness, const struct sample *sample,
				   int32_t *ret_tid);

/* For an exec: takes the companion's copy of the stack now, if that has a later stamp. */
void companion_advance_stack(struct inquiry *inquiry, struct dossier *dossier,
			     const struct sample *sample);

struct exec_stack companion_read_stack(const struct sample *sample);

/* The name that the exec gives its task. */
struct comm companion_read_comm(const struct witness *witness, const struct sample *sample);

extern const struct evlist_handler companion_handler;

/* Decides whether to keep a vigil, given the number of events that are not ends. */
void vigil_init(struct inquiry *inquiry, size_t count);

/* Whether the program in a copy of the stack is, or will be, in an event. */
bool vigil_foresees(const struct inquiry *inquiry, const struct sample *copy);

/* is_miss: the copy lacks arguments that an event will want. */
void vigil_note_stack(struct inquiry *inquiry, bool is_miss, uint64_t time_ns);
void vigil_wake(void *userdata);

/* Writes ,"stack":{...}. maps may be NULL. */
void inquiry_put_stack(const struct inquiry *inquiry, const struct sample *sample,
		       const struct maps *maps, const struct json_out *out);
