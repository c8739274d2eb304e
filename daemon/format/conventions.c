#include "format/conventions.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>

#include "format/constants.h"

#define OPEN_CALLS "syscalls:sys_enter_open?(at|_by_handle_at)"

/* Events and fields are patterns for fnmatch(), with FNM_EXTMATCH. */
static const struct convention {
	const char *event, *field;
	const struct value_names *names;
} conventions[] = {
	{ "*", "@(sig|signr|signo)", &constants_signal },
	{ "*", "@(ret|retval|res|rc|status|err|errno|*error|*_err)", &constants_errno },
	{ "@(syscalls|sock|tcp|udp|mptcp|neigh):*", "family", &constants_family },
	{ "syscalls:*", "?(old|new|*_)dfd", &constants_directory },
	{ OPEN_CALLS, "flags", &constants_open_flags },
	{ "kprobe:*", "?(old|new|*_)dfd", &constants_directory },
	{ "@(kprobe|syscalls):*", "?(sk_|skc_|sa_|sin_|sin6_)family", &constants_family },
	{ "kprobe:*", "@(f_flags|open_flag?(s))", &constants_open_flags },
	{ "kprobe:*capable*", "cap", &constants_capability },
};

static bool matches(const char *pattern, const char *name)
{
	return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

bool conventions_is_argument(const struct event_format *format, const struct field *field)
{
	return matches("syscalls:sys_enter_*", format->name) && !field_is_internal(field);
}

static void name_integer(const struct event_format *format, struct field *field)
{
	if (strcmp(field->c_type, "dev_t") == 0 && !field->is_argument) {
		field->names.kind = NAMES_DEVICE;
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++) {
		const struct convention *convention = &conventions[i];
		bool is_errno = convention->names == &constants_errno;

		if ((is_errno && (!field->is_signed || field->is_argument)) ||
		    !matches(convention->field, field->name) ||
		    !matches(convention->event, format->name))
			continue;
		field->names = *convention->names;
		/* A positive `ret` is a result, but a positive `error` is still an error. */
		field->names.either_sign = is_errno && matches("@(errno|error)", field->name);
		return;
	}
}

/* Newer kernels copy what the argument NAME points to into a field __NAME_val. */
static void link_copy(struct event_format *format, struct field *pointer)
{
	char name[128];

	snprintf(name, sizeof(name), "__%s_val", pointer->name);
	struct field *copy = (struct field *)event_format_field(format, name, NULL);

	if (!copy || copy->storage != STORED_DATA_LOC || copy->width != 1)
		return;
	/* Some are copied as strings although they hold whatever the caller left in its memory. */
	copy->is_buffer |=
		copy->type != FIELD_STRING || matches("@(*buf|list|shmaddr)", pointer->name);
	copy->type = FIELD_STRING;
	pointer->copy = copy;
	pointer->names.kind = copy->is_buffer ? NAMES_BUFFER : NAMES_PATH;
}

static void name_bytes(struct field *field)
{
	if (field->size == 6 && matches("*@(addr|mac|bssid)", field->name)) {
		field->type = FIELD_ADDRESS;
		field->address = ADDRESS_MAC;
	} else if (field->storage == STORED_DATA_LOC && matches("@(client|server)", field->name)) {
		field->type = FIELD_ADDRESS;
		field->address = ADDRESS_SOCKET;
	} else if (matches("?(*_)@(buf|buffer|data|payload)", field->name)) {
		field->is_buffer = true;
	}
}

/* Evens out differences between events that one subscription uses together. */
static void align_with_siblings(const struct event_format *format, struct field *field)
{
	/* A cache flush is issued at sector 0 and completed at sector -1. */
	if (strcmp(field->name, "sector") == 0 && matches("block:block_rq_*", format->name))
		field->all_ones_is_zero = true;
	/* open(), openat() and openat2() call their path `filename`. */
	if (strcmp(field->name, "pathname") == 0 &&
	    matches("syscalls:sys_enter_creat", format->name))
		field->alias = "filename";
}

void conventions_apply(struct event_format *format)
{
	for (size_t i = 0; i < format->field_count; i++) {
		struct field *field = &format->fields[i];
		struct value_names *names = &field->names;

		align_with_siblings(format, field);
		/* O_RDONLY is the absence of two bits, whatever other flags are set. */
		if (names->kind == NAMES_FLAGS && !strcmp(names->labels[0].name, "O_RDONLY"))
			names->no_flags = O_ACCMODE;
		/* The kernel's own table for openat() lacks O_SYNC, O_TMPFILE and O_PATH. */
		if (names->kind == NAMES_FLAGS && matches(OPEN_CALLS, format->name))
			value_names_clear(names);
		if (names->kind != NAMES_NONE)
			continue;
		/* Older kernels print the place of a drop with %p, and newer ones with %pS. */
		if (strcmp(field->name, "location") == 0 && matches("skb:*", format->name))
			names->kind = NAMES_SYMBOL;
		else if (field->type == FIELD_INTEGER)
			name_integer(format, field);
		else if (field->type == FIELD_ARRAY && field->width == 1)
			name_bytes(field);
		else if (field->type == FIELD_POINTER && field->is_argument)
			link_copy(format, field);
		else if (field_points_to_string(field))
			names->kind = NAMES_CONSTANT;
	}
}

void conventions_name_value(const struct event_format *format, struct field *field)
{
	/* A program's `ret` or `status` follows no rule. */
	if (field->type == FIELD_INTEGER && (!matches("@(uprobe|uretprobe|usdt):*", format->name) ||
					     matches("@(errno|sig|signr|signo)", field->name)))
		name_integer(format, field);
	/* A kernel function that returns a pointer fails with a negative errno in its place. */
	if (field->type == FIELD_POINTER && strcmp(field->name, "ret") == 0 &&
	    matches("kretprobe:*", format->name))
		field->names = constants_errno;
}
