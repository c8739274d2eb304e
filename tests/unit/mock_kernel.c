#include "mock_kernel.h"

#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/strv.h"
#include "perf/cpus.h"
#include "perf/perf_fd.h"
#include "perf/ring.h"
#include "perf/sample.h"
#include "scope/whoami.h"

#define MAPPING_BYTES 0x1000
#define PROGRAM_ADDRESS 0x400000

struct mock_event {
	struct mock_event *older;
	struct mock_event *output; /* the event that owns its ring, or NULL */
	struct perf_event_attr attr;
	char *filter;
	int fd, target, cpu;
	bool enabled;
	struct perf_fd_counts counts;

	struct ring ring;
	bool paused;
	uint64_t unreported; /* losses that the next LOST record tells of */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mock_event *newest;
static uint64_t opens, paused_records, last_stamp_ns;
static void (*on_switch)(enum mock_tracepoint tracepoint, bool enabled);

static void unlock(pthread_mutex_t **held)
{
	pthread_mutex_unlock(*held);
}

#define LOCK_UNTIL_RETURN()                                                                        \
	CLEANUP(unlock) __attribute__((unused)) pthread_mutex_t *held = &lock;                     \
	pthread_mutex_lock(&lock)

#define EACH_EVENT(event)                                                                          \
	for (struct mock_event * (event) = newest; (event); (event) = (event)->older)

/* A descriptor's number may have been used before, so the newest event that has it counts. */
static struct mock_event *event_of(int fd)
{
	EACH_EVENT(event)
	if (event->fd == fd)
		return event;
	abort();
}

/* In place of perf_fd.c */

bool perf_fd_counts_losses(void)
{
	return true;
}

bool perf_fd_supports(enum perf_feature feature)
{
	return true;
}

void perf_fd_prepare(struct perf_event_attr *attr)
{
	attr->sample_type |= SAMPLE_TYPE_BASE;
}

int perf_fd_open(const struct perf_event_attr *attr, int target, bool is_cgroup, int cpu)
{
	/* It has no kprobes, whatever this host's sysfs says. */
	if (attr->type >= PERF_TYPE_MAX)
		return -ENOENT;

	LOCK_UNTIL_RETURN();
	struct mock_event *event = malloc(sizeof(*event));

	if (!event)
		abort();
	*event =
		(struct mock_event){ newest,           .attr = *attr, .fd = eventfd(0, EFD_CLOEXEC),
				     .target = target, .cpu = cpu,    .counts.id = ++opens };
	newest = event;
	return event->fd;
}

int perf_fd_open_in_group(const struct perf_event_attr *attr, int target, bool is_cgroup, int cpu,
			  int leader_fd)
{
	return -ENOENT; /* It has no counters. */
}

int perf_fd_open_dummy(int cpu, uint32_t wakeup_bytes)
{
	return perf_fd_open(&(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE }, -1, false,
			    cpu);
}

int perf_fd_set_filter(int fd, const char *filter)
{
	LOCK_UNTIL_RETURN();
	event_of(fd)->filter = strdup(filter);
	return 0;
}

int perf_fd_set_output(int fd, int ring_fd)
{
	LOCK_UNTIL_RETURN();
	event_of(fd)->output = event_of(ring_fd);
	return 0;
}

int perf_fd_own_signal(int fd)
{
	return 0;
}

int perf_fd_set_async(int fd, bool async)
{
	return 0;
}

int perf_fd_read(int fd, struct perf_fd_counts *ret)
{
	LOCK_UNTIL_RETURN();
	*ret = event_of(fd)->counts;
	return 0;
}

uint64_t perf_fd_id(int fd)
{
	LOCK_UNTIL_RETURN();
	return event_of(fd)->counts.id;
}

static bool is_wakeup_event(const struct mock_event *event)
{
	return event->attr.wakeup_events;
}

void perf_fd_set_enabled(int fd, bool enabled)
{
	pthread_mutex_lock(&lock);

	struct mock_event *event = event_of(fd);
	__auto_type call = event->cpu == 0 && !is_wakeup_event(event) ? on_switch : NULL;

	event->enabled = enabled;
	pthread_mutex_unlock(&lock);
	if (call && event->attr.type == PERF_TYPE_TRACEPOINT)
		call(event->attr.config, enabled);
}

void perf_fd_pause_ring(int fd, bool paused)
{
	LOCK_UNTIL_RETURN();
	event_of(fd)->paused = paused;
}

/* In place of ring.c */

size_t ring_data_size(size_t wanted_bytes, size_t page_bytes)
{
	size_t size = 4 * KIB;

	while (size < wanted_bytes)
		size *= 2;
	return size;
}

int ring_map(struct ring *ring, int fd, size_t size)
{
	LOCK_UNTIL_RETURN();
	*ring = (struct ring){ calloc(1, sizeof(*ring->control)), malloc(size), size };
	event_of(fd)->ring = *ring;
	return 0;
}

void ring_unmap(struct ring *ring)
{
	LOCK_UNTIL_RETURN();
	if (!ring->control)
		return;
	EACH_EVENT(event)
	if (event->ring.control == ring->control)
		event->ring.control = NULL;
	free(TAKE(ring->control));
	free(ring->data);
}

/* In place of cpus.c and whoami.c */

int cpus_read_list(const char *directory, const char *name, struct cpuset *ret, struct error *err)
{
	return cpuset_parse("0-1", ret);
}

struct cpus *cpus_new(const char *directory)
{
	return malloc(1);
}

void cpus_free(struct cpus *cpus)
{
	free(cpus);
}

int cpus_check(struct cpus *cpus, struct cpuset *online, struct cpuset *arrived, struct error *err)
{
	return cpus_read_list(NULL, NULL, online, err);
}

int whoami(uint32_t switch_id, struct error *err)
{
	return gettid();
}

/* Writing records */

static uint64_t next_stamp_ns(void)
{
	uint64_t now_ns;

	while ((now_ns = clock_mono_ns()) == last_stamp_ns)
		continue;
	return last_stamp_ns = now_ns;
}

static void put_word(struct text *out, uint64_t word)
{
	text_append(out, &word, sizeof(word));
}

static void put_ids(struct text *out, int32_t first, int32_t second)
{
	text_append(out, (int32_t[]){ first, second }, 2 * sizeof(first));
}

static void pad_to(struct text *out, size_t length)
{
	static const char zeros[KIB];

	while (out->length < length)
		text_append(out, zeros, MIN(length - out->length, sizeof(zeros)));
}

static void put_name(struct text *out, const char *name)
{
	text_puts(out, name);
	pad_to(out, out->length / 8 * 8 + 8);
}

static void put_record(struct text *out, uint32_t type, uint16_t misc, const struct text *body)
{
	struct perf_event_header header = { type, misc, sizeof(header) + body->length };

	text_append(out, &header, sizeof(header));
	text_append(out, body->data, body->length);
}

static void put_trailer(struct text *out, const struct mock_event *event, int32_t pid)
{
	put_ids(out, pid, pid);
	put_word(out, next_stamp_ns());
	put_word(out, event->counts.id);
}

static void write_record(struct mock_event *event, uint32_t type, uint16_t misc,
			 const struct text *body)
{
	CLEANUP(text_clear) struct text bytes = { 0 }, lost = { 0 };
	struct mock_event *owner = event->output;
	struct ring *ring = &owner->ring;
	uint64_t head = ring_head(ring);
	uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);

	if (owner->unreported) {
		put_word(&lost, event->counts.id);
		put_word(&lost, owner->unreported);
		put_trailer(&lost, event, 0);
		put_record(&bytes, PERF_RECORD_LOST, 0, &lost);
	}
	put_record(&bytes, type, misc, body);
	if (owner->paused || head - tail + bytes.length >= ring->size) {
		paused_records += owner->paused;
		owner->unreported++;
		event->counts.lost++;
		return;
	}
	owner->unreported = 0;
	for (size_t i = 0; i < bytes.length; i++)
		ring->data[head++ % ring->size] = bytes.data[i];
	__atomic_store_n(&ring->control->data_head, head, __ATOMIC_RELEASE);
}

static bool watches(const struct mock_event *event, int32_t pid, int cpu)
{
	return event->enabled && !is_wakeup_event(event) && event->cpu == cpu &&
	       (event->target < 0 || event->target == pid);
}

static bool has_ring(const struct mock_event *event)
{
	return event->output && event->output->ring.control;
}

static void put_user_stack(struct text *body, uint32_t reserved, const struct text *top)
{
	size_t used = top ? MIN(top->length, reserved) : 0;

	put_word(body, PERF_SAMPLE_REGS_ABI_64);
	for (int i = 0; i < SAMPLE_USER_REGISTER_COUNT; i++)
		put_word(body, MOCK_STACK_ADDRESS);
	put_word(body, reserved);

	size_t end = body->length + reserved;

	text_append(body, top ? top->data : "", used);
	pad_to(body, end);
	put_word(body, used);
}

static void write_sample(struct mock_event *event, const struct mock_hit *hit)
{
	CLEANUP(text_clear) struct text body = { 0 };
	uint64_t type = event->attr.sample_type;
	const uint32_t raw_size = 20;

	put_word(&body, event->counts.id);
	put_ids(&body, hit->pid, hit->pid);
	put_word(&body, hit->time_ns ?: next_stamp_ns());
	if (type & PERF_SAMPLE_PERIOD)
		put_word(&body, 1);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		put_word(&body, 2);
		put_word(&body, PERF_CONTEXT_USER);
		put_word(&body, hit->user_frame);
	}
	text_append(&body, &raw_size, sizeof(raw_size));
	put_ids(&body, 0, hit->pid);
	put_word(&body, hit->n);
	pad_to(&body, body.length + 4);
	if (type & PERF_SAMPLE_STACK_USER)
		put_user_stack(&body, event->attr.sample_stack_user, hit->top);
	if (type & PERF_SAMPLE_CGROUP)
		put_word(&body, 0);
	write_record(event, PERF_RECORD_SAMPLE, 0, &body);
}

void mock_kernel_fire(struct mock_hit hit)
{
	LOCK_UNTIL_RETURN();
	EACH_EVENT(event)
	{
		if (!watches(event, hit.pid, hit.cpu) || event->attr.type != PERF_TYPE_TRACEPOINT ||
		    event->attr.config != hit.tracepoint)
			continue;
		event->counts.hits++;
		if (has_ring(event))
			write_sample(event, &hit);
	}
}

static bool asks_for(const struct perf_event_attr *attr, uint32_t type)
{
	switch (type) {
	case PERF_RECORD_COMM:
		return attr->comm;
	case PERF_RECORD_MMAP2:
		return attr->mmap2;
	case PERF_RECORD_NAMESPACES:
		return attr->namespaces;
	default:
		return attr->task || attr->comm || attr->mmap2;
	}
}

/* It empties body. */
static void write_sideband(int32_t pid, uint32_t type, uint16_t misc, struct text *body)
{
	LOCK_UNTIL_RETURN();
	size_t length = body->length;

	EACH_EVENT(event)
	{
		if (!watches(event, pid, 0) || !has_ring(event) || !asks_for(&event->attr, type))
			continue;
		put_trailer(body, event, pid);
		write_record(event, type, misc, body);
		text_commit(body, body->data + length);
	}
	text_clear(body);
}

static void write_task(uint32_t type, int32_t parent_pid, int32_t pid)
{
	struct text body = { 0 };

	put_ids(&body, pid, parent_pid);
	put_ids(&body, pid, parent_pid);
	put_word(&body, 0);
	write_sideband(pid, type, 0, &body);
}

void mock_kernel_fork(int32_t parent_pid, int32_t pid, struct namespaces namespaces)
{
	struct perf_ns_link_info links[NR_NAMESPACES] = {
		[USER_NS_INDEX].ino = namespaces.users,
		[PID_NS_INDEX].ino = namespaces.pids,
		[MNT_NS_INDEX].ino = namespaces.mounts,
	};
	struct text body = { 0 };

	write_task(PERF_RECORD_FORK, parent_pid, pid);
	put_ids(&body, pid, pid);
	put_word(&body, NR_NAMESPACES);
	text_append(&body, links, sizeof(links));
	write_sideband(pid, PERF_RECORD_NAMESPACES, 0, &body);
}

void mock_kernel_exit(int32_t pid)
{
	write_task(PERF_RECORD_EXIT, 0, pid);
}

void mock_kernel_set_comm(int32_t pid, const char *comm, bool is_exec)
{
	struct text body = { 0 };

	put_ids(&body, pid, pid);
	put_name(&body, comm);
	write_sideband(pid, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, &body);
}

void mock_kernel_mmap(int32_t pid, uint64_t start, const char *path)
{
	struct text body = { 0 };

	put_ids(&body, pid, pid);
	put_word(&body, start);
	put_word(&body, MAPPING_BYTES);
	/* The offset, the device, the inode and its generation, the protection and the flags. */
	pad_to(&body, body.length + 5 * sizeof(uint64_t));
	put_name(&body, path);
	write_sideband(pid, PERF_RECORD_MMAP2, 0, &body);
}

void mock_kernel_exec(int32_t pid, uint32_t uid, const char *command)
{
	const uint64_t after_argv[] = { 0, 0, AT_UID, uid, AT_EUID, uid, AT_GID, uid, AT_NULL, 0 };
	CLEANUP(text_clear) struct text top = { 0 };
	CLEANUP(freep) char *words = strdup(command);
	size_t size = strlen(command) + 1, count = 0;

	if (!words)
		abort();
	for (char *rest = words; strsep(&rest, " ");)
		count++;
	put_word(&top, count);
	for (size_t at = 0; at < size; at += strlen(words + at) + 1)
		put_word(&top, MOCK_STACK_ADDRESS + 8 * (1 + count) + sizeof(after_argv) + at);
	text_append(&top, after_argv, sizeof(after_argv));
	text_append(&top, words, size);

	mock_kernel_set_comm(pid, basename(words), true);
	mock_kernel_mmap(pid, PROGRAM_ADDRESS, words);
	mock_kernel_mmap(pid, PROGRAM_ADDRESS + MAPPING_BYTES, "/lib/ld.so");
	mock_kernel_fire((struct mock_hit){ MOCK_EXEC, pid, .top = &top });
}

/* Looking at it */

void mock_kernel_on_switch(void (*call)(enum mock_tracepoint tracepoint, bool enabled))
{
	LOCK_UNTIL_RETURN();
	on_switch = call;
}

static int compare_words(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void name_sideband(const struct mock_event *event, struct text *word)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->sample_stack_user)
		text_printf(word, "copy-%zuK", attr->sample_stack_user / (size_t)KIB);
	else if (attr->type == PERF_TYPE_TRACEPOINT && attr->config == MOCK_SETUID)
		text_puts(word, "setuid");
	else if (attr->mmap2)
		text_puts(word, ATTR_BUILD_ID(attr) ? "mmaps-with-build-ids" : "mmaps");
	else if (attr->namespaces)
		text_puts(word, "namespaces");
	else if (attr->task)
		text_puts(word, "tasks");
	if (attr->sample_stack_user && event->filter)
		text_printf(word, "[%s]", event->filter);
	if (word->length && event->target >= 0)
		text_puts(word, "@pid");
}

void mock_kernel_list_sideband(struct text *out)
{
	LOCK_UNTIL_RETURN();
	CLEANUP(strv_clear) struct strv words = { 0 };

	EACH_EVENT(event)
	{
		CLEANUP(text_clear) struct text word = { 0 };

		if (watches(event, event->target, 0) && has_ring(event))
			name_sideband(event, &word);
		if (word.length)
			strv_add(&words, word.data);
	}
	if (words.count)
		qsort(words.items, words.count, sizeof(*words.items), compare_words);
	text_puts(out, "");
	for (size_t i = 0; i < words.count; i++)
		text_printf(out, "%s%s", i ? " " : "", words.items[i]);
}

uint64_t mock_kernel_opens(void)
{
	LOCK_UNTIL_RETURN();
	return opens;
}

uint64_t mock_kernel_paused_records(void)
{
	LOCK_UNTIL_RETURN();
	return paused_records;
}

void mock_kernel_reset(void)
{
	while (newest) {
		struct mock_event *event = newest;

		newest = event->older;
		free(event->filter);
		free(event);
	}
	opens = paused_records = 0;
	on_switch = NULL;
}
