/*
 * Prints who caused the next COUNT events, and carries on if the daemon restarts.
 *
 *	cc follow.c $(pkg-config --cflags --libs libtracepointd) -o follow
 *	./follow COUNT [SUB]...
 */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include <tracepointd.h>

static void print(const struct tpd_record *record)
{
	const char *comm = "null";
	uint64_t pid = 0;
	int length;

	switch (record->type) {
	case TPD_HELLO:
		printf("connected to %s\n", record->host);
		break;
	case TPD_EVENT:
		/* A process chooses its own name. As JSON, it has its newlines and escapes quoted.
		 */
		length = tpd_record_json(record, "comm", &comm);
		tpd_record_uint64(record, "pid", &pid);
		printf("%s #%" PRIu64 ": pid %" PRIu64 " %.*s\n", record->sub, record->seq, pid,
		       length, comm);
		break;
	case TPD_LOST:
		printf("%s: %" PRIu64 " lost\n", record->sub, record->count);
		break;
	case TPD_GAP:
		printf("%s: gap\n", record->sub);
		break;
	default:
		break;
	}
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs("usage: follow COUNT [SUB]...\n", stderr);
		return 2;
	}

	struct tpd_connection *connection = tpd_connection_open(NULL);
	long left = strtol(argv[1], NULL, 10);

	if (!connection ||
	    tpd_connection_subscribe(connection, (const char *const *)argv + 2, NULL, 0) < 0) {
		perror("follow");
		tpd_connection_close(connection);
		return 1;
	}
	while (left > 0) {
		struct pollfd ready = { .fd = tpd_connection_fd(connection), .events = POLLIN };
		const struct tpd_record *record;
		enum tpd_state state = tpd_connection_read(connection, &record);

		if (state == TPD_OK) {
			print(record);
			left -= record->type == TPD_EVENT;
		} else if (state == TPD_NEED_DATA) {
			fflush(stdout);
			poll(&ready, 1, -1);
		} else {
			fprintf(stderr, "follow: %s\n", tpd_connection_error(connection));
			break;
		}
	}
	tpd_connection_close(connection);
	return left > 0;
}
