/*
 * Splits counters by task. At each switch, the leader of each group writes a sample with the values
 * of its members. What they have gained since the last switch, in one slice, belongs to the task
 * that is leaving. So the work is one record for each switch, however many hits and cgroups there
 * are.
 *
 * A group that is waiting for its turn on the PMU writes no sample. Its next one covers parts of
 * several slices, and goes to no task. The tasks get the enabled time of those slices all the same,
 * so that their counts can be scaled.
 *
 * The ring is read along with the side-band rings, and just after them. It needs no merging, since
 * each CPU's slices stand alone.
 */
#include "perf/cpu_counters.h"

/* Where the values follow the id, the task and the time. */
#define VALUES_WORD 4
#define VALUES_HEADER_WORDS 3
#define RECORD_MAX_WORDS (VALUES_WORD + sizeof(struct group_values) / 8 + 1)
/* Until a stop, the probe shows any task that runs for longer than this. */
#define PROBED_WITHIN_NS (4 * COUNTERS_PROBE_NS)

static void report(struct cpu_buffer *buffer, const struct sample *task,
		   struct counter_reading *reading)
{
	reading->task = task;
	reading->cpu = buffer->cpu;
	if (reading->count)
		buffer->evlist->handler->counters(buffer->evlist->userdata, reading);
}

/* What belongs to no known task may not be a `pid` scope's at all. */
static void report_unknown(struct cpu_buffer *buffer, struct counter_reading *reading)
{
	if (!buffer->counters->thread_fds)
		report(buffer, NULL, reading);
}

static void report_for_slice(struct cpu_buffer *buffer, struct counter_reading *reading)
{
	const struct slice *slice = &buffer->counters->slice;

	if (slice->owner == SLICE_OF_TASK)
		report(buffer, &slice->task, reading);
	else if (slice->owner == SLICE_OF_UNKNOWN)
		report_unknown(buffer, reading);
}

/* Reports the slice's time for each group that has not covered it. */
static void close_slice(struct cpu_buffer *buffer)
{
	struct cpu_counters *counters = buffer->counters;

	for (size_t i = 1; i < counters->group_count && counters->slice.length_ns; i++) {
		const struct counter_group *group = &counters->groups[i];

		if (group->whole_slice == counters->slice.number)
			continue;

		struct counter_reading reading = { .enabled_ns = counters->slice.length_ns };

		for (size_t member = 1; member < group->count; member++)
			reading.events[reading.count++] = group->members[member].event;
		report_for_slice(buffer, &reading);
	}
	counters->slice.length_ns = 0;
}

/* A thread that was running when the evlist started has not reported getting the CPU. */
static bool is_in_scope(struct cpu_buffer *buffer, int32_t tid)
{
	struct cpu_counters *counters = buffer->counters;
	const struct evlist *evlist = buffer->evlist;

	for (size_t i = 0; !counters->slice.number && i < evlist->first_tid_count; i++)
		if (evlist->first_tids[i] == tid)
			counters->scope_tid = tid;
	return !counters->thread_fds || (tid > 0 && tid == counters->scope_tid);
}

/* A task that has been reaped by its last switch has no ids any more, but its exit record had. */
static void open_slice(struct cpu_buffer *buffer, const struct sample *task)
{
	struct cpu_counters *counters = buffer->counters;
	struct slice *slice = &counters->slice;
	bool has_exited = task->tid < 0 && counters->exited_tid;

	close_slice(buffer);
	slice->task.pid = has_exited ? counters->exited_pid : task->pid;
	slice->task.tid = has_exited ? counters->exited_tid : task->tid;
	slice->sampled_tid = task->tid;
	slice->task.time_ns = task->time_ns;
	slice->task.cgroup_id = task->cgroup_id;
	slice->task.cpu = buffer->cpu;
	slice->owner = is_in_scope(buffer, slice->task.tid) ? SLICE_OF_TASK : SLICE_OUT_OF_SCOPE;
	slice->number++;
	counters->exited_tid = 0;
}

static void take_values(struct cpu_buffer *buffer, struct counter_group *group,
			const struct group_values *values)
{
	struct slice *slice = &buffer->counters->slice;
	bool is_whole = group->read_slice + 1 == slice->number;
	struct counter_reading reading;

	counter_group_advance(group, values, &reading);
	group->read_slice = slice->number;
	if (group->is_software) {
		slice->length_ns = reading.enabled_ns;
		slice->owner = is_whole ? slice->owner : SLICE_OF_UNKNOWN;
	}
	if (is_whole || group->is_software) {
		group->whole_slice = slice->number;
		report_for_slice(buffer, &reading);
	} else {
		reading.enabled_ns = 0;
		report_unknown(buffer, &reading);
	}
}

static inline void read_task(const struct cpu_counters *counters, const uint64_t *words,
			     size_t cgroup_word, struct sample *task)
{
	memcpy(&task->pid, &words[2], sizeof(task->pid));
	memcpy(&task->tid, (const char *)&words[2] + sizeof(task->pid), sizeof(task->tid));
	task->time_ns = words[3];
	task->cgroup_id = counters->has_cgroup_ids ? words[cgroup_word] : 0;
}

/*
 * The groups' samples for one switch come in any order, and all name the same task. Each may have
 * the id and the size of another (see find_software_event()), so only its values tell its group.
 */
static void take_sample(struct cpu_buffer *buffer, const uint64_t *words, size_t word_count)
{
	struct cpu_counters *counters = buffer->counters;
	struct counter_group *group = counters->groups, *end = group + counters->group_count;
	const struct group_values *values = (const struct group_values *)(words + VALUES_WORD);
	const struct slice *slice = &counters->slice;
	struct sample task;

	if (words[1] == counters->probe_id) {
		read_task(counters, words, VALUES_WORD, &counters->running);
		return;
	}
	while (group < end && group->id != values->members[0].id)
		group++;
	if (group == end || values->count != group->count)
		return;

	size_t cgroup_word = VALUES_WORD + VALUES_HEADER_WORDS + 2 * group->count;

	if (word_count < cgroup_word + counters->has_cgroup_ids)
		return;
	read_task(counters, words, cgroup_word, &task);
	counters->running.time_ns = 0;
	if (group->read_slice == slice->number || task.tid != slice->sampled_tid)
		open_slice(buffer, &task);
	take_values(buffer, group, values);
}

static void note_loss(struct cpu_buffer *buffer)
{
	struct cpu_counters *counters = buffer->counters;
	struct evlist *evlist = buffer->evlist;

	close_slice(buffer);
	counters->slice.number++;
	counters->slice.sampled_tid = INT32_MIN;
	counters->running.time_ns = 0;
	if (counters->thread_fds)
		evlist->handler->loss(evlist->userdata,
				      &(struct evlist_loss){ .cause = EVLIST_RING_FULL });
}

static void take_record(struct cpu_buffer *buffer, const struct perf_event_header *record)
{
	struct cpu_counters *counters = buffer->counters;
	const int32_t *body = (const int32_t *)(record + 1);
	const char *trailer = (const char *)record + record->size - SAMPLE_TRAILER_BYTES;

	if (LIKELY(record->type == PERF_RECORD_SAMPLE)) {
		take_sample(buffer, (const uint64_t *)record, record->size / 8);
	} else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_COMM) {
		memcpy(&counters->scope_tid, trailer + sizeof(int32_t), sizeof(int32_t));
	} else if (record->type == PERF_RECORD_EXIT) {
		counters->exited_pid = body[0];
		counters->exited_tid = body[2];
	} else if (record->type == PERF_RECORD_LOST) {
		note_loss(buffer);
	}
}

/* A later record must wait, since the side-band records that it needs have not been applied. */
static void consume(struct cpu_buffer *buffer, uint64_t limit_ns)
{
	struct ring *ring = &buffer->ring.source.ring;
	uint64_t head = ring_head(ring), at = ring_tail(ring), spare[RECORD_MAX_WORDS];

	if (at == head)
		return;
	while (at < head) {
		const struct perf_event_header *record = ring_word(ring, at);
		size_t size = record->size;

		if (UNLIKELY(size < sizeof(*record) + SAMPLE_TRAILER_BYTES)) {
			note_loss(buffer);
			at = head;
			break;
		}
		record = ring_record(ring, at, MIN(size, sizeof(spare)), spare);
		if (((const uint64_t *)record)[record_time_offset(record) / 8] > limit_ns)
			break;
		take_record(buffer, record);
		at += size;
	}
	ring_release(ring, at);
}

bool counter_slices_begin(struct drain_ring *ring)
{
	return false;
}

enum drain_need counter_slices_end(struct drain_ring *ring, uint64_t limit_ns)
{
	struct cpu_buffer *buffer = CONTAINER_OF(ring, struct cpu_buffer, ring);

	if (buffer->evlist->running)
		consume(buffer, limit_ns);
	return DRAIN_ASLEEP;
}

/*
 * Ends the slice that is under way, if the probe has shown its task. Otherwise it is left to the
 * next switch. The software group is read last: its leader tells whether a switch came in between.
 */
static void cut_slice(struct cpu_buffer *buffer, struct group_values *values)
{
	struct cpu_counters *counters = buffer->counters;
	struct counter_group *software = &counters->groups[0];
	bool is_last = !buffer->evlist->running;

	if (!counters->running.time_ns && !is_last)
		return;
	for (size_t i = counters->group_count; i-- > 0;)
		if (!counter_group_read(&counters->groups[i], &values[i]))
			return;

	bool has_switched = values[0].members[0].value != software->members[0].last;
	bool is_known = counters->running.time_ns && !has_switched;

	if (!is_known && !is_last)
		return;
	if (has_switched)
		note_loss(buffer);
	open_slice(buffer, &counters->running);
	/* The moment after the last switch is too short to have an owner, so counting ends there.
	 */
	if (!is_known)
		counters->slice.owner =
			values[0].running_ns > software->running_ns + PROBED_WITHIN_NS
				? SLICE_OF_UNKNOWN
				: SLICE_OUT_OF_SCOPE;
	for (size_t i = 0; i < counters->group_count; i++)
		take_values(buffer, &counters->groups[i], &values[i]);
	close_slice(buffer);
	counters->running.time_ns = 0;
}

void counter_slices_flush(struct cpu_buffer *buffer)
{
	struct group_values values[EVLIST_COUNTERS_MAX + 1];
	size_t group_count = buffer->counters->group_count;

	if (!buffer->evlist->running)
		consume(buffer, UINT64_MAX);
	if (group_count && group_count <= ARRAY_SIZE(values))
		cut_slice(buffer, values);
}
