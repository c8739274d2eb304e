#include "unwind/unwinder.h"

#include "base/log.h"
#include "base/loop.h"
#include "base/memory.h"
#include "base/table.h"
#include "unwind/helper.h"

/* Past either, what was used longest ago is forgotten. A usual page takes 1 KiB. */
#define PAGES_MAX_BYTES (8 * MIB)
#define FILES_MAX 4096
/* The pages of one stack must fit, even when the memory budget is used up. */
#define PAGES_MIN_BYTES (512 * KIB)

#define RECENT_RULES 1024

#define JOBS_MAX 64
/* Nothing waits for a helper that finishes no job for this long. */
#define STUCK_NS NS_PER_S
/* The helper and the cache go after one to two of these without a sample. */
#define IDLE_NS (60 * NS_PER_S)
/* It doubles each time that the helper fails on a file, since at first the host may be to blame. */
#define RETRY_NS (10 * NS_PER_S)
#define RETRY_DOUBLINGS_MAX 6

struct page {
	UT_hash_handle hh;
	struct list link;
	struct page_key {
		uint64_t dso_hash, version, offset;
	} key;
	size_t bytes;
	uint32_t rules[]; /* a struct unwind_page */
};

struct file {
	UT_hash_handle hh;
	uint64_t dso_hash;
	/* Without a build id, a later mapping may be of other contents than those last seen. */
	uint64_t version, checked_ns;
	struct dso *with_build_id; /* that the helper has found, where the kernel gave none */
	bool has_job;
	int32_t failed_pid; /* It is not sought for this process, or with 0 for any, until retry_ns.
			     */
	uint64_t retry_ns;
	unsigned doublings;
};

struct unwinder {
	struct drain *drain;
	struct worker *worker;
	int proc_fd;
	struct unwind_helper helper; /* Only jobs use it. */

	struct file *files; /* oldest first */
	struct page *pages;
	struct list page_lru;
	/* Outer frames repeat from sample to sample. These are of files that have a build id. */
	struct recent_rule {
		uint64_t dso_hash, offset;
		const struct unwind_rule *rule;
	} * recent; /* RECENT_RULES of them, or NULL */
	size_t page_bytes, job_count;
	uint64_t awaited_ns; /* Since when no job has finished though one is awaited, or 0. */
	uint64_t warned_ns;
	struct event *idle_timer;
	bool is_active, was_used;
	struct job stop_job;

	/* The last chain. */
	uint64_t frames[UNWIND_FRAMES_MAX];
	struct dso *dsos[UNWIND_FRAMES_MAX];
	size_t frame_count;
};

struct fetch {
	struct job job;
	struct unwinder *unwinder;
	struct mapped_file file;
	int32_t pid;
	struct page_key key; /* The job sets its version to that of the file. */
	bool has_page;       /* of the version that the key had before */
	uint64_t began_ns;
	struct page *page;
	int result;
	struct error err;
};

struct lookup {
	struct walk walk;
	struct unwinder *unwinder;
	const int32_t *tids;
	bool is_pending;
};

static void forget_page(struct unwinder *unwinder, struct page *page)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this page. */
	HASH_DEL(unwinder->pages, page);
	free(TAKE(unwinder->recent));
	list_remove(&page->link);
	unwinder->page_bytes -= page->bytes;
	memory_charge(MEMORY_TABLES, -(ptrdiff_t)page->bytes);
	free(page);
}

static void add_page(struct unwinder *unwinder, struct page *page)
{
	struct page *old;

	while (unwinder->page_bytes >
	       (memory_tables_are_full() ? PAGES_MIN_BYTES : PAGES_MAX_BYTES))
		forget_page(unwinder, LIST_HEAD_OF(&unwinder->page_lru, struct page, link));
	HASH_FIND(hh, unwinder->pages, &page->key, sizeof(page->key), old);
	if (old)
		forget_page(unwinder, old);
	HASH_ADD(hh, unwinder->pages, key, sizeof(page->key), page);
	if (!page->hh.tbl) {
		free(page);
		return;
	}
	list_append(&unwinder->page_lru, &page->link);
	unwinder->page_bytes += page->bytes;
	memory_charge(MEMORY_TABLES, (ptrdiff_t)page->bytes);
}

static void forget_oldest_file(struct unwinder *unwinder)
{
	struct file *file = unwinder->files;

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the head moves on as its item is deleted. */
	HASH_DEL(unwinder->files, file);
	ref_drop(file->with_build_id);
	free(file);
}

/* Returns NULL without memory. */
static struct file *get_file(struct unwinder *unwinder, uint64_t dso_hash)
{
	struct file *file;

	TABLE_FIND_ID(unwinder->files, dso_hash, file);
	if (file || !(file = calloc(1, sizeof(*file))))
		return file;
	if (HASH_COUNT(unwinder->files) >= FILES_MAX)
		forget_oldest_file(unwinder);
	file->dso_hash = dso_hash;
	TABLE_ADD_ID(unwinder->files, dso_hash, file);
	if (!file->hh.tbl)
		free(TAKE(file));
	return file;
}

/* Returns -ENOENT for a file with another build id. */
static int read_page(struct fetch *fetch, int fd)
{
	const struct dso *dso = fetch->file.mapping.dso;
	struct unwind_request request = { fetch->key.offset, .build_id_size = dso->build_id_size };
	CLEANUP(freep) struct unwind_page *answer = malloc(UNWIND_PAGE_MAX_BYTES);
	int size = -1;

	if (!answer)
		return error_no_memory(&fetch->err);
	memcpy(request.build_id, dso->build_id, sizeof(request.build_id));
	/* The file is to blame only if a fresh helper fails too. */
	for (int tries = 0; tries < 2 && size < 0; tries++)
		size = unwind_helper_ask(&fetch->unwinder->helper, &request, fd, answer,
					 &fetch->err);
	if (size < 0)
		return size == -ETIMEDOUT || size == -EPROTO ? -EPROTO : -EAGAIN;
	if (!answer->row_count)
		return -ENOENT;
	if (!(fetch->page = malloc(sizeof(*fetch->page) + size)))
		return error_no_memory(&fetch->err);
	*fetch->page = (struct page){ .key = fetch->key, .bytes = sizeof(*fetch->page) + size };
	memcpy(fetch->page->rules, answer, size);
	return 0;
}

static void run_fetch(struct job *job)
{
	struct fetch *fetch = CONTAINER_OF(job, struct fetch, job);
	uint64_t version = fetch->key.version;

	fetch->began_ns = clock_mono_ns();
	if (dso_is_vdso(fetch->file.mapping.dso)) {
		fetch->result = read_page(fetch, -1);
		return;
	}
	fetch->result = -ENOENT;
	for (unsigned place = 0; place < MAPPED_FILE_PLACES && fetch->result == -ENOENT; place++) {
		CLEANUP(close_fd)
		int fd = mapped_file_open(&fetch->file, place, &fetch->key.version);

		if (fd >= 0)
			fetch->result = fetch->has_page && fetch->key.version == version
						? 0
						: read_page(fetch, fd);
	}
}

static void note_failure(struct fetch *fetch, struct file *file)
{
	const char *path = fetch->file.mapping.dso->path;

	file->failed_pid = fetch->result == -ENOENT ? fetch->pid : 0;
	file->retry_ns = clock_mono_ns() + (RETRY_NS << file->doublings);
	if (fetch->result == -EPROTO && file->doublings < RETRY_DOUBLINGS_MAX)
		file->doublings++;
	if (fetch->result == -ENOENT)
		log_debug("cannot find %s as process %d has mapped it", path, fetch->pid);
	else if (log_is_due(&fetch->unwinder->warned_ns))
		log_warning("stacks will end at %s for a while: %s", path, fetch->err.message);
}

static void note_success(struct fetch *fetch, struct file *file)
{
	const struct unwind_page *page = fetch->page ? (const void *)fetch->page->rules : NULL;
	const struct dso *dso = fetch->file.mapping.dso;

	if (file->version != fetch->key.version)
		ref_drop(TAKE(file->with_build_id));
	if (page && page->build_id_size && !dso->build_id_size && !file->with_build_id)
		file->with_build_id = dso_with_build_id(dso, page->build_id, page->build_id_size);
	file->version = fetch->key.version;
	file->checked_ns = fetch->began_ns;
}

static void on_fetched(struct job *job)
{
	CLEANUP(freep) struct fetch *fetch = CONTAINER_OF(job, struct fetch, job);
	struct unwinder *unwinder = fetch->unwinder;
	struct file *file = get_file(unwinder, fetch->key.dso_hash);

	if (file)
		file->has_job = false;
	if (file && fetch->result < 0)
		note_failure(fetch, file);
	else if (file)
		note_success(fetch, file);
	if (fetch->page)
		add_page(unwinder, fetch->page);
	ref_drop(fetch->file.mapping.dso);
	unwinder->job_count--;
	unwinder->awaited_ns = 0;
	drain_retry(unwinder->drain);
}

static void start_fetch(struct lookup *lookup, struct file *file, const struct mapping *mapping,
			struct page_key key, bool has_page)
{
	struct unwinder *unwinder = lookup->unwinder;
	struct fetch *fetch = unwinder->job_count < JOBS_MAX ? malloc(sizeof(*fetch)) : NULL;

	if (!fetch)
		return;
	*fetch = (struct fetch){
		{ .queue = unwinder, .run = run_fetch, .done = on_fetched },
		unwinder,
		{ unwinder->proc_fd, *mapping, .time_ns = lookup->walk.sample->time_ns },
		lookup->walk.sample->pid,
		key,
		.has_page = has_page,
	};
	memcpy(fetch->file.tids, lookup->tids, sizeof(fetch->file.tids));
	ref_keep(mapping->dso);
	file->has_job = true;
	unwinder->job_count++;
	worker_submit(unwinder->worker, &fetch->job);
}

static const struct unwind_rule *find_in_pages(struct walk *walk, const struct mapping *mapping,
					       uint64_t offset)
{
	struct lookup *lookup = CONTAINER_OF(walk, struct lookup, walk);
	struct unwinder *unwinder = lookup->unwinder;
	const struct dso *dso = mapping->dso;
	struct file *file = get_file(unwinder, dso->hash);
	struct page *page;

	if (!file)
		return NULL;

	struct page_key key = { dso->hash, file->version, offset - offset % UNWIND_PAGE_BYTES };

	HASH_FIND(hh, unwinder->pages, &key, sizeof(key), page);
	if (LIKELY(page && (!dso->file.inode || mapping->since_ns <= file->checked_ns))) {
		list_remove(&page->link);
		list_append(&unwinder->page_lru, &page->link);
		unwinder->dsos[walk->count - 1] = ref_share(file->with_build_id);
		return unwind_page_find((const void *)page->rules, offset);
	}

	uint64_t now_ns = clock_mono_ns();

	if (now_ns < file->retry_ns && (!file->failed_pid || file->failed_pid == walk->sample->pid))
		return NULL;
	if (!file->has_job)
		start_fetch(lookup, file, mapping, key, page);
	if (file->has_job) {
		unwinder->awaited_ns = unwinder->awaited_ns ?: now_ns;
		lookup->is_pending = now_ns < unwinder->awaited_ns + STUCK_NS;
	}
	return NULL;
}

static const struct unwind_rule *find_rule(struct walk *walk, const struct mapping *mapping,
					   uint64_t offset)
{
	struct unwinder *unwinder = CONTAINER_OF(walk, struct lookup, walk)->unwinder;
	uint64_t dso_hash = mapping->dso->hash;

	if (!unwinder->recent && unwinder->pages)
		unwinder->recent = calloc(RECENT_RULES, sizeof(*unwinder->recent));
	if (!unwinder->recent || !mapping->dso->build_id_size || walk->count == 1)
		return find_in_pages(walk, mapping, offset);

	struct recent_rule *recent = &unwinder->recent[(dso_hash + offset) % RECENT_RULES];

	if (!recent->rule || recent->dso_hash != dso_hash || recent->offset != offset)
		*recent = (struct recent_rule){ dso_hash, offset,
						find_in_pages(walk, mapping, offset) };
	return recent->rule;
}

static void forget_frames(struct unwinder *unwinder)
{
	for (size_t i = 0; i < unwinder->frame_count; i++)
		ref_drop(TAKE(unwinder->dsos[i]));
	unwinder->frame_count = 0;
}

bool unwinder_unwind(struct unwinder *unwinder, const struct sample *sample,
		     const struct maps *maps, const int32_t *tids, struct chain *chain)
{
	struct lookup lookup = { { sample, maps, .find_rule = find_rule }, unwinder, .tids = tids };

	if (UNLIKELY(!unwinder->is_active))
		loop_timer_set(unwinder->idle_timer, IDLE_NS);
	unwinder->is_active = unwinder->was_used = true;
	forget_frames(unwinder);
	chain->user_is_truncated = !walk_stack(&lookup.walk, unwinder->frames);
	chain->user = unwinder->frames;
	chain->user_dsos = unwinder->dsos;
	chain->user_count = unwinder->frame_count = lookup.walk.count;
	return !lookup.is_pending;
}

static void forget_all(struct unwinder *unwinder)
{
	forget_frames(unwinder);
	LIST_EACH(struct page, page, &unwinder->page_lru, link)
		forget_page(unwinder, page);
	while (unwinder->files)
		forget_oldest_file(unwinder);
}

static void run_stop(struct job *job)
{
	unwind_helper_stop(&CONTAINER_OF(job, struct unwinder, stop_job)->helper);
}

static void on_stopped(struct job *job)
{
	CONTAINER_OF(job, struct unwinder, stop_job)->job_count--;
}

static void on_idle_timer(int fd, short what, void *userdata)
{
	struct unwinder *unwinder = userdata;

	unwinder->is_active = unwinder->was_used || unwinder->job_count;
	unwinder->was_used = false;
	if (unwinder->is_active) {
		loop_timer_set(unwinder->idle_timer, IDLE_NS);
		return;
	}
	forget_all(unwinder);
	unwinder->stop_job = (struct job){ .queue = unwinder, .run = run_stop, .done = on_stopped };
	unwinder->job_count++;
	worker_submit(unwinder->worker, &unwinder->stop_job);
}

struct unwinder *unwinder_new(struct drain *drain, struct worker *worker, int proc_fd)
{
	struct unwinder *unwinder = malloc(sizeof(*unwinder));

	if (!unwinder)
		return NULL;
	*unwinder = (struct unwinder){ drain, worker, proc_fd,
				       .idle_timer = evtimer_new(drain_base(drain), on_idle_timer,
								 unwinder) };
	list_init(&unwinder->page_lru);
	if (!unwinder->idle_timer)
		free(TAKE(unwinder));
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	unwind_helper_stop(&unwinder->helper);
	forget_all(unwinder);
	event_free(unwinder->idle_timer);
	free(unwinder);
}
