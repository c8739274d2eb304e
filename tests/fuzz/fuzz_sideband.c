/* The input is a run of side-band records. In any order they must leave the tables sound. */
#include "process/cgroups.h"
#include "process/dossier.h"

/* So few that they are reused all the time. */
#define PID_MASK 7

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void apply(struct tasks *tasks, struct archive *archive, struct cgroups *cgroups,
		  struct sideband *record, uint64_t time_ns)
{
	record->pid &= PID_MASK;
	record->tid &= PID_MASK;
	record->parent_pid &= PID_MASK;
	record->parent_tid &= PID_MASK;
	tasks_apply(tasks, record, time_ns);

	struct dossier *dossier = archive_open(archive, tasks_find_process(tasks, record->pid));

	if (record->kind == SIDEBAND_CGROUP)
		cgroups_add(cgroups, record->cgroup_id, record->name);
	if (record->kind == SIDEBAND_MMAP && dossier) {
		maps_add_record(&dossier->facts.maps, record);
		dossier->facts.known |= FACT_MAPS;
		dossier_changed(dossier);
	}
}

static void check(const struct tasks *tasks)
{
	for (int32_t pid = 0; pid <= PID_MASK; pid++) {
		const struct task *task = tasks_find(tasks, pid);
		struct process *process = task ? task->process : NULL;
		unsigned running = 0;

		if (!process)
			continue;
		LIST_EACH(struct task, thread, &process->threads, sibling)
			running += !thread->exited;
		if (tasks_find_process(tasks, process->pid) != process ||
		    running != process->running_threads)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_event_header header;
	struct cgroups cgroups = { 0 };
	struct archive archive;
	struct tasks tasks;

	tasks_init(&tasks, &dossier_hooks);
	archive_init(&archive);
	for (size_t at = 0; size - at >= sizeof(header); at += header.size) {
		memcpy(&header, data + at, sizeof(header));
		if (header.size < sizeof(header) || header.size > size - at)
			break;

		void *copy = memcpy(malloc(header.size), data + at, header.size);
		struct sideband record;

		if (sideband_parse(copy, &record))
			apply(&tasks, &archive, &cgroups, &record, at + 1);
		free(copy);
		check(&tasks);
	}
	tasks_clear(&tasks);
	cgroups_clear(&cgroups);
	if (archive.bytes || cgroups.bytes || tasks.exited_count)
		abort();
	return 0;
}
