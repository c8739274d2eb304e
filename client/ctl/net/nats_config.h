/* The options that `forward` and `tail` share for reaching NATS. */
#pragma once

#include "ctl/base/ctl.h"
#include "ctl/net/tls_config.h"

/* The last token of the subject of records that have no subscription. It is not a valid name. */
#define NATS_NOTICES_TOKEN "@all"
#define NATS_TOKEN_SIZE 256

struct nats_config {
	const char *url; /* one or more, with commas between them; NULL if NATS is not used */
	const char *prefix;
	const char *creds_file, *password_file, *token_file;
	struct tls_config tls;
};

/* clang-format off */
#define NATS_OPTIONS(config)                                                                       \
	{ "nats-prefix", .text = &(config).prefix },                                               \
	{ "nats-creds", .text = &(config).creds_file },                                            \
	{ "nats-password-file", .text = &(config).password_file },                                 \
	{ "nats-token-file", .text = &(config).token_file },                                       \
	TLS_OPTIONS((config).tls)
/* clang-format on */

#define NATS_HELP                                                                                  \
	"For NATS (tls://HOST:PORT insists on TLS):\n"                                             \
	"  --nats-prefix NAME         first token of the subjects (default: tracepointd)\n"        \
	"  --nats-creds FILE          a user's JWT and seed\n"                                     \
	"  --nats-password-file FILE  holds USER:PASSWORD\n"                                       \
	"  --nats-token-file FILE     holds a token\n"                                             \
	"  --tls-ca FILE              trust these certificates; implies TLS\n"                     \
	"  --tls-cert FILE, --tls-key FILE\n"                                                      \
	"                             a client certificate and its key; imply TLS\n"

#define NATS_LEFT_OUT "this build has no NATS support: install libnats-dev and build again"

bool nats_is_url(const char *text);

/* Refuses options that make no sense together, and fills in the default prefix. */
void nats_config_check(const struct ctl *ctl, struct nats_config *config);

/* Writes text as one token of a subject: all but letters, digits, - and _ becomes _. */
void nats_make_token(char *token, size_t size, const char *text);
