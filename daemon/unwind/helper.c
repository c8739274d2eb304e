#include "unwind/helper.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "sandbox/sandbox.h"
#include "unwind/walk.h"

#define ANSWER_SECONDS 5

static int start(struct unwind_helper *helper, struct error *err)
{
	const struct timeval limit = { .tv_sec = ANSWER_SECONDS };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_set(err, errno, "cannot start " UNWIND_HELPER ": %m");
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));

	int pid = sandbox_start((const char *[]){ UNWIND_HELPER, UNWIND_PROTOCOL, NULL }, ends[1],
				ends[1], err);

	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return pid;
	}
	*helper = (struct unwind_helper){ pid, ends[0] };
	return 0;
}

/* Returns the helper's wait status. */
static int stop(struct unwind_helper *helper)
{
	int status = sandbox_stop(helper->pid);

	close(helper->fd);
	*helper = (struct unwind_helper){ 0 };
	return status;
}

void unwind_helper_stop(struct unwind_helper *helper)
{
	if (helper->pid)
		stop(helper);
}

static bool send_request(int socket_fd, const struct unwind_request *request, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} control = { 0 };
	struct iovec part = { (void *)request, sizeof(*request) };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = fd < 0 ? 0 : sizeof(control) };

	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(socket_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

int unwind_helper_ask(struct unwind_helper *helper, const struct unwind_request *request, int fd,
		      struct unwind_page *page, struct error *err)
{
	int r = helper->pid ? 0 : start(helper, err);
	ssize_t size = -1;

	if (r < 0)
		return r;
	if (send_request(helper->fd, request, fd))
		while ((size = recv(helper->fd, page, UNWIND_PAGE_MAX_BYTES, 0)) < 0 &&
		       errno == EINTR)
			continue;
	if (size > 0 && unwind_page_is_valid(page, size))
		return (int)size;

	bool is_late = size < 0 && errno == EAGAIN;
	int status = stop(helper);

	if (is_late)
		return error_set(err, ETIMEDOUT,
				 UNWIND_HELPER " took longer than the limit of %d s",
				 ANSWER_SECONDS);
	if (size > 0)
		return error_set(err, EPROTO, UNWIND_HELPER " gave a damaged answer");
	if (WIFSIGNALED(status))
		return error_set(err, EPROTO, UNWIND_HELPER " died of signal %d", WTERMSIG(status));
	return error_set(err, EPROTO,
			 UNWIND_HELPER
			 " exited with status %d; it needs seccomp filters, and after "
			 "an upgrade a restart of the daemon",
			 WEXITSTATUS(status));
}
