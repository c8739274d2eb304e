#include "server/identity.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <systemd/sd-id128.h>
#include <unistd.h>

#include "base/clock.h"

#define PROTOCOL_VERSION 1

void identity_init(struct identity *identity, const char *host_name)
{
	sd_id128_t id;

	*identity = (struct identity){ .host_name = host_name };
	if (sd_id128_randomize(&id) < 0)
		id = (sd_id128_t){ .qwords = { clock_read_ns(CLOCK_REALTIME), getpid() } };
	sd_id128_to_string(id, identity->run);
	if (sd_id128_get_boot(&id) >= 0)
		snprintf(identity->boot_id, sizeof(identity->boot_id), SD_ID128_UUID_FORMAT_STR,
			 SD_ID128_FORMAT_VAL(id));
}

/* The host's name is read each time, since it may be set after the daemon has started. */
void identity_put_members(const struct identity *identity, struct text *out)
{
	struct utsname names = { 0 };

	uname(&names);
	text_printf(out, "\"protocol\":%d,\"version\":\"%s\",\"host\":", PROTOCOL_VERSION,
		    PACKAGE_VERSION);
	text_put_json(out, identity->host_name ?: names.nodename);
	text_puts(out, ",\"kernel\":");
	text_put_json(out, names.release);
	text_printf(out, identity->boot_id[0] ? ",\"boot_id\":\"%s\"" : ",\"boot_id\":null%s",
		    identity->boot_id);
	text_printf(out, ",\"run\":\"%s\"", identity->run);
}
