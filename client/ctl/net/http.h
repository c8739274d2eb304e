/*
 * POST requests over one connection that is kept alive. Certificates are verified. No redirect is
 * followed and no proxy is taken from the environment, since either would send the records and the
 * secrets to a host that the user did not name.
 */
#pragma once

#include "ctl/base/ctl.h"
#include "ctl/net/tls_config.h"

struct http_config {
	const char *header_file; /* lines of "Name: value" */
	const char *proxy;
	struct tls_config tls;
	const char *content_type;
	bool is_gzipped;
	/* It is asked about once a second during a request, and ends that by returning false. */
	bool (*may_wait)(void *userdata);
	void *userdata;
};

/* It is valid until the next request. */
struct http_response {
	long status;
	const char *body; /* at most its first 4 MiB */
	size_t size;
	const char *content_type; /* or "" */
	uint64_t retry_after_ns;  /* 0 if the server named no time */
};

/* Checks that the files of the config can be used, and does not connect. */
struct http *http_open(const struct http_config *config);

/*
 * Returns whether the server answered, with any status. The header file is read for each request,
 * and certificates for each connection, since both are rotated.
 */
bool http_post(struct http *http, const char *url, const void *body, size_t size,
	       struct http_response *ret, struct error *error);

/* Overwrites any secret of the header file that a server's message repeats. */
void http_hide_secrets(const struct http *http, char *message);

/* Accepts NULL. */
void http_close(struct http *http);
