#include "encode/context_encoder.h"

#include "base/put.h"

/* Where values go. The path of one in "bytes" and "truncated" is prefix followed by its name. */
struct json_out {
	struct text *json;
	struct json_extras *extras;
	const char *prefix;
};

/* Appends before, and then string or null. One that is not UTF-8 also goes into the extras. */
static void put_text(const struct json_out *to, const char *before, const char *name,
		     const char *string)
{
	size_t length = string ? strlen(string) : 0;
	char *out = text_reserve(to->json, strlen(before) + PUT_STRING_MAX(length + 1));
	bool invalid = false;

	if (!out)
		return;
	out = stpcpy(out, before);
	text_commit(to->json,
		    string ? put_string(out, string, length, &invalid) : PUT_LITERAL(out, "null"));
	if (invalid)
		json_extras_add_bytes(to->extras, to->prefix, name, string, length);
}

/* The same for a number, which is null if it is negative. */
static void put_number(const struct json_out *to, const char *before, int64_t number)
{
	char *out = text_reserve(to->json, strlen(before) + PUT_NUMBER_MAX);

	if (!out)
		return;
	out = stpcpy(out, before);
	text_commit(to->json, number < 0 ? PUT_LITERAL(out, "null") : put_unsigned(out, number));
}

static void put_cmdline(const struct json_out *to, const struct cmdline *cmdline)
{
	const struct blob *arguments = cmdline->arguments;
	char name[sizeof("process.cmdline.") + PUT_NUMBER_MAX];
	char *number = PUT_LITERAL(name, "process.cmdline.");

	if (cmdline->is_cut)
		json_extras_add_truncated(to->extras, to->prefix, "process.cmdline");
	text_puts(to->json, arguments ? "\"cmdline\":[" : "\"cmdline\":null");
	if (!arguments)
		return;
	for (size_t at = 0, i = 0; at < arguments->size; at += strlen(arguments->data + at) + 1) {
		*put_unsigned(number, i++) = '\0';
		put_text(to, at ? "," : "", name, arguments->data + at);
	}
	text_puts(to->json, "]");
}

static void put_ancestors(const struct json_out *to, const struct ancestors *ancestors)
{
	char name[sizeof("process.ancestors..comm") + PUT_NUMBER_MAX];

	text_puts(to->json, ancestors ? "\"ancestors\":[" : "\"ancestors\":null");
	if (!ancestors)
		return;
	for (size_t i = 0; i < ancestors->count; i++) {
		const struct ancestor *item = &ancestors->items[i];
		char *member = put_unsigned(PUT_LITERAL(name, "process.ancestors."), i);

		put_number(to, i ? ",{\"pid\":" : "{\"pid\":", item->pid);
		memcpy(member, ".comm", sizeof(".comm"));
		put_text(to, ",\"comm\":", name, blob_data(item->comm));
		memcpy(member, ".exe", sizeof(".exe"));
		put_text(to, ",\"exe\":", name, blob_data(item->exe));
		text_puts(to->json, "}");
	}
	text_puts(to->json, "]");
	if (ancestors->is_cut)
		json_extras_add_truncated(to->extras, to->prefix, "process.ancestors");
}

static void put_end(const struct json_out *to, const struct process_end *end)
{
	const struct exit_status *status = &end->status;

	if (status->has_code) {
		put_number(to, ",\"exit\":{\"code\":", status->code);
		text_puts(to->json, "}");
	} else if (status->signal) {
		put_text(to, ",\"exit\":{\"signal\":", "process.exit.signal",
			 exit_signal_name(status->signal));
		text_puts(to->json, !status->has_core     ? ",\"core\":null}"
				    : status->dumped_core ? ",\"core\":true}"
							  : ",\"core\":false}");
	} else {
		text_puts(to->json, ",\"exit\":null");
	}
	put_number(to, ",\"runtime_ns\":", end->runtime_ns);
	if (end->is_oom_kill)
		text_puts(to->json, ",\"oom_killed\":true");
	if (end->is_orphan)
		text_puts(to->json, ",\"orphaned\":true");
}

static void put_process(const struct json_out *to, const struct task_context *task, unsigned shown)
{
	char id[PROCESS_ID_TEXT_MAX];

	text_puts(to->json, ",\"process\":{");
	if (shown & CONTEXT_PROCESS) {
		put_number(to, "\"ppid\":", task->ppid);
		put_text(to, ",\"parent_comm\":", "process.parent_comm",
			 blob_data(task->parent_comm));
		put_number(to, ",\"uid\":", task->has_ids ? (int64_t)task->ids.uid : -1);
		put_number(to, ",\"gid\":", task->has_ids ? (int64_t)task->ids.gid : -1);
		put_number(to, ",\"euid\":", task->has_ids ? (int64_t)task->ids.euid : -1);
		put_text(to, ",\"exe\":", "process.exe", blob_data(task->exe));
		put_text(to, ",\"user\":", "process.user", blob_data(task->user));
		put_text(to, ",\"id\":", "process.id", process_id_format(&task->id, id));
		put_text(to, ",\"parent_id\":", "process.parent_id",
			 process_id_format(&task->parent_id, id));
		if (task->end.has_ended)
			put_end(to, &task->end);
	}
	if (shown & CONTEXT_CMDLINE) {
		text_separate(to->json);
		put_cmdline(to, &task->cmdline);
	}
	if (shown & CONTEXT_LOGIN) {
		text_separate(to->json);
		put_number(to, "\"login_uid\":", task->has_login ? (int64_t)task->login.uid : -1);
		put_text(to, ",\"login_user\":", "process.login_user", blob_data(task->login_user));
		put_number(to,
			   ",\"session\":", task->has_login ? (int64_t)task->login.session : -1);
	}
	if (shown & CONTEXT_CWD) {
		text_separate(to->json);
		put_text(to, "\"cwd\":", "process.cwd", blob_data(task->cwd));
	}
	if (shown & CONTEXT_ANCESTORS) {
		text_separate(to->json);
		put_ancestors(to, task->ancestors);
	}
	text_puts(to->json, "}");
}

static void put_cgroup(const struct json_out *to, const struct cgroup *cgroup)
{
	const struct container_names *names = cgroup_container_names(cgroup);

	put_text(to, ",\"cgroup\":{\"path\":", "cgroup.path", cgroup->path);
	put_text(to, ",\"unit\":", "cgroup.unit", cgroup->unit);
	put_text(to, ",\"container\":", "cgroup.container", cgroup->container);
	put_text(to, ",\"pod\":", "cgroup.pod", cgroup->pod);
	put_text(to, ",\"container_name\":", "cgroup.container_name", names->container_name);
	put_text(to, ",\"image\":", "cgroup.image", names->image);
	put_text(to, ",\"pod_name\":", "cgroup.pod_name", names->pod_name);
	put_text(to, ",\"namespace\":", "cgroup.namespace", names->namespace);
	text_puts(to->json, "}");
}

static void put_task(struct context_encoder *encoder, const struct json_out *to,
		     const struct task_context *task, int64_t tid)
{
	static const struct cgroup unknown;
	struct cached_task *cached = &encoder->cache[(uint64_t)tid % CONTEXT_CACHE_SIZE];
	size_t start = to->json->length, extras_before = json_extras_length(to->extras);
	unsigned shown = encoder->spec->context;

	if (LIKELY(cached->json.length && task_context_equal(&cached->task, task))) {
		text_append(to->json, cached->json.data, cached->json.length);
		return;
	}
	if (shown & ~CONTEXT_CGROUP)
		put_process(to, task, shown);
	if (shown & CONTEXT_CGROUP)
		put_cgroup(to, task->cgroup ?: &unknown);

	/* Many a task has only one event. */
	if (cached->tid != tid) {
		cached->tid = tid;
		return;
	}
	/* An entry in the extras has a path, which differs between a task and a subject. */
	if (!shown || to->json->failed || json_extras_length(to->extras) != extras_before)
		return;
	task_context_apply(task, ref_keep);
	task_context_apply(&cached->task, ref_drop);
	cached->task = *task;
	text_reset(&cached->json);
	text_append(&cached->json, to->json->data + start, to->json->length - start);
}

static void put_kernel_frames(struct text *json, const struct stack *stack,
			      const struct ksyms *ksyms)
{
	char *out = text_reserve(json, 16 + stack->kernel_count * (KSYMS_TEXT_MAX + 3));

	if (!out)
		return;
	out = PUT_LITERAL(out, "\"kernel\":[");
	for (size_t i = 0; i < stack->kernel_count; i++) {
		char *name = i ? PUT_LITERAL(out, ",\"") : PUT_LITERAL(out, "\"");

		out = ksyms_put_at(ksyms, stack->frames[i].address, stack->code_ns, name);
		if (out == name)
			out = put_hex(PUT_LITERAL(out, "0x"), stack->frames[i].address);
		*out++ = '"';
	}
	text_commit(json, PUT_LITERAL(out, "]"));
}

static char *put_file_id(char *out, const struct file_id *file)
{
	if (!file->inode)
		return out;
	out = put_unsigned(PUT_LITERAL(out, ",\"dev\":\""), file->major);
	out = put_unsigned(PUT_LITERAL(out, ":"), file->minor);
	out = put_unsigned(PUT_LITERAL(out, "\",\"inode\":"), file->inode);
	return file->generation
		       ? put_unsigned(PUT_LITERAL(out, ",\"generation\":"), file->generation)
		       : out;
}

static void put_user_frame(const struct json_out *to, const struct dso *dso, uint64_t address,
			   size_t index)
{
	char name[sizeof("stack.user..file") + PUT_NUMBER_MAX];

	strcpy(put_unsigned(PUT_LITERAL(name, "stack.user."), index), ".file");
	put_text(to, index ? ",{\"file\":" : "{\"file\":", name,
		 dso && !dso->may_be_chrooted ? dso->path : NULL);

	char *out = text_reserve(to->json, 96 + 5 * PUT_NUMBER_MAX + 2 * BUILD_ID_MAX);

	if (!out)
		return;
	if (!dso) {
		out = PUT_LITERAL(out, ",\"offset\":null,\"build_id\":null,\"address\":\"0x");
		text_commit(to->json, PUT_LITERAL(put_hex(out, address), "\"}"));
		return;
	}
	out = put_unsigned(PUT_LITERAL(out, ",\"offset\":"), address);
	if (dso->build_id_size)
		out = PUT_LITERAL(put_hex_bytes(PUT_LITERAL(out, ",\"build_id\":\""), dso->build_id,
						dso->build_id_size),
				  "\"}");
	else
		out = PUT_LITERAL(put_file_id(PUT_LITERAL(out, ",\"build_id\":null"), &dso->file),
				  "}");
	text_commit(to->json, out);
}

void context_encoder_put_stack(const struct stack *stack, unsigned parts, const struct ksyms *ksyms,
			       struct text *json, struct json_extras *extras)
{
	const struct json_out *to = &(struct json_out){ json, extras, "." };

	text_puts(to->json, "{");
	if (parts & STACK_KERNEL)
		put_kernel_frames(to->json, stack, ksyms);
	if (parts & STACK_USER) {
		text_separate(to->json);
		text_puts(to->json, "\"user\":[");
		for (size_t i = stack->kernel_count; i < stack->count; i++)
			put_user_frame(to, stack->dsos[i], stack->frames[i].address,
				       i - stack->kernel_count);
		text_puts(to->json, "]");
	}
	text_puts(to->json, "}");
	if (stack->kernel_is_truncated)
		json_extras_add_truncated(to->extras, to->prefix, "stack.kernel");
	if (stack->user_is_truncated)
		json_extras_add_truncated(to->extras, to->prefix, "stack.user");
}

void context_encoder_put(struct context_encoder *encoder, const struct context *context,
			 int32_t tid)
{
	struct json_out task = { &encoder->json, &encoder->extras, "." };
	struct json_out subject = { &encoder->json, &encoder->extras, ".subject." };

	text_reset(&encoder->json);
	if (UNLIKELY(json_extras_length(&encoder->extras)))
		json_extras_reset(&encoder->extras);
	put_task(encoder, &task, &context->task, tid);
	if (context->has_subject) {
		put_number(&subject, ",\"subject\":{\"pid\":", context->subject_pid);
		put_text(&subject, ",\"comm\":", "comm", blob_data(context->subject.comm));
		put_task(encoder, &subject, &context->subject, context->subject_pid);
		text_puts(&encoder->json, "}");
	}
	if (context->stack) {
		text_puts(&encoder->json, ",\"stack\":");
		context_encoder_put_stack(context->stack, encoder->spec->stack, encoder->ksyms,
					  &encoder->json, &encoder->extras);
	}
	if (encoder->json.failed)
		text_clear(&encoder->json);
}

void context_encoder_clear(struct context_encoder *encoder)
{
	for (size_t i = 0; i < CONTEXT_CACHE_SIZE; i++) {
		task_context_apply(&encoder->cache[i].task, ref_drop);
		text_clear(&encoder->cache[i].json);
	}
	text_clear(&encoder->json);
	json_extras_clear(&encoder->extras);
}
