/* What can be known about a process beyond its entry in the table of tasks. */
#pragma once

#include <stdint.h>

/* The comment gives the type of each value. A plain struct is held in a blob. */
enum proc_attr {
	PROC_ARGV,        /* struct argv */
	PROC_MAPS,        /* struct maps */
	PROC_NAMESPACES,  /* struct namespaces */
	PROC_ROOT,        /* a bool: whether it is chrooted */
	PROC_CGROUP,      /* the cgroup's id, a uint64_t */
	PROC_IDS,         /* struct ids, as the daemon's user namespace numbers them */
	PROC_EXEC_IDS,    /* struct known_ids, of its exec */
	PROC_ID_MAPS,     /* the texts of uid_map and gid_map, each with a NUL */
	PROC_CWD,         /* a path */
	PROC_LOGIN,       /* struct login */
	PROC_SEES_PASSWD, /* a bool: whether its /etc/passwd is the host's */
	PROC_EXIT,        /* struct exit_clues, which grow in place */
	PROC_EXE,         /* a path */
	PROC_ATTR_COUNT,
};

#define ATTR(name) (1U << PROC_##name)
#define ATTRS_ALL ((1U << PROC_ATTR_COUNT) - 1)
#define ATTRS_SET_BY_CALLS (ATTR(IDS) | ATTR(CWD) | ATTR(LOGIN))
#define ATTRS_OF_IDS (ATTR(IDS) | ATTR(EXEC_IDS))

/* Visits each attribute in a mask of ATTR() bits. */
#define ATTRS_EACH(attr, mask)                                                                     \
	for (unsigned attr##_left = (mask), (attr);                                                \
	     attr##_left && ((attr) = __builtin_ctz(attr##_left), 1);                              \
	     attr##_left &= attr##_left - 1)

struct ids {
	uint32_t uid, gid; /* the real ones */
	uint32_t euid;
};

/* It can stand for its first member. */
struct known_ids {
	struct ids ids;
	uint32_t are_translated; /* or else they are as the process's own user namespace has them */
};

#define LOGIN_UNSET UINT32_MAX

/* The audit login uid and session id. */
struct login {
	uint32_t uid, session;
};
