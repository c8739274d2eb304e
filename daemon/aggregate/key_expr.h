/* A name in `match`, `by`, `sum` or `histogram`: a field of the event, or a member of its record.
 */
#pragma once

#include "process/context_member.h"
#include "process/hit.h"
#include "source/source_list.h"

enum key_use {
	USE_START_KEY, /* the part of a `match` name before any colon */
	USE_END_KEY,   /* and after it; it is read from a hit that holds just the end's sample */
	USE_GROUP_KEY,
	USE_MEASURE,
	USE_TEST,
};

enum member {
	MEMBER_FIELD,
	MEMBER_PID,
	MEMBER_TID,
	MEMBER_CPU,
	MEMBER_DURATION,
	MEMBER_SUBJECT_PID,
	MEMBER_EVENT,
	MEMBER_STACK,
	MEMBER_CONTEXT, /* a row of the table in context_member.c */
};

/* All zeros can be cleared. */
struct key_expr {
	const struct source_list *sources;
	const struct field **fields; /* by event; NULL where `member` applies */
	enum member member;
	const struct context_member *context_member;
	bool of_subject; /* it is subject.NAME */
	bool of_end;     /* it is end.NAME */
	bool has_fields; /* for some event */
	bool is_signed;  /* for some event */
	bool has_numbers, has_text;
};

struct key_value {
	const struct field *field;   /* or NULL */
	const struct sample *sample; /* that it was read from */
	enum {
		VALUE_UNKNOWN,
		VALUE_NUMBER,
		VALUE_BYTES
	} kind;
	uint64_t number;
	const void *data;
	size_t size;
	const struct stack *stack; /* that the bytes stand for, or NULL */
};

/* It borrows the source list. */
int key_expr_init(struct key_expr *expr, const char *name, enum key_use use,
		  const struct spec *spec, const struct source_list *sources, struct error *err);
void key_expr_clear(struct key_expr *expr);

/*
 * For `keep`, which reads fields itself: finds the member near->wanted, or else leaves MEMBER_FIELD
 * and the nearest name. It allocates nothing.
 */
int key_expr_init_member(struct key_expr *expr, struct suggestion *near, bool of_end,
			 const struct spec *spec, const struct source_list *sources,
			 struct error *err);

/* A member has one item, unless it is a list. */
size_t key_expr_count_items(const struct key_expr *expr, const struct hit *hit);
struct member_value key_expr_read_member(const struct key_expr *expr, const struct hit *hit,
					 size_t item);

static inline bool key_expr_reads_context(const struct key_expr *expr)
{
	return expr->member == MEMBER_CONTEXT || expr->member == MEMBER_SUBJECT_PID;
}

/* The CONTEXT_* that reading it takes. */
unsigned key_expr_context(const struct key_expr *expr);

/* Returns false if a field lies outside the record. */
bool key_expr_read(const struct key_expr *expr, const struct hit *hit, struct key_value *ret);

/*
 * Replaces key with bytes that are equal just when all the values are. Returns how many of them
 * are unknown, or -EBADMSG where a read fails.
 */
int key_exprs_make_key(const struct key_expr *exprs, size_t count, const struct hit *hit,
		       struct text *key);
