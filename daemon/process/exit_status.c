#include "process/exit_status.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "format/constants.h"

/* A process that calls exit so long after a signal was sent to it has outlived that signal. */
#define SIGNAL_ACTS_WITHIN_NS NS_PER_S

static void note(struct exit_clue *clue, uint8_t value)
{
	*clue = (struct exit_clue){ value, true,
				    clue->is_ambiguous || (clue->is_set && clue->value != value) };
}

static bool is_certain(struct exit_clue clue)
{
	return clue.is_set && !clue.is_ambiguous;
}

static bool may_dump_core(int signal)
{
	return signal == SIGQUIT || signal == SIGILL || signal == SIGTRAP || signal == SIGABRT ||
	       signal == SIGBUS || signal == SIGFPE || signal == SIGSEGV || signal == SIGXCPU ||
	       signal == SIGXFSZ || signal == SIGSYS;
}

void exit_clues_note_call(struct exit_clues *clues, bool is_group, int64_t code, uint64_t time_ns)
{
	note(is_group ? &clues->group_code : &clues->thread_code, (uint8_t)code);
	if (is_group)
		clues->group_code_ns = time_ns;
}

void exit_clues_note_sent(struct exit_clues *clues, int signal, bool may_be_too_late,
			  uint64_t time_ns)
{
	if (!may_be_too_late)
		clues->sent = (struct exit_clue){ 0 };
	note(&clues->sent, signal);
	clues->sent_ns = time_ns;
	/* The first process of a pid namespace takes such a signal, and lives on. */
	if (clues->taken.is_set && !may_dump_core(clues->taken.value))
		note(&clues->taken, signal);
}

void exit_clues_note_taken(struct exit_clues *clues, int signal, bool has_default_action)
{
	if (signal == SIGKILL) {
		clues->took_sigkill = true;
		return;
	}
	if (is_certain(clues->sent) && clues->sent.value == signal)
		clues->sent = (struct exit_clue){ 0 };
	if (has_default_action)
		note(&clues->taken, signal);
}

static struct exit_status of_code(struct exit_clue code)
{
	return (struct exit_status){ .has_code = is_certain(code),
				     .code = is_certain(code) ? code.value : 0 };
}

static struct exit_status of_signal(struct exit_clue signal, int notice)
{
	return is_certain(signal)
		       ? (struct exit_status){ .has_core = notice || !may_dump_core(signal.value),
					       .dumped_core = notice == CLD_DUMPED,
					       .signal = signal.value }
		       : (struct exit_status){ 0 };
}

static struct exit_status of_wait_status(int status)
{
	if (WIFEXITED(status))
		return (struct exit_status){ .has_code = true, .code = WEXITSTATUS(status) };
	return (struct exit_status){ .has_core = true,
				     .dumped_core = WCOREDUMP(status),
				     .signal = WTERMSIG(status) };
}

bool exit_clues_conclude(const struct exit_clues *clues, struct exit_status *ret)
{
	struct exit_clue signal = clues->taken.is_set ? clues->taken : clues->sent;
	bool was_signalled = clues->taken.is_set || clues->took_sigkill;
	struct exit_clue code =
		clues->group_code.is_set || was_signalled ? clues->group_code : clues->thread_code;

	*ret = (struct exit_status){ 0 };
	if (clues->last_tid) {
		*ret = of_wait_status(clues->wait_status);
	} else if (clues->notice == CLD_EXITED) {
		*ret = of_code(code);
	} else if (clues->notice) {
		if (was_signalled || clues->group_code.is_set)
			*ret = of_signal(signal, clues->notice);
	} else if (clues->group_code.is_set) {
		/* A signal may have come first. Only the notice tells which has won. */
		if (clues->taken.is_set ||
		    (clues->sent.is_set &&
		     clues->sent_ns + SIGNAL_ACTS_WITHIN_NS > clues->group_code_ns))
			return false;
		*ret = of_code(code);
	} else if (was_signalled) {
		*ret = of_signal(signal, 0);
		return !ret->signal || ret->has_core;
	} else {
		/* An earlier thread's code is not the process's if the last one died otherwise. */
		return !code.is_set;
	}
	return true;
}

const char *exit_signal_name(unsigned signal)
{
	const struct label *label = value_names_find(&constants_signal, signal);
	static char name[sizeof("SIG4294967295")];

	if (label)
		return label->name;
	snprintf(name, sizeof(name), "SIG%u", signal);
	return name;
}
