/*
 * The input has three lines: what to fetch, a filter, and the host's mounts. All of it is also the
 * record. What the compiler writes must be one line of arguments that the kernel could take.
 */
#include <sys/mman.h>

#include "../unit/formats.h"
#include "base/cleanup.h"
#include "encode/field_encoder.h"
#include "fetch/plan.h"
#include "source/probe_format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_arguments(const char *arguments)
{
	if (arguments[strspn(arguments, "abcdefghijklmnopqrstuvwxyz0123456789_=+-()%$:@/\\ ")])
		abort();
	for (const char *at = arguments; (at = strchr(at, '=')); at++)
		if (strcspn(at + 1, " ") > ARGUMENT_LENGTH_MAX)
			abort();
}

static void encode(const struct event_format *format, const struct sample *sample)
{
	CLEANUP(json_extras_clear) struct json_extras extras = { 0 };
	struct field_encoder *encoder;

	if (field_encoder_new(&(struct field_encoder_config){ .format = format }, &encoder, NULL) <
	    0)
		abort();

	CLEANUP(freep) char *out = malloc(field_encoder_max_bytes(encoder, sample->raw_size));
	char *end = field_encoder_put(encoder, sample->raw, sample->raw_size, out, &extras);

	if (end)
		json_extras_put(&extras, end);
	field_encoder_free(encoder);
}

/* Random places would all lie outside the record, so the strings are given parts of the input. */
static void run(const struct fetch_plan *plan, const uint8_t *data, size_t size)
{
	size_t raw_size = plan->fixed_size + size, next = plan->fixed_size;
	CLEANUP(freep) uint8_t *raw = malloc(raw_size);
	struct sample sample = { .raw = raw, .raw_size = raw_size };

	for (size_t i = 0; i < raw_size; i++)
		raw[i] = size & 1 && i < plan->fixed_size ? 0 : data[(raw_size - i) % size];
	for (int i = 0; i < plan->argument_count; i++) {
		size_t length = data[size - 1 - i % size] % 8;

		if (!plan->arguments[i].is_string || length == 7)
			continue;
		bits_store(raw + plan->arguments[i].field->offset, 4, length << 16 | next);
		next += length;
	}
	if (fetch_plan_needs_rewrite(plan))
		fetch_plan_rewrite(plan, &sample);
	encode(plan->format, &sample);
}

static void try_target(const struct fetch_target *target, char *text, const uint8_t *data,
		       size_t size)
{
	CLEANUP(freep) char *compiled = NULL;
	struct event_format *format;
	struct fetch_plan *plan;
	struct error err;

	if (fetch_compile(target, &(struct strv){ &text, 1 }, &plan, &err) < 0) {
		if (!starts_with(err.message, "fetch: ") && !strstr(err.message, "limit"))
			abort();
		return;
	}
	check_arguments(fetch_plan_arguments(plan));
	if (probe_format_predict(target->event, false, fetch_plan_arguments(plan), &format, &err) <
		    0 ||
	    fetch_plan_bind(plan, format, &err) < 0)
		abort();
	fetch_plan_filter(plan, target->filter, &compiled, &err);
	run(plan, data, size);
	fetch_plan_free(plan);
	event_format_free(format);
}

static void set_mounts(const char *text)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0)
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd = memfd_create("mounts", 0));
	if (ftruncate(fd, 0) < 0 || pwrite(fd, text, strlen(text), 0) < 0)
		abort();
	mount_table_file = path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct event_format *call;
	CLEANUP(freep) char *copy = strndup((const char *)data, size);
	char *rest = copy, *text = strsep(&rest, "\n");
	const char *filter = strsep(&rest, "\n") ?: "";

	if (!call && format_parse(SYSCALL_NAME, SYSCALL_FORMAT, &call, NULL) < 0)
		abort();
	set_mounts(rest ?: "");

	const struct fetch_target targets[] = {
		{ "uprobe:f", .is_user = true, .filter = filter },
		/* Finding a function in BTF is slow, and casts reach the same types. */
		{ "kprobe:f", .filter = filter },
		{ SYSCALL_NAME, .system_call = call, .filter = filter },
	};

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		try_target(&targets[i], text, data, size);
	return 0;
}
