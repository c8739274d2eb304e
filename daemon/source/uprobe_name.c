#include "source/uprobe_name.h"

#include "common/span.h"
#include "elf/protocol.h"

const char *uprobe_name_prefix(const char *text)
{
	static const char *const prefixes[] = { UPROBE_PREFIX, URETPROBE_PREFIX, USDT_PREFIX };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(text, prefixes[i]))
			return prefixes[i];
	return NULL;
}

int uprobe_name_parse(const char *text, struct uprobe_name *ret, struct error *err)
{
	const char *prefix = uprobe_name_prefix(text), *file = text + strlen(prefix);
	size_t length = strcspn(file, ":");

	*ret = (struct uprobe_name){
		prefix,
		.is_return = strcmp(prefix, URETPROBE_PREFIX) == 0,
		.is_marker = strcmp(prefix, USDT_PREFIX) == 0,
		.target = file + length + (file[length] == ':'),
	};
	if (!length || !ret->target[0])
		return error_set(err, EINVAL, "'%s' needs a file and a %s, as in %s%s", text,
				 ret->is_marker ? "marker" : "function", prefix,
				 ret->is_marker ? "/usr/bin/python3:python:gc__start"
						: "libc:getaddrinfo");
	if (length >= sizeof(ret->file) || strlen(ret->target) > ELF_NAME_MAX)
		return error_set(
			err, E2BIG,
			"a probe's path is limited to %d bytes, and the name after it to %d",
			PATH_MAX - 1, ELF_NAME_MAX);
	memcpy(ret->file, file, length);
	if (strpbrk(ret->file, "*?"))
		return error_set(err, EINVAL, "'%s' must name one file; only a %s can be a glob",
				 ret->file, ret->is_marker ? "marker" : "function");
	return 0;
}
