#include "ctl/net/request.h"

#include "common/utf8.h"
#include "ctl/base/output.h"
#include "ctl/base/wait.h"

/* A healthy daemon answers at once, unless it has to open or close many tracepoints. */
#define QUICK_TIMEOUT_S 20
#define SLOW_TIMEOUT_S 300

static unsigned quick_timeout_s = QUICK_TIMEOUT_S;

void request_set_timeout(unsigned timeout_s)
{
	quick_timeout_s = timeout_s;
}

static int await(struct tpd_connection *connection, unsigned timeout_s, json_object **ret)
{
	uint64_t deadline_ns = clock_mono_ns() + timeout_s * NS_PER_S;
	const struct tpd_record *record;

	for (;;) {
		enum tpd_state state = tpd_connection_read(connection, &record);

		if (state == TPD_ERROR)
			return fail("%s", tpd_connection_error(connection));
		if (state == TPD_END)
			return fail("the daemon closed the connection before it answered");
		if (state == TPD_OK && (record->type == TPD_HELLO || record->type == TPD_REPLY ||
					record->type == TPD_REFUSAL))
			break;
		if (wait_stop_signal())
			return EXIT_FAILURE;
		if (state == TPD_NEED_DATA && clock_mono_ns() >= deadline_ns)
			return fail("the daemon has not answered in %u s", timeout_s);
		if (state == TPD_NEED_DATA)
			wait_for(tpd_connection_fd(connection), POLLIN, deadline_ns);
	}

	OWNED *answer = json_tokener_parse(record->json);

	if (record->type == TPD_REFUSAL)
		return fail("%s", value_string(answer, "message"));
	if (!answer)
		return fail("cannot read the daemon's answer");
	if (ret)
		*ret = json_object_get(answer);
	return 0;
}

int request_open(const struct ctl *ctl, struct tpd_connection **ret)
{
	*ret = tpd_connection_open(ctl->runtime_dir);
	if (!*ret && errno == ENAMETOOLONG)
		return fail("the runtime directory's name is too long for a socket's address");
	return *ret ? 0 : fail("cannot prepare a connection: %m");
}

bool request_can_connect(const struct ctl *ctl)
{
	CLEANUP(connection_closep) struct tpd_connection *connection = NULL;
	const struct tpd_record *hello;

	return !request_open(ctl, &connection) &&
	       tpd_connection_read(connection, &hello) != TPD_ERROR;
}

int request_connect(const struct ctl *ctl, struct tpd_connection **ret, json_object **ret_hello)
{
	int status = request_open(ctl, ret);

	return status ? status : await(*ret, quick_timeout_s, ret_hello);
}

int request_call(struct tpd_connection *connection, const char *method, json_object *params,
		 json_object **ret_reply)
{
	/* json-c passes any bytes through, and the daemon could only name the offset of bad ones.
	 */
	if (params && !utf8_is_valid(value_json(params)))
		return fail("an argument or recipe has bytes that are not UTF-8");

	bool slow = strcmp(method, "reload") == 0 || strcmp(method, "trace") == 0;
	int r = tpd_connection_request(connection, method, params ? value_json(params) : NULL);

	if (r == -E2BIG)
		return fail("the request is longer than the limit of 64 KiB");
	if (r == -EPIPE)
		return fail("the daemon closed the connection");
	if (r < 0)
		return fail("cannot send the request: %s", strerror(-r));
	return await(connection, slow ? SLOW_TIMEOUT_S : quick_timeout_s, ret_reply);
}

json_object *request_status(const struct ctl *ctl)
{
	CLEANUP(connection_closep) struct tpd_connection *connection = NULL;
	OWNED *reply = NULL;

	if (request_can_connect(ctl) && request_connect(ctl, &connection, NULL) == 0)
		request_call(connection, "status", NULL, &reply);
	return json_object_get(value_at(reply, "result"));
}

int request_run(const struct ctl *ctl, const char *method, json_object *params,
		request_print_fn *print)
{
	CLEANUP(connection_closep) struct tpd_connection *connection = NULL;
	OWNED *reply = NULL;
	int status = request_connect(ctl, &connection, NULL);

	if (!status)
		status = request_call(connection, method, params, &reply);
	if (status)
		return status;
	if (ctl->json)
		output_json(reply);
	else if (print)
		print(value_at(reply, "result"));
	return 0;
}
