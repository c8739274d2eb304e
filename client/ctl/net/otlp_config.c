#include "ctl/net/otlp_config.h"

#include "ctl/base/args.h"
#include "ctl/net/address.h"

const char *otlp_url(const char *text)
{
	return address_after(text, "otlp+http://") || address_after(text, "otlp+https://")
		       ? text + strlen("otlp+")
		       : NULL;
}

static void check_url(const struct ctl *ctl, const char *url)
{
	const char *rest = strstr(url, "://") + strlen("://"), *path = strchrnul(rest, '/');
	CLEANUP(freep) char *authority = must(strndup(rest, path - rest));
	struct address address;

	if (strpbrk(url, "@?#"))
		usage_error(ctl, "every user can read a command line: give credentials with "
				 "--header-file, and an address without @, ? or #");
	if (!address_parse(authority, &address) || !address.host[0] || strpbrk(url, " \t\r\n"))
		usage_error(
			ctl,
			"'otlp+%s' is not otlp+http://HOST:PORT[/PATH] or otlp+https://...; the "
			"usual port is 4318, or 443 for a hosted service",
			url);
	if (strstr(path, "/v1/logs") || strstr(path, "/v1/metrics"))
		usage_error(ctl,
			    "leave /v1/logs and /v1/metrics out of the address: they are added");
}

void otlp_config_check(const struct ctl *ctl, struct otlp_config *config)
{
	const struct arg options[] = { OTLP_OPTIONS(*config) };
	const struct tls_config *tls = &config->tls;

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (!config->url && *options[i].text)
			usage_error(ctl, "--%s needs an otlp+http:// or otlp+https:// address",
				    options[i].name);
	if (!config->url)
		return;
	check_url(ctl, config->url);
	if (config->proxy && strchr(config->proxy, '@'))
		usage_error(ctl, "every user can read a command line, so --otlp-proxy takes no "
				 "credentials");
	if (!tls->cert_file != !tls->key_file)
		usage_error(ctl, "--tls-cert and --tls-key go together");
	if ((tls->ca_file || tls->cert_file) && !address_after(config->url, "https://"))
		usage_error(ctl,
			    "otlp+http:// is not encrypted: the --tls options need otlp+https://");
	args_choose(ctl, "otlp-compression", &config->compression, "gzip", "none");
	args_choose(ctl, "otlp-temporality", &config->temporality, "cumulative", "delta");
	args_choose(ctl, "otlp-buckets", &config->buckets, "fine", "fixed");
}
