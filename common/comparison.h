/*
 * The operator and the value of a test whose left side has no format file: a member of a context, a
 * measure of a summary, or anything in a JSON record. The value is kept in each way that it can be
 * read, since a record shows only later which of them applies.
 */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

#include "common/filter_syntax.h"

#define COMPARISON_NAMES_MAX 16

/* What the kernel puts in the IPv4 addresses of an IPv6 socket: LOOPBACK4_IPV6, or 0. */
#define IPV6_PLACEHOLDER "127.0.0.6"

/* Any value of a signed or unsigned 64-bit integer. */
struct filter_number {
	uint64_t bits;
	bool negative;
};

struct comparison {
	enum filter_op op;
	const char *at;   /* of the value, in the filter's text */
	struct span text; /* the value, without quotes */
	bool is_quoted, is_null;

	/* Terms may be joined by |. Each is a number, a name, or both, as SIGKILL is. */
	struct filter_number number; /* the bits of those that are numbers */
	struct span *names;
	size_t name_count;
	bool is_number; /* All of them are numbers. */
	bool is_errno;  /* One is an error's name, with no minus. */

	bool is_network, is_ipv6;
	struct in6_addr network; /* An IPv4 one is mapped to ::ffff:0:0/96. */
	unsigned prefix;
};

/* Reads the value at parser->at, and moves past it. */
bool comparison_parse(struct filter_parser *parser, enum filter_op op, struct comparison *ret);

/* Each fails the parser unless the test makes sense for such a left side. */
bool comparison_suits_number(struct filter_parser *parser, const struct comparison *comparison,
			     struct span name);
bool comparison_suits_text(struct filter_parser *parser, const struct comparison *comparison,
			   struct span name);
bool comparison_suits_address(struct filter_parser *parser, const struct comparison *comparison,
			      struct span name);

/*
 * Each says whether one value matches. They read != as ==, so that the matches of a list's items
 * can be joined before comparison_verdict() has the last word.
 */
bool comparison_matches_number(const struct comparison *comparison, struct filter_number number);
bool comparison_matches_text(const struct comparison *comparison, struct span text);
bool comparison_matches_address(const struct comparison *comparison,
				const struct in6_addr *address);

/* What is not known fails every test but `== null`. */
static inline bool comparison_verdict(const struct comparison *comparison, bool is_known,
				      bool matches)
{
	if (comparison->is_null)
		return is_known == (comparison->op == OP_NE);
	return is_known && matches != (comparison->op == OP_NE);
}

static inline struct filter_number filter_number_of(uint64_t bits, bool is_signed)
{
	return (struct filter_number){ bits, is_signed && (int64_t)bits < 0 };
}

struct in6_addr ip_address_from_ipv4(const void *bytes);

/* Reads an IPv4 or IPv6 address. */
bool ip_address_parse(struct span text, struct in6_addr *ret);
