#include "format/conventions.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>

#include "format/constants.h"

/* Events and fields are patterns for fnmatch(), with FNM_EXTMATCH. */
static const struct convention {
	const char *event, *field;
	const struct value_names *names;
} conventions[] = {
	{ "*", "@(sig|signr|signo)", &constants_signal },
	{ "*", "@(ret|retval|res|rc|status|err|errno|*error|*_err)", &constants_errno },
	{ "@(syscalls|sock|tcp|udp|mptcp|neigh):*", "family", &constants_family },
	{ "syscalls:*", "?(old|new|*_)dfd", &constants_directory },
	{ "syscalls:sys_enter_open?(at|_by_handle_at)", "flags", &constants_open_flags },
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

void conventions_apply(struct event_format *format)
{
	for (size_t i = 0; i < format->field_count; i++) {
		struct field *field = &format->fields[i];
		struct value_names *names = &field->names;

		/* O_RDONLY is the absence of two bits, whatever other flags are set. */
		if (names->kind == NAMES_FLAGS && !strcmp(names->labels[0].name, "O_RDONLY"))
			names->no_flags = O_ACCMODE;
		if (names->kind != NAMES_NONE)
			continue;
		if (field->type == FIELD_INTEGER)
			name_integer(format, field);
		else if (field->type == FIELD_ARRAY && field->width == 1)
			name_bytes(field);
		else if (field->type == FIELD_POINTER && field->is_argument)
			link_copy(format, field);
		else if (field_points_to_string(field))
			names->kind = NAMES_CONSTANT;
	}
}
