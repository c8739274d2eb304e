#include "encode/summary_encoder.h"

#include <inttypes.h>

#include "base/put.h"
#include "encode/context_encoder.h"
#include "encode/describe.h"
#include "encode/field_encoder.h"

struct summary_encoder {
	struct summary *summary;
	struct field_encoder **fields; /* by event, for the fields among the keys */
	const struct ksyms *ksyms;
	struct text label, texts;
	struct json_extras extras;
};

static bool put_field(struct summary_encoder *encoder, const char *name,
		      const struct key_value *value)
{
	const struct sample *sample = value->sample;
	const struct field_encoder *fields = encoder->fields[sample->event];
	size_t max_bytes = field_encoder_max_bytes(fields, sample->raw_size);
	char *start = text_reserve(&encoder->label, 2 * max_bytes), *end;

	if (!start || !(end = field_encoder_put_value(fields, value->field, sample->raw,
						      sample->raw_size, start, &encoder->extras)))
		return false;

	/* The readable form passes through the spare room, on its way to the other member. */
	char *readable = end + 1;
	char *readable_end = field_encoder_put_text(fields, value->field, sample->raw,
						    sample->raw_size, readable);

	/* Only `fields` can publish the data that a buffer holds. */
	if (readable_end && readable_end > readable && value->field->names.kind != NAMES_BUFFER) {
		text_printf(&encoder->texts, ",\"%s\":", name);
		text_append(&encoder->texts, readable, readable_end - readable);
	}
	text_commit(&encoder->label, end);
	return true;
}

static bool put_value(struct summary_encoder *encoder, const char *name,
		      const struct key_value *value)
{
	bool invalid = false;

	if (value->field && !field_is_internal(value->field))
		return put_field(encoder, name, value);
	if (value->stack) {
		context_encoder_put_stack(value->stack, encoder->summary->spec->stack,
					  encoder->ksyms, &encoder->label, &encoder->extras);
		return true;
	}

	char *out = text_reserve(&encoder->label, PUT_STRING_MAX(value->size) + PUT_NUMBER_MAX);

	if (!out)
		return false;
	if (value->kind == VALUE_BYTES)
		out = put_string(out, value->data, value->size, &invalid);
	else if (value->kind == VALUE_NUMBER)
		out = put_signed(out, (int64_t)value->number);
	else
		out = PUT_LITERAL(out, "null");
	text_commit(&encoder->label, out);
	if (invalid)
		json_extras_add_bytes(&encoder->extras, "", name, value->data, value->size);
	return true;
}

/* Writes "key", and "text" and "bytes" where the key has them. */
static const struct text *make_label(void *userdata, const struct hit *hit)
{
	struct summary_encoder *encoder = userdata;
	struct text *label = &encoder->label;
	struct key_value value;

	text_reset(label);
	text_reset(&encoder->texts);
	json_extras_reset(&encoder->extras);
	text_puts(label, "\"key\":{");
	for (size_t i = 0; i < encoder->summary->spec->by.count; i++) {
		const char *name = encoder->summary->spec->by.items[i];

		text_printf(label, "%s\"%s\":", i ? "," : "", name);
		if (!key_expr_read(&encoder->summary->keys[i], hit, &value) ||
		    !put_value(encoder, name, &value))
			return NULL;
	}
	text_puts(label, "}");
	if (encoder->texts.length)
		text_printf(label, ",\"text\":{%s}", encoder->texts.data + 1);

	char *out =
		text_reserve(label, json_extras_length(&encoder->extras) + JSON_EXTRAS_FRAME_MAX);

	if (out)
		text_commit(label, json_extras_put(&encoder->extras, out));
	return out && !encoder->texts.failed ? label : NULL;
}

static int make_field_encoder(struct summary_encoder *encoder, size_t event, struct ksyms *ksyms,
			      struct error *err)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct field_encoder_config config = {
		source_list_format(encoder->summary->sources, event), &names,
		event < encoder->summary->sources->start_count ? "" : END_PREFIX, ksyms
	};

	for (size_t i = 0; i < encoder->summary->spec->by.count; i++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every key has been bound */
		const struct field *field = encoder->summary->keys[i].fields[event];

		if (field && !field_is_internal(field) && strv_add(&names, field->name) < 0)
			return error_no_memory(err);
	}
	return names.count ? field_encoder_new(&config, &encoder->fields[event], err) : 0;
}

int summary_encoder_new(struct summary *summary, struct ksyms *ksyms, struct summary_encoder **ret,
			struct error *err)
{
	struct summary_encoder *encoder = *ret = calloc(1, sizeof(*encoder));
	int r = 0;

	if (!encoder || !(encoder->fields = calloc(summary->sources->count + 1, sizeof(void *))))
		return error_no_memory(err);
	if (summary->spec->stack & STACK_KERNEL)
		ksyms_load(ksyms);
	encoder->summary = summary;
	encoder->ksyms = ksyms;
	summary->make_label = make_label;
	summary->userdata = encoder;
	for (size_t event = 0; event < summary->sources->count && r >= 0; event++)
		r = make_field_encoder(encoder, event, ksyms, err);
	return MIN(r, 0);
}

void summary_encoder_free(struct summary_encoder *encoder)
{
	if (!encoder)
		return;
	for (size_t i = 0; encoder->summary && i < encoder->summary->sources->count; i++)
		field_encoder_free(encoder->fields[i]);
	free(encoder->fields);
	text_clear(&encoder->label);
	text_clear(&encoder->texts);
	json_extras_clear(&encoder->extras);
	free(encoder);
}

static void put_member(struct text *out, const char *before, uint64_t bits, bool is_signed)
{
	char *end = text_reserve(out, strlen(before) + PUT_NUMBER_MAX);

	if (!end)
		return;
	end = stpcpy(end, before);
	text_commit(out, is_signed ? put_signed(end, (int64_t)bits) : put_unsigned(end, bits));
}

static void put_histogram(const struct histogram *histogram, bool is_signed, struct text *out)
{
	if (histogram->count) {
		put_member(out, "{\"min\":", histogram->min, is_signed);
		put_member(out, ",\"max\":", histogram->max, is_signed);
		put_member(out, ",\"p50\":", histogram_quantile(histogram, 50, is_signed),
			   is_signed);
		put_member(out, ",\"p90\":", histogram_quantile(histogram, 90, is_signed),
			   is_signed);
		put_member(out, ",\"p99\":", histogram_quantile(histogram, 99, is_signed),
			   is_signed);
	} else {
		text_puts(out, "{\"min\":null,\"max\":null,\"p50\":null,\"p90\":null,\"p99\":null");
	}
	put_member(out, ",\"sum\":", histogram->sum, is_signed);
	text_puts(out, ",\"buckets\":[");
	for (uint32_t i = 0; i < histogram->bucket_count; i++) {
		uint64_t high, count = histogram_bucket(histogram, i, &high);

		put_member(out, i ? ",[" : "[", high, is_signed);
		put_member(out, ",", count, false);
		text_puts(out, "]");
	}
	text_puts(out, "]}");
}

/* The scale and the unit are given once, with the table's own counters. */
static void put_counters(const struct summary *summary, const struct group_table *table,
			 const struct counter_total *counters, bool with_units, struct text *out)
{
	static const struct counter_total zeros;

	if (!table->shape.counter_count)
		return;
	text_puts(out, ",\"counters\":{");
	for (size_t i = 0; i < table->shape.counter_count; i++) {
		const struct counter_total *total = counters ? &counters[i] : &zeros;

		text_separate(out);
		text_put_json(out, source_list_name(summary->sources, i));
		put_member(out, ":{\"count\":", total->count, false);
		put_member(out, ",\"enabled_ns\":", total->enabled_ns, false);
		put_member(out, ",\"running_ns\":", total->running_ns, false);
		if (table == &summary->totals) {
			put_member(out, ",\"estimate\":", total->estimate, false);
			put_member(out, ",\"latest\":", total->latest, false);
		}
		if (with_units)
			describe_counter_unit(summary->sources->items[i].source.counter, out);
		text_puts(out, "}");
	}
	text_puts(out, "}");
}

static void put_group(const struct summary *summary, const struct group_table *table,
		      const struct group *group, const struct having *having, struct text *out)
{
	const struct group_table_shape *shape = &table->shape;

	if (!having_passes_group(having, shape, group))
		return;
	text_separate(out);
	text_puts(out, "{");
	text_append(out, group->data + group->key_length, group->label_length);
	if (!group->label_length)
		text_puts(out, "\"key\":null");
	put_member(out, ",\"count\":", group->count, false);
	put_counters(summary, table, group->counters, false, out);
	if (shape->has_sum)
		put_member(out, ",\"sum\":", group->sum, shape->sum_is_signed);
	if (shape->has_histogram) {
		text_puts(out, ",\"histogram\":");
		put_histogram(&group->histogram, shape->histogram_is_signed, out);
	}
	text_puts(out, "}");
}

/* Writes "count", "lost", "per_cpu", "counters" and "groups". */
static void put_table(const struct summary *summary, struct group_table *table,
		      const struct having *having, struct text *out)
{
	text_printf(out, "\"count\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"per_cpu\":{", table->count,
		    table->lost);
	for (size_t cpu = 0; cpu < table->cpu_count; cpu++) {
		if (table->per_cpu[cpu]) {
			text_separate(out);
			text_printf(out, "\"%zu\":%" PRIu64, cpu, table->per_cpu[cpu] - 1);
		}
	}
	text_puts(out, "}");
	put_counters(summary, table, table->counters, true, out);
	if (!table->shape.has_groups)
		return;

	group_table_sort(table);
	text_puts(out, ",\"groups\":[");
	for (const struct group *group = table->groups; group; group = group->hh.next)
		put_group(summary, table, group, having, out);
	if (table->overflow)
		put_group(summary, table, table->overflow, having, out);
	text_puts(out, "]");
}

/* These are names of fields or members, which need no escaping. */
static void put_name(struct text *out, const char *key, const char *name, bool even_if_null)
{
	if (name)
		text_printf(out, "\"%s\":\"%s\",", key, name);
	else if (even_if_null)
		text_printf(out, "\"%s\":null,", key);
}

static void put_measures(const struct summary *summary, bool even_if_null, struct text *out)
{
	put_name(out, "sum", summary->spec->sum, even_if_null);
	put_name(out, "histogram", summary->spec->histogram, even_if_null);
	if (summary->spec->sample_every)
		text_printf(out, "\"weight\":%" PRIu64 ",", summary->spec->sample_every);
}

void summary_encoder_publish(struct summary_encoder *encoder, struct channel *channel,
			     uint64_t start_ns, uint64_t end_ns)
{
	struct summary *summary = encoder->summary;
	CLEANUP(text_clear) struct text line = { 0 };
	char time[WALLCLOCK_TEXT_BYTES];

	if (!having_passes_table(summary->having, &summary->interval)) {
		/* The hits that were lost might have made a group pass. */
		if (summary->interval.lost)
			channel_add_gap(channel, (struct gap){ "uncounted", -1 });
		group_table_absorb(&summary->totals, &summary->interval);
		return;
	}
	wallclock_put(&channel->timeline->clock, end_ns, time);
	text_printf(&line,
		    "{\"type\":\"summary\",\"sub\":\"%s\",\"seq\":%" PRIu64 ",\"time\":%.*s,"
		    "\"mono_ns\":%" PRIu64 ",\"interval_ns\":%" PRIu64 ",",
		    channel->name, channel_next_seq(channel), (int)sizeof(time), time, end_ns,
		    end_ns - start_ns);
	put_measures(summary, false, &line);
	put_table(summary, &summary->interval, summary->having, &line);
	text_puts(&line, "}\n");
	group_table_absorb(&summary->totals, &summary->interval);

	char *out = line.failed ? NULL : channel_reserve(channel, line.length);

	if (out)
		channel_commit(channel, put_bytes(out, line.data, line.length));
	else
		channel_lose(channel, LOSS_NO_MEMORY, 1);
}

void summary_encoder_put_totals(struct summary_encoder *encoder, struct text *out)
{
	struct summary *summary = encoder->summary;

	text_puts(out, "{\"by\":[");
	for (size_t i = 0; i < summary->spec->by.count; i++)
		text_printf(out, "%s\"%s\"", i ? "," : "", summary->spec->by.items[i]);
	text_puts(out, "],");
	put_measures(summary, true, out);
	if (summary->sum_has_negative)
		text_puts(out, "\"sum_has_negative\":true,");
	put_table(summary, &summary->totals, NULL, out);
	text_puts(out, "}");
}
