#include "format/c_type.h"

#include "base/util.h"

/* The integer types of system call arguments, of array elements and of casts. */
static const struct {
	const char *names;
	uint8_t width;
	bool is_signed;
} integers[] = {
	{ " s8 int8_t ", 1, true },
	{ " u8 uint8_t u_char ", 1, false },
	{ " short s16 int16_t ", 2, true },
	{ " u16 uint16_t le16 be16 umode_t old_uid_t old_gid_t ", 2, false },
	{ " int s32 int32_t pid_t clockid_t timer_t mqd_t key_t key_serial_t rwf_t ", 4, true },
	{ " u32 uint32_t uint le32 be32 uid_t gid_t qid_t dev_t gfp_t enum ", 4, false },
	{ " s64 int64_t loff_t ", 8, true },
	{ " u64 uint64_t le64 be64 ", 8, false },
	{ " long off_t ssize_t ", 0, true },
	{ " size_t ulong aio_context_t cpumask_t ", 0, false },
};

static bool listed(const char *names, struct span word)
{
	for (const char *at = names; (at = strchr(at, ' ')) && *++at;)
		if (strncmp(at, word.at, word.length) == 0 && at[word.length] == ' ')
			return true;
	return false;
}

static struct c_type named_type(struct span word)
{
	if (word.length > 2 && starts_with(word.at, "__"))
		word = (struct span){ word.at + 2, word.length - 2 };
	if (listed(" bool _Bool ", word))
		return (struct c_type){ .known = true, .is_bool = true, .width = 1 };
	if (span_is(word, "char"))
		return (struct c_type){ .known = true, .is_char = true, .width = 1 };
	if (listed(" cap_user_header_t cap_user_data_t fl_owner_t ", word))
		return (struct c_type){ .known = true, .is_pointer = true };
	for (size_t i = 0; i < ARRAY_SIZE(integers); i++)
		if (listed(integers[i].names, word))
			return (struct c_type){ .known = true,
						.is_signed = integers[i].is_signed,
						.width = integers[i].width };
	return (struct c_type){ 0 };
}

struct c_type c_type_of(struct span text)
{
	const char *end = text.at + text.length;
	struct span base = { "int", 3 }, sign = { "", 0 };
	unsigned longs = 0;

	if (memchr(text.at, '*', text.length))
		return (struct c_type){ .known = true, .is_pointer = true };
	for (const char *at = text.at; at < end;) {
		struct span word = span_word(at);

		at += MAX(word.length, 1);
		longs += span_is(word, "long");
		if (listed(" signed unsigned ", word))
			sign = word;
		else if (word.length && span_is(base, "int") && !listed(" const volatile ", word))
			base = word;
	}

	struct c_type type = named_type(base);

	if (longs > 1)
		type.width = 8;
	if (sign.length) {
		type.is_signed = span_is(sign, "signed");
		type.is_char = false;
	}
	return type;
}
