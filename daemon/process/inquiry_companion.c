/* Enters what the companion tells in the dossiers, and forgets what has stopped being true. */
#include "base/clock.h"
#include "process/inquiry_state.h"

static struct dossier *open_dossier(struct inquiry *inquiry, int32_t tid, uint64_t time_ns)
{
	const struct task *task = tasks_find(&inquiry->witness->tasks, tid);

	archive_trim(&inquiry->archive, time_ns);
	/* A late record may be about an earlier program, or an earlier holder of the tid. */
	if (!task || !task->process || task->born_ns > time_ns)
		return NULL;
	return archive_open(&inquiry->archive, task->process);
}

/* An exit comes too late to ask /proc. */
static void prepare_for_exit(struct inquiry *inquiry, struct dossier *dossier,
			     const struct sample *copy)
{
	if (inquiry->keeps_vigil && !inquiry->only_execs && dossier->stack_ns == copy->time_ns &&
	    !(dossier->raw_arguments && dossier->has_all_arguments) &&
	    vigil_foresees(inquiry, copy))
		inquiry_gather(inquiry, dossier, FACT_CMDLINE, copy);
}

static void note_stack(struct inquiry *inquiry, struct dossier *dossier,
		       const struct sample *sample)
{
	if (dossier->stack_ns || dossier->process->exec_ns > sample->time_ns)
		return;

	struct exec_stack stack = companion_read_stack(sample);

	stack.has_ids &= sample->time_ns > inquiry->blind_until_ns;
	dossier_note_stack(dossier, &stack, inquiry->shown & FACT_CMDLINE, sample->time_ns);
	if (inquiry->keeps_vigil)
		vigil_note_stack(inquiry, !stack.is_whole && vigil_foresees(inquiry, sample),
				 sample->time_ns);
}

static bool on_sample(void *userdata, const struct sample *sample)
{
	struct inquiry *inquiry = userdata;
	int32_t tid;
	enum companion_news news = companion_read(inquiry->witness, sample, &tid);
	struct dossier *dossier = open_dossier(inquiry, tid, sample->time_ns);

	if (!dossier)
		return true;
	if (news == NEWS_EXEC) {
		note_stack(inquiry, dossier, sample);
		prepare_for_exit(inquiry, dossier, sample);
	} else if (news == NEWS_IDS) {
		dossier_forget(dossier, FACT_IDS);
		dossier->ids_changed_ns = sample->time_ns;
	} else if (news == NEWS_MOVE) {
		dossier_forget(dossier, FACT_CGROUP);
	} else if (news == NEWS_EXIT && sample->time_ns > inquiry->blind_until_ns) {
		dossier_take(
			dossier,
			&(struct facts){ .known = FACT_CGROUP, .cgroup_id = sample->cgroup_id },
			FACT_CGROUP);
	}
	return true;
}

/* From the program's own mapping on, the records tell of every other. */
static void note_mapping(struct inquiry *inquiry, struct dossier *dossier,
			 const struct sideband *record)
{
	bool with_frames = inquiry->spec->stack & STACK_USER;
	struct facts *facts = &dossier->facts;

	if (dossier->awaits_exe && sideband_maps_file(record)) {
		dossier->awaits_exe = false;
		facts_forget(facts, FACT_EXE);
		facts->exe = blob_new(record->name, strlen(record->name));
		facts->known |= FACT_EXE | (with_frames ? FACT_MAPS : 0);
	} else if (!with_frames) {
		return;
	}
	if (with_frames)
		maps_add_record(&facts->maps, record);
	dossier_changed(dossier);
}

static void on_record(void *userdata, const struct perf_event_header *header, uint64_t time_ns)
{
	struct inquiry *inquiry = userdata;
	struct sideband record;
	struct dossier *dossier;

	if (time_ns <= inquiry->blind_until_ns || !sideband_parse(header, &record))
		return;
	if (record.kind != SIDEBAND_EXEC && record.kind != SIDEBAND_MMAP &&
	    record.kind != SIDEBAND_NAMESPACES)
		return;
	if (!(dossier = open_dossier(inquiry, record.pid, time_ns)))
		return;
	if (record.kind == SIDEBAND_EXEC) {
		dossier->awaits_exe = true;
	} else if (record.kind == SIDEBAND_NAMESPACES) {
		dossier->facts.namespaces = record.namespaces;
		dossier->facts.known |= FACT_NAMESPACES;
	} else if (time_ns >= dossier->process->exec_ns) {
		note_mapping(inquiry, dossier, &record);
	}
}

/* The program and its arguments hold until an exec, which the witness hears of by itself. */
static void distrust(struct inquiry *inquiry, uint64_t until_ns)
{
	inquiry->archive.whole_since_ns = MAX(inquiry->archive.whole_since_ns, until_ns);
	LIST_EACH(struct dossier, dossier, &inquiry->archive.dossiers, of_archive) {
		dossier_forget(dossier, FACTS_THAT_CHANGE);
		dossier->awaits_exe = false;
	}
}

static void on_loss(void *userdata, const struct evlist_loss *loss)
{
	struct inquiry *inquiry = userdata;

	if (loss->until_ns <= inquiry->blind_until_ns)
		return;
	inquiry->blind_until_ns = loss->until_ns;
	distrust(inquiry, loss->until_ns);
}

static void on_started(void *userdata)
{
	struct inquiry *inquiry = userdata;

	distrust(inquiry, clock_mono_ns());
	inquiry->is_accompanied = true;
	inquiry_survey(inquiry);
	evlist_arm(inquiry->witness->drain, inquiry);
}

const struct evlist_handler companion_handler = { on_sample, on_record, on_loss, on_started,
						  vigil_wake };

struct search {
	const struct sample *exec;
	uint64_t earliest_ns;
	struct inquiry *inquiry;
	struct dossier *dossier; /* NULL while the earliest is being looked for */
};

static bool visit_stack(void *userdata, const struct sample *sample)
{
	struct search *search = userdata;

	if (!sample->user_stack || sample->pid != search->exec->pid)
		return true;
	if (!search->dossier)
		search->earliest_ns = MIN(search->earliest_ns, sample->time_ns);
	else if (sample->time_ns == search->earliest_ns)
		note_stack(search->inquiry, search->dossier, sample);
	return true;
}

/* Unless one was lost, the process's next copy is the one for this exec. */
void companion_advance_stack(struct inquiry *inquiry, struct dossier *dossier,
			     const struct sample *sample)
{
	static const struct evlist_handler creds = { .sample = visit_stack };
	const struct event_format *format = inquiry->formats[sample->event];
	struct search search = { sample, UINT64_MAX, inquiry, NULL };
	struct drain *drain = inquiry->witness->drain;

	if (!format || sample->pid != dossier->process->pid ||
	    dossier->process->exec_ns <=
		    MAX(inquiry->blind_until_ns, inquiry->archive.whole_since_ns) ||
	    strcmp(format->name, EXEC_TRACEPOINT) != 0 ||
	    !evlist_peek(drain, inquiry, &creds, &search))
		return;
	search.dossier = dossier;
	evlist_peek(drain, inquiry, &creds, &search);
}
