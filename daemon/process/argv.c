#include "process/argv.h"

/* Longer arguments take too long to be redacted on the loop. */
#define REDACT_ON_LOOP_MAX_BYTES KIB

struct argv_form {
	struct argv_form *next;
	struct redaction *redaction;
	struct cmdline cmdline;
	struct argv *pending; /* While the job runs, it holds the arguments here. */
	struct proc_job job;
};

static void remove_form(struct argv_form **place)
{
	struct argv_form *form = *place;

	*place = form->next;
	ref_drop(form->redaction);
	ref_drop(form->cmdline.arguments);
	free(form);
}

static void clear_argv(void *object)
{
	struct argv *argv = object;

	while (argv->forms)
		remove_form(&argv->forms);
	ref_drop(argv->raw);
}

struct argv *argv_new(const char *raw, size_t size, bool is_whole)
{
	struct argv *argv = ref_new(sizeof(*argv), clear_argv);

	if (!argv || !(argv->raw = blob_new(raw, size))) {
		ref_drop(argv);
		return NULL;
	}
	argv->is_whole = is_whole;
	/* This leaves room for one redacted form. */
	argv->ref.bytes += size + MIN(size, CMDLINE_MAX_BYTES);
	return argv;
}

static void clear_redaction(void *object)
{
	redactor_free(((struct redaction *)object)->redactor);
}

int redaction_new(const struct strv *patterns, struct redaction **ret, struct error *err)
{
	if (!(*ret = ref_new(sizeof(**ret), clear_redaction)))
		return error_no_memory(err);
	return redactor_new(patterns, &(*ret)->redactor, err);
}

static struct cmdline make(const struct argv *argv, const struct redactor *redactor)
{
	return cmdline_make(argv->raw->data, argv->raw->size, argv->is_whole, redactor);
}

static void run_job(struct job *job)
{
	struct argv_form *form = CONTAINER_OF(job, struct argv_form, job.job);

	form->cmdline = make(form->pending, form->redaction->redactor);
}

static void on_job_done(struct proc_job *job)
{
	ref_drop(TAKE(CONTAINER_OF(job, struct argv_form, job)->pending));
}

static struct argv_form *find_form(struct argv *argv, const struct redaction *redaction)
{
	struct argv_form **place = &argv->forms;

	while (*place && (*place)->redaction != redaction) {
		if ((*place)->redaction->is_retired && !(*place)->pending)
			remove_form(place);
		else
			place = &(*place)->next;
	}
	return *place;
}

bool argv_get_cmdline(struct argv *argv, struct redaction *redaction, struct proc_queue *queue,
		      struct cmdline *ret)
{
	if (!redaction->redactor && argv->raw->size <= CMDLINE_MAX_BYTES) {
		*ret = (struct cmdline){ argv->raw, !argv->is_whole };
		return false;
	}

	bool is_slow =
		redaction->redactor && argv->is_whole && argv->raw->size > REDACT_ON_LOOP_MAX_BYTES;
	struct argv_form *form = find_form(argv, redaction);

	if (!form && (!is_slow || proc_queue_keeps_up(queue)) && (form = malloc(sizeof(*form)))) {
		*form = (struct argv_form){ argv->forms, ref_share(redaction),
					    .pending = is_slow ? ref_share(argv) : NULL };
		argv->forms = form;
		if (is_slow)
			proc_queue_submit(queue, &form->job, run_job, on_job_done);
		else
			form->cmdline = make(argv, redaction->redactor);
	}
	*ret = form && !form->pending ? form->cmdline : (struct cmdline){ 0 };
	return form && form->pending && proc_queue_keeps_up(queue);
}
