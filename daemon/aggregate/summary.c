#include "aggregate/summary.h"

#include <inttypes.h>

#include "aggregate/group_table.h"
#include "aggregate/key_expr.h"
#include "base/cleanup.h"
#include "base/put.h"
#include "encode/field_encoder.h"

struct summary {
	const struct spec *spec;
	const struct source_list *sources;
	struct key_expr keys[SPEC_KEY_NAMES_MAX], sum, histogram;
	struct field_encoder **field_encoders; /* by event, for the fields among the keys */

	struct group_table interval, totals;
	struct text key, label, texts;
	struct json_extras extras;
};

DEFINE_CLEANUP(struct summary *, summary_free);

static int init_key_expr(struct summary *summary, struct key_expr *expr, const char *key,
			 const char *name, struct error *err)
{
	enum key_use use = strcmp(key, "by") == 0 ? USE_GROUP_KEY : USE_MEASURE;
	int r = name ? key_expr_init(expr, name, use, summary->spec, summary->sources, err) : 0;

	return r < 0 ? spec_locate(summary->spec, key, r, err) : 0;
}

static int init_operands(struct summary *summary, struct error *err)
{
	const struct spec *spec = summary->spec;

	int r = init_key_expr(summary, &summary->sum, "sum", spec->sum, err);
	if (r == 0)
		r = init_key_expr(summary, &summary->histogram, "histogram", spec->histogram, err);
	for (size_t i = 0; i < spec->by.count && r == 0; i++) {
		const char *name = spec->by.items[i];

		if (strv_contains(&(struct strv){ spec->by.items + i + 1, spec->by.count - i - 1 },
				  name))
			return spec_locate(spec, "by",
					   error_set(err, EINVAL, "'%s' is given twice", name),
					   err);
		r = init_key_expr(summary, &summary->keys[i], "by", name, err);
	}
	return r;
}

static int make_field_encoder(struct summary *summary, size_t event, struct ksyms *ksyms,
			      struct error *err)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct field_encoder_config field_encoder = {
		summary->sources->formats[event], &names,
		event < summary->sources->start_count ? "" : "end.", ksyms
	};

	for (size_t i = 0; i < summary->spec->by.count; i++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every key has been bound */
		const struct field *field = summary->keys[i].fields[event];

		if (field && !field_is_internal(field) && strv_add(&names, field->name) < 0)
			return error_no_memory(err);
	}
	return names.count ? field_encoder_new(&field_encoder, &summary->field_encoders[event], err)
			   : 0;
}

int summary_new(const struct spec *spec, const struct source_list *sources, struct ksyms *ksyms,
		struct summary **ret, struct error *err)
{
	CLEANUP(summary_freep) struct summary *summary = calloc(1, sizeof(*summary));

	if (!summary || !(summary->field_encoders = calloc(sources->count + 1, sizeof(void *))))
		return error_no_memory(err);
	summary->spec = spec;
	summary->sources = sources;

	int r = init_operands(summary, err);
	for (size_t event = 0; event < sources->count && r >= 0; event++)
		r = make_field_encoder(summary, event, ksyms, err);
	if (r < 0)
		return r;
	summary->totals.shape = summary->interval.shape = (struct group_table_shape){
		.has_groups = spec->by.count || spec->sum || spec->histogram,
		.has_sum = spec->sum,
		.has_histogram = spec->histogram,
		.sum_is_signed = summary->sum.is_signed,
		.histogram_is_signed = summary->histogram.is_signed,
	};
	*ret = TAKE(summary);
	return 0;
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	for (size_t i = 0; i < SPEC_KEY_NAMES_MAX; i++)
		key_expr_clear(&summary->keys[i]);
	key_expr_clear(&summary->sum);
	key_expr_clear(&summary->histogram);
	for (size_t i = 0; summary->sources && i < summary->sources->count; i++)
		field_encoder_free(summary->field_encoders[i]);
	free(summary->field_encoders);
	group_table_clear(&summary->interval);
	group_table_clear(&summary->totals);
	text_clear(&summary->key);
	text_clear(&summary->label);
	text_clear(&summary->texts);
	json_extras_clear(&summary->extras);
	free(summary);
}

unsigned summary_context(const struct summary *summary)
{
	unsigned context = 0;

	for (size_t i = 0; i < summary->spec->by.count; i++)
		context |= key_expr_context(&summary->keys[i]);
	return context;
}

static bool put_field(struct summary *summary, const char *name, const struct key_value *value)
{
	const struct sample *sample = value->sample;
	const struct field_encoder *field_encoder = summary->field_encoders[sample->event];
	size_t max_bytes = field_encoder_max_bytes(field_encoder, sample->raw_size);
	char *start = text_reserve(&summary->label, 2 * max_bytes), *end;

	if (!start || !(end = field_encoder_put_value(field_encoder, value->field, sample->raw,
						      sample->raw_size, start, &summary->extras)))
		return false;

	/* The readable form passes through the spare room, on its way to the other member. */
	char *readable = end + 1;
	char *readable_end = field_encoder_put_text(field_encoder, value->field, sample->raw,
						    sample->raw_size, readable);

	if (readable_end && readable_end > readable) {
		text_printf(&summary->texts, ",\"%s\":", name);
		text_append(&summary->texts, readable, readable_end - readable);
	}
	text_commit(&summary->label, end);
	return true;
}

static bool put_value(struct summary *summary, const char *name, const struct key_value *value)
{
	bool invalid = false;

	if (value->field && !field_is_internal(value->field))
		return put_field(summary, name, value);

	char *out = text_reserve(&summary->label, PUT_STRING_MAX(value->size) + PUT_NUMBER_MAX);

	if (!out)
		return false;
	if (value->kind == VALUE_BYTES)
		out = put_string(out, value->data, value->size, &invalid);
	else if (value->kind == VALUE_NUMBER)
		out = put_signed(out, (int64_t)value->number);
	else
		out = PUT_LITERAL(out, "null");
	text_commit(&summary->label, out);
	if (invalid)
		json_extras_add_bytes(&summary->extras, "", name, value->data, value->size);
	return true;
}

/* Writes "key", and "text" and "bytes" where the key has them. */
static bool make_label(struct summary *summary, const struct hit *hit)
{
	struct text *label = &summary->label;
	struct key_value value;

	text_reset(label);
	text_reset(&summary->texts);
	json_extras_reset(&summary->extras);
	text_puts(label, "\"key\":{");
	for (size_t i = 0; i < summary->spec->by.count; i++) {
		const char *name = summary->spec->by.items[i];

		text_printf(label, "%s\"%s\":", i ? "," : "", name);
		if (!key_expr_read(&summary->keys[i], hit, &value) ||
		    !put_value(summary, name, &value))
			return false;
	}
	text_puts(label, "}");
	if (summary->texts.length)
		text_printf(label, ",\"text\":{%s}", summary->texts.data + 1);

	char *out =
		text_reserve(label, json_extras_length(&summary->extras) + JSON_EXTRAS_FRAME_MAX);

	if (out)
		text_commit(label, json_extras_put(&summary->extras, out));
	return out && !summary->texts.failed;
}

static bool read_measure(const struct key_expr *expr, const struct hit *hit, uint64_t *ret)
{
	struct key_value value = { 0 };
	bool is_read = !expr->fields || key_expr_read(expr, hit, &value);

	*ret = value.number;
	return is_read;
}

static bool add_to_group(struct summary *summary, const struct hit *hit)
{
	struct group_table *table = &summary->interval;
	uint64_t sum, histogram;

	if (key_exprs_make_key(summary->keys, summary->spec->by.count, hit, &summary->key) < 0 ||
	    !read_measure(&summary->sum, hit, &sum) ||
	    !read_measure(&summary->histogram, hit, &histogram))
		return false;

	struct group *group = group_table_find(table, &summary->key);

	if (!group && !group_table_is_full(table)) {
		if (!make_label(summary, hit))
			return false;
		group = group_table_add_group(table, &summary->key, &summary->label);
	}
	return group_table_measure(table, group, sum, histogram) == 0;
}

int summary_add(struct summary *summary, const struct hit *hit)
{
	if (summary->interval.shape.has_groups && !add_to_group(summary, hit))
		return -EBADMSG;
	group_table_count(&summary->interval, hit->sample->cpu, 1);
	return 0;
}

void summary_count(struct summary *summary, int cpu, uint64_t count)
{
	group_table_count(&summary->interval, cpu, count);
}

void summary_lose(struct summary *summary, uint64_t count)
{
	summary->interval.lost += count;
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

void summary_publish(struct summary *summary, struct channel *channel, uint64_t start_ns,
		     uint64_t end_ns)
{
	CLEANUP(text_clear) struct text line = { 0 };
	char time[WALLCLOCK_TEXT_BYTES];

	wallclock_put(&channel->timeline->clock, end_ns, time);
	text_printf(&line,
		    "{\"type\":\"summary\",\"sub\":\"%s\",\"seq\":%" PRIu64 ",\"time\":%.*s,"
		    "\"mono_ns\":%" PRIu64 ",\"interval_ns\":%" PRIu64 ",",
		    channel->name, channel_next_seq(channel), (int)sizeof(time), time, end_ns,
		    end_ns - start_ns);
	put_measures(summary, false, &line);
	group_table_put_members(&summary->interval, &line);
	text_puts(&line, "}\n");
	group_table_absorb(&summary->totals, &summary->interval);

	char *out = line.failed ? NULL : channel_reserve(channel, line.length);

	if (out)
		channel_commit(channel, put_bytes(out, line.data, line.length));
	else
		channel_lose(channel, LOSS_UNDECODABLE, 1);
}

void summary_put_totals(struct summary *summary, struct text *out)
{
	text_puts(out, "{\"by\":[");
	for (size_t i = 0; i < summary->spec->by.count; i++)
		text_printf(out, "%s\"%s\"", i ? "," : "", summary->spec->by.items[i]);
	text_puts(out, "],");
	put_measures(summary, true, out);
	group_table_put_members(&summary->totals, out);
	text_puts(out, "}");
}

static bool same_name(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Another filter or scope changes which hits are counted, but not what a count means. */
static bool means_the_same(const struct spec *a, const struct spec *b)
{
	return strv_equal(&a->events, &b->events) && strv_equal(&a->until, &b->until) &&
	       strv_equal(&a->by, &b->by) && same_name(a->sum, b->sum) &&
	       same_name(a->histogram, b->histogram) && same_name(a->subject, b->subject) &&
	       a->sample_every == b->sample_every && a->frequency == b->frequency;
}

void summary_inherit(struct summary *summary, struct summary *from)
{
	if (means_the_same(summary->spec, from->spec) &&
	    strv_equal(&summary->spec->readers, &from->spec->readers) &&
	    summary->sum.is_signed == from->sum.is_signed &&
	    summary->histogram.is_signed == from->histogram.is_signed)
		group_table_absorb(&summary->totals, &from->totals);
}
