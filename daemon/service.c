#include "service.h"

#include <signal.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/loop.h"
#include "config_watch.h"
#include "notify.h"
#include "one_shot.h"
#include "server/server.h"

static const int handled_signals[] = { SIGHUP, SIGTERM, SIGINT };

struct service {
	struct event_base *base;
	struct engine *engine;
	const struct options *options;
	struct server *server;
	struct config_watch *config_watch;
	struct event *signals[ARRAY_SIZE(handled_signals)], *watchdog;
	int status;
};

static void on_server_stopped(void *userdata)
{
	event_base_loopbreak(((struct service *)userdata)->base);
}

static void on_engine_stopped(const struct engine_request *request)
{
	struct service *service = request->userdata;

	server_stop(service->server, on_server_stopped, service);
}

/* The events stop first and the rings are drained, so that `bye` follows complete ledgers. */
static void stop(struct service *service, int status)
{
	struct engine_request request = { ENGINE_STOP, .done = on_engine_stopped,
					  .userdata = service };

	service->status = service->status ?: status;
	notify_state(service->engine, "STOPPING=1\n");
	if (engine_submit(service->engine, &request) == -ENOMEM)
		exit(EXIT_FAILURE);
}

static void on_reloaded(const struct engine_request *request)
{
	const struct service *service = request->userdata;

	if (!engine_status(service->engine)->is_stopping)
		notify_state(service->engine, "READY=1\n");
}

/* A reload that has not begun will read the same files. */
static void reload(struct service *service)
{
	const struct engine_request *waiting = engine_find_waiting(service->engine, ENGINE_LOAD);

	if (engine_status(service->engine)->is_stopping ||
	    (waiting && waiting->done == on_reloaded))
		return;
	if (engine_submit(service->engine,
			  &(struct engine_request){ ENGINE_LOAD, .done = on_reloaded,
						    .userdata = service }) < 0)
		log_error("cannot reload: out of memory");
	else if (engine_status(service->engine)->is_loaded)
		notify_state(service->engine, "RELOADING=1\n");
}

static void on_config_changed(void *userdata)
{
	log_info("the config has changed; reloading");
	reload(userdata);
}

static void on_signal(int number, short what, void *userdata)
{
	if (number == SIGHUP)
		reload(userdata);
	else
		stop(userdata, EXIT_SUCCESS);
}

static void on_changed(void *userdata)
{
	const struct engine *engine = userdata;

	if (!engine_status(engine)->is_stopping)
		notify_state(engine, "");
}

static void count_one(void *userdata, const struct subscription_info *sub)
{
	++*(size_t *)userdata;
}

static void on_loaded(const struct engine_request *request)
{
	struct service *service = request->userdata;
	struct error err;
	size_t count = 0;

	engine_each_subscription(service->engine, count_one, &count);

	if (request->result != ENGINE_DONE) {
		stop(service, exit_status_of(request));
	} else if (server_start(service->server, &err) < 0) {
		log_error("%s", err.message);
		stop(service, EXIT_FAILURE);
	} else {
		log_info("%s is ready in %s: %zu subscription%s on %u CPUs", PACKAGE_STRING,
			 service->options->runtime_dir, count, count == 1 ? "" : "s",
			 cpuset_count(&engine_status(service->engine)->online));
		on_reloaded(request);
	}
}

static int start(struct service *service, struct error *err)
{
	struct engine_request load = { ENGINE_LOAD, .done = on_loaded, .userdata = service,
				       .is_best_effort = service->options->is_best_effort };

	int r = server_new(service->base, service->engine, service->options->runtime_dir,
			   service->options->host_name, &service->server, err);
	if (r == 0 && service->options->watches_config)
		r = config_watch_new(service->base, service->options->config_path,
				     on_config_changed, service, &service->config_watch, err);
	if (r == 0)
		r = notify_start_watchdog(service->base, &service->watchdog, err);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals) && r == 0; i++) {
		service->signals[i] =
			evsignal_new(service->base, handled_signals[i], on_signal, service);
		if (!service->signals[i] || event_add(service->signals[i], NULL) < 0)
			r = error_no_memory(err);
	}
	engine_hooks(service->engine)->changed = on_changed;
	engine_hooks(service->engine)->changed_userdata = service->engine;
	return r == 0 && engine_submit(service->engine, &load) < 0 ? error_no_memory(err) : r;
}

int service_run(struct event_base *base, struct engine *engine, const struct options *options)
{
	struct service service = { base, engine, .options = options };
	struct error err;
	sigset_t all;

	if (start(&service, &err) < 0) {
		log_error("%s", err.message);
		service.status = EXIT_FAILURE;
	} else {
		event_base_dispatch(base);
	}

	/* Releasing tracepoints takes a while, and a second signal must not change the status. */
	sigemptyset(&all);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		sigaddset(&all, handled_signals[i]);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		loop_event_free(service.signals[i]);
	loop_event_free(service.watchdog);
	config_watch_free(service.config_watch);
	server_free(service.server);
	return service.status;
}
