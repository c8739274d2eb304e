/*
 * Records are tested in place, with no tree built. There is no format file here, so the names of
 * values come from each record's `text`.
 */
#include "ctl/input/keep.h"

#include "common/comparison.h"
#include "common/member_name.h"
#include "ctl/base/args.h"
#include "lib/scan.h"

#define RECORD_MEMBERS_MAX 48

struct name {
	struct name *older;
	struct span span;
	char *path;     /* in lower case, if it is in capitals */
	bool is_member; /* It is in capitals, and so not a field. */
	bool was_sought, was_found;
	bool is_in_key; /* of the last summary's groups */
};

struct test {
	struct name *name;
	struct comparison comparison;
};

struct keep_filter {
	struct filter filter;
	struct filter_parser parser;
	struct name *newest;
	char *line; /* of the last summary that has lost groups */
	struct tpd_record narrowed;
};

/* The members at the top of one record, so that its line is scanned only once. */
struct members {
	size_t count;
	struct json_span names[RECORD_MEMBERS_MAX], values[RECORD_MEMBERS_MAX];
	const char *group; /* of a summary, whose key comes before the members; or NULL */
};

/* Where a name was found. `rest` is the part of its path that has yet to be followed. */
struct place {
	struct json_span value;
	const char *rest;
	const char *fields, *texts; /* for a field: the two objects, and its name in them */
	struct span field;
};

struct outcome {
	bool is_found, is_known, matches;
};

static bool has_name(struct json_span quoted, struct span name)
{
	return (size_t)(quoted.end - quoted.start) == name.length + 2 &&
	       memcmp(quoted.start + 1, name.at, name.length) == 0;
}

/* These two return a span that starts at NULL if there is no such member. */
static struct json_span find_in_record(const struct members *members, struct span name)
{
	for (size_t i = 0; i < members->count; i++)
		if (has_name(members->names[i], name))
			return members->values[i];
	return (struct json_span){ 0 };
}

static struct json_span find_in_object(const char *object, struct span name)
{
	if (object && *object == '{')
		for (struct scan scan = scan_open(object); scan_next(&scan);)
			if (has_name(scan.name, name))
				return scan.value;
	return (struct json_span){ 0 };
}

static void scan_members(const struct tpd_record *record, struct members *members)
{
	members->count = 0;
	members->group = NULL;
	for (struct scan scan = scan_open(record->json);
	     members->count < RECORD_MEMBERS_MAX && scan_next(&scan); members->count++) {
		members->names[members->count] = scan.name;
		members->values[members->count] = scan.value;
	}
}

static struct span first_step(const char *path)
{
	return (struct span){ path, strcspn(path, ".") };
}

static const char *after_first_step(const char *path)
{
	path = strchrnul(path, '.');
	return path + (*path == '.');
}

static bool enter(const char *object, const char *path, struct place *ret)
{
	*ret = (struct place){ find_in_object(object, first_step(path)),
			       .rest = after_first_step(path) };
	return ret->value.start;
}

static bool enter_context(const char *process, const char *cgroup, const char *path,
			  struct place *ret)
{
	return member_name_may_be_short(path) &&
	       (enter(process, path, ret) || enter(cgroup, path, ret));
}

static bool enter_field(const char *fields, const char *texts, const char *path, struct place *ret)
{
	if (!enter(fields, path, ret))
		return false;
	ret->fields = fields;
	ret->texts = texts;
	ret->field = span_of(path);
	return true;
}

#define TOP(name) find_in_record(members, span_of(name)).start
#define IN(object, name) find_in_object(object, span_of(name)).start

static bool enter_end_field(const struct members *members, const char *path, struct place *ret)
{
	const char *end = TOP("end");

	return end && enter_field(IN(end, "fields"), IN(end, "text"), path, ret);
}

static bool find_member(const struct members *members, const char *path, struct place *ret)
{
	static const char no[] = "false";
	const char *rest = after_first_step(path), *subject;

	if (starts_with(path, "subject.") && (subject = TOP("subject")))
		return enter(subject, rest, ret) ||
		       enter_context(IN(subject, "process"), IN(subject, "cgroup"), rest, ret);
	*ret = (struct place){ find_in_record(members, first_step(path)), .rest = rest };
	/* Records have these two only where they are true. */
	if (!ret->value.start && (strcmp(path, "irq") == 0 || strcmp(path, "late") == 0))
		ret->value = (struct json_span){ no, no + strlen(no) };
	return ret->value.start || enter_context(TOP("process"), TOP("cgroup"), path, ret);
}

static const char *without_prefix(const char *name)
{
	return starts_with(name, "process.") || starts_with(name, "cgroup.") ||
			       starts_with(name, "end.")
		       ? after_first_step(name)
		       : name;
}

/* A key has the names as `by` spelt them: short or long, and in either case. */
static bool enter_group_key(const char *group, const char *path, struct place *ret)
{
	const char *key = IN(group, "key"), *wanted = without_prefix(path);

	for (struct scan scan = scan_open(key && *key == '{' ? key : ""); scan_next(&scan);) {
		const char *name = without_prefix(scan.name.start + 1);
		size_t length = scan.name.end - 1 - name;

		if (strncasecmp(name, wanted, length) == 0 &&
		    (!wanted[length] || wanted[length] == '.')) {
			*ret = (struct place){
				scan.value, wanted + length + (wanted[length] == '.'), key,
				IN(group, "text"),
				span_between(scan.name.start + 1, scan.name.end - 1)
			};
			return true;
		}
	}
	return false;
}

/* A bare name is the end's field, else the start's, else a member of the record or its context. */
static bool find_name(const struct members *members, const char *path, bool is_member,
		      struct place *ret)
{
	const char *rest = after_first_step(path);

	if (starts_with(path, "fields."))
		return enter_field(TOP("fields"), TOP("text"), rest, ret);
	if (starts_with(path, "end.fields."))
		return enter_end_field(members, after_first_step(rest), ret);
	if (starts_with(path, "end.") && enter_end_field(members, rest, ret))
		return true;
	if (!is_member && !*rest &&
	    (enter_end_field(members, path, ret) ||
	     enter_field(TOP("fields"), TOP("text"), path, ret)))
		return true;
	return find_member(members, path, ret);
}

/* Returns a string's text. One with escapes is decoded into *owned, which the caller frees. */
static struct span read_string(struct json_span value, char **owned)
{
	size_t size = value.end - value.start;

	if (!memchr(value.start, '\\', size))
		return span_between(value.start + 1, value.end - 1);
	*owned = must(malloc(size));

	int length = scan_string(value, *owned, size);

	return (struct span){ *owned, MAX(length, 0) };
}

/* A boolean is 0 or 1, and a pointer is a string in hex. */
static bool read_number(struct json_span value, struct filter_number *ret)
{
	int64_t number;
	char *end;

	*ret = (struct filter_number){ .bits = *value.start == 't' };
	if (*value.start == 't' || *value.start == 'f')
		return true;
	if (starts_with(value.start, "\"0x")) {
		ret->bits = strtoull(value.start + 1, &end, 16);
		return *end == '"';
	}
	if (*value.start != '-')
		return scan_uint64(value, &ret->bits) == 0;
	if (scan_int64(value, &number) < 0)
		return false;
	*ret = filter_number_of(number, true);
	return true;
}

/* Reads an address, with or without a port. */
static bool read_address(struct span text, struct in6_addr *ret)
{
	const char *colon = memrchr(text.at, ':', text.length);

	if (ip_address_parse(text, ret))
		return true;
	if (colon && *text.at == '[' && colon > text.at + 1)
		return ip_address_parse(span_between(text.at + 1, colon - 1), ret);
	return colon && ip_address_parse(span_between(text.at, colon), ret);
}

/* For an IPv6 socket, the kernel fills the IPv4 field with a placeholder. */
static struct json_span real_address(const struct place *place, struct json_span value)
{
	if (!place->fields ||
	    (!SPAN_IS(value, "\"" IPV6_PLACEHOLDER "\"") && !SPAN_IS(value, "\"0.0.0.0\"")))
		return value;

	CLEANUP(freep) char *name = xasprintf("%.*s_v6", SPAN_ARGS(place->field));
	struct json_span twin = find_in_object(place->fields, span_of(name));

	return twin.start && *twin.start == '"' ? twin : value;
}

static size_t count_words(struct span text, const struct span *wanted)
{
	size_t count = 0;

	for (const char *at = text.at, *end = at + text.length; at < end; at++) {
		struct span word = span_word(at);

		count += word.length && (!wanted || (word.length == wanted->length &&
						     !memcmp(at, wanted->at, word.length)));
		at += word.length;
	}
	return count;
}

/* Matches names with the readable form of a value, which may be a list of flags. */
static bool matches_names(const struct comparison *comparison, struct span readable)
{
	size_t found = 0;

	if (comparison->op != OP_BITS && comparison->name_count <= 1)
		return comparison_matches_text(comparison, readable);
	for (size_t i = 0; i < comparison->name_count; i++)
		found += count_words(readable, &comparison->names[i]) > 0;
	if (comparison->op == OP_BITS)
		return found;
	return found == comparison->name_count && found == count_words(readable, NULL);
}

static bool is_order(enum filter_op op)
{
	return op == OP_LT || op == OP_LE || op == OP_GT || op == OP_GE;
}

static bool matches_scalar(const struct comparison *comparison, const struct place *place,
			   struct json_span value)
{
	bool is_string = *value.start == '"', is_glob = comparison->op == OP_GLOB;
	bool by_name = is_glob || (comparison->name_count && !is_order(comparison->op));
	struct json_span readable = find_in_object(by_name ? place->texts : NULL, place->field);
	CLEANUP(freep) char *owned = NULL;
	struct filter_number number;
	struct in6_addr address;
	bool has_number = !is_glob && read_number(value, &number);

	if (comparison->op == OP_BITS && has_number &&
	    comparison_matches_number(comparison, number))
		return true;
	if (readable.start && *readable.start == '"')
		return matches_names(comparison, read_string(readable, &owned));
	/* An error that a field holds has its name, so ENOENT must not find the descriptor 2. */
	if (has_number && comparison->is_number)
		return !(comparison->is_errno && place->fields && by_name) &&
		       comparison_matches_number(comparison, number);
	if (!is_string)
		return false;
	if (!comparison->is_network || is_glob)
		return comparison_matches_text(comparison, read_string(value, &owned));
	return read_address(read_string(real_address(place, value), &owned), &address) &&
	       comparison_matches_address(comparison, &address);
}

/* A command line is tested as one text, with a space between its arguments. */
static bool matches_cmdline(const struct comparison *comparison, struct json_span arguments)
{
	size_t size = arguments.end - arguments.start, length = 0;
	CLEANUP(freep) char *line = must(malloc(size));

	for (struct scan scan = scan_open(arguments.start); scan_next(&scan);) {
		int r = scan_string(scan.value, line + length, size - length);

		length += MAX(r, 0);
		line[length++] = ' ';
	}
	return comparison_matches_text(comparison, (struct span){ line, length - (length > 0) });
}

/* Follows the rest of a path. A step into a list goes to all of its items, unless it is an index.
 */
static void match_path(const struct test *test, const struct place *place, struct json_span value,
		       const char *path, struct outcome *outcome)
{
	const char *last_step = strrchr(test->name->path, '.');

	if (!value.start)
		return;
	if (*value.start == 'n') {
		outcome->is_found = true;
	} else if (*value.start == '[' && !*path &&
		   strcmp(last_step ? last_step + 1 : test->name->path, "cmdline") == 0) {
		*outcome =
			(struct outcome){ true, true, matches_cmdline(&test->comparison, value) };
	} else if (*value.start == '[') {
		long wanted = isdigit((unsigned char)*path) ? strtol(path, NULL, 10) : -1,
		     index = 0;

		outcome->is_found |= !*path;
		for (struct scan scan = scan_open(value.start); scan_next(&scan); index++)
			if (wanted < 0 || index == wanted)
				match_path(test, place, scan.value,
					   wanted < 0 ? path : after_first_step(path), outcome);
	} else if (*path) {
		match_path(test, place, find_in_object(value.start, first_step(path)),
			   after_first_step(path), outcome);
	} else {
		outcome->is_found = outcome->is_known = true;
		outcome->matches |= matches_scalar(&test->comparison, place, value);
	}
}

static bool run_test(void *opaque, bool is_negated, const void *subject)
{
	const struct members *members = subject;
	const struct test *test = opaque;
	struct name *name = test->name;
	struct outcome outcome = { 0 };
	struct place place;

	bool is_in_key = members->group && enter_group_key(members->group, name->path, &place);

	name->is_in_key |= is_in_key;
	if (is_in_key || find_name(members, name->path, name->is_member, &place))
		match_path(test, &place, place.value, place.rest, &outcome);
	name->was_sought = true;
	name->was_found |= outcome.is_found;
	return comparison_verdict(&test->comparison, outcome.is_known, outcome.matches);
}

/* A summary reports its own losses, which must stay in the output like a `lost` record. */
static bool has_losses(const struct tpd_record *record, struct members *members)
{
	if (record->type != TPD_SUMMARY)
		return false;

	struct json_span lost = find_in_record(members, span_of("lost"));

	return lost.start && *lost.start >= '1' && *lost.start <= '9';
}

/*
 * A filter that names a key chooses among a summary's groups. The group for what was past the
 * summary's limit may hold anything, so like a loss it stays.
 */
static const struct tpd_record *keep_groups(struct keep_filter *self,
					    const struct tpd_record *record,
					    struct members *members, struct json_span groups)
{
	bool used_group = false, passes = false;
	size_t kept = 0;

	free(self->line);

	char *end = self->line = must(malloc(record->length + 1));

	end = mempcpy(end, record->json, groups.start + 1 - record->json);
	for (struct scan scan = scan_open(groups.start); scan_next(&scan);) {
		const char *key = IN(scan.value.start, "key");

		members->group = scan.value.start;
		if (key && *key == '{' && !filter_expr_run(self->parser.root, run_test, members))
			continue;
		passes |= key && *key == '{';
		end = stpcpy(end, kept++ ? "," : "");
		end = mempcpy(end, scan.value.start, scan.value.end - scan.value.start);
	}
	for (struct name *name = self->newest; name; name = name->older) {
		used_group |= name->is_in_key;
		name->is_in_key = false;
	}
	if (!used_group && (passes || !has_losses(record, members)))
		return passes ? record : NULL;
	end = mempcpy(end, groups.end - 1, record->json + record->length - (groups.end - 1));
	*end = '\0';
	self->narrowed = *record;
	self->narrowed.json = self->line;
	self->narrowed.length = end - self->line;
	return kept || has_losses(record, members) ? &self->narrowed : NULL;
}

static const struct tpd_record *keep_apply(struct filter *filter, const struct tpd_record *record)
{
	struct keep_filter *self = (struct keep_filter *)filter;
	struct members members;

	if (record->type != TPD_EVENT && record->type != TPD_SUMMARY)
		return record;
	scan_members(record, &members);

	struct json_span groups = find_in_record(&members, span_of("groups"));

	if (record->type == TPD_SUMMARY && groups.start && *groups.start == '[' &&
	    groups.end - groups.start > 2)
		return keep_groups(self, record, &members, groups);
	return filter_expr_run(self->parser.root, run_test, &members) ||
			       has_losses(record, &members)
		       ? record
		       : NULL;
}

/* Nothing tells a misspelt name beforehand, and an empty output would look like an answer. */
static void keep_close(struct filter *filter)
{
	struct keep_filter *self = (struct keep_filter *)filter;

	for (const struct name *name = self->newest; name; name = name->older)
		if (name->was_sought && !name->was_found)
			notify("--keep: no record had '%.*s'; check its spelling, and the "
			       "subscription's context",
			       SPAN_ARGS(name->span));
	free(self->line);
	filter_parser_clear(&self->parser);
}

static struct keep_filter *owner_of(struct filter_parser *parser)
{
	return (struct keep_filter *)((char *)parser - offsetof(struct keep_filter, parser));
}

static bool take_name(struct filter_parser *parser, struct span span)
{
	struct keep_filter *self = owner_of(parser);
	struct name *name = must(filter_parser_alloc(parser, sizeof(*name)));

	*name = (struct name){ self->newest, span,
			       must(filter_parser_alloc(parser, span.length + 1)),
			       .is_member = true };
	for (size_t i = 0; i < span.length; i++)
		name->is_member &= !islower((unsigned char)span.at[i]);
	for (size_t i = 0; i < span.length; i++)
		name->path[i] = (char)(name->is_member ? tolower(span.at[i]) : span.at[i]);
	self->newest = name;
	return *parser->at != '[' ||
	       filter_parser_fail(parser, parser->at, "an index follows a dot, as in %s.0",
				  name->path);
}

static void *take_value(struct filter_parser *parser, enum filter_op op)
{
	struct test *test = must(filter_parser_alloc(parser, sizeof(*test)));
	struct comparison *comparison = &test->comparison;

	test->name = owner_of(parser)->newest;
	if (!comparison_parse(parser, op, comparison) ||
	    (is_order(op) && !comparison_suits_number(parser, comparison, test->name->span)) ||
	    (op == OP_GLOB && !comparison_suits_text(parser, comparison, test->name->span)))
		return NULL;
	/* What is neither a word nor a number is a mistyped address, or a path without quotes. */
	if (!comparison->is_quoted && !comparison->is_network && !comparison->is_number &&
	    comparison->name_count == 1 &&
	    (isdigit((unsigned char)*comparison->names->at) ||
	     span_word(comparison->names->at).length < comparison->names->length))
		return filter_parser_fail(
			parser, comparison->at,
			"this is no number, name or address; a string takes quotes");
	return test;
}

struct filter *keep_parse(const char *text, struct error *error)
{
	struct keep_filter *self = NEW(struct keep_filter, { keep_apply, .close = keep_close },
				       .parser = { text, take_name, .take_value = take_value });

	if (filter_parse(&self->parser))
		return &self->filter;
	error_set(error, "%s", self->parser.error);
	filter_parser_clear(&self->parser);
	free(self);
	return NULL;
}

struct filter *filter_open_keep(const struct ctl *ctl, const char *text)
{
	struct error error;
	struct filter *filter = text ? keep_parse(text, &error) : NULL;

	if (text && !filter)
		usage_error(ctl, "--keep: %s", error.text);
	return filter;
}

static bool requires_number(const struct filter_expr *expr, const char *name, int64_t *ret)
{
	const struct test *test = expr->test;

	for (const struct filter_expr *each = expr->kind == EXPR_AND ? expr->first : NULL; each;
	     each = each->next)
		if (requires_number(each, name, ret))
			return true;
	if (!test || !span_is(test->name->span, name) || test->comparison.op != OP_EQ ||
	    test->comparison.name_count || test->comparison.number.bits > INT64_MAX)
		return false;
	*ret = (int64_t)test->comparison.number.bits;
	return true;
}

bool keep_requires_number(const struct filter *keep, const char *name, int64_t *ret)
{
	return keep && requires_number(((const struct keep_filter *)keep)->parser.root, name, ret);
}

bool keep_read_number(const struct tpd_record *record, const char *name, int64_t *ret)
{
	struct members members;
	struct place place;

	scan_members(record, &members);
	return find_name(&members, name, false, &place) && !*place.rest &&
	       scan_int64(place.value, ret) == 0;
}
