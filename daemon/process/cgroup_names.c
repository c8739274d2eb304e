#include "process/cgroup_names.h"

#include <stdbool.h>
#include <string.h>

#include "base/util.h"

#define ID_LENGTH 64
#define HEX_DIGITS "0123456789abcdef"
#define UID_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"

struct part {
	const char *text;
	size_t length;
};

/* Steps to the path's next component. Start with the whole path and a length of 0. */
static bool advance(struct part *part)
{
	part->text += part->length;
	part->text += strspn(part->text, "/");
	part->length = strcspn(part->text, "/");
	return part->length;
}

static bool ends_in(struct part part, const char *suffix)
{
	size_t length = strlen(suffix);

	return part.length >= length &&
	       memcmp(part.text + part.length - length, suffix, length) == 0;
}

static char *copy(struct part part)
{
	return part.length ? strndup(part.text, part.length) : NULL;
}

char *cgroup_name_unit(const char *path)
{
	static const char *const kinds[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

	for (struct part part = { path, 0 }; advance(&part);) {
		/* systemd puts _ before a name that the kernel might want, such as cpu.service. */
		size_t escape = part.text[0] == '_';

		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
			if (ends_in(part, kinds[i]) && part.length > escape + strlen(kinds[i]))
				return copy(
					(struct part){ part.text + escape, part.length - escape });
	}
	return NULL;
}

/* The monitors' crio-conmon-ID and libpod-conmon-ID run outside the container. */
static bool introduces_container(struct part before)
{
	static const char *const runtimes[] = { "",        "docker-",  "crio-",
						"libpod-", "nerdctl-", "cri-containerd-" };

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (before.length == strlen(runtimes[i]) && ends_in(before, runtimes[i]))
			return true;
	return ends_in(before, ":"); /* SLICE:RUNTIME:ID, taken for a plain name */
}

char *cgroup_name_container(const char *path)
{
	struct part found = { 0 };

	for (struct part part = { path, 0 }; advance(&part);) {
		size_t length = part.length - (ends_in(part, ".scope") ? strlen(".scope") : 0);

		if (length < ID_LENGTH)
			continue;

		struct part before = { part.text, length - ID_LENGTH };
		struct part id = { part.text + before.length, ID_LENGTH };

		if (strspn(id.text, HEX_DIGITS) == ID_LENGTH && introduces_container(before))
			found = id;
	}
	return copy(found);
}

/* podUID below kubepods, or with the systemd driver kubepods-CLASS-podUID.slice */
char *cgroup_name_pod(const char *path)
{
	struct part found = { 0 };
	bool in_kubepods = false;

	for (struct part part = { path, 0 }; advance(&part);) {
		const char *marker = memmem(part.text, part.length, "kubepods", strlen("kubepods"));
		const char *pod =
			in_kubepods && strncmp(part.text, "pod", 3) == 0 ? part.text : NULL;

		if (marker && (pod = memmem(marker, part.text + part.length - marker, "-pod", 4)))
			pod++;
		if (pod)
			found = (struct part){ pod + 3, strspn(pod + 3, UID_CHARACTERS) };
		in_kubepods |= marker != NULL;
	}

	char *uid = copy(found);

	/* In a slice's name a dash would mean another level. */
	for (char *at = uid; at && (at = strchr(at, '_'));)
		*at = '-';
	return uid;
}
