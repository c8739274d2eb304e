/*
 * nats://, with a message for each record. A whole batch is published without waiting, then its
 * acknowledgments are gathered. What has none is sent again, and the stream drops a repeat by its
 * id.
 */
#include "ctl/sink/nats_publisher.h"

static bool publish(struct nats_publisher *self, struct batch_item *item, size_t index)
{
	const struct tpd_record *record = &item->record;
	struct record_id id = record_id(record);

	if (record->length <= nats_publisher_room(self, strlen(id.text)))
		return nats_publish(self,
				    &(struct nats_message){ record, id.text, NULL, record->json,
							    record->length, .index = index });
	batch_replace_oversized(item);
	return item->delivered || publish(self, item, index);
}

static bool take_ack(struct nats_publisher *self, struct batch *batch)
{
	struct nats_ack ack;

	if (!nats_wait_for_ack(self, batch->count, &ack))
		return false;

	struct batch_item *item = &batch->items[ack.index];

	if (!ack.is_too_large)
		return item->delivered = true;
	batch_replace_oversized(item);
	return item->delivered || publish(self, item, ack.index);
}

static bool send_batch(struct nats_publisher *self, struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		if (!batch->items[i].delivered && !publish(self, &batch->items[i], i))
			return false;
	for (size_t i = 0; i < batch->count; i++)
		while (!batch->items[i].delivered)
			if (!take_ack(self, batch))
				return false;
	return true;
}

struct sink *sink_open_nats(const struct destination *destination)
{
	if (destination->nats_batch)
		return sink_open_nats_batch(destination);
	return nats_publisher_open(NEW(struct nats_publisher, .send = send_batch), destination);
}
