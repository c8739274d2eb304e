/*
 * Has the reader look processes up in /proc. That is ahead of the stream, so a fact counts only if
 * no record that still waits in the rings had changed it by the time that it was read.
 */
#include "base/clock.h"
#include "process/inquiry_state.h"
#include "process/proc_snapshot.h"
#include "process/procfs.h"

/* A survey goes in steps of this many processes, so that samples need not wait for all of it. */
#define SURVEY_STEP 16
#define EARLY_MAX 256
#define RETRY_NS (10 * NS_PER_S)
#define RETRY_UNCHECKED_NS (100 * NS_PER_MS)

struct visit {
	struct dossier *dossier; /* NULL once the answer is of no use */
	int32_t pid;
	struct blob *raw_arguments; /* to redact, in place of those in /proc */
	struct reading reading;

	/* From the records that wait. */
	unsigned outdated;
	bool has_moved;
	uint64_t reborn_ns, exit_ns, exit_cgroup_id;
};

struct errand {
	struct job job;
	struct witness *witness;
	struct inquiry *inquiry; /* or NULL */
	struct list link;
	struct redactor *redactor;
	bool is_survey;
	uint64_t early_ns; /* the time of the copy that it was sent for, until it is claimed */
	bool is_back;
	size_t count;
	struct visit visits[];
};

#define VISITS_EACH(visit, errand)                                                                 \
	for (struct visit * (visit) = (errand)->visits;                                            \
	     (visit) < (errand)->visits + (errand)->count; (visit)++)

static void run_errand(struct job *job)
{
	struct errand *errand = CONTAINER_OF(job, struct errand, job);
	const struct witness *witness = errand->witness;
	struct reading_sources sources = {
		.proc_fd = witness->proc_fd,
		.cgroupfs = witness->cgroupfs.mount ? &witness->cgroupfs : NULL,
		.redactor = errand->redactor,
	};

	VISITS_EACH(visit, errand)
	{
		const struct blob *raw = visit->raw_arguments;

		if (visit->reading.wanted)
			reading_take(&visit->reading, &sources);
		if (raw) {
			visit->reading.facts.cmdline =
				cmdline_make(raw->data, raw->size, true, errand->redactor);
			visit->reading.facts.known |= FACT_CMDLINE;
		}
	}
}

static void check_visit(struct visit *visit, const struct sideband *record, uint64_t time_ns)
{
	struct reading *reading = &visit->reading;
	bool is_reborn = record->kind == SIDEBAND_FORK &&
			 (record->tid == reading->tid || record->tid == visit->pid);

	if (is_reborn)
		visit->reborn_ns = MIN(visit->reborn_ns, time_ns);
	if (time_ns > reading->ended_ns || (record->pid != visit->pid && !is_reborn))
		return;
	/* A new holder of the tid shows in /proc just before its fork record. */
	if (is_reborn || (record->kind == SIDEBAND_EXIT && record->tid == reading->tid &&
			  time_ns < reading->alive_ns))
		visit->outdated = FACTS_ALL;
	else if (record->kind == SIDEBAND_EXEC)
		visit->outdated |= FACTS_OF_PROGRAM | FACT_IDS;
	else if (record->kind == SIDEBAND_NAMESPACES)
		visit->outdated |= FACT_NAMESPACES | (reading->translates ? FACT_IDS : 0);
	else if (record->kind == SIDEBAND_MMAP)
		maps_add(&reading->facts.maps,
			 &(struct mapping){ .start = record->start, .end = record->end });
}

static void check_record(void *userdata, const struct perf_event_header *header, uint64_t time_ns)
{
	struct errand *errand = userdata;
	struct sideband record;

	if (sideband_parse(header, &record))
		VISITS_EACH(visit, errand)
	check_visit(visit, &record, time_ns);
}

static bool check_sample(void *userdata, const struct sample *sample)
{
	struct errand *errand = userdata;
	int32_t tid;
	enum companion_news news = companion_read(errand->witness, sample, &tid);

	VISITS_EACH(visit, errand)
	{
		if (tid != visit->pid && tid != visit->reading.tid)
			continue;
		if (news == NEWS_EXIT && sample->time_ns < visit->exit_ns) {
			visit->exit_ns = sample->time_ns;
			visit->exit_cgroup_id = sample->cgroup_id;
		} else if (news == NEWS_MOVE && sample->time_ns <= visit->reading.ended_ns) {
			visit->outdated |= FACT_CGROUP;
			visit->has_moved = true;
		} else if (news == NEWS_IDS && sample->time_ns <= visit->reading.ended_ns) {
			visit->outdated |= FACT_IDS;
		}
	}
	return true;
}

/* Returns the facts that could not be checked. */
static unsigned check(struct errand *errand)
{
	static const struct evlist_handler creds = { .sample = check_sample,
						     .record = check_record };
	struct witness *witness = errand->witness;
	bool has_news = false;

	VISITS_EACH(visit, errand)
	has_news |= visit->reading.facts.known || visit->reading.wanted & FACT_CGROUP;
	if (!has_news)
		return 0;
	if (!evlist_peek(witness->drain, witness, &creds, errand))
		return FACTS_ALL;
	return evlist_peek(witness->drain, errand->inquiry, &creds, errand) ? 0 : FACTS_THAT_CHANGE;
}

/* A fact that has been forgotten since it was asked for is no longer among the tried. */
static void file_answer(struct visit *visit, unsigned unchecked)
{
	struct dossier *dossier = visit->dossier;
	struct facts *facts = &visit->reading.facts;
	unsigned valid = ~(visit->outdated | unchecked);

	if (visit->raw_arguments)
		valid |= FACT_CMDLINE;
	/* The subject of a kill is often gone by now, and its cgroup with it. */
	if (visit->exit_ns < visit->reborn_ns && visit->exit_ns <= visit->reading.ended_ns &&
	    !visit->has_moved) {
		facts->cgroup_id = visit->exit_cgroup_id;
		facts->known |= FACT_CGROUP;
		valid |= FACT_CGROUP & ~unchecked;
	}
	dossier->reader = NULL;
	dossier->was_gone = !visit->reading.alive_ns || visit->outdated;
	dossier->retry_ns = clock_mono_ns() + (unchecked ? RETRY_UNCHECKED_NS : RETRY_NS);
	if (valid & facts->known & FACT_IDS)
		dossier->ids_read_ns = visit->reading.ended_ns;
	dossier_take(dossier, facts, valid & dossier->tried);
}

static void continue_survey(struct inquiry *inquiry);

static void close_errand(struct errand *errand)
{
	unsigned unchecked = errand->inquiry ? check(errand) : 0;

	VISITS_EACH(visit, errand)
	{
		if (visit->dossier)
			file_answer(visit, unchecked);
		facts_forget(&visit->reading.facts, FACTS_ALL);
		blob_drop(&visit->raw_arguments);
	}
	list_remove(&errand->link);
	redactor_drop(errand->redactor);
	free(errand);
}

static void finish_errand(struct job *job)
{
	struct errand *errand = CONTAINER_OF(job, struct errand, job);
	struct inquiry *inquiry = errand->inquiry;
	bool is_survey = errand->is_survey;

	errand->is_back = true;
	witness_errand_done(errand->witness);
	if (inquiry && errand->early_ns)
		return;
	close_errand(errand);
	if (inquiry)
		archive_trim(&inquiry->archive, clock_mono_ns());
	if (inquiry && is_survey)
		continue_survey(inquiry);
}

static struct errand *new_errand(struct inquiry *inquiry, size_t capacity)
{
	struct errand *errand = malloc(sizeof(*errand) + capacity * sizeof(struct visit));

	if (!errand)
		return NULL;
	*errand = (struct errand){
		.job = { .run = run_errand, .done = finish_errand },
		.witness = inquiry->witness,
		.inquiry = inquiry,
		.redactor = redactor_share(inquiry->reader_redactor),
	};
	list_append(&inquiry->errands, &errand->link);
	return errand;
}

/* /proc shows little under a first thread that has exited before the others. */
static int32_t living_thread(const struct process *process)
{
	LIST_EACH(struct task, thread, &process->threads, sibling)
		if (!thread->exited)
			return thread->tid;
	return process->pid;
}

static struct visit *plan_visit(struct errand *errand, int32_t pid, int32_t tid, unsigned wanted)
{
	struct visit *visit = &errand->visits[errand->count++];

	*visit = (struct visit){
		.pid = pid,
		.reading = { .tid = tid, .wanted = wanted },
		.reborn_ns = UINT64_MAX,
		.exit_ns = UINT64_MAX,
	};
	return visit;
}

static void assign(struct visit *visit, struct dossier *dossier, unsigned wanted)
{
	visit->dossier = dossier;
	dossier->reader = &visit->dossier;
	dossier->tried |= wanted;
}

static void add_visit(struct errand *errand, struct dossier *dossier, unsigned wanted)
{
	const struct process *process = dossier->process;
	struct visit *visit = plan_visit(errand, process->pid, living_thread(process), wanted);

	visit->reading.translates = !inquiry_follows_ids(errand->inquiry);
	visit->reading.facts.ids = dossier->stack_ids;
	if (wanted & FACT_CMDLINE && dossier->raw_arguments && dossier->has_all_arguments) {
		visit->raw_arguments = blob_share(dossier->raw_arguments);
		visit->reading.wanted &= ~FACT_CMDLINE;
	}
	assign(visit, dossier, wanted);
}

void inquiry_send(struct inquiry *inquiry, struct dossier *dossier, unsigned wanted)
{
	bool must_redact = dossier->raw_arguments && dossier->has_all_arguments;
	/* Finding that out here costs far less than waking the reader. */
	bool is_hopeless = !must_redact && !(wanted & ~FACTS_OF_PROGRAM) &&
			   !procfs_pid_exists(dossier->process->pid);
	struct errand *errand = is_hopeless ? NULL : new_errand(inquiry, 1);

	if (!errand) {
		dossier->tried |= wanted;
		dossier->was_gone = true;
		dossier->retry_ns = clock_mono_ns() + RETRY_NS;
		return;
	}
	add_visit(errand, dossier, wanted);
	witness_send(inquiry->witness, &errand->job);
}

static void dismiss(struct errand *errand)
{
	errand->inquiry->early_count -= errand->early_ns != 0;
	errand->inquiry = NULL;
	list_remove(&errand->link);
	if (errand->is_back)
		close_errand(errand);
}

void inquiry_dismiss_errands(struct inquiry *inquiry)
{
	LIST_EACH(struct errand, errand, &inquiry->errands, link)
		dismiss(errand);
	LIST_EACH(struct errand, errand, &inquiry->early, link)
		dismiss(errand);
}

static struct errand *find_early(struct inquiry *inquiry, int32_t pid, uint64_t time_ns)
{
	LIST_EACH(struct errand, errand, &inquiry->early, link)
		if (errand->early_ns == time_ns && errand->visits[0].pid == pid)
			return errand;
	return NULL;
}

void inquiry_send_early(struct inquiry *inquiry, const struct sample *copy)
{
	struct errand *errand;

	if (find_early(inquiry, copy->pid, copy->time_ns) || !(errand = new_errand(inquiry, 1)))
		return;
	if (inquiry->early_count == EARLY_MAX)
		dismiss(CONTAINER_OF(inquiry->early.next, struct errand, link));
	errand->early_ns = copy->time_ns;
	plan_visit(errand, copy->pid, copy->pid, FACT_CMDLINE);
	list_remove(&errand->link);
	list_append(&inquiry->early, &errand->link);
	inquiry->early_count++;
	witness_send(inquiry->witness, &errand->job);
}

/* The stream is now at that exec, so all that could have spoiled the answer still waits. */
void inquiry_claim_early(struct inquiry *inquiry, struct dossier *dossier)
{
	struct errand *errand = find_early(inquiry, dossier->process->pid, dossier->stack_ns);

	if (!errand || dossier->reader)
		return;
	errand->early_ns = 0;
	list_remove(&errand->link);
	list_append(&inquiry->errands, &errand->link);
	inquiry->early_count--;
	assign(errand->visits, dossier, FACT_CMDLINE);
	if (errand->is_back)
		close_errand(errand);
}

/* Arguments are left for the processes that cause a sample. */
static unsigned surveyed(const struct inquiry *inquiry)
{
	return (inquiry_follows_ids(inquiry) ? FACT_EXE | FACT_IDS : 0) |
	       (inquiry->needs_namespaces ? FACT_NAMESPACES : 0);
}

static void continue_survey(struct inquiry *inquiry)
{
	struct text *pids = &inquiry->survey;
	struct errand *errand = pids->length ? new_errand(inquiry, SURVEY_STEP) : NULL;

	inquiry->is_surveying = errand;
	if (!errand) {
		text_clear(pids);
		return;
	}
	while (pids->length && errand->count < SURVEY_STEP) {
		int32_t pid;

		pids->length -= sizeof(pid);
		memcpy(&pid, pids->data + pids->length, sizeof(pid));

		struct process *process = tasks_find_process(&inquiry->witness->tasks, pid);
		struct dossier *dossier = archive_open(&inquiry->archive, process);
		unsigned wanted = dossier ? surveyed(inquiry) & ~dossier->facts.known : 0;

		if (wanted && !dossier->reader)
			add_visit(errand, dossier, wanted);
	}
	errand->is_survey = true;
	witness_send(inquiry->witness, &errand->job);
}

void inquiry_survey(struct inquiry *inquiry)
{
	int32_t only_pid = inquiry->subjects ? 0 : inquiry->spec->pid;

	if (!inquiry->is_accompanied || !surveyed(inquiry))
		return;
	text_reset(&inquiry->survey);
	for (const struct task *task = inquiry->witness->tasks.table; task; task = task->hh.next)
		if (task->process && task->process->pid == task->tid &&
		    (!only_pid || task->tid == only_pid) &&
		    (task->process->running_threads || procfs_pid_exists(task->tid)))
			text_append(&inquiry->survey, &task->tid, sizeof(task->tid));
	if (!inquiry->is_surveying)
		continue_survey(inquiry);
}
