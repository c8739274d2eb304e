#include "ctl/sink/sink.h"

#include "ctl/base/args.h"
#include "ctl/base/wait.h"
#include "ctl/net/address.h"

#define GRACE_NS (2 * NS_PER_S)

bool sink_may_wait(struct sink *sink)
{
	if (!wait_stop_signal())
		return true;
	if (!sink->give_up_ns)
		sink->give_up_ns = clock_mono_ns() + GRACE_NS;
	return clock_mono_ns() < sink->give_up_ns ||
	       error_set(&sink->error, "stopped while delivering");
}

static const struct {
	const char *scheme;
	struct sink *(*open)(const struct destination *destination);
} destinations[] = {
	{ "unix:", sink_open_unix },        { "tcp://", sink_open_tcp },
	{ "journal:", sink_open_journal },  { "nats://", sink_open_nats },
	{ "tls://", sink_open_nats },       { "exec:", sink_open_exec },
	{ "otlp+http://", sink_open_otlp }, { "otlp+https://", sink_open_otlp },
	{ "history:", sink_open_history },
};

struct sink *sink_open_destination(struct destination *destination)
{
	for (size_t i = 0; i < ARRAY_SIZE(destinations); i++)
		if ((destination->address =
			     address_after(destination->url, destinations[i].scheme)))
			return destinations[i].open(destination);
	sink_reject(destination);
}

void sink_reject(const struct destination *destination)
{
	usage_error(destination->ctl,
		    "'%s' is not unix:PATH, tcp://HOST:PORT, journal:, history:DIR, "
		    "exec:PROGRAM, otlp+http://HOST:PORT or nats://HOST:PORT",
		    destination->url);
}

#ifndef HAVE_NATS
struct sink *sink_open_nats(const struct destination *destination)
{
	notify(NATS_LEFT_OUT);
	return NULL;
}
#endif

#ifndef HAVE_OTLP
struct sink *sink_open_otlp(const struct destination *destination)
{
	notify("this build has no OTLP support: install libcurl4-openssl-dev, libprotobuf-c-dev, "
	       "protobuf-c-compiler and zlib1g-dev, and build again");
	return NULL;
}
#endif

#ifndef HAVE_SQLITE
struct sink *sink_open_history(const struct destination *destination)
{
	notify(HISTORY_LEFT_OUT);
	return NULL;
}
#endif
