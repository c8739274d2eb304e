#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"
#include "process/exit_status.h"

/*
 * Each word is a letter and a number: exit_(g)roup, (e)xit, (s)ent, sent on an (o)lder kernel,
 * taken with the (d)efault action or a (h)andler, the (n)otice, a (w)ait status, a (p)ause in
 * seconds.
 */
static struct exit_clues gather(const char *script)
{
	struct exit_clues clues = { 0 };
	uint64_t now_ns = 1;

	for (char *end; *script; script = end + (*end == ' ')) {
		int number = (int)strtol(script + 1, &end, 0);

		if (*script == 'g' || *script == 'e')
			exit_clues_note_call(&clues, *script == 'g', number, now_ns);
		else if (*script == 's' || *script == 'o')
			exit_clues_note_sent(&clues, number, *script == 'o', now_ns);
		else if (*script == 'd' || *script == 'h')
			exit_clues_note_taken(&clues, number, *script == 'd');
		else if (*script == 'n')
			clues.notice = number;
		else if (*script == 'w')
			clues = (struct exit_clues){ 1, .wait_status = number };
		else
			now_ns += number * NS_PER_S;
	}
	return clues;
}

static void test_a_status_is_right_or_unknown(void **state)
{
	static const char *const cases[][2] = {
		{ "", "unknown" },
		{ "w0x300", "code 3" },
		{ "w0x8b", "SIGSEGV core" },
		{ "g259", "code 3" },
		{ "e0 g3 d9", "code 3" },
		{ "g1 g2", "unknown" },
		{ "e4", "unknown, waits" },
		{ "e4 n1", "code 4" },
		{ "e0 n2", "unknown" },
		{ "s15 d9", "SIGTERM" },
		{ "s40 d9", "SIG40" },
		{ "d9", "unknown" },
		{ "s15 h15 g0", "code 0" },
		{ "s15 h15 o9 d9", "SIGKILL" },
		{ "s15 s9 d9", "SIGKILL" },
		{ "o15 o9 d9", "unknown" },
		{ "s15 s10 h10 d15", "SIGTERM" },
		{ "s11 d11 d9", "SIGSEGV perhaps core, waits" },
		{ "s11 d11 n3", "SIGSEGV core" },
		{ "s6 d6 s9 n2", "SIGABRT" },
		{ "s15 g0", "unknown, waits" },
		{ "s15 g0 n1", "code 0" },
		{ "g0 s15 n2", "SIGTERM" },
		{ "s15 p2 g0", "code 0" },
		{ "d15 s9 d9", "unknown" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct exit_clues clues = gather(cases[i][0]);
		struct exit_status status;
		const char *waits = exit_clues_conclude(&clues, &status) ? "" : ", waits";
		char text[64];

		if (status.has_code)
			snprintf(text, sizeof(text), "code %d%s", status.code, waits);
		else
			snprintf(text, sizeof(text), "%s%s%s",
				 status.signal ? exit_signal_name(status.signal) : "unknown",
				 status.signal && !status.has_core ? " perhaps core"
				 : status.dumped_core              ? " core"
								   : "",
				 waits);
		assert_string_equal(text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_a_status_is_right_or_unknown) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
