#include "ctl/base/args.h"
#include "ctl/net/request.h"
#include "ctl/view/print.h"

static void print(json_object *result)
{
	print_reload(stdout, result);
	putchar('\n');
}

static int run(struct ctl *ctl)
{
	args_parse(ctl, &(struct syntax){ 0 });
	return request_run(ctl, "reload", NULL, print);
}

const struct command command_reload = {
	"reload", "", "Make the daemon read its config again",
	"Waits for the result. A bad config changes nothing, and fails with its errors.\n", run
};
