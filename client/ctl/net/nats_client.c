#include "ctl/net/nats_client.h"

#include "ctl/base/value.h"

#define SECRET_BYTES_MAX 4096
#define SERVERS_MAX 64
#define CONNECT_TIMEOUT_MS 5000
#define REQUEST_TIMEOUT_MS 3000
#define WRITE_TIMEOUT_MS 10000
#define PING_PERIOD_MS 10000

bool nats_client_check(struct nats_client *client, natsStatus status, const char *doing)
{
	const char *text = natsStatus_GetText(status), *from_server = "";
	natsStatus last;

	if (status == NATS_OK)
		return true;

	const char *detail = nats_GetLastError(&last);

	/* The detail reads "(file.c:123): cause". */
	if (last == status && detail && strstr(detail, "): "))
		text = strstr(detail, "): ") + 3;
	if (client->connection)
		natsConnection_GetLastError(client->connection, &from_server);
	if (strcmp(from_server, text) == 0)
		from_server = "";
	return error_set(client->error, "cannot %s: %s%s%s", doing, text,
			 from_server[0] ? "; " : "", from_server);
}

static bool set_secret(struct nats_client *client, natsOptions *options)
{
	const struct nats_config *config = client->config;
	const char *path = config->password_file ? config->password_file : config->token_file;
	CLEANUP(freep) char *secret = NULL;

	if (!path)
		return true;
	if (!read_text_file(path, SECRET_BYTES_MAX, &secret))
		return error_set(client->error, "cannot use %s: %m", path);
	secret[strcspn(secret, "\r\n")] = '\0';
	if (config->token_file)
		return nats_client_check(client, natsOptions_SetToken(options, trim_spaces(secret)),
					 "set the token");

	char *colon = strchr(secret, ':');

	if (!colon)
		return error_set(client->error, "cannot use %s: it must hold USER:PASSWORD", path);
	*colon = '\0';
	return nats_client_check(client, natsOptions_SetUserInfo(options, secret, colon + 1),
				 "set the password");
}

static bool set_files(struct nats_client *client, natsOptions *options)
{
	const struct nats_config *config = client->config;
	const char *paths[] = { config->creds_file, config->tls.ca_file, config->tls.cert_file,
				config->tls.key_file };
	natsStatus status = NATS_OK;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (paths[i] && access(paths[i], R_OK) < 0)
			return error_set(client->error, "cannot use %s: %m", paths[i]);

	if (config->tls.ca_file || config->tls.cert_file || strstr(config->url, "tls://"))
		status = natsOptions_SetSecure(options, true);
	if (!status && config->tls.ca_file)
		status = natsOptions_LoadCATrustedCertificates(options, config->tls.ca_file);
	if (!status && config->tls.cert_file)
		status = natsOptions_LoadCertificatesChain(options, config->tls.cert_file,
							   config->tls.key_file);
	if (!status && config->creds_file)
		status = natsOptions_SetUserCredentialsFromFiles(options, config->creds_file, NULL);
	return nats_client_check(client, status, "load the certificates or credentials") &&
	       set_secret(client, options);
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

/* Without a handler libnats prints. nats_client_check() reports these errors with their effects. */
static void ignore_error(natsConnection *connection, natsSubscription *subscription,
			 natsStatus status, void *closure)
{
}

static natsOptions *options_new(struct nats_client *client, const char *servers)
{
	natsOptions *options = NULL;

	natsOptions_Create(&options);
	natsOptions_SetName(must(options), "tracepointctl");
	natsOptions_SetAllowReconnect(options, false);
	natsOptions_SetTimeout(options, CONNECT_TIMEOUT_MS);
	natsOptions_SetWriteDeadline(options, WRITE_TIMEOUT_MS);
	natsOptions_SetPingInterval(options, PING_PERIOD_MS);
	natsOptions_SetErrorHandler(options, ignore_error, NULL);
	if (nats_client_check(client, set_servers(options, servers), "use the address") &&
	    set_files(client, options))
		return options;
	natsOptions_Destroy(options);
	return NULL;
}

int nats_client_init(struct nats_client *client, const struct nats_config *config,
		     struct error *error)
{
	*client = (struct nats_client){ config, .error = error };

	natsOptions *options = options_new(client, config->url);

	natsOptions_Destroy(options);
	return options ? 0 : fail("%s", error->text);
}

/*
 * Replaces the learnt addresses with those that the cluster announces now, so that a server that
 * has left is forgotten. libnats counts an address that it was given as no discovery, which is why
 * a learnt address is given to it alone.
 */
static void learn_servers(struct nats_client *client)
{
	char **servers;
	int count;

	if ((client->via_learnt ? natsConnection_GetServers : natsConnection_GetDiscoveredServers)(
		    client->connection, &servers, &count))
		return;
	free(client->learnt);

	FILE *out = memstream_open(&client->learnt);

	for (int i = 0; i < count; i++) {
		fprintf(out, "%s,", servers[i]);
		free(servers[i]);
	}
	free(servers);
	fclose(out);
}

/* Returns a connection to any server in the list, or NULL. */
static natsConnection *connect_to_any(struct nats_client *client, const char *servers)
{
	natsOptions *options = options_new(client, servers);
	natsConnection *connection = NULL;

	if (options)
		nats_client_check(client, natsConnection_Connect(&connection, options), "connect");
	natsOptions_Destroy(options);
	return connection;
}

bool nats_client_connect(struct nats_client *client)
{
	CLEANUP(freep) char *learnt = must(strdup(client->learnt ?: ""));
	jsOptions options;

	client->connection = connect_to_any(client, client->config->url);
	client->via_learnt = !client->connection;

	/* If all fail, the user wants to hear about the addresses that were configured. */
	struct error cause = *client->error;

	for (char *rest = learnt, *url; !client->connection && (url = strtok_r(rest, ",", &rest));)
		client->connection = connect_to_any(client, url);
	*client->error = cause;
	if (!client->connection)
		return false;
	jsOptions_Init(&options);
	options.Wait = REQUEST_TIMEOUT_MS;
	return nats_client_check(
		client, natsConnection_JetStream(&client->jetstream, client->connection, &options),
		"use JetStream");
}

int nats_client_count_servers(struct nats_client *client)
{
	OWNED *servers = must(json_object_new_object());

	learn_servers(client);

	CLEANUP(freep) char *all = xasprintf("%s,%s", client->config->url, client->learnt ?: "");

	for (char *rest = all, *url; (url = strtok_r(rest, ",", &rest));) {
		natsConnection *connection = connect_to_any(client, url);
		bool configured = url < all + strlen(client->config->url);
		char id[128];

		if (connection &&
		    natsConnection_GetConnectedServerId(connection, id, sizeof(id)) == NATS_OK)
			value_set(servers, id, json_object_new_boolean(true));
		else if (configured)
			value_set(servers, url, json_object_new_boolean(false));
		natsConnection_Destroy(connection);
	}
	return value_count_members(servers);
}

void nats_client_disconnect(struct nats_client *client)
{
	if (client->connection)
		learn_servers(client);
	jsCtx_Destroy(client->jetstream);
	natsConnection_Destroy(client->connection);
	client->jetstream = NULL;
	client->connection = NULL;
}

void nats_client_close(struct nats_client *client)
{
	nats_client_disconnect(client);
	free(client->learnt);
	nats_CloseAndWait(REQUEST_TIMEOUT_MS);
}
