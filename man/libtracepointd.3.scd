libtracepointd(3)

# NAME

libtracepointd - read and check the records of tracepointd

# SYNOPSIS

```
#include <tracepointd.h>

struct tpd_parser *tpd_parser_open(void);
int tpd_parser_feed(struct tpd_parser *p, const void *data, size_t size);
void tpd_parser_finish(struct tpd_parser *p);
enum tpd_state tpd_parser_read(struct tpd_parser *p,
        const struct tpd_record **ret);
const char *tpd_parser_error(const struct tpd_parser *p);
void tpd_parser_ledgers(const struct tpd_parser *p,
        tpd_ledger_fn *visit, void *userdata);
void tpd_parser_close(struct tpd_parser *p);

struct tpd_connection *tpd_connection_open(const char *runtime_dir);
int tpd_connection_subscribe(struct tpd_connection *c,
        const char *const *subs, const char *cursor, unsigned flags);
int tpd_connection_request(struct tpd_connection *c,
        const char *method, const char *params);
int tpd_connection_fd(const struct tpd_connection *c);
enum tpd_state tpd_connection_read(struct tpd_connection *c,
        const struct tpd_record **ret);
const char *tpd_connection_error(const struct tpd_connection *c);
const char *tpd_connection_cursor(struct tpd_connection *c);
void tpd_connection_ledgers(const struct tpd_connection *c,
        tpd_ledger_fn *visit, void *userdata);
void tpd_connection_close(struct tpd_connection *c);

int tpd_record_int64(const struct tpd_record *r, const char *path,
        int64_t *ret);
int tpd_record_uint64(const struct tpd_record *r, const char *path,
        uint64_t *ret);
int tpd_record_string(const struct tpd_record *r, const char *path,
        char *buffer, size_t size);
int tpd_record_json(const struct tpd_record *r, const char *path,
        const char **ret);
```

Build with *pkg-config --cflags --libs libtracepointd*.

# DESCRIPTION

This library reads the JSON records of *tracepointd*(8) in C. A _parser_ turns bytes
from anywhere into records. A _connection_ does the same for a running daemon, and
resumes after a break. Both keep a _ledger_ for each subscription: an account of its
sequence numbers, which shows whether each was delivered or reported lost.

The library never blocks, prints, aborts or starts a thread. One thread at a
time may use an object. The library owns what it returns, and a record is valid
until the object's next read, feed or close. A function that returns int gives a
negative errno on failure; one that opens gives NULL.

Each read returns one of:

*TPD_OK*
	\*_ret_ is the next record.

*TPD_NEED_DATA*
	Feed the parser, or poll the connection's descriptor for reading.

*TPD_END*
	There will be no more records.

*TPD_ERROR*
	The error function explains it. A parser goes on with the next line; a
	connection ends.

## The parser

*tpd_parser_feed*() copies bytes in, in pieces of any size; the records are the
same however the input is split. Read up to *TPD_NEED_DATA* between feeds to keep
memory bounded. *tpd_parser_finish*() marks the end of the input, after which a
record that was cut is an error. Errors give their line and byte offset. CRLF, a
byte order mark and blank lines change nothing.

## The connection

_runtime_dir_ may be NULL, for $TRACEPOINTD_RUNTIME_DIR or else /run/tracepointd.
The first read connects, and the first record is a hello. *tpd_connection_fd*()
is the same descriptor for the connection's life.

*tpd_connection_subscribe*(), called once before the first read, follows _subs_: a
NULL-terminated list of names or globs, or NULL for all. After a break the
connection dials again, with pauses that grow to 2 s, and goes on from the last
record read; *tpd_connection_error*() meanwhile gives the cause. Each time that
the stream goes live there is another hello. _flags_ may hold:

*TPD_FROM_OLDEST*
	Without a cursor, start at the oldest record that the daemon holds.

*TPD_WAIT*
	If the daemon is not there at first, wait for it.

*tpd_connection_cursor*() gives the position after the last record read, as one
line of text. Store it once that record is safe, and pass it as _cursor_ to go on
in another process.

*tpd_connection_request*() sends a request, with _params_ a JSON object on one line
or NULL. It returns the "id" of the *TPD_REPLY* or *TPD_REFUSAL* that will answer.

## Records

*type*
	*TPD_HELLO*, *TPD_EVENT*, *TPD_SUMMARY*, *TPD_LOST*, *TPD_GAP*, *TPD_RELOAD*,
	*TPD_MARK*, *TPD_BYE*, *TPD_REPLY*, *TPD_REFUSAL*, or *TPD_UNKNOWN* for a type
	from a later daemon.

*json*, *length*, *offset*, *line*
	The line, NUL-terminated, and its place in the stream.

*host*, *run*, *sub*, *mono_ns*
	Where and when; "" or 0 if unknown.

*seq*, *count*
	The numbers that it covers. The count is 1 for an event or a summary, that
	of the loss for *TPD_LOST*, and otherwise 0.

*check*
	*TPD_IN_ORDER*; *TPD_AFTER_HOLE* if the numbers from *expected_seq* were
	skipped; *TPD_FILLS_HOLE* if it was skipped earlier; *TPD_REPEAT* if *repeated*
	of its numbers were covered already; *TPD_OUT_OF_TIME* for an event that is
	older than the last and does not say "late".

The *tpd_record* functions read one value. A _path_ is member names and array
indexes joined by dots, such as "process.cmdline.0". Integers are exact to 64
bits. *tpd_record_string*() unescapes into _buffer_, and *tpd_record_json*() points
at a value's JSON text; both return the length.

## Ledgers

_visit_ is called with a *struct tpd_ledger* for each subscription of each run:

	next_seq - first_seq = delivered + lost + missing + withheld

*missing* numbers were neither delivered nor reported. *withheld* ones passed while
a reload hid the subscription from this reader. *repeated* is not part of the sum.

# ERRORS

*-ENOENT*
	The value is absent or null.

*-EINVAL*
	The value has another type; _cursor_ is not one; a parser was fed after its
	end; a request is not on one line.

*-ERANGE*
	The value does not fit.

*-EPROTONOSUPPORT*
	The cursor is of a later version.

*-EALREADY*, *-ENOTCONN*
	Subscribing came too late, or a request too early.

*-E2BIG*
	The request is longer than 64 KiB.

# LIMITS

A line may have 64 MiB and nest 32 deep. Past 131,072 runs and ledgers, the run
that has been silent longest is forgotten. Past 1,024 holes in a ledger, the
lowest stays missing for good. Resuming is one request of at most 64 KiB, which
holds the names and positions of at least 400 subscriptions.

# SEE ALSO

*tracepointctl*(1), *tracepointd*(8), and the example _follow.c_, which Debian
has in _/usr/share/doc/libtracepointd-dev/examples_.
