# Checks the direction of #include lines. A file may include its own folder and those before it in
# its program's list. Folders that are joined by a comma may not include each other.

function add_layers(program, list,    levels, names, level, i) {
	for (level = split(list, levels, " "); level > 0; level--)
		for (i = split(levels[level], names, ","); i > 0; i--)
			layer[program, names[i]] = level
}

BEGIN {
	add_layers("daemon", "common base config,format,perf filter,stack,stream,sandbox fetch,elf " \
		"source unwind process scope,aggregate encode engine server .")
	add_layers("client", "common lib base metric,net,symbols view otlp history input sink export cmd .")
}

function folder(path) {
	sub("^(daemon|client)/", "", path)
	sub("^ctl/", "", path)
	return sub("/.*", "", path) ? path : "."
}

function refuse(why) {
	print FILENAME ":" FNR ": " $0 ": " why
	failed = 1
}

/^#include "/ {
	split($0, quoted, "\"")
	program = substr(FILENAME, 1, length("daemon"))
	from = folder(FILENAME)
	to = quoted[2] ~ /\// ? folder(quoted[2]) : from
	if (program == "client" && quoted[2] ~ /\// && quoted[2] !~ /^(ctl|common|lib)\//)
		refuse("the client knows the daemon only by its protocol")
	else if (!((program, from) in layer) || !((program, to) in layer))
		refuse("not a known folder")
	else if (to != from && layer[program, to] >= layer[program, from])
		refuse(from " may not include " to)
}

END {
	exit failed
}
