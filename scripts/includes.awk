# Checks the direction of #include lines. A file in daemon/ may include its own directory and
# lower layers. The client includes nothing of the daemon's.

BEGIN {
	count = split("common base config,format,perf filter,stack,stream source process scope,aggregate " \
		"encode engine server .", levels, " ")
	for (level = 1; level <= count; level++)
		for (i = split(levels[level], names, ","); i > 0; i--)
			layer[names[i]] = level
}

function directory(path) {
	return sub("/.*", "", path) ? path : "."
}

function refuse(why) {
	print FILENAME ":" FNR ": " $0 ": " why
	failed = 1
}

/^#include "/ {
	split($0, quoted, "\"")
	to = directory(quoted[2])
	from = directory(substr(FILENAME, length("daemon/") + 1))
	if (FILENAME ~ /^client/) {
		if (quoted[2] ~ /daemon\// || (to != "." && to in layer))
			refuse("the client knows the daemon only by its protocol")
	} else if (!(from in layer) || !(to in layer)) {
		refuse("not a known layer")
	} else if (to != from && layer[to] >= layer[from]) {
		refuse(from " may not include " to)
	}
}

END {
	exit failed
}
