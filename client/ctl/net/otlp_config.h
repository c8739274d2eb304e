/* The options of `forward` for OTLP. */
#pragma once

#include "ctl/base/ctl.h"
#include "ctl/net/tls_config.h"

struct otlp_config {
	const char *url; /* from "http" on; NULL if OTLP is not used */
	const char *header_file, *proxy, *compression, *temporality, *buckets;
	struct tls_config tls;
};

/* clang-format off */
#define OTLP_OPTIONS(config)                                                                       \
	{ "header-file", .text = &(config).header_file },                                          \
	{ "otlp-proxy", .text = &(config).proxy },                                                 \
	{ "otlp-compression", .text = &(config).compression },                                     \
	{ "otlp-temporality", .text = &(config).temporality },                                     \
	{ "otlp-buckets", .text = &(config).buckets }
/* clang-format on */

#define OTLP_HELP                                                                                  \
	"For OTLP (otlp+https:// also takes the TLS options above):\n"                             \
	"  --header-file FILE         lines of NAME: VALUE, such as a token, for each request\n"   \
	"  --otlp-proxy URL           go through this proxy; the environment's is not used\n"      \
	"  --otlp-compression gzip|none\n"                                                         \
	"  --otlp-temporality cumulative|delta\n"                                                  \
	"  --otlp-buckets fine|fixed  the daemon's own, or the same doubling ones everywhere\n"

/* Returns what follows "otlp+" in an address for OTLP, and otherwise NULL. */
const char *otlp_url(const char *text);

/* Refuses what makes no sense, and fills in the defaults. */
void otlp_config_check(const struct ctl *ctl, struct otlp_config *config);
