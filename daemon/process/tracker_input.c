#include "process/tracker_input.h"

#include "base/clock.h"
#include "base/log.h"
#include "perf/abi.h"
#include "process/argv.h"
#include "process/argv_prefetch.h"
#include "process/exec_stack.h"
#include "process/tracker_events.h"

/* A process takes some 200 bytes of a ring, and the loop wakes when a quarter is full. */
#define RING_BYTES (256 * KIB)
#define RINGS_TOTAL_BYTES (8 * MIB)
/* A copy of a stack takes its full size in the ring, however little of it was readable. */
#define COPY_RING_MAX_BYTES (4 * MIB)
#define COPIES_MIN 16UL

/* A longer list of mappings is copied for the sake of earlier samples only once in this time. */
#define MAPS_COPIED_FREELY 128
#define MAPS_COPY_GAP_NS (10 * NS_PER_MS)

#define ATTRS_OF_NAMESPACES (ATTR(NAMESPACES) | ATTR(ID_MAPS) | ATTR(SEES_PASSWD))

typedef void sample_fn(struct tracker_input *input, const struct sample *sample);

static sample_fn on_exec, on_exit_sample, on_move;

/* The tracker opens these for itself. A subscription to one of them has another event and ring. */
static const struct hook {
	const char *tracepoint;
	unsigned attrs; /* It is opened if one of these is needed. */
	sample_fn *handle;
} hooks[] = {
	{ "sched:sched_process_exec", ATTR(ARGV) | ATTR(EXEC_IDS), on_exec },
	{ "sched:sched_process_exit", ATTR(CGROUP), on_exit_sample },
	{ "cgroup:cgroup_attach_task", ATTR(CGROUP), on_move },
};

struct tracker_input {
	struct tracker *tracker;
	bool tasks;
	unsigned attrs;
	struct argv_prefetch prefetch;
	unsigned reported; /* as in struct tracker */
	size_t hooks_end;  /* The config's events are the hooks, and then those of `events`. */
	sample_fn *handlers[ARRAY_SIZE(hooks)];
	struct event_format *formats[ARRAY_SIZE(hooks)];
	struct tracker_events events;
};

static bool is_below_other_passwd(const struct process *process)
{
	const struct proc_info *info = process->parent ? process->parent->info : NULL;
	const bool *sees = info ? blob_data(info->attrs[PROC_SEES_PASSWD].value) : NULL;

	return sees && !*sees;
}

/* The ids that a kprobe has given at this exec need no translation, so they stay. */
static void take_exec_ids(struct tracker *tracker, struct proc_info *info,
			  const struct exec_stack *stack, uint64_t time_ns)
{
	const struct namespaces *namespaces = blob_data(info->attrs[PROC_NAMESPACES].value);
	struct known_ids ids = { stack->ids,
				 namespaces && namespaces->users == tracker->namespaces.users };

	if (stack->has_ids && !info->attrs[PROC_EXEC_IDS].value) {
		struct blob *blob = blob_reuse(&tracker->last_ids, &ids, sizeof(ids));

		if (ids.are_translated)
			tracker_set(tracker, info, PROC_IDS, ref_share(blob), time_ns);
		tracker_set(tracker, info, PROC_EXEC_IDS, blob, time_ns);
	}
	/* Only /proc tells whether it has the host's users, and it may soon be gone. */
	if (stack->ids.uid && namespaces && !tracker_shares_mounts(tracker, namespaces) &&
	    tracker->cache.followed & ATTR(IDS) && !is_below_other_passwd(info->process))
		tracker_preload(tracker, info->process->pid);
}

static bool adds_to(const struct exec_stack *stack, const struct argv *known)
{
	if (!stack->arguments || !known)
		return stack->arguments;
	if (!known->is_whole)
		return stack->is_whole || stack->arguments_size > known->raw->size;
	/* /proc may have shown a title. */
	return stack->is_whole &&
	       (stack->arguments_size != known->raw->size ||
		memcmp(stack->arguments, known->raw->data, known->raw->size) != 0);
}

static void on_exec(struct tracker_input *input, const struct sample *sample)
{
	struct tracker *tracker = input->tracker;
	struct proc_info *info = tracker_open_info(tracker, sample->pid, sample->time_ns);
	struct exec_stack stack =
		exec_stack_parse(sample->user_stack, sample->user_stack_size, sample->user_sp,
				 sample->user_abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8);

	if (!info || !info->process->exec_ns)
		return;
	info->ids_changed_ns = 0;
	if (sample->user_stack_size)
		info->process->stack_start = sample->user_sp;
	/* In the middle of an exec, /proc had little to show. */
	ATTRS_EACH(attr, ATTRS_ALL)
		info->attrs[attr].retry_ns = 0;
	take_exec_ids(tracker, info, &stack, sample->time_ns);
	if (!(input->attrs & ATTR(ARGV)))
		return;

	struct version *argv = &info->attrs[PROC_ARGV];

	if (adds_to(&stack, argv->value) &&
	    tracker_set(tracker, info, PROC_ARGV,
			argv_new(stack.arguments, stack.arguments_size, stack.is_whole),
			sample->time_ns))
		argv->is_partial = !stack.is_whole;
	argv_prefetch_note_exec(&input->prefetch, tracker, info->process, sample,
				argv->value && !argv->is_partial);
}

/* The sample has the task's last cgroup, which may be removed before /proc can be read. */
static void on_exit_sample(struct tracker_input *input, const struct sample *sample)
{
	struct proc_info *info = tracker_open_info(input->tracker, sample->pid, sample->time_ns);

	if (info && sample->cgroup_id && !info->attrs[PROC_CGROUP].value)
		tracker_set(input->tracker, info, PROC_CGROUP,
			    blob_new(&sample->cgroup_id, sizeof(sample->cgroup_id)),
			    sample->time_ns);
}

static void on_move(struct tracker_input *input, const struct sample *sample)
{
	const struct field *field = event_format_field(input->formats[sample->event], "pid", NULL);
	struct proc_info *info;
	uint64_t tid;

	if (field && field_read_integer(field, sample->raw, sample->raw_size, &tid) &&
	    (info = tracker_open_info(input->tracker, (int32_t)tid, sample->time_ns)))
		proc_cache_change(&input->tracker->cache, info, ATTR(CGROUP), sample->time_ns);
}

static bool on_sample(void *userdata, const struct sample *sample)
{
	struct tracker_input *input = userdata;

	if (sample->event < input->hooks_end) {
		input->handlers[sample->event](input, sample);
	} else {
		const struct tracker_event *event =
			&input->events.items[sample->event - input->hooks_end];

		event->spec->handle(input->tracker, event, sample);
	}
	return true;
}

static void add_mapping(struct proc_cache *cache, struct proc_info *info,
			const struct sideband *record, bool is_first, uint64_t time_ns)
{
	struct version *version = &info->attrs[PROC_MAPS];
	struct maps *maps = version->value;
	const struct mapping *old = maps_find_range(maps, record->start, record->end);
	bool is_whole = is_first || (maps && !version->is_partial);

	/* Two inputs may cover one task, and report the same mapping a moment apart. */
	if (old && time_ns - old->since_ns < NS_PER_MS && mapping_is_of_record(old, record))
		return;
	ref_share(maps);
	/* Earlier samples still need the mapping that this one replaces. */
	if (old && is_whole &&
	    (maps->count <= MAPS_COPIED_FREELY || time_ns > version->since_ns + MAPS_COPY_GAP_NS))
		proc_cache_change(cache, info, ATTR(MAPS), time_ns);
	proc_cache_set(cache, info, version, NULL);
	maps_add_record(&maps, record, time_ns);
	proc_cache_set(cache, info, version, maps);
	version->is_partial = !is_whole || record->may_be_chrooted;
	if (record->may_be_chrooted)
		version->retry_ns = 0;
}

/* The first file that is mapped after an exec is the program, and every other mapping follows. */
static void on_mmap(struct tracker_input *input, struct proc_info *info, struct sideband *record,
		    uint64_t time_ns)
{
	struct proc_cache *cache = &input->tracker->cache;
	const bool *is_chrooted = blob_data(history_value_at(&info->attrs[PROC_ROOT], time_ns));
	bool has_path = sideband_maps_file(record);
	unsigned begins =
		has_path || sideband_lacks_path(record) ? info->awaits_mmap & input->attrs : 0;
	struct version *exe;

	info->awaits_mmap &= ~begins;
	record->may_be_chrooted = has_path && (!is_chrooted || *is_chrooted);
	if (has_path && begins & ATTR(EXE) &&
	    (exe = tracker_set(input->tracker, info, PROC_EXE,
			       blob_new(record->name, sideband_path_length(record->name)),
			       time_ns)))
		exe->is_partial = record->may_be_chrooted;
	if (input->attrs & cache->followed & ATTR(MAPS) &&
	    info->attrs[PROC_MAPS].since_ns <= time_ns)
		add_mapping(cache, info, record, begins & ATTR(MAPS), time_ns);
	/* Only /proc can settle these paths, and the process's first event may be its death. */
	if (begins && record->may_be_chrooted)
		tracker_preload(input->tracker, info->process->pid);
}

static void on_namespaces(struct tracker_input *input, struct proc_info *info,
			  const struct sideband *record, uint64_t time_ns)
{
	const struct namespaces *known = blob_data(info->attrs[PROC_NAMESPACES].value);

	/* Each new thread has such a record too. */
	if (known && memcmp(known, &record->namespaces, sizeof(*known)) == 0)
		return;
	/* setns() has just changed the directory, and the probe has given the host's path for it.
	 */
	if (known && known->mounts != record->namespaces.mounts)
		proc_cache_change(&input->tracker->cache, info, ATTR(CWD), time_ns);
	proc_cache_change(&input->tracker->cache, info, ATTRS_OF_NAMESPACES, time_ns);
	tracker_set(
		input->tracker, info, PROC_NAMESPACES,
		blob_reuse(&input->tracker->last_namespaces, &record->namespaces, sizeof(*known)),
		time_ns);
}

/* Every side-band event gets FORK and EXIT records, and only those of the one for tasks count. */
static void on_record(void *userdata, const struct perf_event_header *header, uint64_t time_ns)
{
	struct tracker_input *input = userdata;
	struct tracker *tracker = input->tracker;
	struct proc_info *info;
	struct sideband record;

	if (!sideband_parse(header, &record))
		return;
	tracker->record_ns = time_ns;
	if (input->tasks && record.kind == SIDEBAND_CGROUP)
		tracker_add_cgroup(tracker, &record);
	else if (record.kind == SIDEBAND_CODE_ADDED || record.kind == SIDEBAND_CODE_REMOVED)
		ksyms_apply(tracker->stacks.ksyms, &record, time_ns);
	else if (input->tasks)
		tasks_apply(&tracker->cache.tasks, &record, time_ns);
	else if (record.kind == SIDEBAND_EXEC &&
		 time_ns >= tracker->cache.complete_since_ns[PROC_MAPS] &&
		 (info = tracker_open_info(input->tracker, record.pid, time_ns)))
		/* In a scope's own records, the next file to be mapped is the program. */
		info->awaits_mmap |= input->attrs;
	else if (record.kind == SIDEBAND_MMAP &&
		 (info = tracker_open_info(input->tracker, record.pid, time_ns)))
		on_mmap(input, info, &record, time_ns);
	else if (record.kind == SIDEBAND_NAMESPACES &&
		 (info = tracker_open_info(input->tracker, record.pid, time_ns)))
		on_namespaces(input, info, &record, time_ns);
}

/*
 * An exec ends a program and its arguments, and the input for tasks reports that. So a loss in a
 * scope leaves those unknown, and never stale. Only mappings would be stale.
 */
static void on_loss(void *userdata, const struct evlist_loss *loss)
{
	struct tracker_input *input = userdata;
	struct tracker *tracker = input->tracker;
	unsigned attrs = input->attrs & ATTRS_IN_SCOPE
				 ? input->attrs & ATTR(MAPS)
				 : input->attrs | (input->attrs & ATTR(IDS) ? ATTRS_OF_IDS : 0);

	if (input->attrs & ATTR(EXE))
		proc_cache_await_no_mmap(&tracker->cache);

	/* One overflow is often reported twice: when it is suspected, and when it is counted. */
	if (input->tasks && loss->until_ns <= tracker->cache.tasks.complete_since_ns)
		return;
	if (input->tasks) {
		log_debug("lost %ju records about tasks; reading /proc again",
			  (uintmax_t)loss->count);
		tracker_lose_tasks(tracker, tracker->record_ns + 1, loss->until_ns);
	} else {
		proc_cache_lose_changes(&tracker->cache, attrs, tracker->record_ns + 1,
					loss->until_ns);
	}
}

static void on_woken(void *userdata)
{
	struct tracker_input *input = userdata;

	argv_prefetch_note_wakeup(&input->prefetch);
	drain_sideband(input->tracker->prefetches->drain);
}

void tracker_input_set_handler(struct tracker_input *input, struct evlist *evlist)
{
	static const struct evlist_handler handler = { on_sample, on_record, on_loss,
						       .woken = on_woken };

	evlist_set_handler(evlist, &handler, input);
	input->prefetch.evlist = evlist;
	/* A set-uid exec ends a `pid` scope's records before the program is mapped. */
	if (input->attrs & (ATTR(EXE) | ATTR(MAPS)))
		proc_cache_await_no_mmap(&input->tracker->cache);
	input->tracker->reported |= input->reported;
}

static int add_hook(struct tracker_input *input, const struct hook *hook,
		    const struct tracker_need *need, struct tracefs *tracefs,
		    struct evlist_config *config, struct error *err)
{
	struct event_format **format = &input->formats[config->count];
	int r = tracefs_load(tracefs, hook->tracepoint, format, err);

	if (r < 0)
		return r == -ENOENT ? 0 : r;

	struct evsel event = { hook->tracepoint, .attr = source_tracepoint_attr(*format, NULL) };

	event.attr.sample_type |= PERF_SAMPLE_PERIOD;
	if (hook->handle == on_exit_sample)
		event.attr.sample_type |= PERF_SAMPLE_CGROUP;
	if (hook->handle == on_exec) {
#ifdef SAMPLE_STACK_REGISTER
		sample_ask_for_user_stack(&event.attr, tracker_need_copy_bytes(need));
#endif
		event.filter = need->exec_filter;
		event.wakeup = need->prefetch_filters.count ? EVSEL_WAKEUP_EVENT : EVSEL_POLLED;
		r = argv_prefetch_init(&input->prefetch, *format, &need->prefetch_filters);
	}
	input->handlers[config->count] = hook->handle;
	return r < 0 || evlist_config_add(config, &event) < 0 ? error_no_memory(err) : 0;
}

static size_t ring_bytes(const struct tracker_need *need, unsigned cpu_count)
{
	size_t bytes = RING_BYTES;

	if (tracker_need_copy_bytes(need)) {
		size_t grown = need->attrs & ATTR(ARGV) ? 4 * need->ring_bytes : 0;

		bytes = MAX(bytes, COPIES_MIN * tracker_need_copy_bytes(need));
		return MAX(MAX(need->ring_bytes, bytes), MIN(grown, COPY_RING_MAX_BYTES));
	}
	while (bytes > TRACKER_INPUT_RING_MIN_BYTES && bytes * cpu_count > RINGS_TOTAL_BYTES)
		bytes /= 2;
	return bytes;
}

int tracker_input_new(struct tracker *tracker, const struct tracker_need *need,
		      struct source_catalog *catalog, unsigned cpu_count,
		      struct evlist_config *config, struct tracker_input **ret, struct error *err)
{
	struct tracker_input *input = *ret = calloc(1, sizeof(*input));
	struct evsel dummy = { "a perf event", .attr = { .type = PERF_TYPE_SOFTWARE,
							 .config = PERF_COUNT_SW_DUMMY } };
	bool with_mmaps = need->attrs & (ATTR(EXE) | ATTR(MAPS)),
	     with_namespaces = need->attrs & ATTR(NAMESPACES);
	int r = 0;

	if (!input)
		return error_no_memory(err);
	*input = (struct tracker_input){ tracker, need->tasks, .attrs = need->attrs };
	config->is_sideband = true;
	config->ring_bytes = ring_bytes(need, cpu_count);
	for (size_t i = 0; i < ARRAY_SIZE(hooks) && r == 0; i++)
		if (hooks[i].attrs & need->attrs)
			r = add_hook(input, &hooks[i], need, catalog->tracefs, config, err);
	input->hooks_end = config->count;
	input->events.catalog = catalog;
	input->events.config = config;
	r = r ?: change_probes_add(&input->events, need->attrs, &input->reported, err);
	r = r ?: exec_probe_add(&input->events, need->attrs, err);
	r = r ?: exit_events_add(&input->events, need->attrs, err);

	/* Without `task`, the kernel does not count the event among those that want NAMESPACES. */
	dummy.attr.task = need->tasks || with_namespaces;
	dummy.attr.comm = dummy.attr.comm_exec = need->tasks || with_mmaps;
	dummy.attr.cgroup = dummy.attr.ksymbol = need->tasks;
	dummy.attr.mmap = dummy.attr.mmap2 = with_mmaps;
	ATTR_BUILD_ID(&dummy.attr) = (need->attrs & ATTR(MAPS)) != 0;
	dummy.attr.namespaces = with_namespaces;
	if (r == 0 && (dummy.attr.task || with_mmaps) && evlist_config_add(config, &dummy) < 0)
		return error_no_memory(err);
	return r;
}

void tracker_input_free(struct tracker_input *input)
{
	if (!input)
		return;
	argv_prefetch_clear(&input->prefetch);
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		event_format_free(input->formats[i]);
	tracker_events_clear(&input->events);
	free(input);
}
