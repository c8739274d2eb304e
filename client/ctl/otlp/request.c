#include "ctl/otlp/request.h"

#include <event2/http.h>

#include "common/utf8.h"
#include "ctl/base/args.h"
#include "ctl/base/value.h"

static char *decode_word(char *text)
{
	return must(evhttp_uridecode(trim_spaces(text), 0, NULL));
}

static bool add_pair(json_object *given, char *pair)
{
	CLEANUP(freep) char *key = decode_word(strsep(&pair, "="));
	CLEANUP(freep) char *value = pair ? decode_word(pair) : NULL;

	if (!key[0] || !value || !utf8_is_valid(key) || !utf8_is_valid(value))
		return !key[0] && !value;
	value_set_string(given, key, value);
	return true;
}

json_object *otlp_resource_from_environment(const struct ctl *ctl)
{
	CLEANUP(freep) char *list = must(strdup(getenv("OTEL_RESOURCE_ATTRIBUTES") ?: ""));
	const char *service = getenv("OTEL_SERVICE_NAME") ?: "";
	json_object *given = must(json_object_new_object());

	for (char *rest = list; rest;)
		if (!add_pair(given, strsep(&rest, ",")))
			usage_error(ctl,
				    "OTEL_RESOURCE_ATTRIBUTES must be KEY=VALUE[,KEY=VALUE]..., "
				    "in UTF-8, with %%2C for a comma in a value");
	if (!utf8_is_valid(service))
		usage_error(ctl, "OTEL_SERVICE_NAME must be UTF-8");
	if (service[0])
		value_set_string(given, "service.name", service);
	return given;
}

otlp_bytes otlp_resource(struct obstack *out, const struct tpd_record *hello, json_object *given)
{
	OWNED *tree = json_tokener_parse(hello->json);
	const char *const own[][2] = {
		{ "service.name", "tracepointd" },
		{ "service.version", value_string(tree, "version") },
		{ "service.instance.id", hello->run },
		{ "host.name", hello->host },
		{ "os.type", "linux" },
		{ "tracepointd.kernel", value_string(tree, "kernel") },
		{ "tracepointd.boot_id", value_string(tree, "boot_id") },
	};
	Otlp__Attributes resource = OTLP__ATTRIBUTES__INIT;

	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		if (own[i][1][0] && !value_member(given, own[i][0]))
			otlp_set_string(otlp_attribute(out, &resource, own[i][0]), own[i][1]);
	MEMBERS_EACH(entry, given)
		otlp_set_string(otlp_attribute(out, &resource, MEMBER_NAME(entry)),
				json_object_get_string(MEMBER_VALUE(entry)));
	return otlp_pack(out, &resource.base);
}

otlp_bytes otlp_request(struct obstack *out, otlp_bytes resource, otlp_bytes *items, size_t count)
{
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__ScopeItems of_scope = OTLP__SCOPE_ITEMS__INIT;
	Otlp__ResourceItems of_resource = OTLP__RESOURCE_ITEMS__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;

	scope.name = (char *)"tracepointctl";
	scope.version = (char *)PACKAGE_VERSION;
	of_scope.scope = &scope;
	of_scope.items = items;
	of_scope.n_items = count;
	of_resource.resource = resource;
	of_resource.scope_items = &of_scope;
	request.resource_items = &of_resource;
	return otlp_pack(out, &request.base);
}

uint64_t otlp_read_success(const char *body, size_t size, char **ret_message)
{
	Otlp__Response *response = otlp__response__unpack(NULL, size, (const uint8_t *)body);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	uint64_t rejected = partial ? MAX(partial->rejected, 0) : 0;
	const char *message = partial && partial->error_message ? partial->error_message : "";

	*ret_message = must(strdup(response ? message : "its answer is not OTLP's"));
	protobuf_c_message_free_unpacked((ProtobufCMessage *)response, NULL);
	return rejected;
}

char *otlp_read_failure(const char *body, size_t size, bool is_protobuf)
{
	if (!is_protobuf)
		return must(strndup(body, size));

	Otlp__Status *status = otlp__status__unpack(NULL, size, (const uint8_t *)body);
	char *message = must(strdup(status && status->message ? status->message : ""));

	protobuf_c_message_free_unpacked((ProtobufCMessage *)status, NULL);
	return message;
}
