/* The envelope of an OTLP request, and the receiver's answer. */
#pragma once

#include "ctl/otlp/message.h"

/* Returns the attributes that OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME give, or exits. */
struct json_object *otlp_resource_from_environment(const struct ctl *ctl);

/* Packs the Resource for the daemon that sent a hello. The members of `given` take precedence. */
otlp_bytes otlp_resource(struct obstack *out, const struct tpd_record *hello,
			 struct json_object *given);

/* Packs a request whose items are log records, or metrics. */
otlp_bytes otlp_request(struct obstack *out, otlp_bytes resource, otlp_bytes *items, size_t count);

/*
 * Reads the body of a 2xx answer, and returns how many log records or data points it rejects. The
 * caller frees *ret_message, which is the reason, a warning or "".
 */
uint64_t otlp_read_success(const char *body, size_t size, char **ret_message);

/* Returns the message in the body of any other answer. The caller frees it. */
char *otlp_read_failure(const char *body, size_t size, bool is_protobuf);
