/* Where records come from, and the filters that they pass on their way to a sink. */
#pragma once

#include "ctl/base/value.h"
#include "ctl/history/selection.h"
#include "ctl/input/cursor_file.h"
#include "ctl/net/nats_config.h"

/* The first member of each input's own structure, which comes from malloc(). */
struct input {
	/*
	 * Gives the next record without blocking. TPD_END and TPD_ERROR are final, and the cause of
	 * an error has been printed. An input without an end of its own ends at wait_stop_signal().
	 */
	enum tpd_state (*read)(struct input *input, const struct tpd_record **ret);
	/* After TPD_NEED_DATA, waits for more. It may return before the deadline. */
	void (*wait)(struct input *input, uint64_t deadline_ns);
	/* Releases all but the structure itself, and returns an exit status. */
	int (*close)(struct input *input);
	/* Optional: returns the position after the last record read, or NULL. */
	const char *(*cursor)(struct input *input);

	const char *name;          /* for input_complain() */
	uint64_t problems;         /* any problem makes the exit status 1 */
	bool progress_shown;       /* a line of progress is on the terminal */
	struct tpd_parser *parser; /* holds the ledgers; NULL if the input has no parser */

	/* Only the local daemon's input sets these. */
	bool is_live; /* it is connected and subscribed */
	uint64_t
		complete_ns; /* the last wall-clock time at which it had read all there was, or 0 */
};

/* Follows the local daemon. subs and flags are those of tpd_connection_subscribe(). */
struct input *input_open_daemon(const struct ctl *ctl, char **subs,
				const struct cursor_file *cursor, unsigned flags);

struct trace_options {
	json_object *params;  /* of the `trace` request */
	char **command;       /* to run and trace, or NULL */
	const char *output;   /* a file to redirect standard output to, or NULL */
	uint64_t duration_ns; /* 0 for no limit */
};

/* Starts a trace. Closing it waits for the command, and returns the command's exit status. */
struct input *input_open_trace(const struct ctl *ctl, const struct trace_options *options);

/* Reads a saved stream; "-" is standard input. `prints` says that the sink prints as it goes. */
struct input *input_open_file(const char *path, bool prints);

/*
 * Reads every host that forwards to a JetStream stream, and leaves out repeats. It starts at the
 * cursor, else at the wall-clock time start_ns, else (if that is 0) with the next record.
 */
struct input *input_open_nats(const struct nats_config *config, char **subs,
			      const struct cursor_file *cursor, uint64_t start_ns);

/* Reads stored records. Closing it says what part of the span they do not cover. */
struct input *input_open_history(const struct selection *selection);

/*
 * The same, and then follows the daemon from where the history ends. *ret_stored_subs, which the
 * caller releases, has a member for each subscription that the history was following. It returns
 * NULL if there is no history to read, and prints the cause only if there should have been one.
 */
struct input *input_open_history_then_daemon(const struct ctl *ctl,
					     const struct selection *selection,
					     json_object **ret_stored_subs);

/* Counts a problem in the input's data, and prints it unless there have been too many. */
void input_complain(struct input *input, const char *format, ...) PRINTF(2, 3);

void input_erase_progress(struct input *input);

/* Says what is wrong with a record's place in its ledger. The text is valid until the next call. */
const char *input_describe_check(const struct tpd_record *record);

/* Tells the user if the record says that this reader causes its own events. */
void input_explain_feedback(const struct tpd_record *record);

/* The first member of each filter's own structure, which comes from malloc(). */
struct filter {
	/*
	 * Returns the record, a replacement that is valid until the next call, or NULL to drop it.
	 */
	const struct tpd_record *(*apply)(struct filter *filter, const struct tpd_record *record);
	/* Releases all but the structure itself. */
	void (*close)(struct filter *filter);
	struct filter *next;
};

/*
 * Drops the records at the start of each subscription that are older than the wall-clock time
 * start_ns. stored_subs is NULL unless a history comes before the daemon.
 */
struct filter *filter_open_since(const struct ctl *ctl, uint64_t start_ns,
				 json_object *stored_subs);
