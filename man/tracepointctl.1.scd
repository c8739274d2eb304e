tracepointctl(1)

# NAME

tracepointctl - read kernel events from tracepointd, and control it

# SYNOPSIS

*tracepointctl* [_OPTION_]... _COMMAND_ [_ARGUMENT_]...

# DESCRIPTION

*tracepointctl* is the client of *tracepointd*(8). It follows the daemon's
_subscriptions_, which are the named sections of *tracepointd.conf*(5), starts
temporary ones, and searches what was stored. There are more *EXAMPLES* below, and
pages named _\*.md_ are in _/usr/share/doc/tracepointd_.

```
tracepointctl tail                           # follow the config's events
tracepointctl trace sys_enter_openat -- id   # watch one command
tracepointctl history --since 1h             # look back
```

On a terminal, *tracepointctl* prints for people. Into a pipe or a file it prints
the daemon's JSON lines. In every form, the journal and metrics included, control
characters and those that hide or reorder text are spelled as escapes. Times
for people are local, and have their date unless it is today.

Members of the daemon's *socket_group* may read. *trace*, *reload*, *pause*,
*resume*, *trigger* and *mark* need root or the *admin_group*. See *tracepointd.conf*(5).

A _TIME_ is a number with a unit: 500ms, 10s, 5m, 2h, 7d.

A _T_ is a moment: an age such as 1h30m; 03:12 or 3am; today or yesterday, with or
without a time of day; 2026-12-24 03:12:05; or RFC 3339. It is local, unless it ends
in Z, UTC or an offset. _history.md_ has the exact rules.

# OPTIONS

Options may stand anywhere before *--*, as *--name* _VALUE_ or *--name*=_VALUE_.

*--runtime-dir* _DIR_
	Where the daemon's sockets are.

*--json*, *--text*
	Print for programs, or for people, wherever the output goes.

*-v*, *--verbose*
	In the form for people, leave nothing out of an event. See *THE FORM FOR
	PEOPLE* below.

*-h*, *--help*
	List the commands, or explain one.

*--version*
	Print the version.

# FOLLOWING EVENTS

*tail* [_SUB_]...
	Follow configured subscriptions, by name or glob; all by default. If the
	daemon restarts, *tail* waits for it, prints a gap, and goes on from the new
	daemon's first record.

	*--count* _N_
		Stop after _N_ events or summaries.

	*--duration* _TIME_
		Stop after this time, even if records are waiting.

	*--since* _T_
		Start at this time: in the history if there is one, and then in the daemon,
		with no hole or repeat in between. If those, or the NATS stream, hold less,
		standard error says how far back they reach.

	*--dir* _DIR_
		The history for *--since*. The system's is used only with the system's daemon.

	*--keep* _FILTER_
		Print only the events and summaries that pass. See *CHOOSING RECORDS* below.

	*--cursor-file* _FILE_
		Keep the position in _FILE_, and go on from it the next time; it then
		overrides *--since*. The file is saved at most twice a second and on exit,
		and never gets ahead of the output. A file that holds anything else is
		refused, and left as it is. Saves are atomic unless the disk is full. One that
		fails is retried, and an exit before it succeeds has the status 1.

	*--from* nats://_HOST_:_PORT_[,...]
		Read every host of a fleet in place of the local daemon. Repeats are left
		out. The exit status is 1 if a record neither arrived nor was reported lost, or if
		messages after the cursor have expired. A cursor is a place in one stream: remove it if you replace the
		stream. See *NATS* below.

*trace* _EVENT_... [*--*_KEY_ _VALUE_]... [*--* _COMMAND_ [_ARGUMENT_]...]
	Watch events without changing the config, until *tracepointctl* exits.
	_KEY_ is any subscription key of *tracepointd.conf*(5), with - or \_. A
	*--unit* that is not running is waited for, with a warning that names any unit
	of a similar spelling.

	*--fetch* may be repeated. A watched path or a uprobe's file may be relative, as in
	*uprobe:./app:main*. Standard error says how to fetch a path that this kernel
	gives only as a pointer and, with *--until*, how many starts found no end.

	With _COMMAND_, only that command and its children are traced, from its
	first instruction until it exits. It runs as the same user, and signals are
	passed on to it. It is not run if the trace is refused, and is waited for if the trace ends first.

	*--recipe* _NAME_
		Trace the subscriptions of an installed recipe, or of a file if _NAME_
		has a slash or ends in .conf. Keys on the command line override it.

	*--tree*
		When the trace ends, print its execs and exits as a tree of processes,
		in text also into a pipe. See *PROCESS TREES* below. Without an _EVENT_,
		it implies *--recipe processes*.

	*--and* _FILTER_
		Narrow the recipe, where *--filter* and *--keep* would replace its own
		tests. It runs in the kernel if it can, and otherwise as *keep* does.

	*--count* _N_
		Stop after _N_ events or summaries.

	*--duration* _TIME_
		Stop after this time.

	*--output* _FILE_
		Write the records to _FILE_, apart from the command's own output.

# LOOKING AROUND

*list* [_PATTERN_]
	List this machine's tracepoints and counters, or those that contain a word or match a
	glob. It fails if there is none. A _PATTERN_ that begins with a kind of probe
	lists those: *kprobe:fsync*, *uprobe:libc:getaddr*, *usdt:/usr/bin/python3*. Looking
	into a file, here or with *describe*, needs the same rights as *trace*.

*describe* _EVENT_
	Show the fields of an event, their types and their symbolic values, and a
	counter's unit.

	*--fetch* _ITEMS_
		Check these too, and show the fields that they add.

	*--filter* _FILTER_
		Check a filter too, and show what the kernel would run.

*status*
	Show what each subscription has published and lost, and the remedy for
	each kind of loss. Above them are the memory in use against the budget and,
	after the word DEGRADED, the errors of a config that is not running as
	written.

*top*
	Watch rates, losses, and the busiest groups of each summary's latest
	interval. *q* quits. A pipe gets one reply to *status* for each update. If
	the daemon restarts, *top* waits for it. Counters get a table of their own, with
	instructions per cycle and miss rates; *~* marks an estimate.

	*--delay* _TIME_
		The time between updates; 1s by default.

	*--count* _N_
		Print _N_ updates one below another, then stop.

*metrics*
	Print the daemon's health and every summary as Prometheus text. See
	*METRICS* below.

	*--listen* [_HOST_:]_PORT_
		Serve /metrics over HTTP, with no authentication. _HOST_ is 127.0.0.1 by
		default.

# CONTROL

*reload*
	Make the daemon read its config again, and wait for the result. A bad
	config changes nothing, and fails with its errors.

*pause* _SUB_
	Stop a subscription in the kernel. Its readers get a *gap* record.

*resume* _SUB_
	Start a paused subscription.

*trigger* _SUB_
	Make a flight recorder, meaning a subscription with the key *trigger*, publish
	what it holds. Its cool-down does not apply.

*mark* _TEXT_...
	Put a note into every reader's stream.

# PROCESS TREES

*--tree* gives each process a line, below the one that forked it: its start, its
pid, how long it ran, how it ended, and its arguments. Each further program of the same
process follows on a line that begins with "exec". A process that was not
seen to exec has its name in brackets, and "..." stands for arguments that are
unknown or cut.

A time counts from the fork, so that of _COMMAND_ includes the wait for the trace to start.
The status is "exit" and a code, or a signal with any "core" or "oom". It is "ended" if
the cause is unknown, and "no exit" if the records end first. A last line counts any losses
and gaps. Other events are left out. Past 128 MiB of memory, the tree so far is
printed and another is begun.

# SAVED STREAMS

A saved stream is the JSON lines of *tail*, *trace*, *forward* or events.sock. As
_FILE_, - is standard input. CRLF, a byte order mark and blank lines change
nothing. A damaged or cut file gives every whole record, the line and byte of
the damage, and the exit status 1. Unpack a compressed file into a pipe.

*show* _FILE_
	Print the records or, with *--tree*, their processes. See *PROCESS TREES*.

*verify* _FILE_
	Check by their sequence numbers that all records were delivered or reported
	lost, once each, and that events are in time order. Losses and gaps that the
	daemon reported are counted, and are no failure. Records cut off the end
	between two lines cannot be noticed, but a file with no records fails.

*export* *--format* _FORMAT_ [*--weight* count|duration|sum] [*--symbols* _DIR_] _FILE_
	*chrome* writes the Trace Event Format, for the Perfetto UI: an event is an
	instant on its thread, a pair a slice, and a summary a counter. *folded*
	writes a line for each stack, with its weight; kernel frames end in \_[k].
	*flamegraph* writes one SVG, which in a browser has zoom and search. *pprof*
	writes a gzipped profile for *go tool pprof*.

	The last three take the stacks of events and of summaries with *by = stack*.
	*--weight* chooses what a stack weighs: its *count*, which is the default; the
	*duration* of its pairs; or the *sum* of its groups.

# THE FORM FOR PEOPLE

An event has its time and subscription, then who caused it, what happened, the
result after *->*, and its context. The arguments come last, after *$*. The form
may change between releases, so programs should read the JSON.

```
09:12:01.250117 opens cat[812] sys_enter_openat filename=/x -> ret=ENOENT in 9.10us
09:12:07.031840 execs id[815] sched_process_exec /usr/bin/id user=ann $ id -u
```

On a terminal, or if *COLUMNS* is set, a long line is wrapped between words. Otherwise
an event takes one line, with further ones only for its subject and its stack.

These are left out, unless *--verbose* is given:

- Fields that are null or empty, and raw pointers, meaning text such as
  0x7f3a10 that has no readable form. An event that has nothing else keeps its
  pointers, and *trace* shows each field that *--fields* names or *--fetch* adds.
- Values that the line has already, such as the fields that the end of a pair
  shares with its start, and a few minor fields of signals, execs, exits and OOM kills.
- The CPU, the system of a tracepoint, and the kind and file of a probe.
- The task that an interrupt happened to interrupt. *(irq)* takes its place.
- Of the context: *id*, *parent_id*, *gid*, *session*, a number or path whose name is
  known, and the unit of a container.
- The offsets of kernel frames, which stand in one row, innermost first.

A connection is shown as _LOCAL_ *<>* _PEER_, a field whose name ends in \_ns
as a duration, and the permissions given to a system call in octal. A summary that
adds up durations has the group with the longest total first.

# CHOOSING RECORDS

*--keep* _FILTER_, on *tail*, *show*, *history* and *export*, tests each event and summary in the
language of the key *keep*. All other records pass, so the output has every loss
and gap. *verify* reports the dropped records as missing.

```
tracepointctl tail execs --keep 'uid != 0 and cgroup.unit ~ "web*"'
tracepointctl show --keep 'ret == -EACCES or duration_ns > 10ms' opens.jsonl
```

A name is a field, or the path of any member of the record, such as *sub*, *host*,
*process.exe* or *stack.kernel*. The client sees only the record, so the
subscription needs the *context* that you test. See _filters.md_.

# HISTORY

_history.md_ has the schema, the rules of retention,
and who can read a history.

*history* [_SUB_]...
	Print stored records as *tail* does, and exit. Losses and gaps that may lie in
	the span are printed too. Standard error names each part of the span that the
	history does not cover; that is no failure.

	*--dir* _DIR_
		The history to read. The default is that of tracepointd-history.service,
		/var/lib/tracepointd-history.

	*--since* _T_, *--until* _T_
		The span, with both ends. A late event counts by its own time.

	*--keep* _FILTER_, *--count* _N_, *--tree*
		As for *tail* and *show*. A filter that requires pid == _N_ uses an index.

	*--sql* _QUERY_
		Run one read-only statement. The view events has time, run, sub, seq, event,
		pid, comm, record and time_ns. _SUB_, *--since* and *--until* narrow the views.
		A pipe gets a JSON object for each row.

# USER STACKS

The daemon gives a user frame as a file and an offset. The form for people and
*export* look up the function's name in that file, or in its debug file under
/usr/lib/debug. They find a container's file, or a deleted one, only while the
process runs, and for another user's process only as root. A frame stays unnamed
unless the file is certainly the one that ran.

*export --symbols* _DIR_ looks there first, so a profile can be named later or on
another machine. _DIR_ may hold the programs or their debug files themselves, a copy
of a root, a .build-id tree, or a cache of debuginfod.

_profiling.md_ covers JITs, and programs without frame pointers.

# FORWARDING

*forward* _DEST_ [_SUB_]...
	Send records, each with its "host" and "run", to a collector. Outages at
	either end are waited out, with pauses that grow to 10 s. Meanwhile records
	wait in the subscription's *backlog*, and what overflows it is reported as
	lost. A record too large for _DEST_ becomes a loss with the reason
	*too_large*.

	*--cursor-file* _FILE_
		Keep the position after the last delivered record in _FILE_, and go on
		from it the next time. Without a position, forwarding starts from now.

	*--batch-delay* _TIME_
		With OTLP or *--nats-batch*, the longest that a record waits for others
		to share its message; 200ms by default.

	*--exit-on-bye*
		Exit when the daemon shuts down. Under socket activation, waiting for it would
		start it again.

	*--retain-size* _SIZE_, *--retain-time* _TIME_
		With history:, the most that it takes and the age at which a record goes; 1G
		and 30d by default. A history has its own cursor, and starts at the daemon's
		oldest record.

	*--exec-timeout* _TIME_
		With exec:, kill a run and its process group after this time; 30s by default.

[[ _DEST_
:[ _Sends to_
|  unix:_PATH_
:  a stream or datagram socket
|  tcp://_HOST_:_PORT_
:  a TCP port, unencrypted
|  journal:
:  journald
|  history:_DIR_
:  a history; see HISTORY
|  exec:_PROGRAM_
:  a program
|  nats://_HOST_:_PORT_[,...]
:  JetStream; see NATS
|  otlp+http://_HOST_:_PORT_
:  OpenTelemetry; see OTLP

exec: runs _PROGRAM_ once for each event or summary, one run at a time, with no
shell and no arguments. The record is one line on its standard input. A run that
fails is logged and not repeated, and so is each loss and gap.

After a crash or a broken connection, a program, a socket or the journal may get records
again; "run", "sub" and "seq" identify them. _collectors.md_ has each
destination's guarantees, and set-ups for rsyslog, Vector, Fluent Bit, Kafka and fleets.

# NATS

Subjects are _PREFIX_._HOST_._SUB_. If no stream takes them, *forward* creates one
that keeps 24 hours. With tls:// in place of nats://, or any *--tls* option, TLS is
required. Files are read again at each connection, so secrets can be rotated.

*--nats-batch*
	Make *forward* put many records of a subscription in one message, as JSON lines.
	Each is still stored exactly once. It needs the right to read the stream.
	*tail --from* reads both kinds of message.

*--nats-compression* none|gzip
	With gzip, those messages are compressed, and have the header
	"Content-Encoding: gzip". The default is none.

*--nats-prefix* _NAME_
	The first token of the subjects; tracepointd by default.

*--nats-creds* _FILE_
	Log in with the user's JWT and seed in _FILE_.

*--nats-password-file* _FILE_
	Log in with the _USER_:_PASSWORD_ in _FILE_.

*--nats-token-file* _FILE_
	Log in with the token in _FILE_.

*--tls-ca* _FILE_
	Trust these certificates.

*--tls-cert* _FILE_, *--tls-key* _FILE_
	Use this client certificate and its key.

# OTLP

With otlp+http:// or otlp+https://, *forward* sends OpenTelemetry's protocol, as
protobuf. Events, losses and gaps go to /v1/logs, and summaries to /v1/metrics,
after any path that follows the port. The usual port is 4318. The *--tls* options are those of NATS,
and the server's certificate is always verified.

Outages are waited out, but records that the receiver refuses are lost, even if the
cause is only a wrong token. Standard error counts them.

*--header-file* _FILE_
	Send the headers in _FILE_, such as "Authorization: Bearer _TOKEN_". It may have
	64 KiB, and is read for each request.

*--otlp-proxy* _URL_
	Go through this proxy. Those of the environment are not used.

*--otlp-compression* gzip|none
	How requests are compressed; gzip by default.

*--otlp-temporality* cumulative|delta
	Whether a data point has the total since its series began, which is the
	default, or covers one interval.

*--otlp-buckets* fine|fixed
	Whether a histogram has the daemon's own buckets, which is the default, or the
	doubling ones of *METRICS* below, which PromQL can add up over hosts.

_otlp.md_ lists the attributes, the metrics, and what each HTTP status leads to.

# METRICS

Every name starts with tracepointd\_. For the daemon:

	up, build_info, uptime_seconds, cpus, clients, reloads_total,
	failed_reloads_total, config_degraded, memory_used_bytes, memory_budget_bytes

For each configured subscription, with the label *sub*:

	subscription_state{state}, published_total, lost_total{reason}, late_total,
	discarded_total, gaps_total,
	readers, buffer_bytes, backlog_bytes, pairs_open, pairs_unmatched_total,
	pairs_expired_total, pairs_dropped_total, recorder_held_bytes,
	recorder_captures_total, recorder_ignored_total

For each summary, with a label for each name in *by*:

[[ _Metric_
:[ _Holds_
|  events_total
:  events or pairs
|  amount{field}
:  the *sum*, as a gauge
|  amount_total{field}
:  the same as a counter, unless the field is *ret* or has been negative
|  duration_seconds
:  a *histogram* of duration_ns, from 1 us to 137 s
|  value{field}
:  any other *histogram*, up to 2^32
|  counter_total{counter}
:  a counter, scaled up where it had to share the PMU
|  counter_amount_total{counter,measure}
:  the same times its scale, if sysfs gives one
|  counter_enabled_seconds_total{counter}
:  the time for which it should have counted; it has no key
|  counter_running_seconds_total{counter}
:  the time for which it did; if that is less, the count is an estimate
|  instructions_per_cycle{counter}
:  in the latest interval
|  miss_ratio{counter}
:  misses per access in the latest interval
|  missed_total
:  events missed, by *sub* only
|  cpu_events_total{cpu}
:  events or pairs, by *sub* and CPU only

Under *sample_every* = _N_, these metrics, the rates of *top* and the counters of
*export* are estimates: what was counted, times _N_.

Buckets double, and are the same on every host, so that they can be summed. A
histogram is over 30 series for each key, so give it a *by* with few values. Keys
past the limit of groups have overflow="true". A key whose name is taken, such
as *job*, gets the prefix key\_. While the daemon is away, or silent for 5 s, up
is 0.

_/usr/share/tracepointd/prometheus-alerts.yml_ has alerting rules for losses, gaps,
a degraded config and a daemon that is down.

# ENVIRONMENT

*TRACEPOINTD_RUNTIME_DIR*
	The default for *--runtime-dir*; otherwise /run/tracepointd.

*TRACEPOINTD_HISTORY_DIR*
	The default for *--dir*.

*TRACEPOINTD_RECIPES*
	A directory to search before the installed recipes.

*OTEL_RESOURCE_ATTRIBUTES*, *OTEL_SERVICE_NAME*
	Add to the resource that *forward* names over OTLP: _KEY_=_VALUE_[,...], and a name.

*COLUMNS*
	The width of events, tables and bars, where the output is no terminal.

# EXIT STATUS

0 for success, 1 for a failure and 2 for a mistake on the command line. With a
_COMMAND_, *trace* gives that command's status, as a shell would.

# EXAMPLES

Who killed a process last night? The default config has *fatal*. The task
at the start of a line sent the signal, and the fields comm and pid are the victim's.

```
tracepointctl history fatal --since 'yesterday 22:00'
```

Which disk requests take over 10 ms? *lsblk*(8) has the device numbers. A key applies
to all of a recipe, so its histogram then counts only those too.

```
tracepointctl trace --recipe slow-block-io --min-duration 10ms
```

Which files under /etc does a command open?

```
tracepointctl trace --recipe opens --and 'path ~ "/etc/*"' -- id
```

How long do a service's fsync calls take?

```
tracepointctl trace sys_enter_fsync --until sys_exit_fsync --match tid \\
    --unit postgresql.service --interval 10s --histogram duration_ns
```

Where does a build spend its time?

```
tracepointctl trace --recipe cpu-profile --frequency 199 --interval 1s \\
    --output make.jsonl -- make
tracepointctl export --format flamegraph make.jsonl > make.svg
```

# SEE ALSO

*tracepointd*(8), *tracepointd.conf*(5), *libtracepointd*(3)
