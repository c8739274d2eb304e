#include "ctl/sink/sink.h"

#include "ctl/base/args.h"
#include "ctl/base/wait.h"

#define GRACE_NS (2 * NS_PER_S)

bool sink_fail(struct sink *sink, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(sink->error, sizeof(sink->error), format, arguments);
	va_end(arguments);
	return false;
}

bool sink_may_wait(struct sink *sink)
{
	if (!wait_stop_signal())
		return true;
	if (!sink->give_up_ns)
		sink->give_up_ns = clock_mono_ns() + GRACE_NS;
	return clock_mono_ns() < sink->give_up_ns || sink_fail(sink, "stopped while delivering");
}

void sink_reject(const struct destination *destination)
{
	usage_error(destination->ctl,
		    "'%s' is not unix:PATH, tcp://HOST:PORT, journal: or nats://HOST:PORT",
		    destination->url);
}

#ifndef HAVE_NATS
struct sink *sink_open_nats(const struct destination *destination)
{
	notify(NATS_LEFT_OUT);
	return NULL;
}
#endif
