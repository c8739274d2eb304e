/* The --tls options, which NATS and OTLP share. */
#pragma once

struct tls_config {
	const char *ca_file, *cert_file, *key_file;
};

/* clang-format off */
#define TLS_OPTIONS(config)                                                                        \
	{ "tls-ca", .text = &(config).ca_file },                                                   \
	{ "tls-cert", .text = &(config).cert_file },                                               \
	{ "tls-key", .text = &(config).key_file }
/* clang-format on */
