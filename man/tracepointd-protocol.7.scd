tracepointd-protocol(7)

# NAME

tracepointd-protocol - the sockets, records and requests of tracepointd

# SYNOPSIS

```
socat -u UNIX:/run/tracepointd/events.sock - | jq .
echo '{"method":"status"}' | socat - UNIX:/run/tracepointd/api.sock
```

# DESCRIPTION

This page is for those who write their own client of *tracepointd*(8). The daemon
has two Unix stream sockets. Each record is one line of strict UTF-8 JSON, with a
*type*, and the first is *hello*. Later versions only add: ignore the types and
members that you do not know.

_events.sock_
	Gives every configured subscription that the client may see, from now on. Input
	is ignored.

_api.sock_
	Takes requests, one a line, and answers them in order. A client that closes its
	sending side goes on receiving. If it follows nothing, the daemon closes after
	the last answer.

Past *max_clients*, a connection gets the error *too_many_clients* in place of *hello*.

# RECORDS

*hello*
	The connection is live. It has *protocol* (1), *version*, *host*, *kernel*, *boot_id*; *run*, which is new at
	each start; and *subscriptions*, with the *next_seq* of each.

*event*
	An event of the subscription *sub*, with
	*seq*, *time*, *mono_ns*, *event*, *cpu*, *pid*, *tid*, *comm* and *fields*.
	Where they apply: *text*, *irq*, *late*, *weight*, *process*, *cgroup*, *subject*,
	*stack*, *duration_ns*, *end*, *bytes* and *truncated*.

*summary*
	An interval's counts, with
	*sub*, *seq*, *time*, *interval_ns*, *count*, *lost*, and *per_cpu* or *groups*.

*lost*
	Exactly *count* events of *sub*, from *seq* on, are missing. The *reason* is
	*ring_full*, *slow_reader*, *rate_limit*, *expired*, *no_memory*, *feedback* or
	*undecodable*. It comes within a second, even if no event follows.

*gap*
	An unknown number of events of *sub* may be missing. The *reason* is
	*cpu_online*, *restart*, *paused*, *reattached*, *throttled*, *detached*,
	*probe_missed* or *uncounted*. The reason *notices* has no *sub*. It means that the
	client missed *reload* or *mark* records, because it fell more than 1024 of them, or
	4 MiB, behind, or had stalled when the daemon stopped.

*capture*
	The flight recorder *sub* publishes its events between *from* and *until*. Those that
	it has held follow, with *"late":true*; no others of its events take a *seq*.
	_flight-recorder.md_ explains *trigger* and *complete*.

*reload*
	The config was read again. It has
	*ok*, and the names that were *added*, *changed* and *removed*; or *error*.
	*subscriptions* has the *next_seq* of each new one that this connection follows.

*mark*
	An admin's note among the events, with *text*, *uid*, *time* and *mono_ns*.

*feedback*
	This client causes the events of *sub* by reading them, and gets one batch a second
	for as long as it does. If each batch causes a larger one, it also loses records, as
	*feedback*. The record comes once for each *sub*, and has *time*.

*bye*
	The last record. The *reason* is *shutdown*, or *limit* after *limit_exceeded*
	and when the connection gives its place to another user's.

_records.md_ in _/usr/share/doc/tracepointd_ explains each member and reason, and
_/usr/share/tracepointd/records.schema.json_ is their JSON Schema.

# SEQUENCE NUMBERS

Each subscription numbers its events in *seq*, from 0, leaving out those that its
*keep* drops. An *event* or a *summary* takes one number, and a *lost* record stands
for *count* numbers. A connection sees each number once, so any client can check
that delivered plus lost is what the kernel saw. Within a *run*, a name's *seq* never
goes back, even if the subscription is removed and added again; a client that
resumes across such a time gets a *reattached* gap.

Events come in *mono_ns* order across CPUs and subscriptions, except for those that
have *"late":true*.

A client that stops reading costs the daemon no memory and the others no event.
Records that leave the subscription's *backlog* before it reads them are lost as
*slow_reader*, and the last *gap* among them is sent again. The records of a removed subscription
wait 10 seconds for such a client. When the daemon stops, it waits up to 5 seconds
for a client that keeps reading, and gives up on one that takes nothing for 250 ms;
what is left counts as *slow_reader*.

# REQUESTS

```
{"method":"subscribe","params":{"subs":["conn"]},"id":1}
{"type":"reply","id":1,"result":{"subscriptions":{"conn":{"next_seq":41}}}}
{"type":"error","id":1,"error":"no_such_subscription","message":"..."}
```

*params* and *id*, a number or a string, are optional. An answer may overtake
records that the client has yet to read.

*subscribe*
	Follow *subs*: names or globs, by default all. Globs also take in subscriptions
	that are added later. Only a connection that has subscribed gets *reload* and
	*mark*, and it can subscribe once. The result is *subscriptions*, where each
	*next_seq* is the first number that this connection will see.

	*from* is *"now"* (the default), *"oldest"*, or a cursor:
	*{"run":"...","seq":{"conn":42}}*. There, *seq* is the first number wanted. A
	name that is absent starts at its oldest record, and a future number is an
	error. What has left the backlog is lost as *expired*. Another *run* gives a
	*restart* gap, and then the oldest record.

	With *"damping":false*, this connection is never slowed down as a feedback
	loop. It is for a program that causes events on purpose, and awaits each.

*status*
	The result has *version*, *run*, *pid*, *uptime_ns*, *started_ns* (since 1970),
	*cpus*, *clients*, *reloads*,
	*failed_reloads* and *subscriptions*. Each of those has *state* (*active*, *paused*
	or *waiting*), *kind* (*events*, *pairs* or *summary*), *events*, *next_seq*,
	*published*, *lost* by reason, *gaps*, *discarded* by *keep*, *late*, *readers*, *buffer_bytes*, *backlog_bytes* (in
	use) and perhaps *pairs*. *slow_reader*, *expired* and *feedback* add up what all readers have
	been told, and the rare reasons appear once they have occurred. With
	*sample_every* there is a *weight*. With *trigger* there is *recorder*, which has *held*,
	*held_bytes*, *captures*, and the triggers *ignored* in a cool-down.

	*memory* has *used_bytes* and *budget_bytes*. *degraded* is null, or has the *errors*
	that a start with *--best-effort* went on without; only admins get their text.

*totals*
	For each summary among *subs*, add up all of its intervals so far.
	*sum_has_negative* is true once a negative value has gone into a *sum*.
	Each of the *counters* also has *estimate*, the sum of its intervals' counts as
	scaled up for sharing, and *latest*, the last interval's part of that.

*list*
	List the tracepoints and counters that match *pattern*, by default all, as *events*. A pattern
	such as *kprobe:vfs_\** gives probes. For *uprobe:*, *uretprobe:* and *usdt:*, which
	read a file, this and *describe* are only for those who may *trace*.

*describe*
	Give the schema of *event*: its *fields*, each with *name*, *type*, *c_type* and perhaps
	*values*. Given a *filter*, the result has it as compiled for the kernel. Given
	*fetch*, it has those fields too. No probe is defined for this, so a probe's *id* is 0.
	A counter may have *scale* and *unit*.

The rest are for root, the daemon's user and *admin_group*:

*reload*
	Read the config again. The result has the members of the *reload* record.

*pause*, *resume*
	Stop or start the kernel events of *sub*. The stream gets a *paused* gap.

*trigger*
	Make the flight recorder *sub* capture a window now. The result has the number of
	held *events* that were published, and *complete*.

*mark*
	Put *text*, up to 4 KiB, into the stream.

*trace*
	Start a subscription that only this connection receives, and that ends with it.
	The parameters are the keys of *tracepointd.conf*(5), as strings, numbers or
	arrays. It is named *trace.*_N_, and leaves out the client's own process. The
	reply is as for *subscribe*, and comes once the trace is live. A trace has
	*path_pointer*, the name of a field, if this kernel gives a path only as a pointer.

	With *config*, the text of a config, each subscription there becomes a trace,
	and has its own *name* in the result. Other parameters override its keys.

*untrace*
	End this connection's traces. The result has the final *next_seq* of each and,
	with *until*, the number of starts that found no end as *unended*.

# ERRORS

*invalid_request*, *unknown_method*, *invalid_params*, *no_such_subscription*,
*no_such_event*, *already_subscribed* and *permission_denied* mean what they say.
*reload_failed* has one of the config's errors on each line of its *message*.
*trace_failed* means that the host stood in the way. The connection stays usable.

*limit_exceeded* is the answer to the 65th trace in the daemon. It also answers a
request longer than 64 KiB or nested deeper than 32, and then the daemon closes the
connection. *subs* takes up to 1024 items, with 1 KiB of globs, and *pattern* or *event*
1 KiB.

Answers of 16 KiB or more that wait to be read may take 32 MiB, for all clients
together. Past that, the client that has read nothing for longest is closed with no
*bye*, and the log says so.

# SEE ALSO

*tracepointd*(8), *tracepointd.conf*(5), *tracepointctl*(1), *libtracepointd*(3)
