#include "engine/shipped_services.h"

#include <fnmatch.h>
#include <systemd/sd-login.h>

#include "base/cleanup.h"
#include "engine/engine_state.h"
#include "process/procfs.h"

/* A connection can outlive its process, and the pid pass to a service. The uid tells them apart. */
static void look_up(struct job *job)
{
	struct unit_lookup *lookup = CONTAINER_OF(job, struct unit_lookup, job);
	CLEANUP(close_fd) int proc_fd = procfs_open();
	CLEANUP(freep) char *unit = NULL;
	struct procfs_status status;

	lookup->is_shipped = proc_fd >= 0 && sd_pid_get_unit(lookup->pid, &unit) >= 0 &&
			     fnmatch("tracepointd-*.service", unit, 0) == 0 &&
			     procfs_read_status(proc_fd, lookup->pid, &status) >= 0 &&
			     status.ids.uid == lookup->uid;
}

static struct reader *find_reader(struct engine *engine, enum reader_unit unit)
{
	LIST_EACH(struct reader, reader, &engine->registry.readers, registry_link)
		if (reader->unit == unit)
			return reader;
	return NULL;
}

static void start_lookup(struct engine *engine);

static void on_looked_up(struct job *job)
{
	struct engine *engine = CONTAINER_OF(job, struct engine, unit_lookup.job);
	struct reader *reader = find_reader(engine, UNIT_BEING_READ);

	if (reader && engine->unit_lookup.is_shipped)
		reader_set_shipped(reader);
	else if (reader)
		reader->unit = UNIT_OTHER;
	engine->unit_lookup.is_running = false;
	start_lookup(engine);
}

static void start_lookup(struct engine *engine)
{
	struct reader *reader = find_reader(engine, UNIT_TO_READ);

	if (!reader || engine->unit_lookup.is_running)
		return;
	reader->unit = UNIT_BEING_READ;
	engine->unit_lookup = (struct unit_lookup){
		.job = { .run = look_up, .done = on_looked_up },
		.pid = reader->pid,
		.uid = reader->uid,
		.is_running = true,
	};
	worker_submit(engine->runtime.worker, &engine->unit_lookup.job);
}

void engine_identify_reader(struct engine *engine, struct reader *reader)
{
	if (!reader->pid)
		return;
	reader->unit = UNIT_TO_READ;
	start_lookup(engine);
}

/* The cursors of shipped services come first in a channel. */
static bool is_shipped(const struct channel *channel, uint64_t pid)
{
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link) {
		if (cursor->reader->unit != UNIT_SHIPPED)
			return false;
		if ((uint64_t)cursor->reader->pid == pid)
			return true;
	}
	return false;
}

/* Each record wakes the service, and that would be the next event. */
static bool schedules_service(const struct subscription *sub, const struct event_format *format,
			      const struct sample *sample)
{
	const struct field *field = event_format_field(format, "next_pid", NULL)
					    ?: event_format_field(format, "pid", NULL);
	uint64_t pid;

	return field && field_is_number(field) &&
	       field_read_integer(field, sample->raw, sample->raw_size, &pid) &&
	       is_shipped(sub->channel, pid);
}

bool shipped_services_caused(const struct subscription *sub, const struct sample *sample)
{
	const struct event_source *source = &sub->sources.items[sample->event].source;
	bool caused = is_shipped(sub->channel, sample->pid) &&
		      !event_format_in_irq(source->format, sample->raw, sample->raw_size);

	if (!caused && source->traits & SOURCE_IS_SCHEDULER && !sub->runtime->self.in_pid_namespace)
		caused = schedules_service(sub, source->format, sample);
	/* Neither a summary nor these events can loop, and they tell of a service's fate. */
	return caused && !sub->summary &&
	       fnmatch("@(oom:*|signal:*|sched:sched_process_*)", source->format->name,
		       FNM_EXTMATCH) != 0;
}
