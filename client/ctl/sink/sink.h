/* Where records go. */
#pragma once

#include "ctl/input/input.h"
#include "ctl/net/otlp_config.h"
#include "ctl/sink/batch.h"

/*
 * The first member of each sink's own structure, which comes from malloc(). A sink has either
 * `write`, if its result goes to standard output, or `deliver`, if it is a destination of
 * `forward`.
 */
struct sink {
	/* Takes one record, which is valid only during the call. */
	void (*write)(struct sink *sink, const struct tpd_record *record);
	/*
	 * Connects if need be, and delivers the items that are not yet delivered. After a failure,
	 * which sets `error`, it is called again with the same batch.
	 */
	bool (*deliver)(struct sink *sink, struct batch *batch);
	/*
	 * Optional: writes any final result, and releases all but the structure itself. It is given
	 * the exit status so far, and returns the new one. Unless status is 0, `input` may be NULL.
	 */
	int (*close)(struct sink *sink, int status);
	/*
	 * Optional, beside `deliver`: is called before each wait for the input, if all records have
	 * been delivered. Returns the latest time of clock_mono_ns() for the next call.
	 */
	uint64_t (*idle)(struct sink *sink);

	bool takes_single_records; /* each batch has one record, and the cursor follows each */
	bool starts_at_oldest;     /* without a cursor, it wants all that the daemon still holds */
	uint64_t hold_until_ns;    /* until then, a batch that is not full goes on filling */
	uint64_t delay_ns;         /* if set, each delivery moves hold_until_ns this far ahead */

	struct input *input; /* set by the pipeline, for input_complain() and the ledgers */
	uint64_t give_up_ns; /* set by sink_may_wait() */
	uint64_t retry_ns;   /* set by a delivery that fails: no retry comes before this time */
	struct error error;
};

/* Prints records as JSON lines or for people, as ctl->json says. */
struct sink *sink_open_stdout(const struct ctl *ctl);

/* For --tree: prints execs and exits as a tree of processes, at the end. It exits after --json. */
struct sink *sink_open_tree(const struct ctl *ctl);

/* Checks that the stream adds up, and prints its ledgers at the end. */
struct sink *sink_open_verify(const struct ctl *ctl);

/* The command line of `forward`. Opening a destination checks its address, and does not connect. */
struct destination {
	const struct ctl *ctl;
	const char *url;     /* as it was typed */
	const char *address; /* the part after the scheme */
	struct nats_config nats;
	uint64_t exec_timeout_ns, retain_bytes, retain_ns; /* 0 for the default */
	/* A sink that stores batch->cursor with its records sets cursor->text when it opens. */
	struct cursor_file *cursor;
	struct otlp_config otlp;
	bool nats_batch;
	const char *nats_compression; /* "gzip" or "none" */
	uint64_t batch_delay_ns;      /* 0 unless it is OTLP or has nats_batch */
};

/* Opens the sink that the scheme of `url` names. Those that follow are the rows of its table. */
struct sink *sink_open_destination(struct destination *destination);
struct sink *sink_open_unix(const struct destination *destination);
struct sink *sink_open_tcp(const struct destination *destination);
struct sink *sink_open_journal(const struct destination *destination);
struct sink *sink_open_history(const struct destination *destination);
struct sink *sink_open_exec(const struct destination *destination);
struct sink *sink_open_nats(const struct destination *destination);
struct sink *sink_open_nats_batch(const struct destination *destination);
struct sink *sink_open_otlp(const struct destination *destination);

/* Explains which destinations there are, and exits. */
_Noreturn void sink_reject(const struct destination *destination);

/*
 * Returns whether a delivery may go on waiting, and sets sink->error if not. After a stop
 * signal it may wait two seconds more, so that an orderly restart repeats nothing.
 */
bool sink_may_wait(struct sink *sink);

/* The longest wait between two calls of sink_may_wait(). */
#define SINK_WAIT_MS 250
