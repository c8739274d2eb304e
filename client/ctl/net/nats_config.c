#include "ctl/net/nats_config.h"

#include "ctl/base/args.h"
#include "ctl/net/address.h"

#define TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
#define PREFIX_MAX 64

bool nats_is_url(const char *text)
{
	return address_after(text, "nats://") || address_after(text, "tls://");
}

/* libnats would take an address with no host to mean this machine. */
static bool names_its_hosts(const char *list)
{
	for (const char *at = list; (at = strstr(at, "://")); at += strlen("://"))
		if (strchr(":,/", at[strlen("://")]))
			return false;
	return !strstr(list, ",:");
}

void nats_config_check(const struct ctl *ctl, struct nats_config *config)
{
	const struct arg options[] = { NATS_OPTIONS(*config) };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (!config->url && *options[i].text)
			usage_error(ctl, "--%s needs a nats:// address%s", options[i].name,
				    address_after(options[i].name, "tls-")
					    ? ", or in forward, otlp+https://"
					    : "");
	if (!config->url)
		return;
	if (strchr(config->url, '@'))
		usage_error(ctl, "every user can read a command line: give credentials with "
				 "--nats-password-file, --nats-token-file or --nats-creds");
	if (!nats_is_url(config->url) || !names_its_hosts(config->url))
		usage_error(ctl, "'%s' is not nats://HOST:PORT", config->url);
	if (!config->tls.cert_file != !config->tls.key_file)
		usage_error(ctl, "--tls-cert and --tls-key go together");
	if (!!config->creds_file + !!config->password_file + !!config->token_file > 1)
		usage_error(ctl, "give only one kind of credentials");
	if (!config->prefix)
		config->prefix = "tracepointd";

	size_t length = strspn(config->prefix, TOKEN_CHARACTERS);

	if (length == 0 || length > PREFIX_MAX || config->prefix[length])
		usage_error(ctl, "--nats-prefix takes 1 to %d letters, digits, - and _",
			    PREFIX_MAX);
}

void nats_make_token(char *token, size_t size, const char *text)
{
	snprintf(token, size, "%s", text[0] ? text : "_");
	while (*(token += strspn(token, TOKEN_CHARACTERS)))
		*token = '_';
}
