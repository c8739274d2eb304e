/*
 * A transaction carries out one request to the engine. They take turns, and each goes through the
 * same phases:
 *
 *	worker: plan     Read, compile, compare and open. All that is opened stays disabled.
 *	loop:   commit   The last chance to fail, which leaves everything as it was.
 *	worker: switch   Enable the new events and disable the old.
 *	loop:   finish   Once stream time has passed the switch. Then `done` is called.
 *	worker: close    Free what was replaced, or was opened in vain.
 */
#pragma once

#include "engine/engine_state.h"
#include "engine/memory_plan.h"

struct transaction {
	struct engine_request request;
	unsigned host_changes; /* HOST_*, for ENGINE_FOLLOW_HOST */
	struct list link;
	struct engine *engine;
	struct job job;
	struct stream_timer timer;
	uint64_t switched_ns;
	struct settings settings;
	struct memory_plan memory;
	uint64_t max_memory;
	size_t traces_before, budget_before;
	struct list ops;
	struct list unused;   /* subscriptions to close */
	bool sideband_failed; /* The side-band set stays as it is. */
	bool closed_sideband;
	bool cannot_open; /* Even a dummy event cannot be opened. */
	bool wants_retry;
	/* Breakpoints that it replaces must be closed first; and it is the try that follows that.
	 */
	bool needs_slots, is_second_try;
};

void transaction_follow_host(struct engine *engine, unsigned what);
