/* tracepointd-unwind: the helper that reads call frame information for the daemon. See rules.h. */
#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "sandbox/sandbox.h"
#include "unwind/cfi.h"

#define MEMORY_BYTES (256 * MIB)

/* Sets *ret_fd to the request's descriptor, if it has one. */
static bool receive(struct unwind_request *request, int *ret_fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control;
	struct iovec part = { request, sizeof(*request) };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	if (recvmsg(STDIN_FILENO, &message, 0) != sizeof(*request) ||
	    message.msg_flags & MSG_CTRUNC)
		return false;
	if (CMSG_FIRSTHDR(&message))
		memcpy(ret_fd, CMSG_DATA(&control.header), sizeof(*ret_fd));
	return true;
}

/* Every 64-bit process has the same vDSO as this one. */
static size_t read_vdso(const struct unwind_request *request, struct unwind_page *page)
{
	const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);

	return cfi_read_page(vdso, vdso ? vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr) : 0,
			     request, page);
}

/* Nothing of the file is kept, since that would keep its file system from being unmounted. */
static size_t read_file(int fd, const struct unwind_request *request, struct unwind_page *page)
{
	off_t size = lseek(fd, 0, SEEK_END);
	void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	*page = (struct unwind_page){ 0 };
	close(fd);
	if (bytes == MAP_FAILED)
		return sizeof(*page);

	size_t page_bytes = cfi_read_page(bytes, size, request, page);

	munmap(bytes, size);
	return page_bytes;
}

int main(int argc, char **argv)
{
	struct unwind_request request;
	struct error err;

	if (argc != 2 || strcmp(argv[1], UNWIND_PROTOCOL) != 0) {
		fputs(UNWIND_HELPER " is a helper that only a tracepointd of its release runs.\n",
		      stderr);
		return EXIT_FAILURE;
	}

	struct unwind_page *page = malloc(UNWIND_PAGE_MAX_BYTES);

	if (!page || sandbox_enter(MEMORY_BYTES, &err) < 0)
		_exit(EXIT_FAILURE);
	for (int fd = -1; receive(&request, &fd); fd = -1) {
		size_t size = fd < 0 ? read_vdso(&request, page) : read_file(fd, &request, page);

		if (write(STDOUT_FILENO, page, size) < 0)
			break;
	}
	/* What a sanitizer does at exit() is forbidden by now. */
	_exit(EXIT_SUCCESS);
}
