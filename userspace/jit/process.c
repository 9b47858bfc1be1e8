#include "jit/process.h"

#include <string.h>

#include "jit/file.h"

#define POLL_INTERVAL (100 * MILLISECOND)
/* Most JITs write no map. Once a process is past its start, a missing one is seldom looked for. */
#define STARTING (10 * SECOND)
#define MISSING_INTERVAL (2 * SECOND)
#define MAX_ANCESTORS 16
/* A probe fires once the code is installed, so the code may run a little before. */
#define PROBE_LATENESS (100 * MILLISECOND)
/* One process's files may take a twentieth of a CPU, after two seconds at full speed. */
#define REST_FACTOR 20
#define REST_CREDIT (2 * SECOND * REST_FACTOR)

enum {
	DUMP,
	MAP,
	FILE_COUNT
};

typedef enum {
	REQUEST_NONE,
	REQUEST_POLL, /* for a record that may yet be written */
	REQUEST_READ,
} FileRequest;

struct JitProcess {
	JitShared *shared;
	GList link; /* in the shared list, newest first */
	guint64 since;

	GMutex lock; /* for the files */
	JitFile *files[FILE_COUNT];
	/* What a read goes by, copied when it begins. */
	JitReading reading;
	JitOrigin reading_from[FILE_COUNT];

	/* The rest is the collector's own. */
	JitOrigin origins[FILE_COUNT];
	ClockShift shift;
	guint64 ended;
	JitIndex *probed; /* or NULL */
	guint64 probe_count;
	JitProcess *parent;
	guint ancestors;
	struct perf_map_version at_fork; /* the parent's, from a sample before it */
	struct perf_map_version latest;
	guint64 latest_time;
	guint64 newest_fork;
	guint64 oldest_fork; /* among the children, as they report it for each settling */
	gboolean was_seen_born, identified, is_reading;
	gboolean is_wanted[FILE_COUNT];
	FileRequest request;
	guint64 read_at, rested_at;
};

JitProcess *jit_process_new(JitShared *shared, pid_t pid, guint64 since)
{
	JitProcess *process = g_rc_box_new0(JitProcess);

	process->shared = g_rc_box_acquire(shared);
	process->link.data = process;
	process->since = since;
	process->was_seen_born = since != 0;
	process->oldest_fork = G_MAXUINT64;
	g_mutex_init(&process->lock);
	for (guint i = 0; i < FILE_COUNT; i++) {
		process->files[i] = jit_file_new(shared, i == DUMP);
		process->origins[i] = (JitOrigin){.pid = pid, .owner = JIT_NO_OWNER};
	}
	g_queue_push_head_link(&shared->processes, &process->link);
	return process;
}

JitProcess *jit_process_ref(JitProcess *process)
{
	return g_rc_box_acquire(process);
}

static void process_clear(void *data)
{
	JitProcess *process = data;

	g_queue_unlink(&process->shared->processes, &process->link);
	for (guint i = 0; i < FILE_COUNT; i++) {
		jit_file_free(process->files[i]);
		jit_origin_clear(&process->origins[i]);
	}
	jit_index_free(process->probed);
	jit_process_unref(process->parent);
	g_mutex_clear(&process->lock);
	g_rc_box_release(process->shared);
}

void jit_process_unref(JitProcess *process)
{
	if (process)
		g_rc_box_release_full(process, process_clear);
}

static void name_map(JitProcess *process, guint32 inner_pid)
{
	g_free(process->origins[MAP].path);
	process->origins[MAP].path = g_strdup_printf("/tmp/perf-%u.map", inner_pid);
}

/* A child in our pid namespace shows that its ancestors were there too, however soon they went. */
static void identify_ancestors(const JitProcess *process)
{
	for (JitProcess *parent = process->parent; parent; parent = parent->parent) {
		if (parent->origins[MAP].path)
			continue;
		name_map(parent, parent->origins[MAP].pid);
		parent->origins[MAP].owner = process->origins[MAP].owner;
	}
}

void jit_process_identify(JitProcess *process, Root *root)
{
	if (process->identified && (!root || root == process->origins[MAP].root))
		return;

	pid_t pid = process->origins[MAP].pid, inner_pid;
	uid_t owner;
	gboolean known = !process->ended && jit_identify(pid, &inner_pid, &owner);

	process->identified = TRUE;
	for (guint i = 0; i < FILE_COUNT; i++) {
		root_unref(process->origins[i].root);
		process->origins[i].root = root_ref(root);
		if (known)
			process->origins[i].owner = owner;
	}
	if (!known)
		return;
	name_map(process, inner_pid);
	clock_shift_of(pid, &process->shift);
	if (inner_pid == pid)
		identify_ancestors(process);
}

void jit_process_inherit(JitProcess *process, JitProcess *parent)
{
	if (parent->ancestors == MAX_ANCESTORS)
		return;
	process->parent = jit_process_ref(parent);
	parent->newest_fork = process->since;
	parent->oldest_fork = MIN(parent->oldest_fork, process->since);
	process->ancestors = parent->ancestors + 1;
	if (parent->latest_time <= process->since)
		process->at_fork = parent->latest;
}

void jit_process_date(JitProcess *process, guint64 since)
{
	process->since = process->since ? process->since : since;
}

/* When its files stopped mattering, or 0. */
static guint64 end_of(const JitProcess *process)
{
	return process->ended ? process->ended : process->shared->stopped;
}

void jit_process_end(JitProcess *process, guint64 time)
{
	process->ended = process->ended ? process->ended : time;
}

gboolean jit_is_dump_path(const char *path)
{
	const char *name = strrchr(path, '/');

	/* JavaScriptCore puts more than a pid in between. */
	return name && g_str_has_prefix(name, "/jit-") &&
	       (g_str_has_suffix(name, ".dump") || g_str_has_suffix(name, ".dump (deleted)"));
}

void jit_process_map_dump(JitProcess *process, const char *path, guint64 start, guint64 end,
			  guint64 inode)
{
	JitOrigin *origin = &process->origins[DUMP];

	g_free(origin->path);
	origin->path = g_strdup(path);
	origin->start = start;
	origin->end = end;
	origin->inode = inode;
	process->is_wanted[DUMP] = TRUE;
	/* At once, since it may be deleted as soon as the process ends. */
	process->request = REQUEST_READ;
	process->shared->has_requests = TRUE;
}

void jit_process_add_code(JitProcess *process, JitCode *code)
{
	if (!process->probed)
		process->probed = jit_index_new(&process->shared->budget, TRUE);
	code->order = ++process->probe_count;
	jit_index_add(process->probed, code, FALSE);
	jit_code_unref(code);
}

static void request(JitProcess *process, FileRequest kind)
{
	process->request = MAX(process->request, kind);
	process->shared->has_requests = TRUE;
}

void jit_process_note_version(JitProcess *process, guint64 time,
			      const struct perf_map_version *version)
{
	JitOrigin *origin = &process->origins[version->is_dump ? DUMP : MAP];

	if (!version->inode || time <= process->latest_time)
		return;
	process->latest = *version;
	process->latest_time = time;
	for (GList *link = process->link.prev; link && time <= process->newest_fork;
	     link = link->prev) {
		JitProcess *child = link->data;

		if (child->parent == process && child->since >= time)
			child->at_fork = *version;
	}
	origin->descriptor = version->descriptor;
	origin->held_inode = version->inode;
	if (!origin->path && !version->is_dump)
		name_map(process, version->pid);
}

/* What the sources say together. It owns its references. */
typedef struct {
	guint64 age; /* of the sample */
	JitCode *current, *next;
	JitCause cause;
	gboolean unread, tentative;
	gboolean growing; /* a file that could describe the code may yet be written to */
} CodeMatch;

static void verdict_clear(CodeMatch *verdict)
{
	g_clear_pointer(&verdict->current, jit_code_unref);
	g_clear_pointer(&verdict->next, jit_code_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CodeMatch, verdict_clear)

/* Sources are weighed from the most to the least trusted. */
static void weigh(CodeMatch *verdict, const JitFinding *finding)
{
	if (verdict->current)
		return;
	verdict->unread |= finding->unread;
	verdict->current = jit_code_ref(finding->current);
	if (finding->current)
		verdict->tentative = finding->tentative;
	if (finding->current || verdict->cause == JIT_NO_CAUSE)
		verdict->cause = finding->cause;
	if (!verdict->next)
		verdict->next = jit_code_ref(finding->next);
}

static JitFinding ask_probes(const JitProcess *process, const JitQuestion *question)
{
	JitMatch match = {.state = JIT_MATCH_KNOWN};

	if (process->probed)
		match = jit_index_find(process->probed, question->address, question->time,
				       question->time, question->now);
	if (match.next && match.next->version > question->time + PROBE_LATENESS)
		match.next = NULL;
	return (JitFinding){match.current, match.next, .timed = TRUE,
			    .cause = match.state == JIT_MATCH_DROPPED ? JIT_DROPPED : JIT_NO_CAUSE};
}

static gboolean was_missing_lately(const JitProcess *process, const JitFile *file,
				   const JitQuestion *question)
{
	guint64 checked = jit_file_checked(file);

	return !jit_file_exists(file) && question->length == JIT_NO_LENGTH && !end_of(process) &&
	       checked > process->since + STARTING && question->time < checked + MISSING_INTERVAL;
}

static JitFinding ask_file(JitProcess *process, guint kind, const JitQuestion *question,
			   CodeMatch *verdict)
{
	const JitDeadlines *deadlines = &process->shared->deadlines;
	JitFile *file = process->files[kind];

	if (!process->origins[kind].path)
		return (JitFinding){.cause = JIT_NO_CAUSE};
	process->is_wanted[kind] = TRUE;

	JitFinding finding = {.cause = JIT_NO_CAUSE};

	if (kind == DUMP || !was_missing_lately(process, file, question))
		finding = jit_file_find(file, question);
	if (finding.unread)
		request(process, REQUEST_READ);
	if (end_of(process) && jit_file_checked(file) >= end_of(process))
		finding.tentative = FALSE;
	else if (jit_file_exists(file))
		verdict->growing |= verdict->age < deadlines->for_name;
	else if (!question->inherited)
		verdict->growing |= verdict->age < deadlines->for_file;
	return finding;
}

static void ask_own(JitProcess *process, const JitQuestion *question, CodeMatch *verdict)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->lock);
	JitFinding dump = ask_file(process, DUMP, question, verdict);
	JitFinding probes = ask_probes(process, question);

	/* An agent hears of code later than a probe does. */
	if (dump.current && dump.timed && probes.current &&
	    probes.current->version > dump.current->version)
		dump.current = NULL;
	weigh(verdict, &dump);
	weigh(verdict, &probes);
	if (!verdict->current) {
		JitFinding map = ask_file(process, MAP, question, verdict);

		weigh(verdict, &map);
	}
}

static JitQuestion question_of(const JitProcess *process, const JitQuery *query, guint64 time,
			       const struct perf_map_version *version)
{
	return (JitQuestion){query->address,
			     time,
			     version->inode ? version->length : JIT_NO_LENGTH,
			     version->inode,
			     .now = query->now,
			     .confirm_by = time + process->shared->deadlines.for_confirmation};
}

Answer jit_process_find(JitProcess *process, const JitQuery *query, JitCode **code, JitCause *cause)
{
	g_auto(CodeMatch) verdict = {.age = query->now - MIN(query->now, query->time),
				     .cause = JIT_NO_CAUSE};
	JitQuestion question = question_of(process, query, query->time, &query->version);

	ask_own(process, &question, &verdict);
	for (JitProcess *child = process; child->parent && !verdict.current;
	     child = child->parent) {
		question = question_of(process, query, child->since, &child->at_fork);
		question.inherited = TRUE;
		ask_own(child->parent, &question, &verdict);
	}

	gboolean is_lost = verdict.cause != JIT_NO_CAUSE && verdict.cause != JIT_UNCONFIRMED;
	JitCode *best = verdict.current || is_lost ? verdict.current : verdict.next;

	if (!query->hurry && verdict.unread)
		return ANSWER_PENDING;
	if (!query->hurry && !query->brief &&
	    (best ? verdict.tentative : verdict.growing && !is_lost)) {
		for (JitProcess *asked = process; asked; asked = asked->parent)
			request(asked, REQUEST_POLL);
		return ANSWER_PENDING;
	}
	*code = jit_code_ref(best);
	*cause = best || is_lost ? verdict.cause : verdict.unread ? JIT_UNREAD : JIT_UNNAMED;
	return best ? ANSWER_READY : ANSWER_NONE;
}

gboolean jit_process_writes_names(JitProcess *process)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->lock);

	return process->origins[DUMP].path || process->origins[MAP].held_inode ||
	       jit_file_was_seen(process->files[MAP]) ||
	       (process->parent && jit_process_writes_names(process->parent));
}

gboolean jit_process_may_have_rules(JitProcess *process)
{
	if (!process->origins[DUMP].path)
		return process->parent && jit_process_may_have_rules(process->parent);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->lock);

	return jit_file_may_have_rules(process->files[DUMP]);
}

gboolean jit_process_begin_read(JitProcess *process, guint64 now)
{
	if (process->request == REQUEST_NONE)
		return FALSE;
	if (process->is_reading) {
		process->shared->has_requests = TRUE;
		return FALSE;
	}

	gboolean due = process->request == REQUEST_READ || process->read_at < end_of(process) ||
		       now >= process->read_at + POLL_INTERVAL;

	process->request = REQUEST_NONE;
	if (!due || now + REST_CREDIT < process->rested_at)
		return FALSE;
	process->is_reading = TRUE;
	process->read_at = now;
	process->reading = (JitReading){process->shared, &process->lock, .shift = process->shift,
					.since = process->since, .ended = process->ended};
	/* The wall clock may have been stepped before we began, so a held map is believed. */
	if (process->was_seen_born || !process->origins[MAP].held_inode)
		process->reading.stale_before = process->since;
	for (guint i = 0; i < FILE_COUNT; i++)
		if (process->is_wanted[i])
			jit_origin_copy(&process->reading_from[i], &process->origins[i]);
	return TRUE;
}

void jit_process_read(JitProcess *process, Clocks *clocks)
{
	process->reading.clocks = clocks;
	for (guint i = 0; i < FILE_COUNT; i++)
		if (process->reading_from[i].path)
			jit_file_read(process->files[i], &process->reading_from[i],
				      &process->reading);
}

void jit_process_end_read(JitProcess *process, guint64 now, guint64 cpu_time)
{
	for (guint i = 0; i < FILE_COUNT; i++)
		jit_origin_clear(&process->reading_from[i]);
	process->is_reading = FALSE;
	process->rested_at = MAX(process->rested_at, now) + cpu_time * REST_FACTOR;
}

void jit_process_notify(JitProcess *process, int watch)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->lock);

	for (guint i = 0; i < FILE_COUNT; i++)
		if (jit_file_watch(process->files[i]) == watch)
			request(process, REQUEST_READ);
}

void jit_process_settle(JitProcess *process, guint64 time)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->lock);

	time = MIN(time, process->oldest_fork);
	process->oldest_fork = G_MAXUINT64;
	if (process->parent)
		process->parent->oldest_fork = MIN(process->parent->oldest_fork, process->since);
	for (guint i = 0; i < FILE_COUNT; i++)
		jit_file_settle(process->files[i], time);
	if (process->probed)
		jit_index_set_horizon(process->probed, time);
}

void jit_process_evict(JitProcess *process, guint64 time, gboolean for_good)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->lock);

	for (guint i = 0; i < FILE_COUNT; i++)
		jit_file_evict(process->files[i], time);
	if (for_good && process->probed)
		jit_index_evict(process->probed, time);
}
