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
	May connect to both sockets, whose mode is 0660. The default is the daemon's
	own group. Sockets that systemd passes keep their *SocketGroup=*.

*admin_group* = _GROUP_
	May also reload, pause, resume, mark and trace, and sees every subscription,
	as root and the daemon's own user do. A trace can read what any process does,
	so choose this group as you would for sudo.

*max_clients* = _N_
	Connections at once, up to 65536. The default is 1024. Past it, a user
	takes the place of one who has at least two more. Each admin may have
	this many, whatever others hold.

*max_memory* = _SIZE_
	The budget for rings, backlogs and tables together, from 1M; see *MEMORY*. The
	default is half of RAM.

# [subscription NAME]

A name has up to 64 letters, digits, *\_* and *-*. Only *event* is required.
*tracepointctl trace* takes each of these keys as an option.

## What to watch

*event* = _EVENT_...
	Tracepoints, as *sched:sched_switch*, *sched/sched_switch*, a bare name that
	only one tracepoint has, or a glob. Globs leave out *ftrace:\**, and whatever
	the kernel keeps from perf. Or *cpu-clock*, alone and with *frequency*. This key
	may be repeated. *tracepointctl list* and *describe* show what there is.
	*tracepoint:sched:sched_switch* works too. *ftrace:print*, event probes and
	synthetic events are refused, since the kernel does not deliver them to perf.

	Or probes, also with globs: *kprobe:*_FUNCTION_ and *kretprobe:*_FUNCTION_ in the
	kernel; *uprobe:*_FILE_:_FUNCTION_ and *uretprobe:*_FILE_:_FUNCTION_ in a program or
	library; *usdt:*_FILE_:_PROVIDER_:_MARKER_. _FILE_ is a path or a library's short
	name, in the root directory of the scope's processes. A probe follows a file
	that is replaced within a second, with a *reattached* gap. A glob may match
	100 kernel functions, or 256 in a file.

	Or *watch:*_PATH_, which fires when a file at or below that path of the host is
	changed, by whatever name. Its fields are *op* (create, write, delete, rename,
	link or attrib), *path* and *new_path*. It does not see a write through a
	descriptor that was already open, or through a hard link from outside.
	_watch.md_ in _/usr/share/doc/tracepointd_ has all its limits.

	Or *tcp-open*, in the process that makes or accepts a connection, and
	*tcp-close*, which has its bytes and why it ended; see _connections.md_. These
	and watches need kprobes and BTF, and take neither *fetch* nor *sample_every*.

	Or counters and breakpoints; see *COUNTERS*.

*fetch* = _EXPRESSION_ [*as* _NAME_], ...
	Add fields to a probe or a *syscalls:sys_enter_\**, such as
	*path(file) as path, file->f_inode->i_size as size*. An expression is a
	parameter, *arg0*..., or *ret*, with *->*, *.*, casts, *str()*, *path()*, *ipv4()* and
	*ipv6()*. It applies to *event*; with *until* = *return*, an item that uses *ret* is a
	field of the end. This key may be repeated, for up to 64 items. *path()* gives the
	last 8 names within a file system, and a longer path is listed in *truncated*.

*filter* = _FILTER_
	Runs in the kernel; see *FILTERS*.

*keep* = _FILTER_
	Runs in the daemon, where it can also test context and IPv6 addresses:
	*process.uid != 0 and cgroup.unit ~ "web\*"*. What it drops takes no *seq*, and
	*status* counts it as *discarded*. With *until* it tests pairs: a bare name is the
	end's field, as in *ret < 0*, and *fields.*_NAME_ is the start's.

*and* = _FILTER_
	A further test, for narrowing a recipe in *tracepointctl trace*. It joins *filter* if
	the kernel can run it, and otherwise runs beside *keep*. A bare name is the
	start's field, else the end's.

*fields* = _FIELD_...
	Publish only these. A data buffer, such as the bytes given to *write*(2),
	appears only if it is named here.

*optional* = *yes*|*no*
	With *yes*, a missing event, cgroup or process is only a warning. A tracepoint or
	kprobe is attached when its module loads, or at a reload; a uprobe when its file
	comes; a cgroup when it is created.

*optional_fields* = _FIELD_...
	Fields that some kernels lack, with *end.* in front for those of an end. A missing
	one is only a warning. If *by* names it, its value is null, and if *fields* does, it
	is left out. Otherwise the subscription does not run on that kernel.

*enabled* = *yes*|*no*
	With *no*, it starts paused. A *pause* or *resume* lasts through reloads that
	leave this key as it is.

*readers* = _GROUP_...
	Only members of these, up to 16, may see it or learn that it exists. The
	default is everyone who may connect.

## Scope

The kernel applies these. *pid*, *cgroup* and *unit* exclude each other.

*cpus* = _LIST_
	Such as 0-3, 8.

*pid* = _PID_
	All threads of the process, up to 4096, and the children that it starts later.

	The kernel counts a *sched_waking*, *sched_wakeup\** or *sched_stat_\** hit for the
	task that it is about too, so *interval* alone takes a ring. Most kernels also
	write it twice. There the daemon drops the second copy, *sample_every* is refused
	and *lost* counts both; and rarely, a real repeat within a millisecond is taken
	for a copy. *unit* has none of this.

*from_exec* = *yes*|*no*
	With *pid*: begin at that process's next exec.

*cgroup* = _PATH_
	Tasks in this cgroup or below it, such as /system.slice. It needs cgroup v2.

*unit* = _UNIT_
	The same for a systemd unit, which need not be running. It is attached afresh
	when the unit restarts, which can miss its first events. None is missed if the only
	events are *sched_process_exec* and *sched_process_exit*, without *max_rate* or *sample_every*.

## Context

*context* = *process*, *cmdline*, *cgroup*, *login*, *cwd*, *ancestors*
	Add any of these to each event.

	*process* gives the parent, the ids, the user's name, the executable, and an id that no
	other process of this boot has. At *sched_process_exit* of a process's last thread it
	also gives the exit code or the signal, and the run time.

	*cmdline* gives the arguments. *cgroup* gives the cgroup with its unit, container and pod,
	and the container's name, image, pod name and namespace as its runtime's files give them.

	*login* gives the user who logged in and the audit session, which sudo leaves as they
	are. *cwd* gives the working directory. *ancestors* gives up to 32 processes from
	the parent up, dead ones too.

*subject* = _FIELD_
	This field holds another task's pid, and that task gets context too.

*redact* = _EXPRESSION_
	A POSIX extended expression, matched against the arguments joined by spaces.
	What it matches in *cmdline* becomes \*\*\*. It may be given 32 times. It may
	start with *(?i)*, to ignore case, and then with *(?<=*_BEFORE_*)*, to match only
	after _BEFORE_. *[[:arg:]]* is any byte of an argument, and *[^[:arg:]]* the space
	between two.

*stack* = *kernel*, *user*
	Add either call chain, or both. With *interval*, it needs *by = stack*.

*unwind* = *fp* | *dwarf*
	How user stacks are followed. With *fp*, the default, the kernel follows frame
	pointers. With *dwarf* it copies the top of the stack into each sample, and the
	daemon follows the call frame information of the mapped files, which stripped
	programs have too. A stack that does not reach its entry point is listed in
	*truncated*. For 64-bit programs on x86-64 and arm64.

*unwind_size* = _SIZE_
	How much of the stack *unwind = dwarf* copies, from 1K to 60K. The default is
	32K. Each sample takes that much of the ring.

## Volume

*buffer* = _SIZE_
	The kernel's ring on each CPU, from 4K to 1G, rounded up to a power of two. The
	default is 1M, or less where all CPUs together would take more than 16M or
	memory is short. Raise it if events are lost as *ring_full*. With
	*unwind = dwarf* the default is 8M within 32M in all, or a second of timed
	samples, and a ring must hold four samples.

*backlog* = _SIZE_
	Records kept for slow and returning readers, from 4K to 1G; taken only as
	needed. The default, 4M, holds some 15,000 events. Raise it if events are lost
	as *slow_reader* or *expired*.

*max_rate* = _N_
	Events in each second. The rest of that second's are counted by the kernel, at
	no cost to the daemon, and reported as lost.

*sample_every* = _N_
	The kernel keeps one event in _N_, and each record has that *weight*.

*frequency* = _N_
	For *cpu-clock* and counters: samples in each second of CPU time, up to 10000.

## Pairs

*until* = _EVENT_...
	Pair each event with the one that ends it, and publish the pair with its
	*duration_ns*. A new start replaces an open one with the same key.

*until* = *return*
	Pair each call of a *kprobe:*, a *uprobe:* or a *sys_enter_\** with its own
	return, also under recursion. It takes no *match*, and *end.fields.ret* is the
	value. *until_filter* then works like *keep*, and an item of *fetch* that uses
	*ret*, such as *(int)ret*, is a field of the end.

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
	Publish a summary this often, from 10ms to 24h, in place of events. With none of
	the next three keys, no *until* and no *keep*, the kernel does the counting.

*by* = _NAME_...
	Count each combination of these apart. *stack* stands for the call chain that the
	key *stack* selects.

*sum* = _NAME_
	Add this up in each group.

*histogram* = _NAME_
	Give the buckets and quantiles of this in each group.

*having* = _FILTER_
	Publish only the groups that pass this test of *count*, *sum*, *min*, *max*, *p50*,
	*p90* or *p99*, and no summary if none does: *count > 100*, or *p99 >= 50ms*.

A _NAME_ is the event's field if it has one. Otherwise it is one of *comm*, *pid*,
*tid*, *cpu*, *event* and *duration_ns*, which capitals force; *end.*_FIELD_; or any
member of the context, such as *process.uid* or *cgroup.unit*. That is looked up
without the key *context*, and may be short: *uid*, *exe*, *unit*, *container*. After
*subject.* it is the subject's. *keep* takes the same names.

## Flight recorder

*trigger* = _SUBSCRIPTION_...
	Hold the events in memory, and publish nothing until one of these publishes an
	event or a summary, or *tracepointctl trigger* is run. Then publish a *capture*
	record and the events around that moment. *manual* names no subscription. A cycle
	is an error, and so is *interval*. A reload keeps what is held.

*before* = _TIME_
	How far back a capture reaches; 30s by default. *backlog* bounds what is held, and
	published captures may take twice as much again.

*after* = _TIME_
	For how long after a trigger events are published as they come; 0 by default.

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

With *interval*, the kernel counts up to 32 of them, and the summary has
*counters*. *by* then takes *cpu*, *pid*, *tid*, *comm*, *unit*, *container*,
*container_name*, *pod_name* and *namespace*. Any of these but *cpu* costs a record in
a ring at each context switch.

With *sample_every* or *frequency* they are sampled. An event has the field *ip*,
*addr* for a fault or a breakpoint, and its period as *weight*. With none of these
three keys, a software counter or a breakpoint gives each hit, and others are
refused. They take *keep*, but no *filter*.

With *optional* = *yes*, a counter that the machine lacks is left out, and a
subscription that finds no free slot waits for a reload.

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
unknown fails every test but *== null*.

# RELOADING

A reload compares subscriptions by name. A change to *event*, *filter*, *buffer* or
any other key neither misses nor repeats an event, and the name's *seq* goes on.
These cannot be seamless, and give a *gap*:

- a change of *pid*, *cgroup* or *unit*, or between counting in the kernel and
  using a ring;
- a change of events, filters, rings or context with *pid*, *until*,
  *sample_every* or *frequency*;
- any change while pairs are open;
- a change of events or filters at the moment that a ring overflows, or that the
  kernel counts a hit for *interval* alone.

While a changed subscription switches over, it has both its old and its new rings.

# MEMORY

The budget is *max_memory*, or less if the daemon's cgroup has a lower limit. It
counts rings, 2K for each perf event, backlogs, groups and open pairs. The program
itself and its table of processes come on top.

Before *--check*, a start, a reload or a trace maps a ring, all rings are added
up, with both the old and the new ones of a changed subscription. The sum must fit
the budget and the limit on locked memory, and the new rings must fit in what the
host has available, less a margin of up to a tenth of RAM. A ring whose *buffer* is
not given shrinks to fit, down to 16K, with a warning; such rings leave a quarter
of the budget free. Otherwise the request is refused with the sum, the limit and
the largest users.

Groups and open pairs may take three quarters of what the rings leave. Past that,
new keys are counted in the null group and the oldest pairs are *dropped*. Backlogs
have the rest, and at the budget the largest give up their oldest records, which a
reader that still wanted them is told as *slow_reader* or *expired*. *status* shows
the use.

Should the host run out of memory all the same, the kernel is to kill the daemon
before another service. Its _oom_score_adj_ is 500, and rises to 1000 as it comes
to use an eighth of RAM. A negative one is left alone.

# LIMITS

[[ A file; a line
:[ 1 MiB; 16 KiB
|  Files in conf.d
:  2048
|  Subscriptions
:  1024
|  Items in a list; names in by or match
:  4096; 8
|  A compiled filter; its nesting
:  4095 bytes; 64
|  Tests in a filter; in keep, tests times events
:  8192; 65,536
|  Names in trigger
:  32
|  Groups in a summary
:  10,000, then one for the rest
|  Open pairs in a subscription
:  65,536; the oldest is dropped

# SEE ALSO

*tracepointd*(8), *tracepointd-protocol*(7), *tracepointctl*(1), and the pages on
filters, context, summaries, the flight recorder and recipes in _/usr/share/doc/tracepointd_.
