/*
 * A kprobe that reads a new program's arguments and ids before it runs, so that nothing depends on
 * reaching /proc in time. finalize_exec() comes once the stack is built, and before the tracepoint
 * sched_process_exec.
 *
 * A probe copies a fixed number of bytes, and before Linux 5.16 at most 2,048 in all. Most of them
 * are taken from before the end of the arguments, since a read beyond the top of the stack costs a
 * page fault for each word. The rest are taken from their start.
 */
#include "process/argv.h"
#include "process/tracker_events.h"

#define HEAD_BYTES 384
#define TAIL_PARTS 3
#define TAIL_PART_BYTES 512
#define TAIL_BYTES ((size_t)TAIL_PARTS * TAIL_PART_BYTES)

#define MM "linux_binprm vma.vm_mm"
#define ARGS_OF_IDS IDS_ARGS(MM ".owner.real_cred")
#define ARGS_OF_LOGIN " login={" MM ".owner.loginuid}:u32 session={" MM ".owner.sessionid}:u32"
#define ARGS_OF_ARGV                                                                               \
	" argc={linux_binprm argc}:u32 start={" MM ".arg_start}:u64 end={" MM ".arg_end}:u64"      \
	" head=+0({" MM ".arg_start}):x64[48] tail0=-1536({" MM ".arg_end}):x64[64]"               \
	" tail1=-1024({" MM ".arg_end}):x64[64] tail2=-512({" MM ".arg_end}):x64[64]"

static const char *find_bytes(const struct tracker_event *event, const struct sample *sample,
			      const char *name, size_t size)
{
	const struct field *field = event_format_field(event->source.format, name, NULL);

	return field && field->offset + size <= sample->raw_size
		       ? (const char *)sample->raw + field->offset
		       : NULL;
}

/* Where the kernel could not read, it has left stale bytes. The count of arguments shows that. */
static struct argv *read_argv(const struct tracker_event *event, const struct sample *sample)
{
	/* The kernel lays the parts of the tail out one after another. */
	const char *head = find_bytes(event, sample, "head", HEAD_BYTES),
		   *tail = find_bytes(event, sample, "tail0", TAIL_BYTES);
	uint64_t size = tracker_event_number(event, sample, "end") -
			tracker_event_number(event, sample, "start");
	int64_t missing = tracker_event_number(event, sample, "argc");
	char raw[HEAD_BYTES + TAIL_BYTES];

	if (!head || !tail || !size)
		return NULL;

	bool is_whole = size <= sizeof(raw);
	size_t from_tail = is_whole ? MIN(size, TAIL_BYTES) : 0;

	size = is_whole ? size : HEAD_BYTES;
	memcpy(raw, head, size - from_tail);
	memcpy(raw + size - from_tail, tail + TAIL_BYTES - from_tail, from_tail);
	for (size_t i = 0; i < size; i++)
		missing -= !raw[i];
	if (is_whole ? missing || raw[size - 1] || memcmp(raw, head, MIN(size, HEAD_BYTES)) != 0
		     : missing <= 0)
		return NULL;
	return argv_new(raw, size, is_whole);
}

static void on_finalize_exec(struct tracker *tracker, const struct tracker_event *event,
			     const struct sample *sample)
{
	struct proc_info *info = tracker_open_info(tracker, sample->pid, sample->time_ns);
	struct known_ids ids = { .are_translated = true };
	uint64_t time_ns = sample->time_ns;

	if (!info || !info->process->exec_ns)
		return;

	struct argv *argv = read_argv(event, sample);
	struct version *version = tracker_set(tracker, info, PROC_ARGV, argv, time_ns);

	if (version)
		version->is_partial = !argv->is_whole;
	if (tracker_event_ids(event, sample, &ids.ids)) {
		struct blob *blob = blob_reuse(&tracker->last_ids, &ids, sizeof(ids));

		tracker_set(tracker, info, PROC_IDS, ref_share(blob), time_ns);
		tracker_set(tracker, info, PROC_EXEC_IDS, blob, time_ns);
	}
	if (tracker->cache.followed & ATTR(LOGIN) && !info->attrs[PROC_LOGIN].value &&
	    event_format_field(event->source.format, "login", NULL)) {
		struct login login = { tracker_event_number(event, sample, "login"),
				       tracker_event_number(event, sample, "session") };

		tracker_set(tracker, info, PROC_LOGIN, blob_new(&login, sizeof(login)), time_ns);
	}
}

#define WITH_ARGS(text) ONE_EVENT(on_finalize_exec, .probe = { "finalize_exec", .args = (text) })

/* The task can be reached only with CONFIG_MEMCG, and it has a login only with CONFIG_AUDIT. */
static const struct way ways_with_argv[] = {
	WITH_ARGS(ARGS_OF_IDS ARGS_OF_LOGIN ARGS_OF_ARGV),
	WITH_ARGS(ARGS_OF_IDS ARGS_OF_ARGV),
	WITH_ARGS(ARGS_OF_ARGV),
};
static const struct way ways_for_ids[] = {
	WITH_ARGS(ARGS_OF_IDS ARGS_OF_LOGIN),
	WITH_ARGS(ARGS_OF_IDS),
};

int exec_probe_add(struct tracker_events *events, unsigned attrs, struct error *err)
{
	int r = 0;

	if (attrs & ATTR(ARGV))
		r = tracker_events_add(events, ways_with_argv, ARRAY_SIZE(ways_with_argv), err);
	else if (attrs & ATTR(EXEC_IDS))
		r = tracker_events_add(events, ways_for_ids, ARRAY_SIZE(ways_for_ids), err);
	return MIN(r, 0);
}
