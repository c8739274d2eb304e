#include "record.h"

#include "scan.h"

enum {
	HAS_TYPE = 1,
	HAS_SUB = 2,
	HAS_SEQ = 4,
	HAS_MONO = 8,
	HAS_COUNT = 16,
	HAS_EVENT_HEAD = HAS_TYPE | HAS_SUB | HAS_SEQ | HAS_MONO,
};

static enum tpd_type type_named(struct json_span name)
{
	static const char *const names[] = {
		[TPD_HELLO] = "\"hello\"",   [TPD_SUMMARY] = "\"summary\"",
		[TPD_LOST] = "\"lost\"",     [TPD_GAP] = "\"gap\"",
		[TPD_RELOAD] = "\"reload\"", [TPD_MARK] = "\"mark\"",
		[TPD_BYE] = "\"bye\"",       [TPD_REPLY] = "\"reply\"",
		[TPD_REFUSAL] = "\"error\"",
	};

	if (SPAN_IS(name, "\"event\""))
		return TPD_EVENT;
	for (size_t type = 0; type < sizeof(names) / sizeof(names[0]); type++)
		if (names[type] && strncmp(name.start, names[type], name.end - name.start) == 0)
			return type;
	return TPD_UNKNOWN;
}

static bool take_name(struct json_span value, char name[NAME_SIZE])
{
	if (scan_string(value, name, NAME_SIZE) < 0)
		name[0] = '\0';
	return name[0];
}

/* Stores a member of the record. Returns its HAS_* flag if it is valid, and otherwise 0. */
static unsigned take_member(struct record *record, struct json_span name, struct json_span value)
{
	struct tpd_record *view = &record->view;

	if (SPAN_IS(name, "\"type\"") && *value.start == '"') {
		view->type = type_named(value);
		return HAS_TYPE;
	}
	if (SPAN_IS(name, "\"sub\""))
		return take_name(value, record->sub) ? HAS_SUB : 0;
	if (SPAN_IS(name, "\"seq\""))
		return scan_uint64(value, &view->seq) == 0 ? HAS_SEQ : 0;
	if (SPAN_IS(name, "\"mono_ns\""))
		return scan_uint64(value, &view->mono_ns) == 0 ? HAS_MONO : 0;
	if (SPAN_IS(name, "\"count\""))
		return scan_uint64(value, &view->count) == 0 ? HAS_COUNT : 0;
	if (SPAN_IS(name, "\"host\""))
		take_name(value, record->host);
	if (SPAN_IS(name, "\"run\""))
		take_name(value, record->run);
	return 0;
}

static const char *validate_and_set_count(struct record *record, unsigned has)
{
	struct tpd_record *view = &record->view;

	if (!(has & HAS_TYPE))
		return "the object has no \"type\"";
	if (view->type != TPD_EVENT && view->type != TPD_SUMMARY && view->type != TPD_LOST) {
		view->count = 0;
		return NULL;
	}
	if (!record->sub[0] || !(has & HAS_SEQ))
		return "the record lacks a valid \"sub\" or \"seq\"";
	if (view->type != TPD_LOST)
		view->count = 1;
	if (view->count == 0 || view->count > UINT64_MAX - view->seq)
		return "the record's \"seq\" and \"count\" are not a range of 64-bit numbers";
	return NULL;
}

const char *record_decode(struct record *record, bool trusted)
{
	struct tpd_record *view = &record->view;
	struct scan scan = scan_open(view->json);
	unsigned has = 0;

	if (view->json[0] != '{')
		return "not a JSON object";
	record->host[0] = record->run[0] = record->sub[0] = '\0';
	view->host = record->host;
	view->run = record->run;
	view->sub = record->sub;
	view->seq = view->count = view->mono_ns = 0;

	while (scan_next(&scan)) {
		has |= take_member(record, scan.name, scan.value);
		if (trusted && has == HAS_EVENT_HEAD && view->type == TPD_EVENT)
			return validate_and_set_count(record, has);
	}
	if (scan.at != view->json + view->length)
		return "not valid JSON";
	return validate_and_set_count(record, has);
}

int tpd_record_int64(const struct tpd_record *record, const char *path, int64_t *ret)
{
	struct json_span value;
	int r = scan_find(record->json, path, &value);

	return r < 0 ? r : scan_int64(value, ret);
}

int tpd_record_uint64(const struct tpd_record *record, const char *path, uint64_t *ret)
{
	return scan_find_uint64(record->json, path, ret);
}

int tpd_record_string(const struct tpd_record *record, const char *path, char *buffer, size_t size)
{
	return scan_find_string(record->json, path, buffer, size);
}

int tpd_record_json(const struct tpd_record *record, const char *path, const char **ret)
{
	struct json_span value;
	int r = scan_find(record->json, path, &value);

	if (r < 0)
		return r;
	*ret = value.start;
	return value.end - value.start;
}
