/*
 * A tenant chooses its pod's annotations and its image's labels, and runtimes copy those into their
 * files. So each runtime's file is asked only for keys that this runtime sets itself. A file counts
 * only if root alone can write it.
 */
#include "process/container_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/json_pick.h"
#include "source/rooted_path.h"

#define ID_LENGTH 64
#define LOG_ENTRIES_MAX 65536

enum key {
	KEY_ID,
	KEY_NAME,
	KEY_IMAGE,
	KEY_POD_UID,
	KEY_POD_NAME,
	KEY_NAMESPACE,
	KEY_NAME_IN_POD,
	KEY_COUNT,
};

struct file_format {
	const char *paths[KEY_COUNT];
	bool is_list;        /* One file has all containers, and KEY_ID tells them apart. */
	bool checks_pod_uid; /* A container that is in no pod can have the keys of one. */
	/* The value of KEY_IMAGE is itself JSON, in which this path leads to the image. */
	const char *nested_image;
};

static const struct file_format
	containerd = { .paths = {
			       [KEY_IMAGE] = "/annotations/io.kubernetes.cri.image-name",
			       [KEY_POD_NAME] = "/annotations/io.kubernetes.cri.sandbox-name",
			       [KEY_NAMESPACE] = "/annotations/io.kubernetes.cri.sandbox-namespace",
			       [KEY_NAME_IN_POD] = "/annotations/io.kubernetes.cri.container-name",
		       } };

static const struct file_format cri_o = {
	.paths = { [KEY_IMAGE] = "/annotations/io.kubernetes.cri-o.ImageName",
		   [KEY_POD_UID] = "/annotations/io.kubernetes.pod.uid",
		   [KEY_POD_NAME] = "/annotations/io.kubernetes.pod.name",
		   [KEY_NAMESPACE] = "/annotations/io.kubernetes.pod.namespace",
		   [KEY_NAME_IN_POD] = "/annotations/io.kubernetes.container.name" },
	.checks_pod_uid = true,
};

static const struct file_format docker = {
	.paths = { [KEY_NAME] = "/Name",
		   [KEY_IMAGE] = "/Config/Image",
		   [KEY_POD_UID] = "/Config/Labels/io.kubernetes.pod.uid",
		   [KEY_POD_NAME] = "/Config/Labels/io.kubernetes.pod.name",
		   [KEY_NAMESPACE] = "/Config/Labels/io.kubernetes.pod.namespace",
		   [KEY_NAME_IN_POD] = "/Config/Labels/io.kubernetes.container.name" },
	.checks_pod_uid = true,
};

static const struct file_format podman = {
	.paths = { [KEY_ID] = "/id", [KEY_NAME] = "/names/0", [KEY_IMAGE] = "/metadata" },
	.is_list = true,
	.nested_image = "/image-name",
};

#define CONTAINERD_TASKS "/containerd/io.containerd.runtime.v2.task/k8s.io"
#define CONTAINERS_STORAGE "/containers/storage/overlay-containers"

/* The file is DIRECTORY/ID/NAME, or for a list DIRECTORY/NAME. The first to give names counts. */
static const struct place {
	const char *directory, *name;
	const struct file_format *format;
} places[] = {
	{ "/run" CONTAINERD_TASKS, "config.json", &containerd },
	{ "/run/k3s" CONTAINERD_TASKS, "config.json", &containerd },
	{ "/run/k0s" CONTAINERD_TASKS, "config.json", &containerd },
	{ "/run" CONTAINERS_STORAGE, "userdata/config.json", &cri_o },
	{ "/var/lib/docker/containers", "config.v2.json", &docker },
	{ "/var/lib" CONTAINERS_STORAGE, "containers.json", &podman },
	{ "/var/lib" CONTAINERS_STORAGE, "volatile-containers.json", &podman },
	{ "/run" CONTAINERS_STORAGE, "volatile-containers.json", &podman },
};

/* Opens a file or directory of this type for reading, if only the root's owner can change it. */
static int open_trusted(int root_fd, const char *directory, const char *name, mode_t type)
{
	CLEANUP(close_fd) int parent = rooted_path_open(root_fd, directory);
	CLEANUP(close_fd)
	int fd = parent < 0 ? -1
			    : openat(parent, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat root, status;

	if (fd < 0 || fstat(root_fd, &root) < 0 || fstat(fd, &status) < 0 ||
	    (status.st_mode & S_IFMT) != type || !file_has_sole_writer(&status, root.st_uid))
		return -1;
	return take_fd(&fd);
}

static bool pick_keys(int root_fd, const struct place *place, const char *id,
		      struct json_pick picks[KEY_COUNT])
{
	bool is_list = place->format->is_list;
	char name[PATH_MAX], buffer[BUFSIZ];

	snprintf(name, sizeof(name), "%s/%s", is_list ? "." : id, place->name);

	CLEANUP(close_fd) int fd = open_trusted(root_fd, place->directory, name, S_IFREG);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file)
		return false;
	take_fd(&fd);
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	for (size_t key = 0; key < KEY_COUNT; key++)
		picks[key].path = place->format->paths[key];

	bool is_read = is_list ? json_pick_element(file, id, picks, KEY_COUNT)
			       : json_pick_object(file, picks, KEY_COUNT);

	fclose(file);
	/* It has held the container's environment. */
	explicit_bzero(buffer, sizeof(buffer));
	return is_read;
}

static void pick_nested(struct json_pick *outer, const char *path)
{
	FILE *file = fmemopen(outer->value, strlen(outer->value), "r");
	struct json_pick inner = { .path = path };

	if (file) {
		json_pick_object(file, &inner, 1);
		fclose(file);
	}
	*outer = inner;
}

static char *copy_unless_empty(const char *text)
{
	return *text ? strdup(text) : NULL;
}

static bool read_place(int root_fd, const struct place *place, const char *id, const char *pod_uid,
		       struct container_names *ret)
{
	const struct file_format *format = place->format;
	struct json_pick picks[KEY_COUNT];

	if (!pick_keys(root_fd, place, id, picks))
		return false;

	/* Docker puts a slash before a name. */
	const char *name = picks[KEY_NAME].value + (picks[KEY_NAME].value[0] == '/');

	if (!format->checks_pod_uid ||
	    (pod_uid && strcmp(picks[KEY_POD_UID].value, pod_uid) == 0)) {
		ret->pod_name = copy_unless_empty(picks[KEY_POD_NAME].value);
		ret->namespace = copy_unless_empty(picks[KEY_NAMESPACE].value);
	}
	if (!ret->pod_name && !*name) {
		container_names_clear(ret);
		return false;
	}
	if (format->nested_image)
		pick_nested(&picks[KEY_IMAGE], format->nested_image);
	ret->container_name =
		copy_unless_empty(ret->pod_name ? picks[KEY_NAME_IN_POD].value : name);
	ret->image = copy_unless_empty(picks[KEY_IMAGE].value);
	return true;
}

/*
 * Finds the entry of /var/log/DIRECTORY that ends in suffix, and cuts what comes before that into
 * `count` parts at its underscores, which no name in Kubernetes has. The parts point into `name`.
 */
static bool find_log(int root_fd, const char *directory, const char *suffix,
		     char name[NAME_MAX + 1], char **parts, size_t count)
{
	char path[32], *rest = NULL;

	snprintf(path, sizeof(path), "/var/log/%s", directory);

	CLEANUP(close_fd) int fd = open_trusted(root_fd, path, ".", S_IFDIR);
	CLEANUP(closedirp) DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!listing)
		return false;
	take_fd(&fd);
	for (size_t i = 0; !rest && i < LOG_ENTRIES_MAX && (entry = readdir(listing)); i++) {
		size_t length = strlen(entry->d_name);

		length -= MIN(length, strlen(suffix));
		if (strcmp(entry->d_name + length, suffix) == 0) {
			*(char *)mempcpy(name, entry->d_name, length) = '\0';
			rest = name;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (!(parts[i] = strsep(&rest, "_")) || !parts[i][0])
			return false;
	return !rest;
}

/* The kubelet makes pods/NAMESPACE_POD_UID before a pod starts, and after each container's start a
 * link containers/POD_NAMESPACE_CONTAINER-ID.log. */
static void read_logs(int root_fd, const char *id, const char *pod_uid, struct container_names *ret)
{
	char suffix[NAME_MAX + 1], name[NAME_MAX + 1], *parts[3];

	if (snprintf(suffix, sizeof(suffix), "_%s", pod_uid) > NAME_MAX ||
	    !find_log(root_fd, "pods", suffix, name, parts, 2))
		return;
	ret->namespace = strdup(parts[0]);
	ret->pod_name = strdup(parts[1]);
	if (id && snprintf(suffix, sizeof(suffix), "-%s.log", id) <= NAME_MAX &&
	    find_log(root_fd, "containers", suffix, name, parts, 3))
		ret->container_name = strdup(parts[2]);
}

bool container_files_read(int root_fd, const char *id, const char *pod_uid,
			  struct container_names *ret)
{
	/* LXC and systemd-nspawn have a name in place of an id, and it may be anything. */
	if (id && (strlen(id) != ID_LENGTH || strspn(id, "0123456789abcdef") != ID_LENGTH))
		id = NULL;
	*ret = (struct container_names){ 0 };
	for (size_t i = 0; id && i < ARRAY_SIZE(places); i++)
		if (read_place(root_fd, &places[i], id, pod_uid, ret))
			return true;
	if (pod_uid)
		read_logs(root_fd, id, pod_uid, ret);
	return false;
}

void container_names_clear(struct container_names *names)
{
	free(names->container_name);
	free(names->image);
	free(names->pod_name);
	free(names->namespace);
	*names = (struct container_names){ 0 };
}

bool container_files_exist(int root_fd)
{
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		CLEANUP(close_fd) int fd = rooted_path_open(root_fd, places[i].directory);

		if (fd >= 0)
			return true;
	}
	return false;
}
