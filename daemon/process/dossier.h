/*
 * What one subscription knows about each process. A dossier hangs on its process in the table of
 * tasks, whose hooks copy it at a fork, empty it at an exec and free it with the process. Does no
 * I/O and reads no clock.
 */
#pragma once

#include "encode/json_out.h"
#include "process/exec_stack.h"
#include "process/facts.h"
#include "process/tasks.h"

/* Past this the oldest dossiers go, and /proc is asked again. A usual one takes 700 bytes. */
#define ARCHIVE_MAX_BYTES (64 * MIB)

/* The dossiers of one subscription. */
struct archive {
	struct list dossiers; /* oldest first */
	size_t bytes;
	uint64_t whole_since_ns; /* an earlier change of ids may have left no trace */
};

struct dossier {
	struct archive *archive;
	struct list of_process, of_archive;
	struct process *process;
	size_t bytes;

	struct facts facts;
	uint64_t ids_changed_ns;
	bool awaits_exe; /* its exec was seen, and the first file that it maps is the program */

	/* From the stack at exec, and not yet fit to be facts. */
	uint64_t stack_ns; /* when it was copied, or 0 */
	bool has_stack_ids, has_all_arguments;
	struct ids stack_ids;
	struct blob *raw_arguments;

	/* For the archive's user. */
	unsigned tried; /* FACT_* that /proc was asked for */
	bool was_gone;  /* /proc no longer showed it as it is here */
	uint64_t retry_ns, ids_read_ns;
	struct dossier *
		*reader; /* a pointer to this, cleared when an answer would be out of date */

	struct text json; /* empty if it has to be written afresh */
	struct comm json_parent_comm;
};

extern const struct tasks_hooks dossier_hooks;

void archive_init(struct archive *archive);

/* Frees all dossiers. */
void archive_clear(struct archive *archive);

/* Frees the oldest, down to the limit. */
void archive_trim(struct archive *archive, uint64_t now_ns);

static inline struct dossier *archive_find(const struct archive *archive,
					   const struct process *process)
{
	for (struct list *at = process->notes.next; at != &process->notes; at = at->next)
		if (CONTAINER_OF(at, struct dossier, of_process)->archive == archive)
			return CONTAINER_OF(at, struct dossier, of_process);
	return NULL;
}

/* Finds it or starts an empty one. Returns NULL if process is, or when out of memory. */
struct dossier *archive_open(struct archive *archive, struct process *process);

/* Call it after changing the facts directly. */
void dossier_changed(struct dossier *dossier);

void dossier_take(struct dossier *dossier, const struct facts *from, unsigned chosen);
void dossier_forget(struct dossier *dossier, unsigned chosen);

/* Keeps the ids, and with_arguments the arguments. */
void dossier_note_stack(struct dossier *dossier, const struct exec_stack *stack,
			bool with_arguments, uint64_t time_ns);

/* The facts that a process must still share with its parent, whose dossier this is given. */
unsigned dossier_in_common(const struct dossier *dossier, const struct dossier *parent);

/* Writes ,"process":{...} with the chosen facts. For NULL its members are null. */
void dossier_put(struct dossier *dossier, unsigned chosen, const struct json_out *out);
