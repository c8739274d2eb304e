/*
 * Opens an inquiry's companion, and decodes its samples. It tells what /proc would show too late.
 * What reads a process's memory or mappings has the subscription's scope. The news of a change
 * holds only numbers, and comes from the whole host.
 */
#include "base/cleanup.h"
#include "process/inquiry_state.h"

/* The pointers and the auxiliary vector; then a gap of up to 8 KiB, and the arguments. */
#define STACK_BYTES_FOR_IDS (4 * KIB)
#define STACK_BYTES_FOR_ARGUMENTS (16 * KIB)

/* A copy takes its full size in the ring, however little of it was readable. */
#define RING_BYTES (256 * KIB)
#define RING_MIN_BYTES (64 * KIB)
#define RING_GROWN_MAX_BYTES (4 * MIB)

#define PROBE_EXEC 0

static const struct {
	const char *name;
	enum companion_news news;
} probes[] = {
	[PROBE_EXEC] = { EXEC_TRACEPOINT, NEWS_EXEC }, { EXIT_TRACEPOINT, NEWS_EXIT },
	{ "cgroup:cgroup_attach_task", NEWS_MOVE },    { "syscalls:sys_exit_setuid", NEWS_IDS },
	{ "syscalls:sys_exit_setgid", NEWS_IDS },      { "syscalls:sys_exit_setreuid", NEWS_IDS },
	{ "syscalls:sys_exit_setregid", NEWS_IDS },    { "syscalls:sys_exit_setresuid", NEWS_IDS },
	{ "syscalls:sys_exit_setresgid", NEWS_IDS },
};

_Static_assert(ARRAY_SIZE(probes) == WITNESS_PROBES, "the witness has a place for each");

/* They are built into the kernel or absent, so once is enough. */
static int load_probes(struct witness *witness, struct tracefs *tracefs, struct error *err)
{
	for (; witness->probe_count < WITNESS_PROBES; witness->probe_count++) {
		size_t i = witness->probe_count;
		int r = tracefs_load(tracefs, probes[i].name, &witness->probes[i], err);

		if (r < 0 && r != -ENOENT)
			return r;
		witness->hears_of_ids |= r == 0 && probes[i].news == NEWS_IDS;
	}
	return 0;
}

static bool needs(const struct inquiry *inquiry, enum companion_news news)
{
	if (news == NEWS_EXEC)
		return inquiry->shown;
	if (news == NEWS_IDS)
		return inquiry_follows_ids(inquiry);
	return inquiry->subjects && inquiry->context & CONTEXT_CGROUP;
}

static struct evsel probe_event(const struct inquiry *inquiry, size_t index,
				const struct evlist_config *main)
{
	enum companion_news news = probes[index].news;
	struct evsel event = {
		.name = probes[index].name,
		.id = inquiry->witness->probes[index]->id,
		.unscoped = news != NEWS_EXEC,
		.no_stack_copy = news != NEWS_EXEC,
		.prompt = news == NEWS_EXEC && inquiry->keeps_vigil,
		.filter = news == NEWS_IDS ? "ret == 0" : NULL,
	};

	for (size_t i = 0; i < main->event_count && news == NEWS_EXEC && inquiry->only_execs; i++)
		if (!main->events[i].is_end)
			event.filter = main->events[i].filter;
	return event;
}

static size_t ring_bytes(const struct inquiry *inquiry, size_t main_bytes)
{
	if (!inquiry->shown)
		return MIN(MAX(main_bytes, RING_MIN_BYTES), RING_BYTES);

	size_t grown = inquiry->shown & FACT_CMDLINE ? 4 * main_bytes : main_bytes;

	return MAX(MAX(main_bytes, RING_BYTES), MIN(grown, RING_GROWN_MAX_BYTES));
}

int inquiry_open_companion(const struct inquiry *inquiry, const struct evlist_config *main,
			   struct tracefs *tracefs, struct worker *worker, struct evlist **ret,
			   struct error *err)
{
	struct evsel events[2 + WITNESS_PROBES];
	struct evlist_target scope = *main->scope;
	struct evlist_config spec = {
		.events = events,
		.online = main->online,
		.scope = &scope,
		.ring_bytes = ring_bytes(inquiry, main->ring_bytes),
		.passive = true,
		.cgroup = needs(inquiry, NEWS_EXIT),
	};
	bool with_frames = inquiry->spec->stack & STACK_USER;

	*ret = NULL;
	if (inquiry->is_plain)
		return 0;

	int r = load_probes(inquiry->witness, tracefs, err);
	if (r < 0)
		return r;

	/* A process may start on one CPU and cause its samples on another. */
	scope.cpus = *main->online;
	if (inquiry->shown)
		spec.user_stack_bytes = inquiry->shown & FACT_CMDLINE ? STACK_BYTES_FOR_ARGUMENTS
								      : STACK_BYTES_FOR_IDS;
	if (with_frames || inquiry->shown & FACT_EXE)
		events[spec.event_count++] = (struct evsel){
			.kind = EVLIST_MAPS,
			.name = "a perf event",
			.build_ids = with_frames,
		};
	/* A process can enter a cgroup at any time, but a `pid` scope only by a fork. */
	if (inquiry->needs_namespaces)
		events[spec.event_count++] = (struct evsel){
			.kind = EVLIST_NAMESPACES,
			.name = "a perf event",
			.unscoped = !scope.tid_count,
		};
	for (size_t i = 0; i < WITNESS_PROBES; i++)
		if (inquiry->witness->probes[i] && needs(inquiry, probes[i].news))
			events[spec.event_count++] = probe_event(inquiry, i, main);
	if (!spec.event_count)
		return 0;

	/* Where locked memory is short, a small ring is better than no subscription. */
	while (((r = evlist_open(&spec, worker, ret, err)) == -EPERM || r == -ENOMEM) &&
	       spec.ring_bytes > RING_MIN_BYTES)
		spec.ring_bytes /= 2;
	return r;
}

enum companion_news companion_read(const struct witness *witness, const struct sample *sample,
				   int32_t *ret_tid)
{
	uint16_t type;
	uint64_t moved;

	*ret_tid = sample->pid;
	if (sample->raw_size < sizeof(type))
		return NEWS_NONE;
	memcpy(&type, sample->raw, sizeof(type));
	for (size_t i = 0; i < WITNESS_PROBES; i++) {
		if (!witness->probes[i] || witness->probes[i]->id != type)
			continue;
		if (probes[i].news != NEWS_MOVE)
			return probes[i].news;

		const struct field *field = event_format_field(witness->probes[i], "pid", NULL);

		if (!field || !field_read_integer(field, sample->raw, sample->raw_size, &moved))
			break;
		*ret_tid = moved;
		return NEWS_MOVE;
	}
	return NEWS_NONE;
}

struct exec_stack companion_read_stack(const struct sample *sample)
{
	return exec_stack_parse(sample->user_stack, sample->user_stack_size, sample->user_sp,
				sample->user_abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8);
}

struct comm companion_read_comm(const struct witness *witness, const struct sample *sample)
{
	const struct field *field =
		event_format_field(witness->probes[PROBE_EXEC], "filename", NULL);
	const void *path;
	size_t size;

	if (!field || !field_read_bytes(field, sample->raw, sample->raw_size, &path, &size))
		return (struct comm){ 0 };

	const char *slash = memrchr(path, '/', size), *name = slash ? slash + 1 : path;

	return comm_from(name, (const char *)path + size - name);
}
