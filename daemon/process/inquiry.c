/* Answers one subscription's questions about its samples. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "format/span.h"
#include "process/inquiry_state.h"

#define FRAMES_MAX_PATH "/proc/sys/kernel/perf_event_max_stack"

DEFINE_CLEANUP(struct inquiry *, inquiry_free);

/* What a system call takes or returns counts in the caller's pid namespace. */
static bool is_local_pid(const struct inquiry *inquiry, size_t event)
{
	const char *name = inquiry->formats[event]->name;

	return (starts_with(name, "syscalls:") || starts_with(name, "raw_syscalls:")) &&
	       !field_is_internal(inquiry->subjects[event]);
}

static bool matches_on_subject(const struct spec *spec)
{
	STRV_EACH(name, &spec->match)
		if (strcasestr(name, "subject."))
			return true;
	return false;
}

static int find_subjects(struct inquiry *inquiry, const struct inquiry_spec *from,
			 struct error *err)
{
	const char *name = inquiry->spec->subject;
	size_t count = from->count + from->end_count, first = count;
	bool has_global_pids = !inquiry->witness || inquiry->witness->has_global_pids;

	if (!(inquiry->subjects = calloc(count + 1, sizeof(void *))))
		return error_no_memory(err);
	for (size_t i = count; i-- > 0;) {
		const struct event_format *format = inquiry->formats[i];
		const struct field *field = event_format_field(format, name, err);

		if (field && field->type != FIELD_INTEGER)
			return error_set(err, EINVAL, "%s of %s is a %s, and cannot hold a pid",
					 name, format->name, field->c_type);
		inquiry->subjects[i] = field;
		inquiry->needs_namespaces |= field && is_local_pid(inquiry, i);
		first = field ? i : first;
	}
	if (first == count)
		return -EINVAL;
	if (first >= from->count && !matches_on_subject(inquiry->spec))
		return error_set(
			err, EINVAL,
			"only the end has the field '%s', and a pair carries the subject of "
			"its start",
			name);
	if (!has_global_pids)
		log_about(
			LOG_WARNING, inquiry->spec->name,
			"subjects will stay unknown: the kernel's fields hold the host's pids; run "
			"the daemon in the host's pid namespace");
	return 0;
}

static void on_roll_called(struct witness_watcher *watcher)
{
	inquiry_survey(CONTAINER_OF(watcher, struct inquiry, watcher));
}

static void read_spec(struct inquiry *inquiry, const struct inquiry_spec *from)
{
	const struct spec *spec = from->spec;
	long long frames_max = 0;

	inquiry->spec = spec;
	inquiry->formats = from->formats;
	inquiry->context = spec->context | from->also_context;
	inquiry->is_plain = !inquiry->context && !spec->stack && !spec->subject;
	inquiry->shown = (spec->context & CONTEXT_PROCESS ? FACT_EXE | FACT_IDS : 0) |
			 (spec->context & CONTEXT_CMDLINE ? FACT_CMDLINE : 0);
	inquiry->needs_namespaces = inquiry->shown & FACT_IDS;
	inquiry->only_execs = true;
	for (size_t i = 0; i < from->count; i++)
		inquiry->only_execs &=
			from->formats[i] && strcmp(from->formats[i]->name, EXEC_TRACEPOINT) == 0;
	if (spec->stack)
		file_read_number(FRAMES_MAX_PATH, &frames_max);
	inquiry->frames_max = frames_max > 0 ? frames_max : PERF_MAX_STACK_DEPTH;
}

int inquiry_new(struct witness *witness, const struct inquiry_spec *from, struct inquiry **ret,
		struct error *err)
{
	CLEANUP(inquiry_freep) struct inquiry *inquiry = calloc(1, sizeof(*inquiry));
	const struct spec *spec = from->spec;
	int r;

	if (!inquiry)
		return error_no_memory(err);
	inquiry->witness = witness;
	list_init(&inquiry->watcher.link);
	inquiry->watcher.roll_called = on_roll_called;
	list_init(&inquiry->errands);
	list_init(&inquiry->early);
	archive_init(&inquiry->archive);
	read_spec(inquiry, from);
	vigil_init(inquiry, from->count);

	if (spec->subject && (r = find_subjects(inquiry, from, err)) < 0)
		return spec_locate(spec, "subject", r, err);
	if ((r = redactor_new(&spec->redact, &inquiry->redactor, err)) < 0 ||
	    (r = redactor_new(&spec->redact, &inquiry->reader_redactor, err)) < 0)
		return spec_locate(spec, "redact", r, err);
	if (witness && spec->stack & STACK_KERNEL)
		ksyms_load(witness->ksyms);
	*ret = TAKE(inquiry);
	return 0;
}

void inquiry_free(struct inquiry *inquiry)
{
	if (!inquiry)
		return;
	if (!list_empty(&inquiry->watcher.link) && inquiry->context & CONTEXT_CGROUP)
		witness_release_cgroups(inquiry->witness);
	list_remove(&inquiry->watcher.link);
	inquiry_dismiss_errands(inquiry);
	archive_clear(&inquiry->archive);
	redactor_drop(inquiry->redactor);
	redactor_drop(inquiry->reader_redactor);
	predicate_free(inquiry->comm_filter);
	text_clear(&inquiry->survey);
	text_clear(&inquiry->members);
	json_extras_clear(&inquiry->extras);
	free(inquiry->subjects);
	free(inquiry);
}

void inquiry_listen(struct inquiry *inquiry, struct evlist *companion)
{
	if (companion)
		evlist_set_handler(companion, &companion_handler, inquiry);
	if (!list_empty(&inquiry->watcher.link))
		return;
	list_append(&inquiry->witness->watchers, &inquiry->watcher.link);
	if (inquiry->context & CONTEXT_CGROUP)
		witness_need_cgroups(inquiry->witness);
	if (companion && evlist_is_running(companion))
		companion_handler.started(inquiry);
}

/* Either of the two tasks that a sample can tell of. Each part is NULL where it is unknown. */
struct suspect {
	struct task *task;
	struct dossier *dossier;
	const struct cgroup *cgroup;
};

/* These return true if an answer is on its way. */
static inline bool look_into(struct inquiry *inquiry, struct suspect *suspect, unsigned wanted,
			     const struct sample *sample)
{
	struct process *process = suspect->task ? suspect->task->process : NULL;

	if (!wanted || !process || UNLIKELY(process->exec_ns > sample->time_ns))
		return false;
	suspect->dossier = archive_find(&inquiry->archive, process)
				   ?: archive_open(&inquiry->archive, process);
	return suspect->dossier && inquiry_gather(inquiry, suspect->dossier, wanted, sample);
}

static bool look_into_subject(struct inquiry *inquiry, const struct sample *sample, int64_t tid,
			      unsigned shown, struct suspect *cause, struct suspect *subject)
{
	struct witness *witness = inquiry->witness;

	if (tid <= 0 || tid > INT32_MAX)
		return false;
	if (is_local_pid(inquiry, sample->event)) {
		if (look_into(inquiry, cause, FACT_NAMESPACES, sample))
			return true;
		if (!cause->dossier || !(cause->dossier->facts.known & FACT_NAMESPACES) ||
		    cause->dossier->facts.namespaces.pids != witness->namespaces.pids)
			return false;
	} else if (!witness->has_global_pids) {
		return false;
	}
	if (!witness_find(witness, sample, tid, &subject->task))
		return true;

	bool wants_cgroup = inquiry->context & CONTEXT_CGROUP;
	bool is_cause = tid == sample->tid;
	bool pending = look_into(inquiry, subject,
				 shown | (wants_cgroup && !is_cause ? FACT_CGROUP : 0), sample);
	uint64_t id = is_cause           ? sample->cgroup_id
		      : subject->dossier ? subject->dossier->facts.cgroup_id
					 : 0;

	return (wants_cgroup && witness_find_cgroup(witness, id, &subject->cgroup)) || pending;
}

static const char *comm_of(const struct task *task)
{
	return task && task->comm.known ? task->comm.text : NULL;
}

static struct party party_of(const struct suspect *suspect)
{
	const struct cgroup *cgroup = suspect->cgroup;

	return (struct party){ comm_of(suspect->task), cgroup ? cgroup->unit : NULL,
			       cgroup ? cgroup->container : NULL };
}

static void put_context(const struct inquiry *inquiry, const struct suspect *suspect,
			const struct json_out *out)
{
	if (inquiry->shown)
		dossier_put(suspect->dossier, inquiry->shown, out);
	if (inquiry->spec->context & CONTEXT_CGROUP)
		cgroup_put(suspect->cgroup, out);
}

static void put_subject(struct inquiry *inquiry, const struct suspect *subject, int64_t tid)
{
	struct json_out out = { &inquiry->members, &inquiry->extras, ".subject." };

	value_put_number(&out, ",\"subject\":{\"pid\":", tid);
	value_put(&out, ",\"comm\":", "comm", comm_of(subject->task));
	put_context(inquiry, subject, &out);
	text_puts(out.json, "}");
}

static void encode_comm(struct inquiry *inquiry, const struct task *task, struct answer *ret)
{
	size_t length = strlen(task->comm.text);
	bool invalid = false;

	ret->comm_json = inquiry->comm_json;
	ret->comm_json_length =
		put_string(inquiry->comm_json, task->comm.text, length, &invalid) - ret->comm_json;
	if (inquiry->is_plain)
		json_extras_reset(&inquiry->extras);
	if (invalid) {
		json_extras_add_bytes(&inquiry->extras, ".", "comm", task->comm.text, length);
		ret->extras = &inquiry->extras;
	}
}

static inline void answer_comm(struct inquiry *inquiry, const struct task *task, struct answer *ret)
{
	static const char null_json[32] = "null";

	*ret = (struct answer){
		.task.comm = comm_of(task),
		.comm_json = task ? task->json : null_json,
		.comm_json_length = task ? task->json_length : 4,
		.members = "",
	};
	if (task && UNLIKELY(!task->json_length))
		encode_comm(inquiry, task, ret);
}

static int64_t read_subject(const struct inquiry *inquiry, const struct sample *sample)
{
	const struct field *field = inquiry->subjects ? inquiry->subjects[sample->event] : NULL;
	uint64_t tid;

	return field && field_read_integer(field, sample->raw, sample->raw_size, &tid)
		       ? (int64_t)tid
		       : -1;
}

static __attribute__((noinline)) bool answer_in_full(struct inquiry *inquiry,
						     const struct sample *sample, bool with_members,
						     struct task *task, struct answer *ret)
{
	struct suspect cause = { .task = task }, subject = { 0 };
	unsigned shown = with_members ? inquiry->shown : 0;
	unsigned stack = with_members ? inquiry->spec->stack : 0;
	int64_t subject_tid = read_subject(inquiry, sample);

	/* The subject comes first, since it is often about to die. */
	bool pending = look_into_subject(inquiry, sample, subject_tid, shown, &cause, &subject);

	pending |= look_into(inquiry, &cause, shown | (stack & STACK_USER ? FACT_MAPS : 0), sample);
	if (inquiry->context & CONTEXT_CGROUP)
		pending |= witness_find_cgroup(inquiry->witness, sample->cgroup_id, &cause.cgroup);
	if (pending && witness_hold(inquiry->witness, sample))
		return false;

	struct json_out out = { &inquiry->members, &inquiry->extras, "." };

	if (UNLIKELY(json_extras_length(out.extras)))
		json_extras_reset(out.extras);
	answer_comm(inquiry, cause.task, ret);
	ret->task = party_of(&cause);
	ret->subject = party_of(&subject);
	if (!with_members)
		return true;

	text_reset(out.json);
	put_context(inquiry, &cause, &out);
	if (inquiry->subjects && inquiry->subjects[sample->event])
		put_subject(inquiry, &subject, subject_tid);
	if (stack)
		inquiry_put_stack(inquiry, sample, cause.dossier ? cause.dossier->facts.maps : NULL,
				  &out);
	if (out.json->length && !out.json->failed) {
		ret->members = out.json->data;
		ret->members_length = out.json->length;
	}
	if (UNLIKELY(json_extras_length(out.extras)))
		ret->extras = out.extras;
	return true;
}

static __attribute__((noinline)) bool look_up_and_answer(struct inquiry *inquiry,
							 const struct sample *sample,
							 bool with_members, struct answer *ret)
{
	struct task *task;

	if (!witness_find_cause(inquiry->witness, sample, &task))
		return false;
	if (!inquiry->is_plain)
		return answer_in_full(inquiry, sample, with_members, task, ret);
	answer_comm(inquiry, task, ret);
	return true;
}

/* The usual case, a busy task's comm and nothing else, makes no call. */
bool inquiry_answer(struct inquiry *inquiry, const struct sample *sample, bool with_members,
		    struct answer *ret)
{
	const struct task *task = tasks_recall(&inquiry->witness->tasks, sample->tid);

	if (UNLIKELY(!inquiry->is_plain || !witness_vouches_for(inquiry->witness, task, sample) ||
		     !task->json_length))
		return look_up_and_answer(inquiry, sample, with_members, ret);
	answer_comm(inquiry, task, ret);
	return true;
}
