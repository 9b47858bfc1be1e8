/*
 * A confined worker's loop, and its choice of which binaries to keep loaded. Memory and CPU time
 * pull against each other here: a binary that is dropped too soon is paid for again.
 */
#include <malloc.h>
#include <poll.h>
#include <time.h>

#include "worker/answers.h"
#include "worker/confine.h"
#include "worker/dotnet.h"
#include "worker/worker.h"

#define MAX_BINARIES 256
#define MAX_IDLE (120 * G_TIME_SPAN_SECOND)
/*
 * A binary's pages are given back once it is idle. A busy one's are faulted in again, so they go
 * only if there are many, and after enough work to make that a small part.
 */
#define PAGES_IDLE (30 * G_TIME_SPAN_SECOND)
#define PAGES_WORK (5 * G_TIME_SPAN_MILLISECOND)
#define LEAST_MAPPED (2U << 20)
/* Up to this, nothing is given back. */
#define OWN_ALLOWANCE (2 << 20)
/* Past the allowance, a binary is kept for this many times the CPU time that it has taken. */
#define IDLE_FACTOR 10000
/* What the rounds that fetch its files have cost all concerned. */
#define FETCH_COST G_TIME_SPAN_MILLISECOND
/* One that has been idle for this many times its cost makes way for another. More would thrash. */
#define CROWDED_IDLE_FACTOR 100
/* Past this, unless the requests say otherwise, memory is given back at once. */
#define DEFAULT_ROOM (80 << 20)
/* libdw keeps every unit that it has read, so a busy binary is loaded afresh after this much. */
#define GROWTH_ALLOWANCE (8 << 20)
#define TRIM_INTERVAL (5 * G_TIME_SPAN_SECOND)
/* Most requests take less, which is too brief to use much memory or to be worth a system call. */
#define BRIEF (G_TIME_SPAN_MILLISECOND / 2)

typedef struct {
	guint32 object;
	Binary *binary;
	gint64 used;
	GTimeSpan cost, cost_at_unmap;
	gsize footprint, growth; /* memory taken for its first answers, and since */
	gboolean had_dwarf;	 /* before the last request */
	gboolean touched;	 /* since its pages were last given back */
} Loaded;

typedef struct {
	Role role;
	int meter;
	GQueue loaded; /* the last used is first */
	MemoryUse baseline, last;
	gsize room;	     /* as the last request gave it, or 0 */
	gint64 next_trim;    /* or 0 */
	GTimeSpan unmetered; /* spent on requests since `last` */
	GTimeSpan cpu;	     /* as last read */
} Reader;

/* The CPU time of work that took so long, which is less if others had the CPU meanwhile. */
static GTimeSpan cost_of(Reader *reader, GTimeSpan elapsed)
{
	GTimeSpan before = reader->cpu;

	reader->unmetered += elapsed;
	if (elapsed < BRIEF)
		return elapsed;
	reader->cpu = clock() / (CLOCKS_PER_SEC / G_USEC_PER_SEC);
	return MIN(elapsed, reader->cpu - before);
}

static GList *find(Reader *reader, guint32 object)
{
	GList *link = reader->loaded.head;

	while (link && ((Loaded *)link->data)->object != object)
		link = link->next;
	return link;
}

static void drop(Reader *reader, GList *link)
{
	if (!link)
		return;
	binary_free(((Loaded *)link->data)->binary);
	g_free(link->data);
	g_queue_delete_link(&reader->loaded, link);
}

static void unmap(Loaded *loaded)
{
	if (loaded->touched)
		binary_trim(loaded->binary);
	loaded->touched = FALSE;
	loaded->cost_at_unmap = loaded->cost;
}

static gboolean has_outgrown(const Loaded *loaded, gsize allowance)
{
	return loaded->growth > MAX(allowance, loaded->footprint);
}

static gsize room_of(const Reader *reader)
{
	return reader->room ?: DEFAULT_ROOM;
}

static void trim(Reader *reader, gint64 now)
{
	MemoryUse use = memory_use(reader->meter);
	gboolean is_over = use.own > reader->baseline.own + OWN_ALLOWANCE;
	gboolean has_many_pages = use.mapped > reader->baseline.mapped + room_of(reader) / 4;
	guint before = reader->loaded.length;
	GTimeSpan wait = MAX_IDLE;

	for (GList *link = reader->loaded.head, *next; link; link = next) {
		const Loaded *loaded = link->data;
		GTimeSpan keep =
			is_over && !loaded->binary->need
				? CLAMP(loaded->cost * IDLE_FACTOR, TRIM_INTERVAL, MAX_IDLE)
				: MAX_IDLE;

		next = link->next;
		if (now - loaded->used >= keep || has_outgrown(loaded, GROWTH_ALLOWANCE))
			drop(reader, link);
		else
			wait = MIN(wait, loaded->used +
						 (loaded->touched ? MIN(keep, PAGES_IDLE) : keep) -
						 now);
	}
	for (GList *link = reader->loaded.head; link; link = link->next) {
		Loaded *loaded = link->data;

		if ((has_many_pages && loaded->cost - loaded->cost_at_unmap >= PAGES_WORK) ||
		    now - loaded->used >= PAGES_IDLE)
			unmap(loaded);
	}
	if (is_over && reader->loaded.length < before)
		malloc_trim(0);
	reader->last = memory_use(reader->meter);
	reader->next_trim = reader->loaded.length ? now + MAX(wait, TRIM_INTERVAL) : 0;
}

static gsize own_ceiling(const Reader *reader)
{
	return room_of(reader) / 4 * 3;
}

static void enforce_ceilings(Reader *reader)
{
	MemoryUse use = memory_use(reader->meter);
	gsize ceiling = own_ceiling(reader);

	reader->unmetered = 0;
	if (reader->loaded.head && use.own > reader->last.own) {
		Loaded *loaded = reader->loaded.head->data;

		*(loaded->had_dwarf ? &loaded->growth : &loaded->footprint) +=
			use.own - reader->last.own;
	}
	if (reader->loaded.length > MAX_BINARIES)
		drop(reader, reader->loaded.tail);
	if (use.mapped > reader->baseline.mapped + LEAST_MAPPED &&
	    use.own + use.mapped > reader->baseline.own + reader->baseline.mapped + room_of(reader))
		for (GList *link = reader->loaded.head; link; link = link->next)
			unmap(link->data);
	/* The one in use keeps what it cannot do without: the hard cap deals with that. */
	while (use.own > reader->baseline.own + ceiling && reader->loaded.head &&
	       (reader->loaded.length > 1 ||
		has_outgrown(reader->loaded.head->data, ceiling / 2))) {
		drop(reader, reader->loaded.tail);
		malloc_trim(0);
		use = memory_use(reader->meter);
	}
	reader->last = use;
}

/* For the newest binary's DWARF, which libdw will add to. */
static gboolean make_room(Reader *reader, guint64 bytes)
{
	gint64 now = g_get_monotonic_time();

	if (!bytes || !reader->room)
		return TRUE;
	if (bytes > own_ceiling(reader))
		return FALSE;
	while (reader->loaded.length > 1 &&
	       reader->last.own + bytes > reader->baseline.own + own_ceiling(reader)) {
		const Loaded *coldest = reader->loaded.tail->data;

		if (now - coldest->used < coldest->cost * CROWDED_IDLE_FACTOR)
			return FALSE;
		drop(reader, reader->loaded.tail);
		malloc_trim(0);
		reader->last = memory_use(reader->meter);
	}
	return TRUE;
}

static GByteArray *reply_need(const Wanted *wanted)
{
	GByteArray *reply = message_new(REPLY_NEED);

	wanted_put(reply, wanted);
	return reply;
}

static GByteArray *reply_failed(Cause cause)
{
	GByteArray *reply = message_new(REPLY_FAILED);

	message_put_u8(reply, cause);
	return reply;
}

static GByteArray *handle_ask(Reader *reader, Cursor request, const Descriptors *files)
{
	reader->room = cursor_u64(&request);

	guint32 object = cursor_u32(&request);
	AskFlags flags = cursor_u8(&request);
	Need met = cursor_u8(&request);

	if (flags & ASK_AFRESH)
		drop(reader, find(reader, object));

	GList *link = find(reader, object);
	Loaded *loaded = link ? link->data : NULL;

	if (link) {
		g_queue_delete_link(&reader->loaded, link);
		if (met && met == loaded->binary->need)
			binary_supply(loaded->binary, files);
	} else if (flags & ASK_VDSO || (met == NEED_BINARY && files->length)) {
		Cause cause = CAUSE_NONE;
		Image *image =
			flags & ASK_VDSO ? image_of_vdso() : image_map(files->fds[0], &cause);

		if (!image && cause == CAUSE_NONE && !(flags & ASK_VDSO))
			image = dotnet_map_assembly(files->fds[0]);
		if (!image)
			return reply_failed(cause);
		loaded = g_new0(Loaded, 1);
		loaded->object = object;
		loaded->cost = FETCH_COST;
		loaded->binary = binary_new(image, reader->role, flags);
	} else {
		return reply_need(&(Wanted){.need = NEED_BINARY});
	}
	g_queue_push_head(&reader->loaded, loaded);
	loaded->had_dwarf = loaded->binary->info != NULL;
	loaded->binary->lacks_room =
		!loaded->binary->need && !make_room(reader, binary_inflation(loaded->binary));

	gint64 before = g_get_monotonic_time();
	GByteArray *reply = loaded->binary->need ? NULL : answers_for(loaded->binary, request);

	if (!reply) {
		Wanted wanted = binary_wanted(loaded->binary);

		reply = reply_need(&wanted);
	}
	loaded->used = g_get_monotonic_time();
	loaded->cost += cost_of(reader, loaded->used - before);
	loaded->touched = TRUE;
	return reply;
}

static gboolean serve_one(Reader *reader)
{
	g_auto(Inbox) request = {0};
	g_auto(Descriptors) files = {0};

	if (inbox_fill(&request, WORKER_SOCKET, TRUE) != INBOX_FULL)
		return FALSE;

	Cursor cursor = inbox_cursor(&request);

	if (cursor_u8(&cursor) == REQUEST_FORGET) {
		while (cursor_left(&cursor))
			drop(reader, find(reader, cursor_u32(&cursor)));
		malloc_trim(0);
		reader->last = memory_use(reader->meter);
		return TRUE;
	}
	if (request.descriptors.length)
		fd_queue_unpack(request.descriptors.fds[0], &files);

	g_autoptr(GByteArray) reply = handle_ask(reader, cursor, &files);
	gint64 soon = g_get_monotonic_time() + TRIM_INTERVAL;

	/* If closing stalls, it should be on this request's time. */
	descriptors_clear(&files);
	if (!message_send(WORKER_SOCKET, reply, NULL, 0))
		return FALSE;
	if (reader->unmetered >= BRIEF || reader->loaded.length > MAX_BINARIES)
		enforce_ceilings(reader);
	reader->next_trim = reader->next_trim ? MIN(reader->next_trim, soon) : soon;
	return TRUE;
}

void reader_serve(Role role, int meter)
{
	Reader reader = {.role = role, .meter = meter, .baseline = memory_use(meter)};
	struct pollfd watched = {WORKER_SOCKET, POLLIN, 0};

	reader.last = reader.baseline;
	/* A fixed threshold: large blocks then always go back to the kernel when they are freed. */
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	for (;;) {
		gint64 now = g_get_monotonic_time();

		if (reader.next_trim && now >= reader.next_trim)
			trim(&reader, now);

		int timeout = reader.next_trim ? (int)((reader.next_trim - now) / 1000) + 1 : -1;

		if (poll(&watched, 1, timeout) > 0 && !serve_one(&reader))
			return;
	}
}
