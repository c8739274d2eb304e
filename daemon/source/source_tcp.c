/*
 * tcp-open and tcp-close. A socket changes state mostly in interrupts, where the running task is
 * not its owner. So tcp-open fires in connect() and accept(), and a pair joins it with tcp-close.
 */
#include "source/source_tcp.h"

#include <fnmatch.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/cleanup.h"
#include "base/table.h"
#include "format/constants.h"
#include "source/derived.h"
#include "source/hook_probe.h"

#define OPEN_NAME "tcp-open"
#define CLOSE_NAME "tcp-close"

#define COMMON "sk->__sk_common."
#define TCP "((struct tcp_sock *)sk)->"

/* A reader that holds numbers as doubles keeps this many bits. */
#define SESSION_BITS 53

enum hook {
	HOOK_CONNECT,
	HOOK_ACCEPT,
	HOOK_CLOSE,
};

/* What the probe records of a socket. */
enum argument {
	ARG_HOOK,
	ARG_SK,
	ARG_NEW_STATE,
	ARG_STATE,
	ARG_PROTOCOL,
	ARG_FAMILY,
	ARG_SPORT,
	ARG_DPORT,
	ARG_SADDR,
	ARG_DADDR,
	ARG_SADDR6_HIGH,
	ARG_SADDR6_LOW,
	ARG_DADDR6_HIGH,
	ARG_DADDR6_LOW,
	ARG_FLAGS,
	ARG_SOCKET,
	ARG_ERROR,
	ARG_BACKLOG,
	ARG_WRITE_SEQ,
	ARG_SND_UNA,
	ARG_SND_NXT,
	ARG_ACKED,
	ARG_SENT,
	ARG_RETRANSMITTED,
	ARG_RECEIVED,
	ARG_COUNT,
};

/* A kernel without IPv6 lacks those members. */
static const struct {
	const char *name, *type, *value;
} arguments[ARG_COUNT] = {
	[ARG_HOOK] = { "hook", "u8", NULL },
	[ARG_SK] = { "sk", "u64", "sk" },
	[ARG_NEW_STATE] = { "new_state", "u8", "newstate|\\0" },
	[ARG_STATE] = { "state", "u8", COMMON "skc_state" },
	[ARG_PROTOCOL] = { "protocol", "u16", "sk->sk_protocol" },
	[ARG_FAMILY] = { "family", "u16", COMMON "skc_family" },
	[ARG_SPORT] = { "sport", "u16", "((struct inet_sock *)sk)->inet_sport" },
	[ARG_DPORT] = { "dport", "u16", COMMON "skc_dport" },
	[ARG_SADDR] = { "saddr", "u32", "((struct inet_sock *)sk)->inet_saddr" },
	[ARG_DADDR] = { "daddr", "u32", COMMON "skc_daddr" },
	[ARG_SADDR6_HIGH] = { "s0", "u64", "((u64 *)&" COMMON "skc_v6_rcv_saddr)[0]|\\0" },
	[ARG_SADDR6_LOW] = { "s1", "u64", "((u64 *)&" COMMON "skc_v6_rcv_saddr)[1]|\\0" },
	[ARG_DADDR6_HIGH] = { "d0", "u64", "((u64 *)&" COMMON "skc_v6_daddr)[0]|\\0" },
	[ARG_DADDR6_LOW] = { "d1", "u64", "((u64 *)&" COMMON "skc_v6_daddr)[1]|\\0" },
	[ARG_FLAGS] = { "flags", "u64", COMMON "skc_flags" },
	[ARG_SOCKET] = { "socket", "u64", "sk->sk_socket" },
	[ARG_ERROR] = { "error", "u32", "sk->sk_err" },
	[ARG_BACKLOG] = { "backlog", "u32", "sk->sk_max_ack_backlog" },
	[ARG_WRITE_SEQ] = { "write_seq", "u32", TCP "write_seq" },
	[ARG_SND_UNA] = { "snd_una", "u32", TCP "snd_una" },
	[ARG_SND_NXT] = { "snd_nxt", "u32", TCP "snd_nxt" },
	[ARG_ACKED] = { "acked", "u64", TCP "bytes_acked" },
	[ARG_SENT] = { "sent", "u64", TCP "bytes_sent" },
	[ARG_RETRANSMITTED] = { "retransmitted", "u64", TCP "bytes_retrans" },
	[ARG_RECEIVED] = { "received", "u64", TCP "bytes_received" },
};

/* The first two of enum sock_flags: the owner has closed it; the peer's FIN has come. */
#define SOCK_DEAD_BIT 0x1
#define SOCK_DONE_BIT 0x2

enum {
	SESSION,
	SADDR,
	SADDR_V6,
	SPORT,
	DADDR,
	DADDR_V6,
	DPORT,
	SHARED_COUNT,
	DIRECTION = SHARED_COUNT,
	REASON = SHARED_COUNT,
	ERROR,
	BYTES_SENT,
	BYTES_RECEIVED,
	HAS_OWNER,
};

#define SHARED_FIELDS                                                                              \
	[SESSION] = { "session", "u64", .size = 8, .is_unique = true },                            \
	[SADDR] = { "saddr", "struct in_addr", .type = FIELD_ADDRESS, 4 },                         \
	[SADDR_V6] = { "saddr_v6", "struct in6_addr", .type = FIELD_ADDRESS, 16 },                 \
	[SPORT] = { "sport", "u16", .size = 2 },                                                   \
	[DADDR] = { "daddr", "struct in_addr", .type = FIELD_ADDRESS, 4 },                         \
	[DADDR_V6] = { "daddr_v6", "struct in6_addr", .type = FIELD_ADDRESS, 16 },                 \
	[DPORT] = { "dport", "u16", .size = 2 }

static const struct derived_field open_fields[] = {
	SHARED_FIELDS,
	[DIRECTION] = { "direction", "char[]", .type = FIELD_STRING },
};

static const struct derived_field close_fields[] = {
	SHARED_FIELDS,
	[REASON] = { "reason", "char[]", .type = FIELD_STRING },
	[ERROR] = { "error", "int", &constants_errno, .size = 4 },
	[BYTES_SENT] = { "bytes_sent", "u64", .size = 8 },
	[BYTES_RECEIVED] = { "bytes_received", "u64", .size = 8 },
	[HAS_OWNER] = { "has_owner", "bool", .type = FIELD_BOOLEAN, 1 },
};

struct tcp_source {
	struct derived derived;
	const struct field *arguments[ARG_COUNT];
};

/* An IPv6 socket that talks IPv4 counts as IPv4. */
static void set_endpoints(const struct derived *derived, const uint64_t *sock)
{
	uint32_t saddr = sock[ARG_SADDR], daddr = sock[ARG_DADDR];
	struct in6_addr daddr_v6;

	memcpy(&daddr_v6, &sock[ARG_DADDR6_HIGH], sizeof(daddr_v6));
	if (sock[ARG_FAMILY] == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&daddr_v6)) {
		derived_set_address(derived, SADDR_V6, &sock[ARG_SADDR6_HIGH]);
		derived_set_address(derived, DADDR_V6, &daddr_v6);
	} else {
		derived_set_address(derived, SADDR, &saddr);
		derived_set_address(derived, DADDR, &daddr);
	}
	derived_set_number(derived, SPORT, ntohs(sock[ARG_SPORT]));
	derived_set_number(derived, DPORT, ntohs(sock[ARG_DPORT]));
}

/* A socket's address is used again soon, but not together with its first sequence number. */
static uint64_t session_of(const uint64_t *sock)
{
	uint32_t first_seq = sock[ARG_HOOK] == HOOK_CONNECT ? sock[ARG_WRITE_SEQ]
							    : sock[ARG_SND_UNA] - sock[ARG_ACKED];
	uint64_t key[] = { sock[ARG_SK], first_seq };

	return table_hash(key, sizeof(key)) >> (64 - SESSION_BITS);
}

static bool has_sent_fin(const uint64_t *sock)
{
	uint64_t state = sock[ARG_STATE];

	return (state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2 || state == TCP_CLOSING ||
		state == TCP_LAST_ACK) &&
	       sock[ARG_SND_NXT] == sock[ARG_WRITE_SEQ];
}

/*
 * The kernel's bytes_sent counts a packet again if a local queue has refused it, so this goes by
 * sequence numbers. A FIN takes one of those, and so does the SYN of an outbound connection. An
 * inbound one has its listener's backlog, or, if that is 0, shows by having no number to spare.
 */
static uint64_t bytes_sent(const uint64_t *sock)
{
	uint64_t numbers = sock[ARG_ACKED] + (uint32_t)(sock[ARG_SND_NXT] - sock[ARG_SND_UNA]) -
			   has_sent_fin(sock);
	bool is_inbound = sock[ARG_BACKLOG] || numbers == sock[ARG_SENT] - sock[ARG_RETRANSMITTED];

	return numbers - (numbers && !is_inbound);
}

/* Returns NULL if it is unknown. */
static const char *reason_of(const uint64_t *sock, bool in_irq)
{
	switch (sock[ARG_ERROR]) {
	case 0:
		break;
	case ECONNREFUSED:
		return "refused";
	case ETIMEDOUT:
		return "timeout";
	case ECONNRESET:
	case EPIPE:
		return "reset";
	case ECONNABORTED:
		return "aborted";
	default:
		return "unreachable";
	}
	if (has_sent_fin(sock) && sock[ARG_SND_UNA] == sock[ARG_SND_NXT])
		return "closed";
	/* An interrupt ends a connection early only for an error, which its owner has just taken.
	 */
	if (in_irq)
		return NULL;
	return sock[ARG_STATE] == TCP_SYN_SENT ? "aborted" : "reset";
}

static void set_outcome(const struct derived *derived, const uint64_t *sock, bool in_irq)
{
	const char *reason = reason_of(sock, in_irq);
	uint64_t received = sock[ARG_RECEIVED];

	if (reason)
		derived_set_string(derived, REASON, reason, false);
	if (sock[ARG_ERROR])
		derived_set_number(derived, ERROR, sock[ARG_ERROR]);
	derived_set_number(derived, BYTES_SENT, bytes_sent(sock));
	derived_set_number(derived, BYTES_RECEIVED,
			   received - (received && sock[ARG_FLAGS] & SOCK_DONE_BIT));
	derived_set_number(derived, HAS_OWNER, sock[ARG_SOCKET] || sock[ARG_FLAGS] & SOCK_DEAD_BIT);
}

static bool rewrite(const struct event_source *source, struct sample *sample)
{
	const struct tcp_source *tcp = source->state;
	const struct derived *derived = &tcp->derived;
	uint64_t sock[ARG_COUNT];

	for (size_t i = 0; i < ARG_COUNT; i++)
		sock[i] = hook_probe_number(tcp->arguments[i], sample);
	derived_begin(derived, sample);
	derived_set_number(derived, SESSION, session_of(sock));
	set_endpoints(derived, sock);
	if (sock[ARG_HOOK] == HOOK_CLOSE)
		set_outcome(derived, sock,
			    event_format_in_irq(source->format, sample->raw, sample->raw_size));
	else
		derived_set_string(derived, DIRECTION,
				   sock[ARG_HOOK] == HOOK_CONNECT ? "outbound" : "inbound", false);
	return derived_finish(derived, sample);
}

static void add_hook(struct hook_probe *probe, enum hook hook, const char *function)
{
	hook_probe_add(probe, (const char *[]){ function, NULL }, false);
	hook_probe_fetch(probe, "hook", "u8", "\\%d", hook);
	for (size_t i = ARG_HOOK + 1; i < ARG_COUNT; i++)
		hook_probe_fetch(probe, arguments[i].name, arguments[i].type, "%s",
				 arguments[i].value);
	hook_probe_fetch(probe, "comm", "string", "$comm");
}

static void free_state(void *state)
{
	derived_clear(state);
	free(state);
}

/* A connection that has ended before accept() is not opened by it. */
static int set_kernel_filter(struct event_source *source, bool is_close)
{
	struct text filter = { 0 };

	text_printf(&filter, "__protocol==%d&&(__family==%d||__family==%d)&&__state!=%d",
		    IPPROTO_TCP, AF_INET, AF_INET6, TCP_CLOSE);
	if (is_close)
		text_printf(&filter, "&&__state!=%d&&__new_state==%d", TCP_LISTEN, TCP_CLOSE);
	source->kernel_filter = filter.data;
	return filter.failed ? -ENOMEM : 0;
}

static int acquire(const struct source_request *request, const char *name,
		   struct event_source *source, struct error *err)
{
	CLEANUP(hook_probe_clear) struct hook_probe probe = { .err = err };
	struct tcp_source *tcp = source->state = calloc(1, sizeof(*tcp));
	bool is_close = strcmp(name, CLOSE_NAME) == 0;
	int r;

	if (!tcp)
		return error_no_memory(err);
	source->free_state = free_state;
	source->rewrite = rewrite;
	if (is_close) {
		add_hook(&probe, HOOK_CLOSE, "inet_sk_state_store");
	} else {
		add_hook(&probe, HOOK_CONNECT, "tcp_connect");
		add_hook(&probe, HOOK_ACCEPT, "security_sock_graft");
	}
	if ((r = hook_probe_acquire(&probe, request, name, source)) < 0 ||
	    (r = derived_init(source, is_close ? close_fields : open_fields,
			      is_close ? ARRAY_SIZE(close_fields) : ARRAY_SIZE(open_fields), err)) <
		    0)
		return r;
	for (size_t i = 0; i < ARG_COUNT; i++)
		tcp->arguments[i] = hook_probe_field(source, arguments[i].name);
	return set_kernel_filter(source, is_close) < 0 ? error_no_memory(err) : 0;
}

static bool claims(const char *pattern)
{
	return strcmp(pattern, OPEN_NAME) == 0 || strcmp(pattern, CLOSE_NAME) == 0;
}

int source_tcp_list(const struct tracefs *tracefs, const char *glob, struct strv *names)
{
	static const char *const all[] = { OPEN_NAME, CLOSE_NAME };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (fnmatch(glob, all[i], 0) == 0 && tracefs_check_kprobes(tracefs, NULL) == 0 &&
		    strv_add(names, all[i]) < 0)
			return -ENOMEM;
	return 0;
}

const struct source_kind source_tcp = { claims, derived_check, hook_probe_match,
					.acquire = acquire };
