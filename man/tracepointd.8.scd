tracepointd(8)

# NAME

tracepointd - publish kernel tracepoints as JSON on a Unix socket

# SYNOPSIS

*tracepointd* [*--config* _FILE_] [*--runtime-dir* _DIR_] [*--tracefs* _DIR_] [*--log-level* _LEVEL_] [*--best-effort*] [*--watch-config*] [*--host-name* _NAME_]

*tracepointd* *--check* [*--offline*] | *--describe* _PATTERN_ | *--self-test*

# DESCRIPTION

*tracepointd* watches kernel events, such as tracepoints, function calls and
changes to files, and publishes them on a Unix socket as one JSON object a line.
Every event is either delivered or counted as lost. It stays in the foreground,
and is meant to run as _tracepointd.service_.

What it watches is set by the _subscriptions_ in *tracepointd.conf*(5). To apply a
change to them and see the events:

```
tracepointd --check && systemctl reload tracepointd
tracepointctl tail
```

# OPTIONS

*--config* _FILE_
	The config. The files _conf.d/\*.conf_ beside it follow, in name order.

*--runtime-dir* _DIR_
	Where the sockets go; at most 95 bytes long. It is created if its parent
	exists. A second daemon is refused there, and a crashed one's sockets are
	replaced.

*--tracefs* _DIR_
	Where tracefs is. Without this, _/sys/kernel/tracing_ and
	_/sys/kernel/debug/tracing_ are tried; then the daemon mounts a tracefs that
	only it can reach, which ends with it.

*--log-level* _LEVEL_
	*error*, *warning*, *info* (the default) or *debug*. The log goes to standard
	error. Under systemd it goes to the journal, where a message about one
	subscription has the field *SUBSCRIPTION*.

*--best-effort*
	Start even if the config has errors, as the unit does. A subscription with an
	error stays off, and so do the largest ones while the kernel's ring buffers do
	not fit in memory. A wrong key in *[daemon]* keeps its default. So that no reader sees more
	than was meant, a name that is defined twice stays off too, and so does the
	subscription before a misplaced *readers* or *redact*. The log, *systemctl status*,
	*status* and the metrics say that the daemon is degraded, until a reload
	succeeds. A reload and *--check* are strict all the same.

*--watch-config*
	Reload a quarter of a second after the last change to the config, to a file in
	_conf.d_, or to the Kubernetes ConfigMap that holds them. A change to a file
	elsewhere that one of them links to is not noticed.

*--host-name* _NAME_
	The name that forwarded records and *hello* give as *host*. In a pod, give the
	node's name, since the host name there is the pod's.

*-h*, *--help*, *--version*
	Print the options, or the version.

Each of these does a job and exits, whether or not a daemon is running:

*--check*
	Check the config against this kernel, and report every error. Each event is
	opened with its filter, and never enabled. The ring buffers are added up, but
	not allocated in full. With *--log-level debug*, the
	compiled filters are shown.

*--check* *--offline*
	Check a config that is meant for another host. This needs no privileges, opens
	no event and defines no probe. Alone, it checks the keys, *redact* and the
	grammar of filters. With *--tracefs*, it also checks tracepoints and every use
	of their fields, against the files _events/SYSTEM/EVENT/format_ there. A
	*--tracefs* that is such a copy implies *--offline*.

	After a check without errors, it says on standard error what is left unchecked:
	events that need their host, such as probes, with the keys that name their
	fields; groups, units, cgroups, pids and CPUs; and memory. That does not
	change the exit status.

*--describe* _PATTERN_
	Print the fields of each matching event, one JSON object a line. This
	needs only tracefs, and defines no probe.

*--self-test*
	Check lockdown, tracefs, capabilities, the paranoid level and limits, with a
	remedy for each fault. Print which of the features in _platforms.md_ this host
	has and lacks. Then make some system calls on each CPU, and check that
	each is counted and delivered.

*--remove-probes*
	Remove the probes of daemons that are dead; see *PROBES*.

# PROBES

Probes are lines in tracefs's _kprobe_events_ and _uprobe_events_, in the group
*tracepointd\_*_PID_*\_*_TOKEN_. Each is removed once no subscription uses it. While
there are any, a child called *probe-cleaner* waits to remove them should the
daemon be killed. If both are killed, *--remove-probes* does it, which the unit
runs after each stop, and so does the next daemon to start. A running daemon
holds a lock on the two files, by which its probes are known to be in use from any
namespace. Those of other tools are never touched.

# SIGNALS

*SIGHUP*
	Read the config again. Clients stay connected, an unchanged subscription is
	not touched, and a config with any error changes nothing.
	*tracepointctl reload* does the same, and waits for the outcome.

*SIGTERM*, *SIGINT*
	Stop watching, send each client its remaining records or their count as lost,
	and exit. With hundreds of tracepoints, the kernel then takes many seconds to
	release them.

*SIGIO*
	The kernel wakes the daemon with it when a quiet subscription has an event.
	The daemon's own subscriptions to *signal_generate* leave these out. If the
	daemon is stopped or frozen just then, each further event of that subscription
	costs its process a few microseconds more, until the daemon runs again.

# EXIT STATUS

0 on success; 2 for a mistake on the command line or in the config, or for ring
buffers that exceed the memory budget; 1 for any other failure.

# ENVIRONMENT

*TRACEPOINTD_RUNTIME_DIR*
	The runtime directory, unless *--runtime-dir* is given.

*container*, *KUBERNETES_SERVICE_HOST*
	Either tells the daemon that it runs in a container. It then joins the cgroup
	namespace of pid 1, looks for programs and for containers' names below that
	process's root, and warns of each flag or mount that it lacks.

The daemon also follows systemd's protocols for readiness, the watchdog and
socket activation.

# PRIVILEGES

The daemon needs to read tracefs, and *CAP_PERFMON*; or *CAP_SYS_ADMIN* where
_kernel.perf_event_paranoid_ is 3, as on Debian. It needs them for life, since a
reload opens events. It raises its limit on descriptors to the hard one.
Without *CAP_IPC_LOCK*, its ring buffers count against the limit on locked memory.
Probes need the right to write the two files above when the daemon starts: root,
or *CAP_DAC_OVERRIDE*, which under systemd it then drops.

# FILES

_/etc/tracepointd/tracepointd.conf_
	The default config, in the Debian package. *--help* gives this build's.

_/usr/libexec/tracepointd/tracepointd-unwind_
	The helper that reads call frame information for *unwind = dwarf*. It runs without
	capabilities, and is never given a stack.

_/usr/libexec/tracepointd/tracepointd-elf_
	The helper that parses programs for uprobes, with no capabilities.

_/usr/share/tracepointd/recipes/_
	Subscriptions to link into _/etc/tracepointd/conf.d/_.

_/run/tracepointd/events.sock_, _/run/tracepointd/api.sock_
	The default sockets.

# SEE ALSO

*tracepointd.conf*(5), *tracepointd-protocol*(7), *tracepointctl*(1),
*perf_event_open*(2), and the manual in _/usr/share/doc/tracepointd_.
