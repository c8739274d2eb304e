#include "process/dossier.h"

#include "base/put.h"

static void weigh(struct dossier *dossier)
{
	dossier->archive->bytes -= dossier->bytes;
	dossier->bytes = sizeof(*dossier) + facts_bytes(&dossier->facts) +
			 blob_size(dossier->raw_arguments) + dossier->json.capacity;
	dossier->archive->bytes += dossier->bytes;
}

void dossier_changed(struct dossier *dossier)
{
	text_clear(&dossier->json);
	weigh(dossier);
}

void dossier_take(struct dossier *dossier, const struct facts *from, unsigned chosen)
{
	if (!(chosen & from->known & ~dossier->facts.known))
		return;
	facts_take(&dossier->facts, from, chosen);
	if (dossier->facts.known & FACT_CMDLINE)
		blob_drop(&dossier->raw_arguments);
	dossier_changed(dossier);
}

void dossier_forget(struct dossier *dossier, unsigned chosen)
{
	facts_forget(&dossier->facts, chosen);
	dossier->tried &= ~chosen;
	if (chosen & FACT_IDS)
		dossier->has_stack_ids = false;
	if (chosen & FACT_CMDLINE)
		blob_drop(&dossier->raw_arguments);
	dossier_changed(dossier);
}

static void dismiss_reader(struct dossier *dossier)
{
	if (dossier->reader)
		*dossier->reader = NULL;
	dossier->reader = NULL;
}

static void free_dossier(struct dossier *dossier)
{
	dismiss_reader(dossier);
	dossier_forget(dossier, FACTS_ALL);
	dossier->archive->bytes -= dossier->bytes;
	list_remove(&dossier->of_process);
	list_remove(&dossier->of_archive);
	free(dossier);
}

void archive_init(struct archive *archive)
{
	*archive = (struct archive){ 0 };
	list_init(&archive->dossiers);
}

static void shrink(struct archive *archive, size_t max_bytes)
{
	while (archive->bytes > max_bytes)
		free_dossier(CONTAINER_OF(archive->dossiers.next, struct dossier, of_archive));
}

void archive_clear(struct archive *archive)
{
	shrink(archive, 0);
}

void archive_trim(struct archive *archive, uint64_t now_ns)
{
	if (archive->bytes <= ARCHIVE_MAX_BYTES)
		return;
	shrink(archive, ARCHIVE_MAX_BYTES);
	archive->whole_since_ns = MAX(archive->whole_since_ns, now_ns);
}

struct dossier *archive_open(struct archive *archive, struct process *process)
{
	struct dossier *dossier = process ? archive_find(archive, process) : NULL;

	if (dossier || !process || !(dossier = malloc(sizeof(*dossier))))
		return dossier;
	*dossier = (struct dossier){ .archive = archive, .process = process };
	list_append(&process->notes, &dossier->of_process);
	list_append(&archive->dossiers, &dossier->of_archive);
	weigh(dossier);
	return dossier;
}

/* A dossier has the first thread's ids, and another thread can change its own alone. */
static bool inherits_ids(const struct process *child, const struct dossier *parent)
{
	return !child->is_from_other_thread || parent->ids_changed_ns <= parent->process->exec_ns;
}

/* A clone can put the child into other namespaces and another cgroup. */
static void on_fork(const struct process *parent, struct process *child)
{
	LIST_EACH(struct dossier, from, &parent->notes, of_process) {
		struct dossier *dossier = from->archive->bytes < ARCHIVE_MAX_BYTES
						  ? archive_open(from->archive, child)
						  : NULL;

		if (!dossier)
			continue;
		facts_take(&dossier->facts, &from->facts,
			   FACTS_OF_PROGRAM | (inherits_ids(child, from) ? FACT_IDS : 0));
		dossier->ids_read_ns = from->ids_read_ns;
		dossier->raw_arguments = blob_share(from->raw_arguments);
		dossier->has_all_arguments = from->has_all_arguments;
		weigh(dossier);
	}
}

/* awaits_exe is left alone: the record that sets it may come just before this one. */
static void on_exec(struct process *process)
{
	LIST_EACH(struct dossier, dossier, &process->notes, of_process) {
		dismiss_reader(dossier);
		dossier_forget(dossier, FACTS_OF_PROGRAM | FACT_IDS);
		dossier->stack_ns = 0;
	}
}

static void on_drop(struct process *process)
{
	LIST_EACH(struct dossier, dossier, &process->notes, of_process)
		free_dossier(dossier);
}

const struct tasks_hooks dossier_hooks = { on_fork, on_exec, on_drop };

void dossier_note_stack(struct dossier *dossier, const struct exec_stack *stack,
			bool with_arguments, uint64_t time_ns)
{
	dossier->stack_ns = time_ns;
	dossier->has_stack_ids = stack->has_ids;
	dossier->stack_ids = stack->ids;
	dossier->tried = 0; /* in the middle of an exec, /proc has little to show */
	if (with_arguments && stack->arguments) {
		dossier_forget(dossier, FACT_CMDLINE);
		dossier->raw_arguments = blob_new(stack->arguments, stack->arguments_size);
		dossier->has_all_arguments = stack->is_whole;
		weigh(dossier);
	}
}

unsigned dossier_in_common(const struct dossier *dossier, const struct dossier *parent)
{
	uint64_t born_ns = dossier->process->born_ns;

	if (dossier->process->exec_ns || parent->process->exec_ns >= born_ns)
		return 0;
	if (born_ns <= dossier->archive->whole_since_ns)
		return FACT_EXE | FACT_CMDLINE;
	if (dossier->ids_changed_ns || parent->ids_changed_ns >= born_ns ||
	    !inherits_ids(dossier->process, parent))
		return FACTS_OF_PROGRAM;
	return FACTS_OF_PROGRAM | FACT_IDS;
}

static void put_cmdline(const struct cmdline *cmdline, const struct json_out *out)
{
	const struct blob *arguments = cmdline->arguments;
	char name[sizeof("process.cmdline.") + PUT_NUMBER_MAX];
	char *number = PUT_LITERAL(name, "process.cmdline.");

	if (cmdline->is_cut)
		json_extras_add_truncated(out->extras, out->prefix, "process.cmdline");
	text_puts(out->json, arguments ? "\"cmdline\":[" : "\"cmdline\":null");
	if (!arguments)
		return;
	for (size_t at = 0, i = 0; at < arguments->size; at += strlen(arguments->data + at) + 1) {
		*put_unsigned(number, i++) = '\0';
		value_put(out, at ? "," : "", name, arguments->data + at);
	}
	text_puts(out->json, "]");
}

static const struct comm *parent_comm(const struct process *process)
{
	static const struct comm unknown;

	return process->parent ? &process->parent->comm : &unknown;
}

static void encode(const struct process *process, const struct facts *facts, unsigned chosen,
		   const struct json_out *out)
{
	const struct comm *comm = parent_comm(process);
	bool has_ids = facts->known & FACT_IDS;

	text_puts(out->json, ",\"process\":{");
	if (chosen & FACT_EXE) {
		value_put_number(out, "\"ppid\":", process->parent_pid);
		value_put(out, ",\"parent_comm\":", "process.parent_comm",
			  comm->known ? comm->text : NULL);
		value_put_number(out, ",\"uid\":", has_ids ? (int64_t)facts->ids.uid : -1);
		value_put_number(out, ",\"gid\":", has_ids ? (int64_t)facts->ids.gid : -1);
		value_put_number(out, ",\"euid\":", has_ids ? (int64_t)facts->ids.euid : -1);
		value_put(out, ",\"exe\":", "process.exe", facts->exe ? facts->exe->data : NULL);
	}
	if (chosen & FACT_CMDLINE) {
		text_puts(out->json, chosen & FACT_EXE ? "," : "");
		put_cmdline(&facts->cmdline, out);
	}
	text_puts(out->json, "}");
}

void dossier_put(struct dossier *dossier, unsigned chosen, const struct json_out *out)
{
	if (!dossier) {
		encode(&(struct process){ .parent_pid = -1 }, &(struct facts){ 0 }, chosen, out);
		return;
	}

	const struct comm *comm = parent_comm(dossier->process);
	struct text *json = out->json;

	if (LIKELY(dossier->json.length &&
		   memcmp(comm, &dossier->json_parent_comm, sizeof(*comm)) == 0)) {
		text_append(json, dossier->json.data, dossier->json.length);
		return;
	}

	size_t start = json->length, annexed = json_extras_length(out->extras);

	encode(dossier->process, &dossier->facts, chosen, out);
	text_reset(&dossier->json);
	/* An entry in the extras has a path, which differs between a task and a subject. */
	if (!json->failed && json_extras_length(out->extras) == annexed &&
	    dossier->process->parent_pid >= 0)
		text_append(&dossier->json, json->data + start, json->length - start);
	dossier->json_parent_comm = *comm;
	weigh(dossier);
}
