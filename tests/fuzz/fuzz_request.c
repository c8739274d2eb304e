/* The input is a request line. Whatever it holds, the answer to it is one line of strict JSON. */
#include <stdlib.h>
#include <string.h>

#include "base/json_strict.h"
#include "server/client.h"
#include "server/request.h"
#include "server/trace_params.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_answer(const struct request *request, const struct error *err)
{
	struct json_tokener *tokener = json_tokener_new();
	struct text line = { 0 };

	client_put_error(&line, request->id.data, "invalid_request", err->message);
	json_set_strict(tokener);

	struct json_object *answer = json_tokener_parse_ex(tokener, line.data, (int)line.length);

	if (!answer || strchr(line.data, '\n') != line.data + line.length - 1)
		abort();
	json_object_put(answer);
	json_tokener_free(tokener);
	text_clear(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct request request = { 0 };
	struct error err = { "" };

	if (request_parse(&request, (const char *)data, size, &err) == 0) {
		struct config *config = config_new();
		struct strv subs = { 0 };
		const char *text;

		request_get_strings(&request, "subs", &subs, &err);
		request_get_string(&request, "text", true, &text, &err);
		trace_params_read(request.params, config, &err);
		strv_clear(&subs);
		config_free(config);
	}
	check_answer(&request, &err);
	request_clear(&request);
	return 0;
}
