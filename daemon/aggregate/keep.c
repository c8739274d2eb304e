#include "aggregate/keep.h"

#include "aggregate/key_expr.h"
#include "base/cleanup.h"
#include "common/comparison.h"
#include "filter/filter.h"

struct name {
	struct span span;
	bool of_end;
	const struct field **fields; /* by event; NULL where it has no such field */
	struct key_expr member;      /* for those events, unless it is MEMBER_FIELD */
};

/* Most tests of a field are compiled as a kernel's filter is. The others are of an address. */
struct field_test {
	struct predicate *predicate;
	const struct field *address;
};

struct test {
	struct test *older;
	const struct name *name;
	struct comparison comparison;
	struct field_test by_event[];
};

struct keep {
	struct filter_parser parser;
	struct keep *next; /* It has to pass too. */
	const struct spec *spec;
	const struct source_list *sources;
	bool prefers_start; /* A bare name is the start's field before it is the end's. */
	struct name *name;  /* the last that was parsed */
	struct test *newest;
	size_t field_test_count;
	unsigned context;
	bool reads_context, enriches_ends;
};

struct input {
	const struct hit *hit;
	const char *end_comm;
};

DEFINE_CLEANUP(struct keep *, keep_free);

static bool skip_prefix(const char **name, const char *prefix)
{
	bool has_prefix = starts_with(*name, prefix);

	*name += has_prefix ? strlen(prefix) : 0;
	return has_prefix;
}

static size_t first_event(const struct keep *keep, bool of_end)
{
	return of_end ? keep->sources->start_count : 0;
}

static size_t end_of_events(const struct keep *keep, bool of_end)
{
	return of_end ? keep->sources->count : keep->sources->start_count;
}

#define EVENTS_EACH(event, keep, of_end)                                                           \
	for (size_t(event) = first_event(keep, of_end); (event) < end_of_events(keep, of_end);     \
	     (event)++)

static bool any_has_field(const struct keep *keep, bool of_end, const char *name)
{
	EVENTS_EACH(event, keep, of_end)
		if (event_format_field(source_list_format(keep->sources, event), name, NULL))
			return true;
	return false;
}

/* Returns how many of the events have the field. */
static size_t bind_fields(struct keep *keep, struct name *name, const char *bare, bool only_fields)
{
	const struct field *of_task = only_fields ? NULL : filter_task_field(span_of(bare));
	size_t count = 0;

	EVENTS_EACH(event, keep, name->of_end) {
		const struct event_format *format = source_list_format(keep->sources, event);
		const struct field *field = event_format_field(format, bare, NULL) ?: of_task;

		name->fields[event] = field;
		count += field != NULL;
		if (field == &filter_comm)
			*(name->of_end ? &keep->enriches_ends : &keep->reads_context) = true;
	}
	return count;
}

static bool refuse_name(struct keep *keep, bool of_end, struct suggestion *near)
{
	size_t event = first_event(keep, of_end);

	for (size_t each = 0; each < keep->sources->count; each++) {
		const struct event_format *format = source_list_format(keep->sources, each);

		for (size_t i = 0; i < format->field_count; i++)
			if (!field_is_internal(&format->fields[i]) &&
			    strcmp(format->fields[i].name, near->wanted) != 0)
				suggest_offer(near, format->fields[i].name);
	}
	return filter_parser_fail(&keep->parser, keep->name->span.at,
				  "%s has no field '%.60s', and records have no such member%s",
				  source_list_name(keep->sources, event), near->wanted,
				  suggest_hint(near));
}

static bool bind_member(struct keep *keep, struct name *name, bool is_optional, bool is_end_named,
			struct suggestion *near)
{
	struct error err;

	if (key_expr_init_member(&name->member, near, is_end_named, keep->spec, keep->sources,
				 &err) < 0)
		return filter_parser_fail(&keep->parser, name->span.at, "%s", err.message);
	if (name->member.member == MEMBER_FIELD)
		return is_optional || refuse_name(keep, name->of_end, near);
	keep->context |= key_expr_context(&name->member);
	keep->reads_context |= key_expr_reads_context(&name->member);
	return true;
}

static bool take_name(struct filter_parser *parser, struct span span)
{
	struct keep *keep = CONTAINER_OF(parser, struct keep, parser);
	struct name *name = keep->name = filter_parser_alloc(parser, sizeof(*name));
	char *copy = filter_parser_alloc(parser, span.length + 1);
	bool has_ends = keep->spec->until.count;

	if (!name || !copy ||
	    !(name->fields = filter_parser_alloc(parser, keep->sources->count * sizeof(void *))))
		return false;

	const char *bare = memcpy(copy, span.at, span.length);
	bool is_end_named = skip_prefix(&bare, END_PREFIX),
	     only_fields = skip_prefix(&bare, "fields.");
	bool is_bare = bare == copy, start_has_it = any_has_field(keep, false, bare);
	struct suggestion near = { .wanted = bare };

	name->span = span;
	if (*parser->at == '[')
		return filter_parser_fail(parser, span.at, "an element of '%s' cannot be tested",
					  copy);
	if (is_end_named && !has_ends)
		return filter_parser_fail(parser, span.at,
					  "only pairs have an end; add until and match");
	name->of_end = is_end_named;
	if (is_bare && has_ends && keep->prefers_start)
		name->of_end = !start_has_it && any_has_field(keep, true, bare);
	else if (is_bare && has_ends)
		name->of_end = true;

	size_t count = bind_fields(keep, name, bare, only_fields);

	if (is_bare && name->of_end && !count && start_has_it)
		return filter_parser_fail(
			parser, span.at, "%s has no field '%s'; for the start's, write fields.%s",
			source_list_name(keep->sources, first_event(keep, true)), bare, bare);
	if (count == end_of_events(keep, name->of_end) - first_event(keep, name->of_end))
		return true;
	if (only_fields)
		return count || refuse_name(keep, name->of_end, &near);
	return bind_member(keep, name, count, is_end_named, &near);
}

/* Returns the field to compare with an address here, or NULL if the filter compiler can. */
static const struct field *find_address(const struct event_format *format,
					const struct field *field,
					const struct comparison *comparison)
{
	if (!field_is_ip_address(field))
		return NULL;
	if (field->address != ADDRESS_IPV4)
		return field;
	return comparison->is_ipv6 ? filter_ipv6_twin(format, field) ?: field : NULL;
}

static bool compile_for_event(struct keep *keep, struct test *test, size_t event, const char **end)
{
	struct filter_parser *parser = &keep->parser;
	struct field_test *ret = &test->by_event[event];
	const struct name *name = test->name;
	struct predicate_site site = { parser->text, name->span.at,
				       source_list_format(keep->sources, event),
				       name->fields[event], test->comparison.op };
	struct error err;

	if (site.field->is_absent)
		return filter_parser_fail(parser, site.name,
					  "'%s' is always null, since this kernel has no kprobes",
					  site.field->name);
	if ((ret->address = find_address(site.format, site.field, &test->comparison)))
		return comparison_suits_address(parser, &test->comparison, name->span);
	*end = test->comparison.at;
	parser->status = predicate_new_test(&site, end, &ret->predicate, &err);
	if (parser->status < 0)
		snprintf(parser->error, sizeof(parser->error), "%.700s", err.message);
	return parser->status == 0;
}

static void *take_value(struct filter_parser *parser, enum filter_op op)
{
	struct keep *keep = CONTAINER_OF(parser, struct keep, parser);
	const struct name *name = keep->name;

	if ((keep->field_test_count += keep->sources->count) > KEEP_FIELD_TESTS_MAX)
		return filter_parser_fail(
			parser, parser->at,
			"its tests times its events are more than the limit of %d",
			KEEP_FIELD_TESTS_MAX);

	struct test *test = filter_parser_alloc(
		parser, sizeof(*test) + keep->sources->count * sizeof(struct field_test));

	if (!test || !comparison_parse(parser, op, &test->comparison))
		return NULL;
	test->name = name;
	test->older = keep->newest;
	keep->newest = test;
	EVENTS_EACH(event, keep, name->of_end)
		if (name->fields[event] && !test->comparison.is_null &&
		    !compile_for_event(keep, test, event, &parser->at))
			return NULL;
	if (name->member.member == MEMBER_FIELD ||
	    (name->member.has_text ? comparison_suits_text : comparison_suits_number)(
		    parser, &test->comparison, name->span))
		return test;
	return NULL;
}

static int add_filter(struct keep **list, const char *key, const char *text,
		      const struct spec *spec, const struct source_list *sources, struct error *err)
{
	struct keep *keep = malloc(sizeof(*keep));

	if (!keep)
		return error_no_memory(err);
	*keep = (struct keep){ { text, take_name, .take_value = take_value },
			       *list,
			       spec,
			       sources,
			       .prefers_start = text == spec->narrowing };
	if (*list) {
		keep->context = (*list)->context;
		keep->reads_context = (*list)->reads_context;
		keep->enriches_ends = (*list)->enriches_ends;
	}
	*list = keep;
	if (filter_parse(&keep->parser))
		return 0;
	return spec_locate(spec, key, error_set(err, keep->parser.status, "%s", keep->parser.error),
			   err);
}

int keep_new(const struct spec *spec, const struct source_list *sources, struct keep **ret,
	     struct error *err)
{
	CLEANUP(keep_freep) struct keep *list = NULL;
	int r = spec->keep ? add_filter(&list, "keep", spec->keep, spec, sources, err) : 0;

	if (r == 0 && spec_daemon_filter(spec))
		r = add_filter(&list, "and", spec->narrowing, spec, sources, err);
	if (r == 0)
		*ret = TAKE(list);
	return r;
}

void keep_free(struct keep *keep)
{
	if (!keep)
		return;
	for (const struct test *test = keep->newest; test; test = test->older)
		for (size_t event = 0; event < keep->sources->count; event++)
			predicate_free(test->by_event[event].predicate);
	filter_parser_clear(&keep->parser);
	keep_free(keep->next);
	free(keep);
}

unsigned keep_context(const struct keep *keep)
{
	return keep ? keep->context : 0;
}

bool keep_enriches_ends(const struct keep *keep)
{
	return keep && keep->enriches_ends;
}

bool keep_reads_context(const struct keep *keep)
{
	return keep && keep->reads_context;
}

static bool read_address(const struct field *field, const struct sample *sample,
			 struct in6_addr *ret)
{
	bool is_ipv4 = field->address == ADDRESS_IPV4;
	size_t size, offset = 0;
	const void *bytes;

	if (field_is_null(field, sample->raw, sample->raw_size) ||
	    !field_read_bytes(field, sample->raw, sample->raw_size, &bytes, &size))
		return false;
	if (field->address == ADDRESS_SOCKET) {
		unsigned family = size < sizeof(sa_family_t) ? AF_UNSPEC : bits_load(bytes, 2);

		if (family != AF_INET && family != AF_INET6)
			return false;
		is_ipv4 = family == AF_INET;
		offset = is_ipv4 ? offsetof(struct sockaddr_in, sin_addr)
				 : offsetof(struct sockaddr_in6, sin6_addr);
	}
	if (size < offset + (is_ipv4 ? sizeof(struct in_addr) : sizeof(*ret)))
		return false;
	if (is_ipv4)
		*ret = ip_address_from_ipv4((const char *)bytes + offset);
	else
		memcpy(ret, (const char *)bytes + offset, sizeof(*ret));
	return true;
}

static bool matches_value(const struct comparison *comparison, struct member_value value)
{
	if (value.text)
		return comparison_matches_text(comparison, span_of(value.text));
	return value.is_known &&
	       comparison_matches_number(comparison, filter_number_of(value.number, true));
}

static bool test_member(const struct test *test, const struct hit *hit)
{
	const struct key_expr *expr = &test->name->member;
	bool is_known = false, matches = false;

	for (size_t i = 0, count = key_expr_count_items(expr, hit); i < count && !matches; i++) {
		struct member_value value = key_expr_read_member(expr, hit, i);

		is_known |= value.is_known;
		matches = matches_value(&test->comparison, value);
	}
	return comparison_verdict(&test->comparison, is_known, matches);
}

static bool run_test(void *opaque, bool is_negated, const void *userdata)
{
	const struct test *test = opaque;
	const struct comparison *comparison = &test->comparison;
	const struct input *input = userdata;
	const struct hit *hit = input->hit;
	const struct name *name = test->name;
	const struct sample *sample = name->of_end ? hit->end : hit->sample;
	const struct field *field = name->fields[sample->event];
	const struct field_test *compiled = &test->by_event[sample->event];
	bool is_comm = field == &filter_comm;
	struct in6_addr address;

	if (!hit->context && (is_comm || (!field && key_expr_reads_context(&name->member))))
		return !is_negated;
	if (!field && name->member.member != MEMBER_FIELD)
		return test_member(test, hit);
	if (compiled->address) {
		bool is_known = read_address(compiled->address, sample, &address);

		return comparison_verdict(comparison, is_known,
					  is_known &&
						  comparison_matches_address(comparison, &address));
	}

	struct predicate_task task = { .cpu = sample->cpu };

	if (is_comm)
		task.comm = name->of_end ? input->end_comm : blob_data(hit->context->task.comm);
	if (compiled->predicate)
		return predicate_test_part(compiled->predicate, sample->raw, sample->raw_size,
					   &task, is_negated);
	return comparison_verdict(
		comparison,
		is_comm ? task.comm != NULL
			: field && !field_is_null(field, sample->raw, sample->raw_size),
		false);
}

bool keep_test(const struct keep *keep, const struct hit *hit, const char *end_comm)
{
	for (; keep; keep = keep->next)
		if (!filter_expr_run(keep->parser.root, run_test, &(struct input){ hit, end_comm }))
			return false;
	return true;
}
