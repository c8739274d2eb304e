/* Rates come from `status`. Groups come from following the summaries, which costs little. */

#include "ctl/view/top.h"
#include "ctl/base/args.h"
#include "ctl/base/output.h"
#include "ctl/base/screen.h"
#include "ctl/base/wait.h"
#include "ctl/net/request.h"

#define FIRST_DELAY_NS (250 * NS_PER_MS)
#define RETRY_NS (250 * NS_PER_MS)

struct top {
	const struct ctl *ctl;
	bool fills_screen;
	struct top_view view;
	struct tpd_connection *requests, *summaries;
	json_object *followed; /* the names that `summaries` was opened for */
};

static void disconnect(struct top *top)
{
	tpd_connection_close(top->requests);
	tpd_connection_close(top->summaries);
	json_object_put(top->followed);
	json_object_put(top->view.status);
	json_object_put(top->view.previous);
	json_object_put(top->view.summaries);
	*top = (struct top){ .ctl = top->ctl, .fills_screen = top->fills_screen };
}

static int follow_summaries(struct top *top)
{
	OWNED *names = must(json_object_new_array());

	MEMBERS_EACH(sub, value_at(top->view.status, "subscriptions"))
		if (strcmp(value_string(MEMBER_VALUE(sub), "kind"), "summary") == 0 &&
		    !strchr(MEMBER_NAME(sub), '.')) /* a trace is for its owner only */
			json_object_array_add(names,
					      must(json_object_new_string(MEMBER_NAME(sub))));
	if (json_object_equal(names, top->followed))
		return 0;

	CLEANUP(freep) const char **subs = must(calloc(value_length(names) + 1, sizeof(char *)));

	json_object_put(top->followed);
	top->followed = json_object_get(names);
	tpd_connection_close(top->summaries);
	top->summaries = NULL;
	for (size_t i = 0; i < value_length(names); i++)
		subs[i] = json_object_get_string(value_item(names, i));
	if (!subs[0])
		return 0;

	int status = request_open(top->ctl, &top->summaries);

	/* Start at the oldest summary, so that there is something to show at once. */
	if (!status && tpd_connection_subscribe(top->summaries, subs, NULL, TPD_FROM_OLDEST) < 0)
		must(NULL);
	return status;
}

static void read_summaries(struct top *top)
{
	OWNED *latest = must(json_object_new_object());
	const struct tpd_record *record;

	while (top->summaries && tpd_connection_read(top->summaries, &record) == TPD_OK)
		if (record->type == TPD_SUMMARY)
			value_set_string(latest, record->sub, record->json);
	MEMBERS_EACH(entry, latest)
		json_object_object_add(
			top->view.summaries, MEMBER_NAME(entry),
			json_tokener_parse(json_object_get_string(MEMBER_VALUE(entry))));
}

static int draw(struct top *top)
{
	CLEANUP(freep) char *lines = NULL;
	struct terminal_size size = terminal_size();

	if (top->ctl->json || !top->view.previous)
		return 0;

	FILE *out = memstream_open(&lines);

	top_view_print(out, &top->view, size);
	fclose(out);
	if (top->fills_screen)
		screen_draw(lines, size);
	else
		puts(lines);
	return output_flush();
}

/* Returns false if the user has had enough. */
static bool wait_until(struct top *top, uint64_t until_ns)
{
	struct terminal_size drawn = terminal_size();

	while (!wait_stop_signal() && !output_broken() && clock_mono_ns() < until_ns) {
		int fd = top->summaries ? tpd_connection_fd(top->summaries) : -1;

		if (wait_for_either(screen_keyboard_fd(), POLLIN, fd, until_ns) &&
		    screen_wants_to_quit())
			return false;
		read_summaries(top);

		struct terminal_size size = terminal_size();

		if (top->fills_screen && memcmp(&size, &drawn, sizeof(size)) != 0)
			draw(top);
		drawn = size;
	}
	return !wait_stop_signal() && !output_broken();
}

/* Drops the old run's figures and waits for the daemon. Returns false if stopped first. */
static bool reconnect(struct top *top)
{
	disconnect(top);
	top->view.summaries = must(json_object_new_object());
	if (!wait_stop_signal())
		notify("waiting for the daemon");
	do {
		tpd_connection_close(top->requests);
		top->requests = NULL;
		if (!wait_until(top, clock_mono_ns() + RETRY_NS))
			return false;
	} while (!request_can_connect(top->ctl) || request_connect(top->ctl, &top->requests, NULL));
	if (top->fills_screen)
		screen_enter();
	return true;
}

static int update_status(struct top *top)
{
	OWNED *reply = NULL;

	while (request_call(top->requests, "status", NULL, &reply))
		if (!reconnect(top))
			return 0;
	json_object_put(top->view.previous);
	top->view.previous = top->view.status;
	top->view.status = json_object_get(value_at(reply, "result"));
	if (!top->ctl->json)
		return follow_summaries(top);
	output_json(reply);
	return output_flush();
}

static int watch(struct top *top, uint64_t screens, uint64_t delay_ns)
{
	/* A screen needs two replies to compute rates. JSON output prints the first one too. */
	uint64_t pause_ns = top->ctl->json ? delay_ns : MIN(delay_ns, FIRST_DELAY_NS);
	int status = update_status(top);

	for (screens -= top->ctl->json; !status && screens > 0; screens--, pause_ns = delay_ns) {
		read_summaries(top);
		if (!wait_until(top, clock_mono_ns() + pause_ns))
			break;
		status = update_status(top);
		if (!status)
			status = draw(top);
	}
	return status;
}

static int run(struct ctl *ctl)
{
	uint64_t screens = UINT64_MAX, delay_ns = NS_PER_S;
	const struct arg options[] = { { "count", .number = &screens },
				       { "delay", .duration_ns = &delay_ns },
				       { 0 } };
	struct top top = { .ctl = ctl };

	args_parse(ctl, &(struct syntax){ .options = options });
	wait_catch_signals();
	wait_watch_output();
	top.fills_screen = !ctl->json && screens == UINT64_MAX && isatty(STDOUT_FILENO);
	top.view.summaries = must(json_object_new_object());

	int status = request_connect(ctl, &top.requests, NULL);

	if (!status && top.fills_screen)
		screen_enter();
	if (!status)
		status = watch(&top, screens, delay_ns);
	screen_leave();
	disconnect(&top);
	return status;
}

const struct command command_top = {
	"top", "[--delay TIME] [--count N]", "Watch rates, losses and the busiest groups",
	"Groups are those of each summary's latest interval. Press q to quit.\n\n"
	"  --delay TIME  between updates (default: 1s)\n"
	"  --count N     print N updates one below another, then stop\n",
	run
};
