#include "ctl/history/directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "ctl/history/database.h"

/* Bytes of the file `lock`. A lock needs no disk space, and ends with its process. */
enum {
	LOCK_WRITER,
	LOCK_LIVE,
};

/* The file itself comes last, so that a new one never finds the log of an old one. */
static const char *const suffixes[] = { "-shm", "-wal", "" };

/*
 * The daemon sends a writer every subscription that its user and groups may see. Those are the
 * same for each member of the directory's group only if the writer is not root, and is in no other.
 */
static bool may_share(const char *directory)
{
	gid_t only_group;
	int count = getgroups(1, &only_group);
	struct stat info;

	return stat(directory, &info) == 0 && info.st_mode & S_ISGID && geteuid() != 0 &&
	       info.st_gid == getegid() && (count == 0 || (count == 1 && only_group == getegid()));
}

static struct flock byte_lock(short type, off_t byte)
{
	return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };
}

/* SQLite gives the log the mode of the database, so this is the one place that chooses it. */
static int create(const char *directory, const char *name)
{
	CLEANUP(freep) char *path = xasprintf("%s/%s", directory, name);

	return open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
		    may_share(directory) ? 0640 : 0600);
}

static int refuse(int lock_fd, const char *cause, struct error *error)
{
	int saved = errno;

	error_set(error, "%s", cause ?: strerror(saved));
	if (lock_fd >= 0)
		close(lock_fd);
	errno = saved;
	return -1;
}

int directory_lock(const char *directory, struct error *error)
{
	struct flock lock = byte_lock(F_WRLCK, LOCK_WRITER);

	if (mkdir(directory, 0700) < 0 && errno != EEXIST)
		return refuse(-1, NULL, error);

	int lock_fd = create(directory, "lock");

	if (lock_fd < 0)
		return refuse(-1, NULL, error);
	if (fcntl(lock_fd, F_OFD_SETLK, &lock) < 0)
		return refuse(lock_fd, errno == EAGAIN ? "another forwarder writes there" : NULL,
			      error);

	int fd = create(directory, DATABASE_NAME);

	if (fd < 0)
		return refuse(lock_fd, NULL, error);
	close(fd);
	return lock_fd;
}

bool directory_protect(const char *directory, struct error *error)
{
	bool is_shared = may_share(directory);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		CLEANUP(freep)
		char *path = xasprintf("%s/" DATABASE_NAME "%s", directory, suffixes[i]);
		struct stat info;

		if (stat(path, &info) < 0)
			continue;

		mode_t allowed = is_shared && info.st_gid == getegid() ? 0740 : 0700;

		if (!(info.st_mode & 0777 & ~allowed))
			continue;
		if (chmod(path, info.st_mode & allowed) < 0)
			return error_set(error,
					 "others can read it, who may see fewer subscriptions than "
					 "this user, and its mode cannot be changed: %m");
		if (!suffixes[i][0])
			notify("%s now has the mode %04o, since others may see fewer subscriptions "
			       "than this user",
			       path, info.st_mode & allowed);
	}
	return true;
}

char *directory_set_aside(const char *directory, struct error *error)
{
	char *target = xasprintf("%s/damaged-%s.db", directory,
				 clock_format_rfc3339(clock_wall_ns()).text);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		CLEANUP(freep)
		char *from = xasprintf("%s/" DATABASE_NAME "%s", directory, suffixes[i]);
		CLEANUP(freep) char *to = xasprintf("%s%s", target, suffixes[i]);

		if (rename(from, to) < 0 && errno != ENOENT) {
			error_set(error, "it is damaged, and cannot be renamed: %m");
			free(target);
			return NULL;
		}
	}
	return target;
}

void directory_set_live(int lock_fd, bool is_live)
{
	struct flock lock = byte_lock(is_live ? F_WRLCK : F_UNLCK, LOCK_LIVE);

	fcntl(lock_fd, F_OFD_SETLK, &lock);
}

bool directory_is_live(const char *directory)
{
	CLEANUP(freep) char *path = xasprintf("%s/lock", directory);
	struct flock lock = byte_lock(F_RDLCK, LOCK_LIVE);
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return false;

	bool is_live = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;

	close(fd);
	return is_live;
}
