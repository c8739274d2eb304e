#include "ctl/net/nats_client.h"

#include <errno.h>
#include <unistd.h>

#define SECRET_BYTES_MAX 4096
#define SERVERS_MAX 64
#define CONNECT_TIMEOUT_MS 5000
#define REQUEST_TIMEOUT_MS 3000
#define WRITE_TIMEOUT_MS 10000
#define PING_PERIOD_MS 10000

bool broker_check(struct broker *broker, natsStatus status, const char *doing)
{
	const char *text = natsStatus_GetText(status), *from_server = "";
	natsStatus last;

	if (status == NATS_OK)
		return true;

	const char *detail = nats_GetLastError(&last);

	/* The detail reads "(file.c:123): cause". */
	if (last == status && detail && strstr(detail, "): "))
		text = strstr(detail, "): ") + 3;
	if (broker->connection)
		natsConnection_GetLastError(broker->connection, &from_server);
	if (strcmp(from_server, text) == 0)
		from_server = "";
	snprintf(broker->error, sizeof(broker->error), "cannot %s: %s%s%s", doing, text,
		 from_server[0] ? "; " : "", from_server);
	return false;
}

static bool refuse_file(struct broker *broker, const char *path, const char *why)
{
	snprintf(broker->error, sizeof(broker->error), "cannot use %s: %s", path, why);
	return false;
}

static bool set_secret(struct broker *broker, natsOptions *options)
{
	const struct nats_config *config = broker->config;
	const char *path = config->password_file ? config->password_file : config->token_file;
	CLEANUP(freep) char *secret = NULL;

	if (!path)
		return true;
	if (!read_text_file(path, SECRET_BYTES_MAX, &secret))
		return refuse_file(broker, path, strerror(errno));
	secret[strcspn(secret, "\r\n")] = '\0';
	if (config->token_file)
		return broker_check(broker, natsOptions_SetToken(options, secret), "set the token");

	char *colon = strchr(secret, ':');

	if (!colon)
		return refuse_file(broker, path, "it must hold USER:PASSWORD");
	*colon = '\0';
	return broker_check(broker, natsOptions_SetUserInfo(options, secret, colon + 1),
			    "set the password");
}

static bool set_files(struct broker *broker, natsOptions *options)
{
	const struct nats_config *config = broker->config;
	const char *paths[] = { config->creds_file, config->ca_file, config->cert_file,
				config->key_file };
	natsStatus status = NATS_OK;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (paths[i] && access(paths[i], R_OK) < 0)
			return refuse_file(broker, paths[i], strerror(errno));

	if (config->ca_file || config->cert_file || strstr(config->url, "tls://"))
		status = natsOptions_SetSecure(options, true);
	if (!status && config->ca_file)
		status = natsOptions_LoadCATrustedCertificates(options, config->ca_file);
	if (!status && config->cert_file)
		status = natsOptions_LoadCertificatesChain(options, config->cert_file,
							   config->key_file);
	if (!status && config->creds_file)
		status = natsOptions_SetUserCredentialsFromFiles(options, config->creds_file, NULL);
	return broker_check(broker, status, "load the certificates or credentials") &&
	       set_secret(broker, options);
}

static natsStatus set_servers(natsOptions *options, const char *list)
{
	CLEANUP(freep) char *copy = must(strdup(list));
	const char *servers[SERVERS_MAX];
	int count = 0;

	for (char *rest = copy, *url; count < SERVERS_MAX && (url = strsep(&rest, ","));)
		if (url[0])
			servers[count++] = url;
	return natsOptions_SetServers(options, servers, count);
}

/* Without a handler libnats prints. broker_check() reports these errors with their effects. */
static void ignore_error(natsConnection *connection, natsSubscription *subscription,
			 natsStatus status, void *closure)
{
}

static natsOptions *options_new(struct broker *broker, const char *servers)
{
	natsOptions *options = NULL;

	natsOptions_Create(&options);
	natsOptions_SetName(must(options), "tracepointctl");
	natsOptions_SetAllowReconnect(options, false);
	natsOptions_SetTimeout(options, CONNECT_TIMEOUT_MS);
	natsOptions_SetWriteDeadline(options, WRITE_TIMEOUT_MS);
	natsOptions_SetPingInterval(options, PING_PERIOD_MS);
	natsOptions_SetErrorHandler(options, ignore_error, NULL);
	if (broker_check(broker, set_servers(options, servers), "use the address") &&
	    set_files(broker, options))
		return options;
	natsOptions_Destroy(options);
	return NULL;
}

int broker_init(struct broker *broker, const struct nats_config *config)
{
	*broker = (struct broker){ .config = config };

	natsOptions *options = options_new(broker, config->url);

	natsOptions_Destroy(options);
	return options ? 0 : fail("%s", broker->error);
}

static void learn_servers(struct broker *broker)
{
	char **servers;
	size_t length;

	if (natsConnection_GetServers(broker->connection, &servers, &broker->server_count))
		return;
	free(broker->learned);

	FILE *out = must(open_memstream(&broker->learned, &length));

	for (int i = 0; i < broker->server_count; i++) {
		fprintf(out, "%s,", servers[i]);
		free(servers[i]);
	}
	free(servers);
	fclose(out);
}

static bool dial_one_of(struct broker *broker, const char *servers)
{
	natsOptions *options = options_new(broker, servers);
	bool connected = options &&
			 broker_check(broker, natsConnection_Connect(&broker->connection, options),
				      "connect");

	natsOptions_Destroy(options);
	return connected;
}

bool broker_dial(struct broker *broker)
{
	jsOptions options;

	if (!(broker->server_count > 1 && dial_one_of(broker, broker->learned)) &&
	    !dial_one_of(broker, broker->config->url))
		return false;
	learn_servers(broker);
	jsOptions_Init(&options);
	options.Wait = REQUEST_TIMEOUT_MS;
	return broker_check(
		broker, natsConnection_JetStream(&broker->jetstream, broker->connection, &options),
		"use JetStream");
}

void broker_drop(struct broker *broker)
{
	jsCtx_Destroy(broker->jetstream);
	natsConnection_Destroy(broker->connection);
	broker->jetstream = NULL;
	broker->connection = NULL;
}

void broker_close(struct broker *broker)
{
	broker_drop(broker);
	free(broker->learned);
	nats_CloseAndWait(REQUEST_TIMEOUT_MS);
}
