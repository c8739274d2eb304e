#include "process/cgroup_names.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "common/span.h"

#define ID_LENGTH 64
#define HEX_DIGITS "0123456789abcdef"
#define UID_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"

/* Steps to the path's next component. Start with the whole path and a length of 0. */
static bool advance(struct span *part)
{
	part->at += part->length;
	part->at += strspn(part->at, "/");
	part->length = strcspn(part->at, "/");
	return part->length;
}

static bool ends_in(struct span part, const char *suffix)
{
	size_t length = strlen(suffix);

	return part.length >= length && memcmp(part.at + part.length - length, suffix, length) == 0;
}

static char *copy(struct span part)
{
	return part.length ? strndup(part.at, part.length) : NULL;
}

/* Returns what lies between prefix and suffix, which is empty if part lacks either. */
static struct span between(struct span part, const char *prefix, const char *suffix)
{
	size_t around = strlen(prefix) + strlen(suffix);

	if (part.length < around || !starts_with(part.at, prefix) || !ends_in(part, suffix))
		return (struct span){ 0 };
	return (struct span){ part.at + strlen(prefix), part.length - around };
}

/* The monitors' crio-conmon-ID and libpod-conmon-ID run outside the container. */
static bool introduces_id(struct span before)
{
	static const char *const runtimes[] = {
		"",         "docker-",     "crio-",           "libpod-", "libpod-payload-",
		"nerdctl-", "containerd-", "cri-containerd-", "crun-",   "runc-",
		"kata_",
	};

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (span_is(before, runtimes[i]))
			return true;
	return ends_in(before, ":"); /* SLICE:RUNTIME:ID, taken for a plain name */
}

/* An OCI runtime ends the cgroup's name with the container's id. */
static struct span find_id(struct span part)
{
	size_t length = part.length - (ends_in(part, ".scope") ? strlen(".scope") : 0);

	if (length < ID_LENGTH)
		return (struct span){ 0 };

	struct span before = { part.at, length - ID_LENGTH };
	struct span id = { part.at + before.length, ID_LENGTH };

	return strspn(id.at, HEX_DIGITS) == ID_LENGTH && introduces_id(before) ? id
									       : (struct span){ 0 };
}

/* systemd-nspawn runs the container in "payload" below its own unit, and itself beside that. */
static struct span find_machine(struct span unit, struct span part)
{
	static const char *const units[][2] = {
		{ "systemd-nspawn@", ".service" },
		{ "machine-", ".scope" },
		{ "", ".scope" },
	};
	struct span name = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(units) && !name.length && span_is(part, "payload"); i++)
		name = between(unit, units[i][0], units[i][1]);
	return name;
}

/* libvirt names an LXC domain's unit machine-lxc-PID-NAME.scope, with those two dashes escaped. */
static struct span find_libvirt_domain(struct span part)
{
	struct span name = between(part, "machine-lxc\\x2d", ".scope");
	size_t digits = name.length ? strspn(name.at, "0123456789") : 0;

	return digits ? between((struct span){ name.at + digits, name.length - digits }, "\\x2d",
				"")
		      : name;
}

/* Returns the id or name of the container whose cgroup is part, or an empty part. */
static struct span find_container(struct span parent, struct span part)
{
	const struct span found[] = {
		find_id(part),
		between(part, "lxc.payload.", ""), /* LXC 4 and later, LXD, Incus */
		span_is(parent, "lxc") || span_is(parent, "lxc.payload") ? part
									 : (struct span){ 0 },
		find_machine(parent, part),
		find_libvirt_domain(part),
	};

	for (size_t i = 0; i < ARRAY_SIZE(found); i++)
		if (found[i].length)
			return found[i];
	return (struct span){ 0 };
}

/* Undoes the \xNN escapes of a unit's name, in place. */
static char *unescape(char *name)
{
	for (char *at = name; at && (at = strstr(at, "\\x")); at++) {
		if (strspn(at + 2, HEX_DIGITS) < 2)
			continue;
		*at = (char)strtoul((char[]){ at[2], at[3], '\0' }, NULL, 16) ?: '?';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
	return name;
}

char *cgroup_name_container(const char *path)
{
	struct span innermost = { 0 }, parent = { "", 0 };

	for (struct span part = { path, 0 }; advance(&part); parent = part) {
		struct span found = find_container(parent, part);

		if (found.length)
			innermost = found;
	}
	return unescape(copy(innermost));
}

/* systemd makes these directly below its root cgroup, and nowhere else. */
static bool is_top_of_systemd(struct span part)
{
	return span_is(part, "system.slice") || span_is(part, "user.slice") ||
	       span_is(part, "machine.slice") || span_is(part, "init.scope");
}

char *cgroup_name_unit(const char *path)
{
	static const char *const kinds[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	struct span parent = { "", 0 };

	for (struct span part = { path, 0 }; advance(&part); parent = part) {
		/* systemd puts _ before a name that the kernel might want, such as cpu.service. */
		size_t escape = part.at[0] == '_';

		/* This is another systemd, in a container of any kind. ".." leaves a namespace. */
		if (is_top_of_systemd(part) && parent.length && !span_is(parent, ".."))
			return NULL;
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
			if (ends_in(part, kinds[i]) && part.length > escape + strlen(kinds[i]))
				return copy(
					(struct span){ part.at + escape, part.length - escape });
		if (find_container(parent, part).length)
			return NULL;
	}
	return NULL;
}

/* podUID below kubepods, or with the systemd driver kubepods-CLASS-podUID.slice */
char *cgroup_name_pod(const char *path)
{
	struct span found = { 0 };
	bool in_kubepods = false;

	for (struct span part = { path, 0 }; advance(&part);) {
		const char *marker = memmem(part.at, part.length, "kubepods", strlen("kubepods"));
		const char *pod = in_kubepods && starts_with(part.at, "pod") ? part.at : NULL;

		if (marker && (pod = memmem(marker, part.at + part.length - marker, "-pod", 4)))
			pod++;
		if (pod)
			found = (struct span){ pod + 3, strspn(pod + 3, UID_CHARACTERS) };
		in_kubepods |= marker != NULL;
	}

	char *uid = copy(found);

	/* In a slice's name a dash would mean another level. */
	for (char *at = uid; at && (at = strchr(at, '_'));)
		*at = '-';
	return uid;
}

size_t cgroup_name_container_length(const char *path)
{
	struct span parent = { "", 0 };

	for (struct span part = { path, 0 }; advance(&part); parent = part)
		if (find_container(parent, part).length)
			return part.at + part.length - path;

	CLEANUP(freep) char *pod = cgroup_name_pod(path);

	return pod ? strlen(path) : 0;
}
