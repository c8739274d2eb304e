/*
 * A seeded model of backlogs and readers. Subscriptions publish, lose, come and go, while readers
 * stall in mid-line, leave and resume. The model knows what became of each seq, and checks every
 * line that a reader is given against that.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "stream/channel_registry.h"

#define SUBS 3
#define READERS 4
#define STEPS 4000
#define SEEDS 12
#define SEQ_MAX (STEPS * 40)
#define LINE_MAX_BYTES 6000

struct model_sub {
	struct channel *channel;
	uint64_t next_seq;
	uint32_t stamps[SEQ_MAX]; /* of each published event, among all; 0 for a lost one */
};

struct model_reader {
	struct reader reader;
	struct model *model;
	size_t room; /* in its socket */
	struct text partial;
	bool follows[SUBS];
	uint64_t next_seq[SUBS];
	uint32_t last_stamp;
	uint64_t missed;
};

struct model {
	struct channel_registry registry;
	struct peer_creds creds;
	struct model_sub subs[SUBS];
	struct model_reader readers[READERS];
	uint32_t stamp;
	uint64_t now_ns;
};

static uint64_t number_in(struct json_object *object, const char *name)
{
	return json_object_get_uint64(json_object_object_get(object, name));
}

static const char *string_in(struct json_object *object, const char *name)
{
	return json_object_get_string(json_object_object_get(object, name));
}

static void check_covering(struct model_reader *self, struct json_object *record, bool is_event)
{
	int index = string_in(record, "sub")[0] - 'a';
	const uint32_t *stamps = self->model->subs[index].stamps;
	uint64_t seq = number_in(record, "seq"), count = is_event ? 1 : number_in(record, "count");

	assert_true(self->follows[index] && count > 0);
	assert_int_equal(seq, self->next_seq[index]);
	self->next_seq[index] += count;
	assert_true(self->next_seq[index] <= self->model->subs[index].next_seq);
	if (is_event) {
		assert_int_equal(number_in(record, "stamp"), stamps[seq]);
		assert_true(stamps[seq] > self->last_stamp);
		self->last_stamp = stamps[seq];
	} else if (strcmp(string_in(record, "reason"), "ring_full") == 0) {
		for (uint64_t i = 0; i < count; i++)
			assert_int_equal(stamps[seq + i], 0);
	} else {
		self->missed += count;
	}
}

static void check_line(struct model_reader *self, const char *line)
{
	struct json_object *record = json_tokener_parse(line);

	assert_non_null(record);

	const char *type = string_in(record, "type");

	if (strcmp(type, "reload") == 0) {
		json_object_object_foreach(json_object_object_get(record, "subscriptions"), name,
					   sub) {
			int index = name[0] - 'a';

			if (self->follows[index])
				assert_int_equal(number_in(sub, "next_seq"), self->next_seq[index]);
			self->follows[index] = true;
			self->next_seq[index] = number_in(sub, "next_seq");
		}
	} else if (strcmp(type, "gap") != 0) {
		check_covering(self, record, strcmp(type, "event") == 0);
	}
	json_object_put(record);
}

static ssize_t receive(void *userdata, const struct iovec *parts, int count)
{
	struct model_reader *self = userdata;
	ssize_t taken = 0;

	for (int i = 0; i < count; i++) {
		for (size_t at = 0; at < parts[i].iov_len && self->room;
		     at++, self->room--, taken++) {
			const char *byte = (const char *)parts[i].iov_base + at;

			text_append(&self->partial, byte, 1);
			if (*byte == '\n') {
				check_line(self, self->partial.data);
				text_reset(&self->partial);
			}
		}
	}
	return taken ?: -EAGAIN;
}

static void on_ready(struct reader *reader)
{
	int r;

	while ((r = reader_write(reader, receive,
				 CONTAINER_OF(reader, struct model_reader, reader))) > 0)
		;
	assert_true(r == 0 || r == -EAGAIN);
}

static void publish(struct model *model, struct model_sub *sub)
{
	int padding =
		random() % 50 ? (int)(random() % 100) : (int)(random() % (LINE_MAX_BYTES - 100));
	char *out = channel_reserve(sub->channel, padding + 100);

	sub->stamps[sub->next_seq++] = ++model->stamp;
	out += sprintf(out, "{\"type\":\"event\",\"sub\":\"%s\",\"seq\":%ju,\"stamp\":%u%*s}\n",
		       sub->channel->name, (uintmax_t)sub->channel->backlog.next_seq, model->stamp,
		       padding, "");
	channel_commit(sub->channel, out);
}

static void add_or_remove(struct model *model, int index)
{
	struct model_sub *sub = &model->subs[index];
	struct notice *notice = notice_new(NOTICE_RELOAD, NULL, 1);
	struct sub_change *change = &notice->changes[notice->count++];

	change->name[0] = (char)('a' + index);
	change->existed = sub->channel && sub->channel->is_listed;
	change->exists = !change->existed;
	if (change->existed) {
		registry_retire(&model->registry, sub->channel, model->now_ns);
	} else {
		sub->channel = registry_get_or_create(&model->registry, change->name);
		backlog_set_limit(&sub->channel->backlog, 4 * KIB << random() % 5);
		registry_list(&model->registry, sub->channel);
	}
	registry_add_notice(&model->registry, notice);
}

/* It resumes where it was, or a little earlier, as one with an older cursor file would. */
static void reconnect(struct model *model, struct model_reader *self)
{
	reader_clear(&self->reader);
	text_reset(&self->partial);
	memset(self->follows, 0, sizeof(self->follows));
	self->last_stamp = 0;
	assert_int_equal(registry_subscribe(&model->registry, &self->reader, &(struct strv){ 0 }),
			 0);
	LIST_EACH(struct cursor, cursor, &self->reader.cursors, reader_link) {
		int index = cursor->channel->name[0] - 'a';

		self->follows[index] = true;
		self->next_seq[index] -= random() % (MIN(self->next_seq[index], 30) + 1);
		cursor_seek(cursor, self->next_seq[index], 0);
		reader_notify(cursor);
	}
	on_ready(&self->reader);
}

static void take_step(struct model *model)
{
	int index = (int)(random() % SUBS);
	struct model_sub *sub = &model->subs[index];
	struct model_reader *reader = &model->readers[1 + random() % (READERS - 1)];
	long dice = random() % 100, count = 1 + random() % 30;

	if (dice < 2) {
		add_or_remove(model, index);
	} else if (dice < 4) {
		reconnect(model, reader);
	} else if (dice < 6) {
		registry_sweep(&model->registry,
			       model->now_ns += random() % REGISTRY_RETIRED_KEEP_NS);
	} else if (dice < 25) {
		reader->room += random() % (1 << random() % 16);
		on_ready(&reader->reader);
	} else if (sub->channel->is_listed && dice < 27) {
		channel_add_gap(sub->channel, (struct gap){ "paused", -1 });
	} else if (sub->channel->is_listed && dice < 35) {
		sub->next_seq += count;
		channel_lose(sub->channel, LOSS_RING_FULL, count);
	} else if (sub->channel->is_listed) {
		publish(model, sub);
	}
	registry_flush(&model->registry);
}

/* Reader 0 never stalls. Returns what the others missed. */
static uint64_t run_model(struct model *model)
{
	uint64_t missed = 0;

	registry_init(&model->registry);
	model->now_ns = clock_mono_ns();
	for (int i = 0; i < SUBS; i++)
		add_or_remove(model, i);
	for (struct model_reader *self = model->readers; self < model->readers + READERS; self++) {
		reader_init(&self->reader, &model->registry.timeline, &model->creds, on_ready);
		self->model = model;
		reconnect(model, self);
	}
	model->readers[0].room = SIZE_MAX;
	for (int step = 0; step < STEPS; step++) {
		take_step(model);
		for (int i = 0; i < SUBS; i++) {
			const struct backlog *backlog = &model->subs[i].channel->backlog;

			/* One long chunk may stay, beyond the limit. */
			if (backlog->oldest)
				assert_true(backlog->bytes - sizeof(struct chunk) -
						    backlog->oldest->size <=
					    backlog->limit_bytes);
		}
	}

	for (struct model_reader *self = model->readers; self < model->readers + READERS; self++) {
		self->room = SIZE_MAX;
		on_ready(&self->reader);
		assert_int_equal(self->partial.length, 0);
		for (int i = 0; i < SUBS; i++)
			if (self->follows[i] || model->subs[i].channel->is_listed)
				assert_int_equal(self->next_seq[i], model->subs[i].next_seq);
		missed += self->missed;
		reader_clear(&self->reader);
		text_clear(&self->partial);
	}
	assert_int_equal(model->readers[0].missed, 0);
	registry_clear(&model->registry);
	return missed;
}

static void test_every_ledger_adds_up_under_stalls_reloads_and_resumes(void **state)
{
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		struct model *model = calloc(1, sizeof(*model));

		srandom(seed);
		assert_true(run_model(model) > 0);
		free(model);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_ledger_adds_up_under_stalls_reloads_and_resumes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
