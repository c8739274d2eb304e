#include "ledger.h"

#include <errno.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#include "holes.h"
#include "scan.h"

struct account {
	struct tpd_ledger view;
	struct holes holes;
	uint64_t last_mono_ns;
	bool replied; /* a reply has set the start, so later replies must not move it */
	UT_hash_handle hh;
	char sub[];
};

struct run {
	struct account *accounts, *last_used;
	uint64_t last_mono_ns;
	struct run *prev, *next;
	UT_hash_handle hh;
	char host[NAME_SIZE];
	char id[];
};

static void run_free(struct ledger *ledger, struct run *run)
{
	struct account *account = run->accounts;

	ledger->entries -= 1 + HASH_COUNT(run->accounts);
	HASH_CLEAR(hh, run->accounts);
	while (account) {
		struct account *next = account->hh.next;

		holes_clear(&account->holes);
		free(account);
		account = next;
	}
	if (ledger->hello_run == run)
		ledger->hello_run = NULL;
	free(run);
}

/* At the limit, drops the least recently used run, but never the current one. */
static int make_room(struct ledger *ledger)
{
	struct run *oldest = ledger->by_use;

	if (ledger->entries < LEDGER_ENTRIES_MAX)
		return 0;
	if (!oldest->next)
		return -E2BIG;
	DL_DELETE(ledger->by_use, oldest);
	HASH_DEL(ledger->runs, oldest);
	run_free(ledger, oldest);
	return 0;
}

static int run_add(struct ledger *ledger, const char *id, struct run **ret)
{
	struct run *run = calloc(1, sizeof(*run) + strlen(id) + 1);

	if (!run)
		return -ENOMEM;
	memcpy(run->id, id, strlen(id));
	HASH_ADD_KEYPTR(hh, ledger->runs, run->id, strlen(id), run);
	if (!run->hh.tbl) {
		free(run);
		return -ENOMEM;
	}
	DL_APPEND(ledger->by_use, run);
	ledger->entries++;
	*ret = run;
	return make_room(ledger);
}

static int run_get(struct ledger *ledger, const char *id, struct run **ret)
{
	struct run *run = id[0] ? NULL : ledger->hello_run;

	if (!run)
		HASH_FIND_STR(ledger->runs, id, run);
	if (!run)
		return run_add(ledger, id, ret);
	if (run->next) {
		DL_DELETE(ledger->by_use, run);
		DL_APPEND(ledger->by_use, run);
	}
	*ret = run;
	return 0;
}

static int account_add(struct ledger *ledger, struct run *run, const char *sub, uint64_t seq)
{
	int r = make_room(ledger);

	if (r < 0)
		return r;

	struct account *account = calloc(1, sizeof(*account) + strlen(sub) + 1);

	if (!account)
		return -ENOMEM;
	memcpy(account->sub, sub, strlen(sub));
	account->view = (struct tpd_ledger){
		.host = run->host,
		.run = run->id,
		.sub = account->sub,
		.first_seq = seq,
		.next_seq = seq,
	};
	HASH_ADD_KEYPTR(hh, run->accounts, account->sub, strlen(sub), account);
	if (!account->hh.tbl) {
		free(account);
		return -ENOMEM;
	}
	ledger->entries++;
	run->last_used = account;
	return 0;
}

/* Leaves the account in run->last_used. A new one starts at seq. */
static int account_select(struct ledger *ledger, struct run *run, const char *sub, uint64_t seq)
{
	if (run->last_used && strcmp(run->last_used->sub, sub) == 0)
		return 0;
	HASH_FIND_STR(run->accounts, sub, run->last_used);
	return run->last_used ? 0 : account_add(ledger, run, sub, seq);
}

/*
 * Takes the start that a hello, reply or reload gives. An account that has records already ignores
 * it, so that records missed between two connections show as a hole.
 */
static void account_set_start(struct account *account, enum tpd_type by, uint64_t seq)
{
	struct tpd_ledger *totals = &account->view;

	if (by == TPD_REPLY && account->replied)
		return;
	account->replied = by != TPD_HELLO;
	if (by == TPD_HELLO)
		account->last_mono_ns = 0;
	if (totals->first_seq == totals->next_seq) {
		totals->first_seq = totals->next_seq = seq;
	} else if (by == TPD_RELOAD && seq > totals->next_seq) {
		/* The subscription was hidden from this reader, so these are not missing. */
		totals->withheld += seq - totals->next_seq;
		totals->next_seq = seq;
	}
}

static int take_start_seqs(struct ledger *ledger, struct run *run, const struct tpd_record *record)
{
	const char *path = record->type == TPD_REPLY ? "result.subscriptions" : "subscriptions";
	struct json_span starts, ignored;

	if (scan_find(record->json, path, &starts) < 0 || *starts.start != '{')
		return 0;

	for (struct scan scan = scan_open(starts.start); scan_next(&scan);) {
		char sub[NAME_SIZE];
		uint64_t seq;

		if (scan_string(scan.name, sub, sizeof(sub)) <= 0 ||
		    scan_find_uint64(scan.value.start, "next_seq", &seq) < 0)
			continue;
		/* A saved reply does not name its request. One that gives a state describes the
		 * daemon. */
		if (scan_find(scan.value.start, "state", &ignored) == 0)
			continue;

		int r = account_select(ledger, run, sub, seq);

		if (r < 0)
			return r;
		account_set_start(run->last_used, record->type, seq);
	}
	return 0;
}

/* Extends the account's range to include [start, end). The added part is a hole. */
static int account_extend(struct account *account, uint64_t start, uint64_t end)
{
	struct tpd_ledger *totals = &account->view;

	if (start < totals->first_seq) {
		if (holes_add(&account->holes, start, totals->first_seq) < 0)
			return -ENOMEM;
		totals->missing += totals->first_seq - start;
		totals->first_seq = start;
	}
	if (end > totals->next_seq) {
		if (holes_add(&account->holes, totals->next_seq, end) < 0)
			return -ENOMEM;
		totals->missing += end - totals->next_seq;
		totals->next_seq = end;
	}
	return 0;
}

static int account_add_record(struct account *account, struct tpd_record *record)
{
	struct tpd_ledger *totals = &account->view;
	uint64_t end = record->seq + record->count, fresh = record->count;

	record->expected_seq = totals->next_seq;
	if (record->seq == totals->next_seq) {
		totals->next_seq = end;
	} else {
		if (account_extend(account, record->seq, end) < 0 ||
		    holes_fill(&account->holes, record->seq, end, &fresh) < 0)
			return -ENOMEM;
		totals->missing -= fresh;
		record->repeated = record->count - fresh;
		totals->repeated += record->repeated;
		if (record->repeated)
			record->check = TPD_REPEAT;
		else if (record->seq > record->expected_seq)
			record->check = TPD_AFTER_HOLE;
		else
			record->check = TPD_FILLS_HOLE;
	}
	*(record->type == TPD_LOST ? &totals->lost : &totals->delivered) += fresh;
	return 0;
}

static void check_time(uint64_t *last_mono_ns, struct tpd_record *record)
{
	struct json_span late;

	if (record->type != TPD_EVENT || record->check != TPD_IN_ORDER || !record->mono_ns)
		return;
	if (record->mono_ns >= *last_mono_ns)
		*last_mono_ns = record->mono_ns;
	else if (scan_find(record->json, "late", &late) < 0 || !SPAN_IS(late, "true"))
		record->check = TPD_OUT_OF_TIME;
}

int ledger_add_record(struct ledger *ledger, struct record *record)
{
	struct tpd_record *view = &record->view;
	struct run *run;
	int r = run_get(ledger, record->run, &run);

	if (r < 0)
		return r;
	if (record->host[0])
		memcpy(run->host, record->host, strlen(record->host) + 1);
	view->host = run->host;
	view->run = run->id;
	view->check = TPD_IN_ORDER;
	view->expected_seq = view->repeated = 0;

	if (view->type == TPD_HELLO) {
		ledger->hello_run = run;
		run->last_mono_ns = 0;
	}
	if (view->type == TPD_HELLO || view->type == TPD_RELOAD ||
	    (view->type == TPD_REPLY && !record->starts_nothing))
		return take_start_seqs(ledger, run, view);
	if (view->count == 0)
		return 0;

	r = account_select(ledger, run, record->sub, view->seq);
	if (r == 0)
		r = account_add_record(run->last_used, view);
	if (r < 0)
		return r;
	/* Resending can reorder forwarded records, so theirs is checked by subscription only. */
	check_time(record->run[0] ? &run->last_used->last_mono_ns : &run->last_mono_ns, view);
	return 0;
}

int ledger_start(struct ledger *ledger, const char *run_id, const char *sub, uint64_t seq)
{
	struct run *run;
	int r = run_get(ledger, run_id, &run);

	return r < 0 ? r : account_select(ledger, run, sub, seq);
}

void ledger_visit(const struct ledger *ledger, const char *run_id, tpd_ledger_fn *visit,
		  void *userdata)
{
	for (const struct run *run = ledger->runs; run; run = run->hh.next) {
		if (run_id && strcmp(run->id, run_id) != 0)
			continue;
		for (const struct account *each = run->accounts; each; each = each->hh.next)
			visit(&each->view, userdata);
	}
}

void ledger_clear(struct ledger *ledger)
{
	HASH_CLEAR(hh, ledger->runs);
	while (ledger->by_use) {
		struct run *run = ledger->by_use;

		ledger->by_use = run->next;
		run_free(ledger, run);
	}
}
