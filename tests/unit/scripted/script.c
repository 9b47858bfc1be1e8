#include "tests/unit/scripted/script.h"

Script script;

static void run_test(const void *test)
{
	script = (Script){.now = 1000 * SECOND, .process_room = SCRIPT_PIDS};
	script.files = g_ptr_array_new_with_free_func(g_free);
	script.chunks = g_hash_table_new(NULL, NULL);
	script.profile = profile_new(PROFILE_TIMED);
	((void (*)(void))test)();
	collector_free(script.collector);
	profile_free(script.profile);
	g_ptr_array_unref(script.files);
	g_hash_table_unref(script.chunks);
	g_queue_clear_full(&script.records, (GDestroyNotify)g_byte_array_unref);
	g_queue_clear_full(&script.events, g_free);
	for (guint pid = 0; pid < SCRIPT_PIDS; pid++)
		g_free(script.entries[pid]);
}

void script_add_test(const char *path, void (*test)(void))
{
	g_test_add_data_func(path, (const void *)test, run_test);
}

void script_start(CollectorUse use)
{
	g_autoptr(GError) error = NULL;

	script.config.use = use;
	script.config.target.kind = TARGET_HOST;
	script.collector = collector_new(&script.config, script.profile, &error);
	g_assert_no_error(error);
}

ScriptedFile *script_file(const char *path)
{
	ScriptedFile file = {path,	   script.files->len + 1, ANSWER_READY, ANSWER_READY,
			     ANSWER_READY, ANSWER_READY,	  NULL};

	g_ptr_array_add(script.files, g_memdup2(&file, sizeof(file)));
	return script.files->pdata[file.id - 1];
}

static void add_event(ProcessEvent event)
{
	event.time = script.now += MICROSECOND;
	event.tid = event.pid;
	g_queue_push_tail(&script.events, g_memdup2(&event, sizeof(event)));
}

void script_map(pid_t pid, ScriptedFile *file, guint64 start)
{
	script.processes[pid].file = file;
	script.processes[pid].start = start;
	add_event((ProcessEvent){PROCESS_MAPPED, .pid = pid, .start = start,
				 .end = start + SCRIPT_FILE_SIZE, .path = file->path});
}

void script_exec(pid_t pid, ScriptedFile *program, guint64 start)
{
	script.processes[pid].is_alive = TRUE;
	add_event((ProcessEvent){PROCESS_EXECED, .pid = pid});
	script_map(pid, program, start);
}

void script_fork(pid_t parent, pid_t child)
{
	script.processes[child] = script.processes[parent];
	add_event((ProcessEvent){PROCESS_FORKED, .pid = child, .parent = parent});
}

void script_exit(pid_t pid)
{
	script.processes[pid].is_alive = FALSE;
	add_event((ProcessEvent){PROCESS_EXITED, .pid = pid});
}

void script_lose_events(void)
{
	add_event((ProcessEvent){.kind = PROCESS_EVENTS_LOST});
}

static void *add_record(const void *head, gsize head_size, const void *body, gsize body_size)
{
	GByteArray *bytes = g_byte_array_append(g_byte_array_new(), head, head_size);

	g_queue_push_tail(&script.records, g_byte_array_append(bytes, body, body_size));
	return bytes->data;
}

static struct sample_record record_of(pid_t pid, enum walk_stop stop)
{
	script.taken++;
	return (struct sample_record){
		.type = RECORD_SAMPLE,
		.stop = stop,
		.pid = pid,
		.tid = pid,
		.time = script.now += MICROSECOND,
		.weight = 1,
		.cgroup = g_str_hash(script.processes[pid].cgroup ?: ""),
		.generation = script.now,
		.stamp = {.start_time = 1},
		.process = "app",
		.thread = "app",
	};
}

struct sample_record *script_sample(pid_t pid, guint64 address)
{
	struct sample_record record = record_of(pid, WALK_WHOLE);

	record.user_words = 1;
	return add_record(&record, sizeof(record), &address, sizeof(address));
}

struct sample_record *script_miss(pid_t pid, guint64 address)
{
	struct sample_record record = record_of(pid, WALK_NO_PROCESS);
	struct frame leaf = {.pc = address, .exact = 1};
	struct stack_rest rest = {leaf, leaf, {{0}}};

	return add_record(&record, sizeof(record), &rest, sizeof(rest));
}

void script_wait(pid_t pid, guint64 address)
{
	struct sample_record *record = script_sample(pid, address);

	record->source = 1;
	record->wait = (struct wait_id){.task = pid, .since = record->time, .from = record->time};
	script.open_wait = record->time;
}

void script_wake(pid_t pid)
{
	struct wait_end_record end = {.type = RECORD_WAIT_END,
				      .source = 1,
				      .task = pid,
				      .since = script.open_wait,
				      .time = script.now};

	script.open_wait = 0;
	add_record(&end, sizeof(end), "", 0);
}

void script_tick(guint64 elapsed)
{
	script.now += elapsed;
	collector_drain(script.collector);
}

static void append_frames(GString *out, StackId stack)
{
	for (gssize at = (gssize)out->len; stack;
	     stack = profile_stack(script.profile, stack).caller) {
		const Frame *frame =
			profile_frame(script.profile, profile_stack(script.profile, stack).frame);

		g_string_insert(out, at, profile_string(script.profile, frame->name));
		g_string_insert_c(out, at, ';');
	}
}

char *script_stacks(void)
{
	GString *out = g_string_new("");

	for (guint32 i = 0; i < profile_sample_count(script.profile); i++) {
		const Sample *sample = profile_sample(script.profile, i);

		g_string_append(out, profile_label(script.profile, sample->labels, LABEL_PROCESS));
		append_frames(out, sample->stack);
		g_string_append_c(out, '\n');
	}
	return g_string_free(out, FALSE);
}

guint64 script_count(const char *label)
{
	const CollectorStats *stats = collector_stats(script.collector);
	const Counters all[] = {stats->lost, stats->truncated, stats->unnamed, stats->overload};

	for (gsize i = 0; i < G_N_ELEMENTS(all); i++)
		for (guint j = 0; j < all[i].length; j++)
			if (g_str_equal(all[i].info[j].label, label))
				return all[i].values[j];
	g_assert_not_reached();
}
