/*
 * libtracepointd reads the records of tracepointd, from the daemon or from a saved stream, and
 * checks that they add up. See libtracepointd(3).
 *
 * The library never prints, aborts, raises a signal or starts a thread. An object may be used by
 * one thread at a time. Functions that return int give a negative errno on failure. The library
 * owns every structure and string that it hands out; a later version may add members at the end of
 * a structure and values at the end of an enumeration.
 */
#ifndef TRACEPOINTD_H
#define TRACEPOINTD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The longest line, in bytes. */
#define TPD_LINE_MAX (64 << 20)

enum tpd_state {
	TPD_OK,        /* here is a record */
	TPD_NEED_DATA, /* feed the parser, or poll the connection's descriptor */
	TPD_END,       /* there will be no more records */
	TPD_ERROR,     /* something was wrong; the next read goes on, or gives TPD_END */
};

enum tpd_type {
	TPD_UNKNOWN, /* from a later version of the daemon */
	TPD_HELLO,
	TPD_EVENT,
	TPD_SUMMARY,
	TPD_LOST,
	TPD_GAP,
	TPD_RELOAD,
	TPD_MARK,
	TPD_BYE,
	TPD_REPLY,
	TPD_REFUSAL, /* "type":"error" */
};

/* How a record fits those before it. */
enum tpd_check {
	TPD_IN_ORDER,
	TPD_AFTER_HOLE,  /* the numbers from expected_seq up to seq were skipped */
	TPD_FILLS_HOLE,  /* it was skipped earlier */
	TPD_REPEAT,      /* `repeated` of its numbers were covered already */
	TPD_OUT_OF_TIME, /* an event is older than the last one, and does not say "late" */
};

struct tpd_record {
	enum tpd_type type;
	enum tpd_check check;
	const char *json; /* the line, NUL-terminated, without its line ending */
	size_t length;    /* of json */
	uint64_t offset;  /* of json in the stream, in bytes from 0 */
	uint64_t line;    /* from 1 */
	const char *host; /* the record's own, else that of the last hello, else "" */
	const char *run;  /* likewise */
	const char *sub;  /* "" if it belongs to no subscription */
	uint64_t seq;     /* it covers `count` numbers, starting here */
	uint64_t count;   /* 1 for an event or a summary, more for a loss, otherwise 0 */
	uint64_t mono_ns; /* 0 if it has none */
	uint64_t expected_seq;
	uint64_t repeated;
};

/*
 * These read one value of a record. A path is member names or array indexes joined by dots:
 * "fields.filename", "process.cmdline.0". They return -ENOENT if the value is absent or null,
 * -EINVAL if it has another type, and -ERANGE if it does not fit. Integers are exact.
 */
int tpd_record_int64(const struct tpd_record *record, const char *path, int64_t *ret);
int tpd_record_uint64(const struct tpd_record *record, const char *path, uint64_t *ret);
/* Writes the string and a NUL to buffer, and returns the string's length. */
int tpd_record_string(const struct tpd_record *record, const char *path, char *buffer, size_t size);
/* Points *ret at the JSON text of a value of any type, and returns its length. */
int tpd_record_json(const struct tpd_record *record, const char *path, const char **ret);

/*
 * The account of one subscription in one run of a daemon:
 * next_seq - first_seq = delivered + lost + missing + withheld.
 */
struct tpd_ledger {
	const char *host, *run, *sub;
	uint64_t first_seq, next_seq;
	uint64_t delivered; /* events and summaries */
	uint64_t lost;      /* reported in `lost` records */
	uint64_t missing;   /* neither delivered nor reported */
	uint64_t withheld;  /* passed while a reload kept the subscription from this reader */
	uint64_t repeated;  /* covered more than once */
};

typedef void tpd_ledger_fn(const struct tpd_ledger *ledger, void *userdata);

/*
 * A push parser: it does no I/O, and gives the same results however its input is split. CRLF, a
 * byte order mark and blank lines change nothing.
 */
struct tpd_parser;

/* Returns NULL when out of memory. */
struct tpd_parser *tpd_parser_open(void);

/* Copies bytes in. Memory stays bounded if the caller reads up to TPD_NEED_DATA between feeds. */
int tpd_parser_feed(struct tpd_parser *parser, const void *data, size_t size);

/* Says that the input has ended. */
void tpd_parser_finish(struct tpd_parser *parser);

/*
 * With TPD_OK, *ret is valid until the next feed, read or close. TPD_ERROR stands for one line that
 * is not a record, or for the cut at the end of the input.
 */
enum tpd_state tpd_parser_read(struct tpd_parser *parser, const struct tpd_record **ret);

/* Explains the last TPD_ERROR, with its line and offset. */
const char *tpd_parser_error(const struct tpd_parser *parser);

/* Calls visit for each ledger. */
void tpd_parser_ledgers(const struct tpd_parser *parser, tpd_ledger_fn *visit, void *userdata);

/* Accepts NULL. */
void tpd_parser_close(struct tpd_parser *parser);

/* A connection to the daemon's api.sock. No call blocks. */
struct tpd_connection;

/*
 * runtime_dir may be NULL, for $TRACEPOINTD_RUNTIME_DIR or else /run/tracepointd. The first read
 * connects. Returns NULL and sets errno on failure.
 */
struct tpd_connection *tpd_connection_open(const char *runtime_dir);

/* Without a cursor, start at the oldest record that the daemon holds, and not at the next one. */
#define TPD_FROM_OLDEST 1u
/* If the daemon is not there at first, wait for it. */
#define TPD_WAIT 2u

/*
 * Makes the connection follow subscriptions, reconnecting and resuming whenever it must. Call it
 * once, before the first read. subs is a NULL-terminated list of names or globs, or NULL for all.
 * cursor is NULL or an earlier result of tpd_connection_cursor(); -EINVAL means that it is not one,
 * and -EPROTONOSUPPORT that it is of a later version.
 *
 * Each time that the stream goes live, a read gives a hello that says where its ledgers start.
 */
int tpd_connection_subscribe(struct tpd_connection *connection, const char *const *subs,
			     const char *cursor, unsigned flags);

/*
 * Sends a request, and returns the "id" that its reply will have. params is a JSON object on one
 * line, or NULL. Gives -ENOTCONN before a hello was read, and -E2BIG past the daemon's limit.
 */
int tpd_connection_request(struct tpd_connection *connection, const char *method,
			   const char *params);

/* Becomes readable when, after TPD_NEED_DATA, there is more to do. The same for life. */
int tpd_connection_fd(const struct tpd_connection *connection);

/* With TPD_OK, *ret is valid until the next read or close. TPD_ERROR is followed by TPD_END. */
enum tpd_state tpd_connection_read(struct tpd_connection *connection,
				   const struct tpd_record **ret);

/* Explains TPD_ERROR, or why the connection is being retried. NULL while all is well. */
const char *tpd_connection_error(const struct tpd_connection *connection);

/*
 * Returns the position just after the last record read, as one line of text that is valid until
 * the next call of this function. NULL if there is no position yet, or no memory.
 */
const char *tpd_connection_cursor(struct tpd_connection *connection);

void tpd_connection_ledgers(const struct tpd_connection *connection, tpd_ledger_fn *visit,
			    void *userdata);

/* Accepts NULL. */
void tpd_connection_close(struct tpd_connection *connection);

#ifdef __cplusplus
}
#endif

#endif
