#include "encode/encoder.h"

#include "base/cleanup.h"
#include "base/put.h"
#include "common/span.h"
#include "encode/context_encoder.h"
#include "encode/field_encoder.h"

/* The most that a record takes besides its event's name, fields and context, with some to spare. */
#define ENVELOPE_MAX_BYTES 960
#define TASK_CACHE_SIZE 16
#define BLOCK_BYTES 64
#define STEM_BYTES 32
#define PREFETCH_BYTES 1024

/* Text that is copied in whole blocks, which is quicker than copying it to the byte. */
struct piece {
	char *data;
	size_t length;
};

/* The leading digits that a rising number shares with its neighbours. */
struct stem {
	uint64_t base;
	size_t length;
	char text[STEM_BYTES];
};

struct event_encoder {
	const struct event_format *format;
	struct field_encoder *fields;
	size_t fixed_bytes, bytes_per_raw; /* the most that its name and its field encoder write */
	struct piece name;                 /* a start's: ,"event":"NAME","cpu": */
};

/* A task's ,"pid":1,"tid":1,"comm":"..." */
struct task_json {
	int32_t pid, tid;
	const struct blob *comm; /* shared */
	size_t length;           /* 0 if it has to be written afresh */
	char text[BLOCK_BYTES + PUT_STRING_MAX(16)];
};

struct encoder {
	struct piece head;
	struct stem seq, mono;
	struct event_encoder *events;
	size_t count;
	uint64_t weight;
	bool weighs_by_period; /* The kernel varies a counter's period, to keep its frequency. */
	bool in_pid_namespace;
	struct json_extras extras;

	struct context_encoder *context;         /* or NULL, if no key asks for any */
	struct task_json tasks[TASK_CACHE_SIZE]; /* by tid */
};

DEFINE_CLEANUP(struct encoder *, encoder_free);

static int make_piece(struct piece *piece, const char *before, const char *name, const char *after)
{
	CLEANUP(text_clear) struct text text = { 0 };

	text_puts(&text, before);
	text_put_json(&text, name);
	text_puts(&text, after);
	if (text.failed || !(piece->data = calloc(1, text.length + BLOCK_BYTES)))
		return -ENOMEM;
	memcpy(piece->data, text.data, text.length);
	piece->length = text.length;
	return 0;
}

static inline char *put_piece(char *out, const struct piece *piece)
{
	memcpy(out, piece->data, BLOCK_BYTES);
	if (UNLIKELY(piece->length > BLOCK_BYTES))
		memcpy(out, piece->data, piece->length);
	return out + piece->length;
}

static bool any_has_field(const struct source_list *sources, size_t from, size_t to,
			  const char *name, struct error *err)
{
	for (size_t i = to; i-- > from;) {
		const struct field *field =
			event_format_field(source_list_format(sources, i), name, err);

		if (field && !field_is_internal(field))
			return true;
		if (field)
			error_set(err, EINVAL, "%s is the kernel's own, and is not published",
				  name);
	}
	return false;
}

/* A name is the start's field if it has one, else the end's; end.NAME is always the end's. */
static int find_end_fields(const struct spec *spec, const struct source_list *sources,
			   struct strv *of_end, struct error *err)
{
	size_t starts = sources->start_count, all = sources->count;

	STRV_EACH(name, &spec->fields) {
		bool is_end = all > starts && starts_with(name, END_PREFIX);
		const char *bare = is_end ? name + strlen(END_PREFIX) : name;

		if (!is_end && any_has_field(sources, 0, starts, bare, err))
			continue;
		if (!any_has_field(sources, starts, all, bare, is_end ? err : NULL) &&
		    !sources->missing.count && !strv_contains(&sources->missing_fields, name))
			return spec_locate(spec, "fields", EINVAL, err);
		if (all > starts && strv_add(of_end, bare) < 0)
			return error_no_memory(err);
	}
	return 0;
}

int encoder_check_fields(const struct spec *spec, const struct source_list *sources,
			 struct error *err)
{
	CLEANUP(strv_clear) struct strv of_end = { 0 };

	return find_end_fields(spec, sources, &of_end, err);
}

static int make_event_encoders(struct encoder *encoder, const struct spec *spec,
			       const struct source_list *sources, struct ksyms *ksyms,
			       struct error *err)
{
	CLEANUP(strv_clear) struct strv of_end = { 0 };

	int r = find_end_fields(spec, sources, &of_end, err);

	for (size_t i = 0; i < sources->count && r >= 0; i++) {
		struct event_encoder *event = &encoder->events[encoder->count++];
		bool is_end = i >= sources->start_count;
		struct field_encoder_config config = {
			.format = source_list_format(sources, i),
			.fields = is_end ? &of_end : &spec->fields,
			.path_prefix = is_end ? ".end.fields." : "",
			.ksyms = ksyms,
		};

		event->format = config.format;
		if (make_piece(&event->name, is_end ? ",\"end\":{\"event\":" : ",\"event\":",
			       source_list_name(sources, i), is_end ? "," : ",\"cpu\":") < 0)
			return error_no_memory(err);
		if ((r = field_encoder_new(&config, &event->fields, err)) < 0)
			return spec_locate(spec, "event", r, err);

		size_t empty_bytes = field_encoder_max_bytes(event->fields, 0);

		event->fixed_bytes = event->name.length + empty_bytes;
		event->bytes_per_raw = field_encoder_max_bytes(event->fields, 1) - empty_bytes;
	}
	return r;
}

int encoder_new(const struct spec *spec, const struct source_list *sources, struct ksyms *ksyms,
		bool in_pid_namespace, struct encoder **ret, struct error *err)
{
	CLEANUP(encoder_freep) struct encoder *encoder = calloc(1, sizeof(*encoder));

	if (!encoder ||
	    !(encoder->events = calloc(sources->count + 1, sizeof(struct event_encoder))) ||
	    make_piece(&encoder->head, "{\"type\":\"event\",\"sub\":", spec->name, ",\"seq\":") < 0)
		return error_no_memory(err);
	if (spec->context || spec->subject || spec->stack) {
		if (!(encoder->context = malloc(sizeof(*encoder->context))))
			return error_no_memory(err);
		*encoder->context = (struct context_encoder){ .spec = spec, .ksyms = ksyms };
	}
	if (spec->stack & STACK_KERNEL)
		ksyms_load(ksyms);
	encoder->weight = spec->sample_every;
	encoder->weighs_by_period = sources->count && sources->items[0].source.attr.freq;
	encoder->in_pid_namespace = in_pid_namespace;

	int r = make_event_encoders(encoder, spec, sources, ksyms, err);
	if (r < 0)
		return r;
	*ret = TAKE(encoder);
	return 0;
}

void encoder_free(struct encoder *encoder)
{
	if (!encoder)
		return;
	for (size_t i = 0; i < encoder->count; i++) {
		field_encoder_free(encoder->events[i].fields);
		free(encoder->events[i].name.data);
	}
	for (size_t i = 0; i < TASK_CACHE_SIZE; i++)
		ref_drop(encoder->tasks[i].comm);
	if (encoder->context)
		context_encoder_clear(encoder->context);
	free(encoder->context);
	free(encoder->events);
	free(encoder->head.data);
	json_extras_clear(&encoder->extras);
	free(encoder);
}

static inline size_t event_max_bytes(const struct encoder *encoder, const struct sample *sample)
{
	const struct event_encoder *event = &encoder->events[sample->event];

	return event->fixed_bytes + event->bytes_per_raw * sample->raw_size;
}

size_t encoder_prepare(struct encoder *encoder, const struct hit *hit)
{
	size_t bytes = ENVELOPE_MAX_BYTES + event_max_bytes(encoder, hit->sample) +
		       (hit->end ? event_max_bytes(encoder, hit->end) : 0);

	if (LIKELY(!encoder->context))
		return bytes;
	context_encoder_put(encoder->context, hit->context, hit->sample->tid);
	return bytes + encoder->context->json.length +
	       json_extras_length(&encoder->context->extras);
}

/* Writes the number but for its last digits, which are those of value - stem->base < step. */
static inline char *put_stem(struct stem *stem, uint64_t value, uint64_t step, char *out)
{
	if (UNLIKELY(value - stem->base >= step)) {
		stem->base = value - value % step;
		stem->length = put_unsigned(stem->text, value / step) - stem->text;
	}
	memcpy(out, stem->text, STEM_BYTES);
	return out + stem->length;
}

static inline char *put_seq(struct stem *stem, uint64_t seq, char *out)
{
	if (UNLIKELY(seq < 1000))
		return put_unsigned(out, seq);
	out = put_stem(stem, seq, 1000, out);
	return put_three_digits(out, seq - stem->base);
}

static inline char *put_mono(struct stem *stem, uint64_t time_ns, char *out)
{
	if (UNLIKELY(time_ns < NS_PER_S))
		return put_unsigned(out, time_ns);
	out = put_stem(stem, time_ns, NS_PER_S, out);
	return put_nine_digits(out, time_ns - stem->base);
}

static char *put_id(const struct encoder *encoder, int32_t id, char *out)
{
	if (id < 0 || (id == 0 && encoder->in_pid_namespace))
		return PUT_LITERAL(out, "null");
	return put_unsigned(out, id);
}

static __attribute__((noinline)) char *put_new_task(struct encoder *encoder, struct task_json *task,
						    const struct sample *sample,
						    const struct blob *comm, char *out)
{
	char *end = put_id(encoder, sample->pid, PUT_LITERAL(task->text, ",\"pid\":"));
	bool invalid = false;

	end = PUT_LITERAL(put_id(encoder, sample->tid, PUT_LITERAL(end, ",\"tid\":")),
			  ",\"comm\":");
	end = comm ? put_string(end, comm->data, comm->size, &invalid) : PUT_LITERAL(end, "null");
	if (invalid)
		json_extras_add_bytes(&encoder->extras, ".", "comm", comm->data, comm->size);
	ref_share(comm);
	ref_drop(task->comm);
	task->comm = comm;
	task->pid = sample->pid;
	task->tid = sample->tid;
	task->length = invalid || end - task->text > BLOCK_BYTES ? 0 : end - task->text;
	return put_bytes(out, task->text, end - task->text);
}

static inline char *put_task(struct encoder *encoder, const struct hit *hit, char *out)
{
	const struct sample *sample = hit->sample;
	struct task_json *task = &encoder->tasks[(uint32_t)sample->tid % TASK_CACHE_SIZE];

	if (UNLIKELY(sample->tid != task->tid || sample->pid != task->pid ||
		     hit->context->task.comm != task->comm || !task->length))
		return put_new_task(encoder, task, sample, hit->context->task.comm, out);
	memcpy(out, task->text, BLOCK_BYTES);
	return out + task->length;
}

static inline char *put_fields(struct encoder *encoder, const struct sample *sample, char *out)
{
	struct field_encoder *fields = encoder->events[sample->event].fields;

	return field_encoder_put(fields, sample->raw, sample->raw_size, out, &encoder->extras);
}

static char *put_end(struct encoder *encoder, const struct hit *hit, char *out)
{
	out = PUT_LITERAL(out, ",\"duration_ns\":");
	out = put_unsigned(out, hit->end->time_ns - hit->sample->time_ns);
	out = put_fields(encoder, hit->end, put_piece(out, &encoder->events[hit->end->event].name));
	return out ? PUT_LITERAL(out, "}") : NULL;
}

/* A backlog is larger than the cache, so the next lines' memory is asked for early. */
static inline void prefetch_room(const char *out)
{
#pragma GCC unroll 4
	for (int line = 0; line < 4; line++)
		__builtin_prefetch(out + PREFETCH_BYTES + line * BLOCK_BYTES, 1);
}

/* Writes all that follows the seq. A held event is late by the time that anyone reads it. */
static inline __attribute__((always_inline)) char *put_event(struct encoder *encoder,
							     struct channel *channel,
							     const struct hit *hit, bool is_held,
							     char *out)
{
	const struct sample *sample = hit->sample;
	const struct event_encoder *event = &encoder->events[sample->event];
	struct timeline *timeline = channel->timeline;
	uint64_t time_ns = hit_time_ns(hit);

	prefetch_room(out);
	out = wallclock_put(&timeline->clock, time_ns, PUT_LITERAL(out, ",\"time\":"));
	out = put_mono(&encoder->mono, time_ns, PUT_LITERAL(out, ",\"mono_ns\":"));
	out = put_unsigned(put_piece(out, &event->name), sample->cpu);
	out = put_fields(encoder, sample, PUT_LITERAL(put_task(encoder, hit, out), ","));
	if (UNLIKELY(out && hit->end))
		out = put_end(encoder, hit, out);
	if (UNLIKELY(!out))
		return NULL;

	if (event_format_in_irq(event->format, sample->raw, sample->raw_size))
		out = PUT_LITERAL(out, ",\"irq\":true");
	if (encoder->weight || encoder->weighs_by_period)
		out = put_unsigned(PUT_LITERAL(out, ",\"weight\":"),
				   encoder->weight ?: sample->period);
	if (LIKELY(!is_held && time_ns >= timeline->newest_ns)) {
		timeline->newest_ns = time_ns;
	} else {
		out = PUT_LITERAL(out, ",\"late\":true");
		channel->late += !is_held;
	}
	if (encoder->context && encoder->context->json.length) {
		out = put_bytes(out, encoder->context->json.data, encoder->context->json.length);
		json_extras_add_all(&encoder->extras, &encoder->context->extras);
	}
	return PUT_LITERAL(json_extras_put(&encoder->extras, out), "}\n");
}

void encoder_publish(struct encoder *encoder, struct channel *channel, const struct hit *hit,
		     size_t max_bytes)
{
	char *room = channel_reserve(channel, max_bytes), *end;

	if (LIKELY(room))
		room = put_seq(&encoder->seq, channel->backlog.next_seq,
			       put_piece(room, &encoder->head));
	if (LIKELY(room && (end = put_event(encoder, channel, hit, false, room)))) {
		channel_commit(channel, end);
		return;
	}
	json_extras_reset(&encoder->extras);
	channel_lose(channel, room ? LOSS_UNDECODABLE : LOSS_NO_MEMORY, 1);
}

void encoder_hold(struct encoder *encoder, struct recorder *recorder, const struct hit *hit,
		  size_t max_bytes)
{
	char *room = recorder_reserve(recorder, max_bytes), *end;
	uint64_t time_ns = hit_time_ns(hit);

	if (LIKELY(room && (end = put_event(encoder, recorder->channel, hit, true, room)))) {
		recorder_commit(recorder, end, time_ns);
		return;
	}
	json_extras_reset(&encoder->extras);
	recorder_lose(recorder, room ? LOSS_UNDECODABLE : LOSS_NO_MEMORY, 1, time_ns, time_ns);
}
