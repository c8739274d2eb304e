/*
 * The benchmark's floor: the least that a program can do to turn the workload's lseek calls into
 * the daemon's JSON. It knows one event's layout by heart, and has no merge, no look-up of names,
 * no backlog and no second reader.
 *
 * Usage: floor TRACEPOINT_ID FILTER RING_BYTES. Writes to standard output until SIGTERM.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/put.h"

#define NS_PER_SECOND 1000000000LL
#define CPUS_MAX 1024
#define LINE_MAX_BYTES 512
#define WAKE_MS 10

struct lseek_sample {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t mono_ns;
	uint32_t raw_size;
	char common[16];
	uint64_t fd, offset, whence;
} __attribute__((packed));

static volatile sig_atomic_t stopping;
static char output[128 * 1024];
static char *out = output;
static int64_t wall_offset_ns;

static void stop(int number)
{
	stopping = 1;
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void flush(void)
{
	if (out != output && write(STDOUT_FILENO, output, out - output) != out - output)
		err(1, "write");
	out = output;
}

static char *put_time(char *at, int64_t ns)
{
	static char date[sizeof("2000-01-01T00:00:00.")];
	static time_t second;
	uint32_t fraction = ns % NS_PER_SECOND;

	if (ns / NS_PER_SECOND != second) {
		second = ns / NS_PER_SECOND;
		strftime(date, sizeof(date), "%FT%T.", gmtime(&second));
	}
	at = put_bytes(at, date, sizeof(date) - 1);
	return put_nine_digits(at, fraction);
}

static void encode(const struct lseek_sample *sample, int cpu)
{
	static uint64_t seq;
	char *at = out;

	at = put_unsigned(PUT_LITERAL(at, "{\"type\":\"event\",\"sub\":\"a\",\"seq\":"), seq++);
	at = put_time(PUT_LITERAL(at, ",\"time\":\""), sample->mono_ns + wall_offset_ns);
	at = put_unsigned(PUT_LITERAL(at, "Z\",\"mono_ns\":"), sample->mono_ns);
	at = put_unsigned(PUT_LITERAL(at, ",\"event\":\"syscalls:sys_enter_lseek\",\"cpu\":"), cpu);
	at = put_unsigned(PUT_LITERAL(at, ",\"pid\":"), sample->pid);
	at = put_unsigned(PUT_LITERAL(at, ",\"tid\":"), sample->tid);
	at = PUT_LITERAL(at, ",\"comm\":\"workload\",\"fields\":{\"fd\":");
	at = put_unsigned(at, (uint32_t)sample->fd);
	at = put_signed(PUT_LITERAL(at, ",\"offset\":"), sample->offset);
	at = put_unsigned(PUT_LITERAL(at, ",\"whence\":"), (uint32_t)sample->whence);
	out = PUT_LITERAL(at, "}}\n");
	if (out > output + sizeof(output) - LINE_MAX_BYTES)
		flush();
}

static void drain(struct perf_event_mmap_page *ring, int cpu)
{
	const char *data = (char *)ring + ring->data_offset;
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->data_tail, size = ring->data_size;

	while (tail != head) {
		uint64_t at = tail & (size - 1), to_end = size - at;
		const struct lseek_sample *sample = (const void *)(data + at);
		struct lseek_sample joined;

		if (to_end < sizeof(joined)) {
			memcpy(&joined, sample, to_end);
			memcpy((char *)&joined + to_end, data, sizeof(joined) - to_end);
			sample = &joined;
		}
		if (sample->header.type == PERF_RECORD_SAMPLE)
			encode(sample, cpu);
		tail += sample->header.size;
	}
	__atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
}

static int open_event(uint64_t id, const char *filter, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = id,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.disabled = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	int fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		err(1, "cannot open the event on CPU %d", cpu);
	return fd;
}

int main(int argc, char **argv)
{
	static struct perf_event_mmap_page *rings[CPUS_MAX];
	static struct pollfd events[CPUS_MAX];
	int cpus = sysconf(_SC_NPROCESSORS_ONLN);

	if (argc != 4 || cpus > CPUS_MAX)
		errx(2, "usage: floor TRACEPOINT_ID FILTER RING_BYTES, on at most %d CPUs",
		     CPUS_MAX);
	for (int cpu = 0; cpu < cpus; cpu++) {
		events[cpu].fd = open_event(strtoull(argv[1], NULL, 0), argv[2], cpu);
		events[cpu].events = POLLIN;
		rings[cpu] = mmap(NULL, getpagesize() + strtoull(argv[3], NULL, 0),
				  PROT_READ | PROT_WRITE, MAP_SHARED, events[cpu].fd, 0);
		if (rings[cpu] == MAP_FAILED)
			err(1, "mmap");
	}
	wall_offset_ns = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
	signal(SIGTERM, stop);
	fputs("ready\n", stderr);

	while (!stopping) {
		poll(events, cpus, WAKE_MS);
		for (int cpu = 0; cpu < cpus; cpu++)
			drain(rings[cpu], cpu);
		flush();
	}
	return 0;
}
