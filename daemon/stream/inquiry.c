/* Answers one subscription's questions about its samples. */
#include <stdlib.h>

#include "stream/witness_state.h"

struct inquiry {
	struct witness *witness;
	struct annex annex;
};

int inquiry_new(struct witness *witness, const struct inquiry_spec *spec, struct inquiry **ret,
		struct error *err)
{
	if (spec->spec->context || spec->also_context || spec->spec->stack || spec->spec->subject) {
		error_set(err, ENOTSUP, "`context`, `subject` and `stack` are not supported");
		return spec_locate(spec->spec, NULL, ENOTSUP, err);
	}
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return error_no_memory(err);
	(*ret)->witness = witness;
	return 0;
}

void inquiry_free(struct inquiry *inquiry)
{
	if (inquiry)
		annex_clear(&inquiry->annex);
	free(inquiry);
}

int inquiry_open_companion(const struct inquiry *inquiry, const struct feed_spec *main,
			   struct tracefs *tracefs, struct worker *worker, struct feed **ret,
			   struct error *err)
{
	*ret = NULL;
	return 0;
}

void inquiry_listen(struct inquiry *inquiry, struct feed *companion)
{
}

bool inquiry_answer(struct inquiry *inquiry, const struct sample *sample, bool with_members,
		    struct answer *ret)
{
	static const char null_json[32] = "null";
	struct task *task;

	if (!witness_find_cause(inquiry->witness, sample, &task))
		return false;
	*ret = (struct answer){ .comm_json = null_json, .comm_json_length = 4, .members = "" };
	if (!task || !task->comm.known)
		return true;
	ret->task.comm = task->comm.text;
	ret->comm_json = task->json;
	ret->comm_json_length = task->json_length;
	if (!task->json_length) {
		char *json = inquiry->witness->comm_json;
		size_t length = strlen(task->comm.text);
		bool invalid = false;

		ret->comm_json = json;
		ret->comm_json_length = put_string(json, task->comm.text, length, &invalid) - json;
		if (invalid) {
			annex_reset(&inquiry->annex);
			annex_add_bytes(&inquiry->annex, ".", "comm", task->comm.text, length);
			ret->annex = &inquiry->annex;
		}
	}
	return true;
}
