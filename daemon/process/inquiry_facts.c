/* Finds facts that a dossier lacks: in the stack at exec, then in /proc, then at the parent. */
#include "base/clock.h"
#include "process/inquiry_state.h"

/* Longer arguments are redacted by the reader, since the time can grow with the square. */
#define REDACT_ON_LOOP_MAX_BYTES KIB
/* Where the kernel cannot tell of a change of ids. */
#define IDS_MAX_AGE_NS NS_PER_S
#define ANCESTORS_MAX 4

static void make_cmdline(struct inquiry *inquiry, struct dossier *dossier)
{
	const struct blob *raw = dossier->raw_arguments;

	dossier->facts.cmdline =
		cmdline_make(raw->data, raw->size, dossier->has_all_arguments, inquiry->redactor);
	dossier->facts.known |= FACT_CMDLINE;
	blob_drop(&dossier->raw_arguments);
	dossier_changed(dossier);
}

static void settle(struct inquiry *inquiry, struct dossier *dossier)
{
	const struct blob *raw = dossier->raw_arguments;
	const struct facts *facts = &dossier->facts;

	if (dossier->has_stack_ids && facts->known & FACT_NAMESPACES &&
	    facts->namespaces.users == inquiry->witness->namespaces.users) {
		dossier_forget(dossier, FACT_IDS);
		dossier_take(dossier,
			     &(struct facts){ .known = FACT_IDS, .ids = dossier->stack_ids },
			     FACT_IDS);
		dossier->ids_read_ns = dossier->stack_ns;
	}
	if (!raw)
		return;

	bool is_enough =
		dossier->has_all_arguments || (!inquiry->redactor && raw->size > CMDLINE_MAX_BYTES);
	bool is_last_resort = dossier->tried & FACT_CMDLINE && !dossier->reader;

	if (is_enough ? !inquiry->redactor || raw->size <= REDACT_ON_LOOP_MAX_BYTES
		      : is_last_resort)
		make_cmdline(inquiry, dossier);
}

static unsigned missing(const struct inquiry *inquiry, const struct dossier *dossier,
			unsigned wanted, uint64_t time_ns)
{
	if (dossier->has_stack_ids && wanted & FACT_IDS)
		wanted |= FACT_NAMESPACES;
	else if (!inquiry_follows_ids(inquiry))
		wanted &= ~FACT_IDS;
	if (time_ns <= inquiry->blind_until_ns)
		wanted &= ~FACTS_THAT_CHANGE;
	return wanted & ~dossier->facts.known;
}

static bool gather(struct inquiry *inquiry, struct dossier *dossier, unsigned wanted,
		   uint64_t time_ns, unsigned ancestors);

/* A child that was gone before /proc could show it has much in common with its parent. */
static bool borrow(struct inquiry *inquiry, struct dossier *dossier, unsigned wanted,
		   uint64_t time_ns, unsigned ancestors)
{
	struct process *parent = dossier->process->parent;

	if (!ancestors || !dossier->was_gone || !parent ||
	    tasks_find_process(&inquiry->witness->tasks, parent->pid) != parent)
		return false;

	struct dossier *lender = archive_open(&inquiry->archive, parent);
	/* A client forks its command just before the trace begins, and the command only waits. */
	bool is_command =
		inquiry->spec->from_exec && inquiry->spec->pid == (uint64_t)dossier->process->pid;

	if (!lender ||
	    !(wanted &= dossier_in_common(dossier, lender) | (is_command ? FACT_NAMESPACES : 0)))
		return false;
	if (gather(inquiry, lender, wanted, time_ns, ancestors - 1))
		return true;
	if (wanted & FACT_IDS)
		dossier->ids_read_ns = lender->ids_read_ns;
	dossier_take(dossier, &lender->facts, wanted);
	settle(inquiry, dossier);
	return false;
}

static bool gather(struct inquiry *inquiry, struct dossier *dossier, unsigned wanted,
		   uint64_t time_ns, unsigned ancestors)
{
	settle(inquiry, dossier);
	wanted = missing(inquiry, dossier, wanted, time_ns);
	if (!wanted || !witness_reader_keeps_up(inquiry->witness))
		return false;
	if (dossier->reader)
		return true;
	if (time_ns > dossier->retry_ns)
		dossier->tried = 0;
	if (!(wanted & ~dossier->tried))
		return borrow(inquiry, dossier, wanted, time_ns, ancestors);
	inquiry_send(inquiry, dossier, wanted & ~dossier->tried);
	return dossier->reader || gather(inquiry, dossier, wanted, time_ns, ancestors);
}

bool inquiry_gather(struct inquiry *inquiry, struct dossier *dossier, unsigned wanted,
		    const struct sample *sample)
{
	if (UNLIKELY(wanted & dossier->facts.known & FACT_IDS && !inquiry->witness->hears_of_ids &&
		     sample->time_ns > dossier->ids_read_ns + IDS_MAX_AGE_NS))
		dossier_forget(dossier, FACT_IDS);
	if (LIKELY(!(wanted & ~dossier->facts.known)))
		return false;
	if (!dossier->stack_ns && wanted & (FACT_IDS | FACT_CMDLINE))
		companion_advance_stack(inquiry, dossier, sample);
	if (inquiry->early_count)
		inquiry_claim_early(inquiry, dossier);
	return gather(inquiry, dossier, wanted, sample->time_ns, ANCESTORS_MAX);
}
