tracepointd.conf(5)

# NAME

tracepointd.conf - the subscriptions of tracepointd

# SYNOPSIS

```
[daemon]
admin_group = adm

# Who kills whom
[subscription kills]
event   = signal:signal_generate
filter  = sig == SIGKILL and comm ~ "postgres*"
context = process, cgroup
subject = pid
```

# DESCRIPTION

The config tells *tracepointd*(8) what to watch. Each _subscription_ is a named
section that chooses some kernel events, and says what to report about them. The
one above reports each SIGKILL that is sent to postgres, and who sent it.

The kernel writes a subscription's events into a _ring buffer_ on each CPU. The
daemon turns them into JSON records, and keeps the latest in a _backlog_, from
which clients read. Events that overflow either are reported as *lost*. Where the
daemon cannot count what it missed, it reports a *gap*.

Pages named _\*.md_ are in _/usr/share/doc/tracepointd_.

# SYNTAX

The daemon reads _/etc/tracepointd/tracepointd.conf_, and then _conf.d/\*.conf_
beside it in name order. *tracepointd --check* reports each mistake with its
file, line and cause. Anything unknown, repeated or ambiguous is a mistake.

A comment starts with *#* or *;*, at the start of a line or after a space outside
quotes. In *redact* these are part of the expression, and in *cgroup* a space must
follow them too. A backslash at the end continues a line, which then cannot have
a comment. Keys, kinds of section and the words *yes* and *no* ignore
case. Indentation, blank lines, CRLF, a byte order mark and quotes around a whole
value change nothing.

A list takes commas or spaces. A _SIZE_ is like 64K, 4M or 4 MiB, in powers of
1024. A _TIME_ is like 500us, 10ms, 5s, 1m, 2h or 1d. A _GROUP_ is a name or a number.

# [daemon]

*socket_group* = _GROUP_
	Members may connect to both sockets, whose mode is 0660. The default is the daemon's
	own group. Sockets that systemd passes keep their *SocketGroup=*.

*admin_group* = _GROUP_
	Members may also reload, pause, resume, mark and trace, and see every subscription,
	as root and the daemon's own user do. A trace can read what any process does,
	so choose this group as you would for sudo.

*max_clients* = _N_
	The most connections at once, up to 65536. The default is 1024. At the limit, a
	user takes a connection from one who has at least two more. Each admin may have
	this many, whatever others hold.

*max_memory* = _SIZE_
	The budget for ring buffers, backlogs and tables together, from 1M; see *MEMORY*. The
	default is half of RAM.

# [subscription NAME]

A name has up to 64 letters, digits, *\_* and *-*. Only *event* is required.
*tracepointctl trace* takes each of these keys as an option.

## What to watch

*event* = _EVENT_...
	The events to watch. This key may be repeated. *tracepointctl list* and
	*describe* show what there is.

	A tracepoint is written as *sched:sched_switch*, *sched/sched_switch*,
	*tracepoint:sched:sched_switch*, a bare name that only one tracepoint has, or a
	glob. Globs leave out *ftrace:\**. The kernel does not deliver *ftrace:print*,
	event probes or synthetic events to perf, so those cannot be used.

	A probe makes an event of a function, and may be a glob too.
	*kprobe:*_FUNCTION_ and *kretprobe:*_FUNCTION_ are in the kernel; see _probes.md_.
	*uprobe:*_FILE_:_FUNCTION_, *uretprobe:*_FILE_:_FUNCTION_ and
	*usdt:*_FILE_:_PROVIDER_:_MARKER_ are in a program or library, given by its path or
	short name; see _uprobes.md_.

	*watch:*_PATH_ fires when a file at or below that path is changed; _watch.md_
	says what it cannot see. *tcp-open* and *tcp-close* fire when a connection begins
	and ends; see _connections.md_. All three need kprobes and BTF, and take neither
	*fetch* nor *sample_every*.

	*cpu-clock*, alone and with *frequency*, takes samples for a profile. For other
	counters and for breakpoints, see *COUNTERS*.

*fetch* = _EXPRESSION_ [*as* _NAME_], ...
	Add fields to a probe or a *syscalls:sys_enter_\**, such as
	*path(file) as path, file->f_inode->i_size as size*. An expression is a
	parameter, *arg0*..., or *ret*, with *->*, *.*, casts, *str()*, *path()*, *ipv4()* and
	*ipv6()*. This key may be repeated, for up to 64 items. See _probes.md_.

*filter* = _FILTER_
	Report only the events that pass this test, which the kernel runs. See *FILTERS*.

*keep* = _FILTER_
	A second test, which the daemon runs, so it can use context and IPv6 addresses:
	*process.uid != 0 and cgroup.unit ~ "web\*"*. *status* counts what it drops as
	*discarded*. With *until* it tests pairs: a field's name refers to the end, as in
	*ret < 0*, and *fields.*_NAME_ to the start.

*and* = _FILTER_
	A further test, for narrowing a recipe in *tracepointctl trace*. It joins *filter* if
	the kernel can run it, and otherwise runs beside *keep*. In a pair, a name is the
	start's field if it has one, and otherwise the end's.

*fields* = _FIELD_...
	Publish only these fields. A data buffer, such as the bytes given to *write*(2),
	appears only if it is named here.

*optional* = *yes*|*no*
	With *yes*, a missing event, cgroup or process is only a warning. A tracepoint or
	kprobe is attached when its module loads, or at a reload; a uprobe when its file
	comes; a cgroup when it is created.

*optional_fields* = _FIELD_...
	List the fields that some kernels lack, with *end.* before those of a pair's end. A missing
	one is only a warning. If *by* names it, its value is null, and if *fields* does, it
	is left out. Otherwise the subscription does not run on that kernel.

*enabled* = *yes*|*no*
	With *no*, the subscription starts paused. A *pause* or *resume* lasts through reloads that
	leave this key as it is.

*readers* = _GROUP_...
	Only members of these groups, up to 16, may read the subscription or learn that
	it exists. The default is everyone who may connect.

## Scope

A scope limits a subscription to some tasks or CPUs. *pid*, *cgroup* and *unit* exclude each other.

*cpus* = _LIST_
	Watch only these CPUs, such as 0-3, 8.

*pid* = _PID_
	Watch this process's threads, up to 4096, and the children that it starts later.

	In this scope, most kernels record *sched_waking*, *sched_wakeup\** and
	*sched_stat_\** twice, and the daemon drops the copies. For those events it then
	does the counting itself, refuses *sample_every*, and includes copies in *lost*.
	Rarely, it takes a real repeat within a millisecond for a copy. *unit* avoids this.

*from_exec* = *yes*|*no*
	With *pid*, begin at that process's next exec.

*cgroup* = _PATH_
	Watch the tasks in this cgroup or below it, such as /system.slice. For cgroup v1,
	see _platforms.md_.

*unit* = _UNIT_
	Watch a systemd unit, which need not be running. The first events after it starts
	can be missed, with a *gap*; _context.md_ says when they cannot.

## Context

*context* = *process*, *cmdline*, *cgroup*, *login*, *cwd*, *ancestors*
	Add these details of the process to each event. See _context.md_.

	*process* gives the parent, the ids, the user's name, the executable, and an id that no
	other process of this boot has. At *sched_process_exit* of a process's last thread it
	also gives the exit code or the signal, and the run time.

	*cmdline* gives the arguments. *cgroup* gives the cgroup with its unit, container and pod,
	and the container's name, image, pod name and namespace as its runtime's files give them.

	*login* gives the user who logged in and the audit session, which sudo leaves as they
	are. *cwd* gives the working directory. *ancestors* gives up to 32 processes from
	the parent up, dead ones too.

*subject* = _FIELD_
	Also give the context of the task whose pid is in this field, such as the target
	of a signal.

*redact* = _EXPRESSION_
	Replace what this POSIX extended expression matches in *cmdline* with \*\*\*. It is
	matched against the arguments joined by spaces, and may be given 32 times.
	_context.md_ describes the additions *(?i)*, *(?<=*_BEFORE_*)* and *[[:arg:]]*.

*stack* = *kernel*, *user*
	Add either call chain, or both. With *interval*, it needs *by = stack*.

*unwind* = *fp* | *dwarf*
	How user stacks are followed. With *fp*, the default, the kernel follows frame
	pointers. *dwarf* also works for programs built without them, if they are 64-bit
	ones on x86-64 or arm64. It copies the top of the stack for each event; see
	_profiling.md_.

*unwind_size* = _SIZE_
	How much of the stack *unwind = dwarf* copies, from 1K to 60K. The default is
	32K. Each event takes that much of the ring buffer.

## Volume

*buffer* = _SIZE_
	The size of the ring buffer on each CPU, from 4K to 1G, rounded up to a power of
	two. The default is 1M, or less where all CPUs together would take more than 16M
	or memory is short. Raise it if events are lost as *ring_full*. With
	*unwind = dwarf* the default is larger, and it must hold four stacks.

*backlog* = _SIZE_
	The most memory for records that wait for slow or returning clients, from 4K
	to 1G. The default, 4M, holds some 15,000 events. Raise it if events are lost
	as *slow_reader* or *expired*.

*max_rate* = _N_
	Take at most _N_ events in each second. The rest are counted by the kernel, at
	no cost to the daemon, and reported as lost.

*sample_every* = _N_
	The kernel keeps one event in _N_, and each record has that *weight*.

*frequency* = _N_
	For *cpu-clock* and counters, take _N_ samples in each second of CPU time, up to 10000.

## Pairs

*until* = _EVENT_...
	Pair each event with the one that ends it, and publish the pair with its
	*duration_ns*. A new start replaces an open one with the same key.

*until* = *return*
	Pair each call of a *kprobe:*, a *uprobe:* or a *sys_enter_\** with its own
	return, also under recursion. It takes no *match*, and *end.fields.ret* is the
	value. *until_filter* then works like *keep*.

*match* = _NAME_...
	What a start and its end have in common: *tid*; *dev, sector*; or
	*pid:next_pid*, where their names for it differ.

*until_filter* = _FILTER_
	A filter on ends that runs in the kernel, and only saves work. If it hides a
	start's own end, that start pairs with a later, wrong one: use *keep* to choose
	pairs.

*min_duration* = _TIME_
	Publish only pairs that are at least this slow.

*timeout* = _TIME_
	Give up a start after this long. The default is 5m, and the limit 365d.

## Summaries

*interval* = _TIME_
	Publish a summary this often, from 10ms to 24h, in place of events. Without *by*,
	*sum*, *histogram*, *until* and *keep*, the kernel does the counting. See _summaries.md_.

*by* = _NAME_...
	Count each combination of these values as a group. *stack* stands for the call chain that the
	key *stack* selects.

*sum* = _NAME_
	Add this value up in each group.

*histogram* = _NAME_
	Give the buckets and quantiles of this value in each group.

*having* = _FILTER_
	Publish only the groups that pass this test of *count*, *sum*, *min*, *max*, *p50*,
	*p90* or *p99*, and no summary if none does: *count > 100*, or *p99 >= 50ms*.

A _NAME_ is a field of the event; *comm*, *pid*, *tid*, *cpu* or *event*; a pair's
*duration_ns* or *end.*_FIELD_; or a member of the context other than a list, such as
*uid*, *unit* or *subject.unit*. It need not be in *context*. A field wins over
anything else of its name, unless the name is in capitals.

## Flight recorder

*trigger* = _SUBSCRIPTION_...
	Hold the events in memory, and publish nothing until one of these publishes an
	event or a summary, or *tracepointctl trigger* is run. Then publish a *capture*
	record and the events around that moment. With *manual*, only the command
	triggers it. It excludes *interval*. See _flight-recorder.md_.

*before* = _TIME_
	How far back a capture reaches; 30s by default. *backlog* limits what is held.

*after* = _TIME_
	How long publishing goes on after a trigger; 0 by default.

*cooldown* = _TIME_
	Ignore triggers for this long after one has made a capture; 0 by default.

# COUNTERS

*event* takes the names of *perf-list*(1): hardware counters such as *cycles* and
*instructions*; cache events such as *L1-dcache-load-misses*; software counters such
as *page-faults*, *context-switches* and *task-clock*; raw codes such as *r01c2*; and
the events of a PMU in sysfs, such as *msr/tsc/* or *cpu/event=0x3c,umask=0/*. After
a name, *:u* counts only in user space and *:k* only in the kernel.

*mem:*_ADDRESS_[*/*_LENGTH_][*:*_ACCESS_] is a hardware breakpoint. _ADDRESS_ may be a
kernel symbol. _LENGTH_ is 1, 2, 4 (the default) or 8, and _ACCESS_ is *r*, *w*, *rw* (the
default) or *x*. A CPU has about four.

With *interval*, the kernel counts up to 32 of them, and *by* can split the counts
by CPU, process, unit or container. With *sample_every* or *frequency* they are
sampled. With none of those, a software counter or a breakpoint gives an event each
time that it fires, and other counters are refused. Counters take *keep*, but no
*filter*. See _counters.md_.

# FILTERS

A test is a field, an operator and a value:

```
ret == -ENOENT
sig in (SIGKILL, SIGSEGV) and comm !~ "test-*"
flags & O_CREAT and filename ~ "/etc/*"
not (newstate == TCP_CLOSE or dport < 1024)
```

The operators are *==*, *!=*, *<*, *<=*, *>*, *>=*, *&*, *in*, and for globs *~* and
*!~*. Tests combine with *and*, *or* and *not*, or *&&*, *||* and *!*. A value is a
number, a quoted string, a signal, an errno, or a name that *tracepointctl describe*
lists. *COMM* and *CPU* are the running task's name and CPU. The kernel's own
syntax is always valid. What the kernel cannot evaluate is refused in *filter*.

A number may be a size or a time, which counts in nanoseconds: *4K*, *10ms*. *keep* also
takes IPv6 networks, as in *daddr_v6 != 2001:db8::/32*, and *null*. A value that is
unknown fails every test but *== null*. _filters.md_ has the whole language.

# RELOADING

A reload compares subscriptions by name. A change to *event*, *filter*, *buffer* or
any other key neither misses nor repeats an event, and the name's *seq* goes on.
The exceptions can miss events, and so give a *gap*:

- a change of *pid*, *cgroup* or *unit*, or between counting in the kernel and
  in the daemon;
- a change of events, filters, *buffer* or context with *pid*, *until*,
  *sample_every* or *frequency*;
- any change while pairs are open;
- a change of events or filters at the moment that a ring buffer overflows, or that
  the kernel counts an event for *interval* alone.

# MEMORY

The budget is *max_memory*, or less if the daemon's cgroup has a lower limit. It
covers ring buffers, 2K for each perf event, backlogs, groups and open pairs. The
program itself and its table of processes come on top. *status* shows the use.

*--check*, a start, a reload and a trace first add up all ring buffers. A changed
subscription needs both its old and its new ones for a moment. The sum must fit
the budget and the limit on locked memory, and the new buffers must fit in what the
host has available, less a margin of up to a tenth of RAM. Where *buffer* is not
set, the size shrinks with a warning, down to 16K, to leave a quarter of the budget
free. If that is not enough, the request is refused, and the error names the
largest subscriptions.

Groups and open pairs may take three quarters of what is left. Past that, new keys
are counted in the null group and the oldest pairs are *dropped*. Backlogs have the
rest. At the budget the largest ones give up their oldest records, and a client that
still needed those loses them as *slow_reader* or *expired*.

If the host runs out of memory anyway, the daemon asks to be killed before other
services. Its _oom_score_adj_ is 500, and rises to 1000 as it comes
to use an eighth of RAM. A negative one is left alone.

# LIMITS

[[ A file; a line
:[ 1 MiB; 16 KiB
|  Files in conf.d
:  2048
|  Subscriptions
:  1024
|  Items in a list
:  4096

_filters.md_, _summaries.md_, _context.md_ and the other pages have the limits of
their own keys.

# SEE ALSO

*tracepointd*(8), *tracepointd-protocol*(7), *tracepointctl*(1), and
_recipes.md_ for ready-made subscriptions.
