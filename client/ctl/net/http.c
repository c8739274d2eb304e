#include "ctl/net/http.h"

#include <ctype.h>
#include <curl/curl.h>

#include "ctl/base/library.h"

#define LIBCURL(function) LIBRARY_FUNCTION("libcurl.so.4", function)
#define SET_OPTION LIBCURL(curl_easy_setopt)

#define HEADER_FILE_BYTES_MAX (64 << 10)
#define RESPONSE_BYTES_MAX ((size_t)4 << 20)
#define CONNECT_TIMEOUT_S 10L
#define REQUEST_TIMEOUT_S 30L
#define RETRY_AFTER_S_MAX 3600
/* A shorter word in a header is no secret, and hiding it would garble messages. */
#define SECRET_BYTES_MIN 4

struct http {
	struct http_config config;
	CURL *easy; /* NULL after a failure */
	struct curl_slist *given_headers, *own_headers;
	char *body;
	size_t size;
	char error[CURL_ERROR_SIZE];
};

static void add_header(struct curl_slist **list, const char *line)
{
	*list = must(LIBCURL(curl_slist_append)(*list, line));
}

/* Returns what is wrong with a line, or NULL. No message may quote it. */
static const char *check_header(const char *line)
{
	static const char *const own[] = { "Content-Type:", "Content-Length:", "Content-Encoding:",
					   "Transfer-Encoding:", "Accept-Encoding:" };
	const char *at = line;

	while (isalnum((unsigned char)*at) || (*at && strchr("!#$%&'*+-.^_`|~", *at)))
		at++;
	if (at == line || *at != ':')
		return "is not NAME: VALUE, as in 'Authorization: Bearer TOKEN'";
	if (!at[1])
		return "has no value";
	for (; *at; at++)
		if (iscntrl((unsigned char)*at) && *at != '\t')
			return "has a control character";
	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		if (strncasecmp(line, own[i], strlen(own[i])) == 0)
			return "names a header that only tracepointctl can set";
	return NULL;
}

static bool read_headers(struct http *http, struct error *error)
{
	const char *path = http->config.header_file;
	CLEANUP(freep) char *text = NULL;
	unsigned number = 1;

	LIBCURL(curl_slist_free_all)(http->given_headers);
	http->given_headers = NULL;
	if (!path)
		return true;
	if (!read_text_file(path, HEADER_FILE_BYTES_MAX, &text))
		return error_set(error, "cannot use %s: %s", path,
				 errno == EILSEQ  ? "it is not UTF-8 text"
				 : errno == EFBIG ? "it is larger than 64 KiB"
						  : strerror(errno));
	for (char *rest = text, *line; (line = strsep(&rest, "\n")); number++) {
		line = trim_spaces(line);
		if (!line[0] || line[0] == '#')
			continue;
		if (check_header(line))
			return error_set(error, "cannot use %s: line %u %s", path, number,
					 check_header(line));
		add_header(&http->given_headers, line);
	}
	/* A file that is being rewritten is empty, and a request without its token is refused. */
	return http->given_headers || error_set(error, "cannot use %s: it has no header", path);
}

void http_hide_secrets(const struct http *http, char *message)
{
	for (const struct curl_slist *each = http->given_headers; each; each = each->next) {
		const char *word = strchr(each->data, ':') + 1;

		for (size_t length; (length = strcspn(word += strspn(word, " \t"), " \t"));
		     word += length)
			for (char *at = message; length >= SECRET_BYTES_MIN &&
						 (at = memmem(at, strlen(at), word, length));
			     at += length)
				memset(at, '*', length);
	}
}

static size_t on_body(char *data, size_t one, size_t size, void *userdata)
{
	struct http *http = userdata;

	if (size > RESPONSE_BYTES_MAX - http->size)
		return 0;
	http->body = must(realloc(http->body, http->size + size + 1));
	memcpy(http->body + http->size, data, size);
	http->size += size;
	return size;
}

static int on_progress(void *userdata, curl_off_t to_receive, curl_off_t received,
		       curl_off_t to_send, curl_off_t sent)
{
	struct http *http = userdata;

	return !http->config.may_wait(http->config.userdata);
}

static CURL *easy_new(struct http *http)
{
	const struct tls_config *tls = &http->config.tls;
	CURL *easy = must(LIBCURL(curl_easy_init)());

	SET_OPTION(easy, CURLOPT_NOSIGNAL, 1L);
	SET_OPTION(easy, CURLOPT_PROXY, http->config.proxy ?: "");
	SET_OPTION(easy, CURLOPT_NOPROXY, "");
	SET_OPTION(easy, CURLOPT_USERAGENT, "tracepointctl/" PACKAGE_VERSION);
	SET_OPTION(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	SET_OPTION(easy, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_S);
	SET_OPTION(easy, CURLOPT_ERRORBUFFER, http->error);
	SET_OPTION(easy, CURLOPT_WRITEFUNCTION, on_body);
	SET_OPTION(easy, CURLOPT_WRITEDATA, http);
	SET_OPTION(easy, CURLOPT_XFERINFOFUNCTION, on_progress);
	SET_OPTION(easy, CURLOPT_XFERINFODATA, http);
	SET_OPTION(easy, CURLOPT_NOPROGRESS, 0L);
	SET_OPTION(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	SET_OPTION(easy, CURLOPT_SSLCERT, tls->cert_file);
	SET_OPTION(easy, CURLOPT_SSLKEY, tls->key_file);
	if (tls->ca_file) {
		SET_OPTION(easy, CURLOPT_CAINFO, tls->ca_file);
		SET_OPTION(easy, CURLOPT_CAPATH, NULL);
	}
	return easy;
}

static CURLcode perform(struct http *http, const char *url, const void *body, size_t size)
{
	struct curl_slist *headers = NULL;

	for (const struct curl_slist *each = http->own_headers; each; each = each->next)
		add_header(&headers, each->data);
	for (const struct curl_slist *each = http->given_headers; each; each = each->next)
		add_header(&headers, each->data);
	SET_OPTION(http->easy, CURLOPT_URL, url);
	SET_OPTION(http->easy, CURLOPT_HTTPHEADER, headers);
	SET_OPTION(http->easy, CURLOPT_POSTFIELDS, body);
	SET_OPTION(http->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	http->size = 0;

	CURLcode code = LIBCURL(curl_easy_perform)(http->easy);

	LIBCURL(curl_slist_free_all)(headers);
	return code;
}

/* The text must be the same for each attempt, or each would be logged. libcurl's own has times. */
static bool explain(const struct http *http, CURLcode code, struct error *error)
{
	long os_error = 0;

	LIBCURL(curl_easy_getinfo)(http->easy, CURLINFO_OS_ERRNO, &os_error);
	if (code == CURLE_COULDNT_CONNECT && os_error)
		return error_set(error, "cannot connect: %s", strerror((int)os_error));
	if (code == CURLE_OPERATION_TIMEDOUT)
		return error_set(error, "the server does not answer");
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_set(error, "stopped while delivering");

	const char *remedy = "";

	if (code == CURLE_PEER_FAILED_VERIFICATION)
		remedy = "; use a name that the certificate has, and give its issuer with --tls-ca";
	if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_WEIRD_SERVER_REPLY)
		remedy = "; this may be a port for gRPC or TLS";
	return error_set(error, "%s%s",
			 http->error[0] && code != CURLE_COULDNT_CONNECT
				 ? http->error
				 : LIBCURL(curl_easy_strerror)(code),
			 remedy);
}

bool http_post(struct http *http, const char *url, const void *body, size_t size,
	       struct http_response *ret, struct error *error)
{
	const char *content_type = NULL;
	curl_off_t seconds = 0;

	if (!read_headers(http, error))
		return false;
	if (!http->easy)
		http->easy = easy_new(http);

	CURLcode code = perform(http, url, body, size);

	/* A write error means that on_body() has had enough, and the status still counts. */
	if (code != CURLE_OK && code != CURLE_WRITE_ERROR) {
		explain(http, code, error);
		/* A handle remembers addresses and certificates, which may be the cause. */
		LIBCURL(curl_easy_cleanup)(http->easy);
		http->easy = NULL;
		return false;
	}
	LIBCURL(curl_easy_getinfo)(http->easy, CURLINFO_CONTENT_TYPE, &content_type);
	LIBCURL(curl_easy_getinfo)(http->easy, CURLINFO_RETRY_AFTER, &seconds);
	*ret = (struct http_response){ 0, http->body ?: "", http->size, content_type ?: "",
				       MIN(MAX(seconds, 0), RETRY_AFTER_S_MAX) * NS_PER_S };
	LIBCURL(curl_easy_getinfo)(http->easy, CURLINFO_RESPONSE_CODE, &ret->status);
	return true;
}

struct http *http_open(const struct http_config *config)
{
	const char *paths[] = { config->tls.ca_file, config->tls.cert_file, config->tls.key_file };
	CLEANUP(freep) char *type = xasprintf("Content-Type: %s", config->content_type);
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (paths[i] && access(paths[i], R_OK) < 0) {
			notify("cannot use %s: %m", paths[i]);
			return NULL;
		}
	}
	if (LIBCURL(curl_global_init)(CURL_GLOBAL_DEFAULT)) {
		notify("cannot start libcurl");
		return NULL;
	}

	struct http *http = NEW(struct http, .config = *config);

	add_header(&http->own_headers, type);
	add_header(&http->own_headers, "Expect:"); /* Otherwise libcurl asks before it sends. */
	if (config->is_gzipped)
		add_header(&http->own_headers, "Content-Encoding: gzip");
	if (read_headers(http, &error))
		return http;
	notify("%s", error.text);
	http_close(http);
	return NULL;
}

void http_close(struct http *http)
{
	if (!http)
		return;
	LIBCURL(curl_easy_cleanup)(http->easy);
	LIBCURL(curl_slist_free_all)(http->given_headers);
	LIBCURL(curl_slist_free_all)(http->own_headers);
	LIBCURL(curl_global_cleanup)();
	free(http->body);
	free(http);
}
