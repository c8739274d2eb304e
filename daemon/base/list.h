/* A circular intrusive list. A link that is in no list points to itself. */
#pragma once

#include <stdbool.h>

#include "base/util.h"

struct list {
	struct list *prev, *next;
};

static inline void list_init(struct list *list)
{
	list->prev = list->next = list;
}

/* For a head: it has no members. For a link: it is in no list. */
static inline bool list_empty(const struct list *list)
{
	return list->next == list;
}

static inline void list_append(struct list *head, struct list *link)
{
	link->prev = head->prev;
	link->next = head;
	head->prev->next = link;
	head->prev = link;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	list_init(link);
}

#define LIST_HEAD_OF(head, type, member)                                                           \
	(list_empty(head) ? NULL : CONTAINER_OF((head)->next, type, member))

/* Declares item and visits each member. The body may remove or free item, but no other. */
#define LIST_EACH(type, item, head, member)                                                        \
	for (__typeof__(type) *item##_at = NULL, *(item) = NULL; !item##_at;                       \
	     item##_at = (void *)1)                                                                \
		for (struct list *item##_link = (head)->next, *item##_next = item##_link->next;    \
		     item##_link != (head) && ((item) = CONTAINER_OF(item##_link, type, member));  \
		     item##_link = item##_next, item##_next = item##_link->next)
