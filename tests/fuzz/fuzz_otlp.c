/* For any bytes: they can be a receiver's answer, and each record in them packs into a message. */
#include "ctl/base/gzip.h"
#include "ctl/otlp/logs.h"
#include "ctl/otlp/metrics.h"
#include "ctl/otlp/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_message(const ProtobufCMessageDescriptor *kind, otlp_bytes packed)
{
	ProtobufCMessage *message = protobuf_c_message_unpack(kind, NULL, packed.len, packed.data);

	if (!message)
		abort();
	protobuf_c_message_free_unpacked(message, NULL);
}

static void check_point(void *unused, const struct metric *metric, otlp_bytes point)
{
	check_message(metric->type == METRIC_HISTOGRAM ? &otlp__histogram_data_point__descriptor
						       : &otlp__number_data_point__descriptor,
		      point);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct otlp_metrics metrics = { .fixed_buckets = size % 2 };
	struct tpd_parser *parser = must(tpd_parser_open());
	const struct tpd_record *record;
	char *message;
	OTLP_ARENA arena;

	otlp_arena_init(&arena);
	otlp_read_success((const char *)data, size, &message);
	free(message);
	free(otlp_read_failure((const char *)data, size, true));
	free(gzip_expand(data, size, 1 << 20, &(size_t){ 0 }));

	tpd_parser_feed(parser, data, size);
	tpd_parser_finish(parser);
	for (enum tpd_state state; (state = tpd_parser_read(parser, &record)) != TPD_END;) {
		/* Naming a user frame would open whatever file the input names. */
		if (state != TPD_OK || strstr(record->json, "stack"))
			continue;
		if (record->type == TPD_SUMMARY)
			otlp_metrics_add(&metrics, record, &arena, check_point, NULL);
		else
			check_message(&otlp__log_record__descriptor,
				      otlp_log_record(&arena, record, "id", 1));
	}
	otlp_metrics_clear(&metrics);
	tpd_parser_close(parser);
	return 0;
}
