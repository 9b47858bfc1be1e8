/*
 * A JVMTI agent that writes a jitdump of the JVM's code, with line numbers. It runs in other
 * people's processes, so it needs only libc, and no failure of its own stops the JVM.
 */
#include <errno.h>
#include <jvmti.h>
#include <jvmticmlr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jvmti/dump.h"
#include "jvmti/stamp_clock.h"

/* The JVM owns all of it. A part that it does not have is NULL. */
typedef struct {
	char *class, *name, *signature, *file;
	jvmtiLineNumberEntry *lines;
	jint line_count;
} Method;

static Dump *dump_of(jvmtiEnv *jvmti)
{
	void *dump = NULL;

	(*jvmti)->GetEnvironmentLocalStorage(jvmti, &dump);
	return dump;
}

static void add(jvmtiEnv *jvmti, const DumpCode *code)
{
	Dump *dump = dump_of(jvmti);
	int reason = dump && code->size > 0 ? dump_add(dump, code) : 0;

	if (reason)
		fprintf(stderr, AGENT_NAME ": cannot write the jitdump: %s\n", strerror(reason));
}

static Method method_read(jvmtiEnv *jvmti, jmethodID id)
{
	Method method = {0};
	jclass class;

	if ((*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) != JVMTI_ERROR_NONE)
		return method;
	(*jvmti)->GetClassSignature(jvmti, class, &method.class, NULL);
	(*jvmti)->GetSourceFileName(jvmti, class, &method.file);
	(*jvmti)->GetMethodName(jvmti, id, &method.name, &method.signature, NULL);
	(*jvmti)->GetLineNumberTable(jvmti, id, &method.line_count, &method.lines);
	return method;
}

static void method_clear(jvmtiEnv *jvmti, const Method *method)
{
	void *parts[] = {method->class, method->name, method->signature, method->file,
			 method->lines};

	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		(*jvmti)->Deallocate(jvmti, parts[i]);
}

/* The table is in no particular order. The method's entry has an index of -1. */
static uint32_t line_at(const Method *method, jint bytecode)
{
	const jvmtiLineNumberEntry *best = NULL;

	for (jint i = 0; i < method->line_count; i++) {
		const jvmtiLineNumberEntry *entry = &method->lines[i];

		if (entry->start_location <= (bytecode > 0 ? bytecode : 0) &&
		    (!best || entry->start_location > best->start_location))
			best = entry;
	}
	return best ? best->line_number : 0;
}

static const jvmtiCompiledMethodLoadInlineRecord *find_places(const void *information)
{
	const jvmtiCompiledMethodLoadRecordHeader *record = information;

	while (record && record->kind != JVMTI_CMLR_INLINE_INFO)
		record = record->next;
	return (const jvmtiCompiledMethodLoadInlineRecord *)record;
}

/*
 * A place gives the end of its instructions. A jitdump has no inlined frames, so inlined code gets
 * the line of its call in this method. Returns the count of lines.
 */
static size_t fill_lines(DumpLine *lines, const Method *method, const void *start,
			 const jvmtiCompiledMethodLoadInlineRecord *places)
{
	size_t count = 0;

	for (jint i = 0; i < places->numpcs; i++) {
		const PCStackInfo *place = &places->pcinfo[i];

		if (place->numstackframes <= 0 || (const void *)place->pc <= start)
			continue;

		uint32_t line = line_at(method, place->bcis[place->numstackframes - 1]);

		if (line && (!count || lines[count - 1].line != line))
			lines[count++] = (DumpLine){start, line};
		start = place->pc;
	}
	return count;
}

/* From Lpackage/Class; and Class.java, package/Class.java. */
static char *source_path(const Method *method)
{
	const char *package = method->class + 1, *slash = strrchr(package, '/');
	char *path;

	if (asprintf(&path, "%.*s%s", slash ? (int)(slash + 1 - package) : 0, package,
		     method->file) < 0)
		return NULL;
	return path;
}

static void JNICALL on_method(jvmtiEnv *jvmti, jmethodID id, jint size, const void *address,
			      jint map_length, const jvmtiAddrLocationMap *map,
			      const void *information)
{
	const jvmtiCompiledMethodLoadInlineRecord *places = find_places(information);
	Method method = method_read(jvmti, id);
	char *name;

	(void)map_length, (void)map;
	if (method.class && method.name &&
	    asprintf(&name, "%s%s%s", method.class, method.name, method.signature) >= 0) {
		char *file = places && method.file && method.lines ? source_path(&method) : NULL;
		DumpLine *lines = file ? calloc(places->numpcs + 1, sizeof(*lines)) : NULL;
		size_t count = lines ? fill_lines(lines, &method, address, places) : 0;

		add(jvmti, &(DumpCode){name, address, size, file, lines, count});
		free(lines);
		free(file);
		free(name);
	}
	method_clear(jvmti, &method);
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *address, jint size)
{
	add(jvmti, &(DumpCode){.name = name, .address = address, .size = size});
}

/* Methods compiled while the JVM starts cause no event. */
static void JNICALL on_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	(void)jni, (void)thread;
	(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

static void JNICALL on_end(jvmtiEnv *jvmti, JNIEnv *jni)
{
	(void)jni;
	dump_finish(dump_of(jvmti));
}

static Dump *open_dump(const char *options)
{
	const char *folder = options && *options ? options : getenv("JITDUMPDIR");

	if (!folder || !*folder)
		folder = "/tmp";

	Dump *dump = dump_open(folder, stamp_clock_choose(getenv("JITCLOCKID")));

	if (!dump)
		fprintf(stderr,
			AGENT_NAME
			": cannot make a jitdump in %s: %s; set JITDUMPDIR to a writable folder that is not mounted noexec\n",
			folder, strerror(errno));
	return dump;
}

/* NULL on failure, which has been reported. */
static jvmtiEnv *start(JavaVM *vm, const char *options)
{
	static const jvmtiEvent events[] = {JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH,
					    JVMTI_EVENT_COMPILED_METHOD_LOAD,
					    JVMTI_EVENT_DYNAMIC_CODE_GENERATED};
	const jvmtiCapabilities capabilities = {
		.can_generate_compiled_method_load_events = 1,
		.can_get_source_file_name = 1,
		.can_get_line_numbers = 1,
	};
	const jvmtiEventCallbacks callbacks = {
		.VMInit = on_start,
		.VMDeath = on_end,
		.CompiledMethodLoad = on_method,
		.DynamicCodeGenerated = on_stub,
	};
	jvmtiEnv *jvmti;

	if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK ||
	    (*jvmti)->AddCapabilities(jvmti, &capabilities) != JVMTI_ERROR_NONE) {
		fputs(AGENT_NAME ": this JVM does not report its compiled code\n", stderr);
		return NULL;
	}

	Dump *dump = open_dump(options);

	if (!dump)
		return NULL;
	(*jvmti)->SetEnvironmentLocalStorage(jvmti, dump);
	(*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
	for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++)
		(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
	return jvmti;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	(void)reserved;
	start(vm, options);
	return JNI_OK;
}

/* For `jcmd PID JVMTI.agent_load`. */
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
	jvmtiEnv *jvmti = start(vm, options);

	(void)reserved;
	if (!jvmti)
		return JNI_ERR;
	(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
	(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
	return JNI_OK;
}
