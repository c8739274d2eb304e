#include "source/hook_probe.h"

#include <stdarg.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "fetch/parameters.h"
#include "fetch/parse.h"

#define EXPRESSION_BYTES_MAX 256

void hook_probe_clear(struct hook_probe *probe)
{
	for (size_t i = 0; i < probe->count; i++)
		text_clear(&probe->args[i]);
}

int hook_probe_match(const struct source_request *request, const char *name, struct strv *names,
		     struct error *err)
{
	struct error cause;

	if (tracefs_check_kprobes(request->catalog->tracefs, &cause) == 0 &&
	    kernel_types_load(NULL, &cause))
		return strv_add(names, name) < 0 ? error_no_memory(err) : 0;
	if (request->spec && request->spec->optional)
		log_about(LOG_WARNING, request->spec->name, "%s: %s cannot be had: %s",
			  request->spec->name, name, cause.message);
	return error_set(err, ENOENT, "%.200s cannot be had: %.700s", name, cause.message);
}

bool hook_probe_add(struct hook_probe *probe, const char *const *functions, bool is_optional)
{
	for (const char *const *function = functions; *function && !probe->status; function++) {
		probe->target = (struct fetch_target){ *function, .function = *function };
		probe->compiler = (struct compiler){ &probe->target, .err = probe->err };
		parameters_load(&probe->compiler);
		if (probe->compiler.has_prototype) {
			probe->functions[probe->count++] = *function;
			return true;
		}
	}
	if (!is_optional && !probe->status)
		probe->status = error_set(probe->err, ENOTSUP,
					  "it needs the function %s, which this kernel lacks",
					  functions[0]);
	return false;
}

static int compile(struct compiler *compiler, const char *expression, const char *type, char *out,
		   size_t size)
{
	struct item item;

	if (*expression == '\\' || *expression == '$') {
		snprintf(out, size, "%s", expression);
		return 0;
	}

	int r = parse_item(compiler, &expression, &item);

	if (r < 0)
		return r;
	if (item.value.in_memory && strcmp(type, "string") != 0 &&
	    (item.value.bits || 8 * type_size(&item.value.type) != strtoul(type + 1, NULL, 10)))
		return error_set(compiler->err, EINVAL, "'%.*s' is no %s", SPAN_ARGS(item.text),
				 type);
	value_write(compiler, &item.value, out, size);
	return 0;
}

void hook_probe_fetch(struct hook_probe *probe, const char *name, const char *type,
		      const char *format, ...)
{
	char choices[EXPRESSION_BYTES_MAX], location[EXPRESSION_BYTES_MAX], *next = choices;
	va_list arguments;
	int r = -EINVAL;

	if (probe->status)
		return;
	va_start(arguments, format);
	vsnprintf(choices, sizeof(choices), format, arguments);
	va_end(arguments);
	for (const char *choice; r < 0 && (choice = strsep(&next, "|"));)
		r = compile(&probe->compiler, choice, type, location, sizeof(location));
	if (r < 0)
		probe->status = error_prefix(
			probe->err, ENOTSUP,
			"this kernel's %s has an unknown form: ", probe->target.function);
	else
		text_printf(&probe->args[probe->count - 1], "__%s=%s:%s ", name, location, type);
}

int hook_probe_acquire(struct hook_probe *probe, const struct source_request *request,
		       const char *name, struct event_source *source)
{
	struct probe_site sites[HOOKS_MAX] = { 0 };

	if (request->fetch)
		return error_set(probe->err, EINVAL, "fetch: the fields of %.200s are fixed", name);
	if (probe->status)
		return error_prefix(probe->err, probe->status, "%.200s cannot be had: ", name);
	for (size_t i = 0; i < probe->count; i++) {
		if (probe->args[i].failed)
			return error_no_memory(probe->err);
		sites[i] = (struct probe_site){ probe->functions[i], .args = probe->args[i].data };
	}
	return dynamic_event_acquire(
		request, name,
		&(struct probe_definition){ PROBE_KERNEL, false, sites, probe->count }, source,
		probe->err);
}

const struct field *hook_probe_field(const struct event_source *source, const char *name)
{
	char full[FETCH_NAME_MAX + 1];

	snprintf(full, sizeof(full), "__%s", name);
	return event_format_field(source->format, full, NULL);
}

uint64_t hook_probe_number(const struct field *field, const struct sample *sample)
{
	uint64_t value = 0;

	field_read_integer(field, sample->raw, sample->raw_size, &value);
	return value;
}

struct span hook_probe_string(const struct field *field, const struct sample *sample)
{
	const void *data = "";
	size_t length = 0;

	field_read_bytes(field, sample->raw, sample->raw_size, &data, &length);
	return (struct span){ data, length };
}
