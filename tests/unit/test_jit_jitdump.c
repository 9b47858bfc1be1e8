#include "base/tsc.h"
#include "tests/unit/support/jit_rig.h"

#define UNUSED const void *unused G_GNUC_UNUSED
#define CODE_SIZE 0x100

static void put(GByteArray *bytes, const void *data, gsize size)
{
	g_byte_array_append(bytes, data, size);
}

static void start(JitRig *rig, JitdumpHeader header)
{
	header.magic = JITDUMP_MAGIC;
	header.size = header.size ? header.size : sizeof(header);
	jit_rig_append(rig->dump, &header, sizeof(header));
	jit_rig_map_dump(rig);
}

static guint64 stamp_of(clockid_t clock)
{
	struct timespec now;

	if (clock == CLOCK_ID_TSC)
		return tsc_read();
	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static guint64 now(void)
{
	return stamp_of(CLOCK_MONOTONIC);
}

/* Its number is its address. */
static GByteArray *encode_load(const char *name, guint64 address, guint64 stamp)
{
	static const guint8 code[CODE_SIZE];
	GByteArray *bytes = g_byte_array_new();
	guint32 size = sizeof(JitdumpLoad) + strlen(name) + 1 + CODE_SIZE;

	put(bytes,
	    &(JitdumpLoad){{JITDUMP_LOAD, size, stamp}, 1, 1, address, address, CODE_SIZE, address},
	    sizeof(JitdumpLoad));
	put(bytes, name, strlen(name) + 1);
	put(bytes, code, CODE_SIZE);
	return bytes;
}

/* Returns a question about a sample just after it. */
static JitQuery load(JitRig *rig, const char *name, guint64 address, guint64 stamp)
{
	g_autoptr(GByteArray) bytes = encode_load(name, address, stamp);

	jit_rig_append(rig->dump, bytes->data, bytes->len);
	return jit_rig_sample(rig);
}

/* Line 10 at `first`, and line 20 sixteen bytes on. */
static void lines(JitRig *rig, guint64 address, guint64 first, const char *file, gsize file_size)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	guint32 size = sizeof(JitdumpDebug) + 2 * (sizeof(JitdumpLine) + file_size);

	put(bytes, &(JitdumpDebug){{JITDUMP_DEBUG, size, now()}, address, 2}, sizeof(JitdumpDebug));
	for (guint64 i = 0; i < 2; i++) {
		put(bytes, &(JitdumpLine){first + 16 * i, 10 + 10 * i, 0}, sizeof(JitdumpLine));
		put(bytes, file, file_size);
	}
	jit_rig_append(rig->dump, bytes->data, bytes->len);
}

/* A later record shows that none is being held back. */
static void confirm(JitRig *rig)
{
	load(rig, "later", 0x900000, now());
}

static void test_each_clock(JitRig *rig, const void *data)
{
	clockid_t clock = GPOINTER_TO_INT(data);
	JitQuery samples[3];

	start(rig, clock == CLOCK_ID_TSC ? (JitdumpHeader){.flags = JITDUMP_TSC_STAMPS}
					 : (JitdumpHeader){.pad = JITDUMP_PAD_CLOCK | clock});
	for (int i = 0; i < 3; i++) {
		load(rig, &"abc"[i], 0x1000, stamp_of(clock));
		g_usleep(1000);
		samples[i] = jit_rig_sample(rig);
		g_usleep(1000);
	}
	assert_named(rig, samples[0], 0x1000, "abc");
	assert_named(rig, samples[1], 0x1000, "bc");
}

static void test_late_record_is_waited_for(JitRig *rig, UNUSED)
{
	start(rig, (JitdumpHeader){0});
	load(rig, "a", 0x1000, now());

	g_autoptr(GByteArray) late = encode_load("b", 0x1000, now());
	JitQuery sample = jit_rig_sample(rig), hurried = sample;

	hurried.hurry = TRUE;
	jit_rig_append(rig->dump, late->data, 70);
	assert_named(rig, sample, 0x1000, "pending");
	assert_named(rig, hurried, 0x1000, "a");
	g_assert_cmpint(rig->cause, ==, JIT_UNCONFIRMED);
	jit_rig_append(rig->dump, late->data + 70, late->len - 70);
	jit_process_end(rig->process, clocks_now(rig->clocks));
	assert_named(rig, sample, 0x1000, "b");
	g_assert_cmpint(rig->cause, ==, JIT_NO_CAUSE);
}

static void test_late_stamp(JitRig *rig, UNUSED)
{
	JitQuery sample = jit_rig_sample(rig);

	start(rig, (JitdumpHeader){.version = 2, .size = 8});
	load(rig, "a", 0x1000, now());
	assert_named(rig, sample, 0x1000, "a");
}

static void test_useless_stamps_give_way_to_order(JitRig *rig, const void *stamp)
{
	start(rig, (JitdumpHeader){0});
	load(rig, "a", 0x1000, GPOINTER_TO_SIZE(stamp));
	assert_named(rig, jit_rig_sample(rig), 0x1000, "a");

	JitQuery first = jit_rig_sample(rig);

	g_usleep(45000);
	load(rig, "b", 0x1000, GPOINTER_TO_SIZE(stamp));
	assert_named(rig, first, 0x1000, "a");
	assert_named(rig, jit_rig_sample(rig), 0x1000, "b");
}

static void test_lines_follow_a_move(JitRig *rig, UNUSED)
{
	start(rig, (JitdumpHeader){0});
	lines(rig, 0x1000, 0x1000, "a.src", 6);

	JitQuery before = load(rig, "a", 0x1000, now());

	for (guint64 i = 1; i < 1000; i++)
		load(rig, "filler", 0x100000 * i, now());

	JitdumpMove move = {{JITDUMP_MOVE, sizeof(move), now()},
			    .old_address = 0x1000,
			    .address = 0x50000,
			    .size = CODE_SIZE,
			    .number = 0x1000};

	jit_rig_append(rig->dump, &move, sizeof(move));

	JitQuery after = jit_rig_sample(rig);

	load(rig, "b", 0x1000, now());
	assert_named(rig, after, 0x50010, "a");
	g_assert_cmpstr(rig->name.file, ==, "a.src");
	g_assert_cmpuint(rig->name.line, ==, 20);
	assert_named(rig, before, 0x100f, "a");
	g_assert_cmpuint(rig->name.line, ==, 10);
	assert_named(rig, after, 0x1000, "b");
}

static void test_v8_lines(JitRig *rig, UNUSED)
{
	start(rig, (JitdumpHeader){.pad = JITDUMP_PAD_V8});
	lines(rig, 0x1000, 0x1048, "/a.js", 6);
	load(rig, "JS:*f /a.js:7:1", 0x1000, now());
	lines(rig, 0x2000, 0x2040, "\x10\0\0\0junk\0\0\0more", 16);

	JitQuery sample = load(rig, "JS:*g /a.js:30:1", 0x2000, now());
	const guint expected[][2] = {{0x1007, 7}, {0x1008, 10}, {0x1018, 20}, {0x2010, 30}};

	confirm(rig);
	for (guint i = 0; i < G_N_ELEMENTS(expected); i++) {
		assert_named(rig, sample, expected[i][0], i < 3 ? "f" : "g");
		g_assert_cmpstr(rig->name.file, ==, "/a.js");
		g_assert_cmpuint(rig->name.line, ==, expected[i][1]);
	}
	assert_counted(rig, JIT_BAD_RECORD, 1);
}

static void test_a_bad_record_costs_only_itself(JitRig *rig, UNUSED)
{
	const guint32 sizes[] = {0, 15, 60, 0x7fffffff, G_MAXUINT32};
	const JitdumpPrefix unknown = {77, sizeof(unknown), 0};

	start(rig, (JitdumpHeader){0});
	jit_rig_append(rig->dump, &unknown, sizeof(unknown));
	for (guint64 i = 0; i < G_N_ELEMENTS(sizes); i++) {
		g_autoptr(GByteArray) bad = encode_load("bad", 0x1000, now());

		memcpy(bad->data + offsetof(JitdumpPrefix, size), &sizes[i], sizeof(*sizes));
		jit_rig_append(rig->dump, bad->data, bad->len);

		JitQuery sample = load(rig, "good", 0x2000 + 0x100 * i, now());

		confirm(rig);
		assert_named(rig, sample, 0x2000 + 0x100 * i, "good");
		assert_counted(rig, JIT_BAD_RECORD, i + 1);
	}
}

static void test_a_newer_probe_outranks_the_dump(JitRig *rig, UNUSED)
{
	start(rig, (JitdumpHeader){0});

	JitQuery before = load(rig, "old", 0x1000, now());
	JitCode *code = jit_code_new(0x1000, 0x10, "new", 3);

	code->version = clocks_now(rig->clocks);
	jit_process_add_code(rig->process, code);

	JitQuery after = jit_rig_sample(rig);

	confirm(rig);
	assert_named(rig, before, 0x1000, "old");
	assert_named(rig, after, 0x1000, "new");
}

#define test_with(path, data, function) \
	g_test_add(path, JitRig, (const void *)(gssize)(data), jit_rig_set_up, function, \
		   jit_rig_tear_down)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	test_with("/jitdump/clock/monotonic", CLOCK_MONOTONIC, test_each_clock);
	test_with("/jitdump/clock/raw", CLOCK_MONOTONIC_RAW, test_each_clock);
	test_with("/jitdump/clock/boottime", CLOCK_BOOTTIME, test_each_clock);
	test_with("/jitdump/clock/realtime", CLOCK_REALTIME, test_each_clock);
	test_with("/jitdump/clock/tai", CLOCK_TAI, test_each_clock);
	test_with("/jitdump/clock/tsc", CLOCK_ID_TSC, test_each_clock);
	test_with("/jitdump/stamps/zero", 0, test_useless_stamps_give_way_to_order);
	test_with("/jitdump/stamps/ancient", 1, test_useless_stamps_give_way_to_order);
	test_with("/jitdump/stamps/future", G_MAXINT64, test_useless_stamps_give_way_to_order);
	jit_rig_test("/jitdump/stamps/late", test_late_stamp);
	jit_rig_test("/jitdump/late-record-is-waited-for", test_late_record_is_waited_for);
	jit_rig_test("/jitdump/lines-follow-a-move", test_lines_follow_a_move);
	jit_rig_test("/jitdump/v8-lines", test_v8_lines);
	jit_rig_test("/jitdump/bad-record", test_a_bad_record_costs_only_itself);
	jit_rig_test("/jitdump/probe-outranks", test_a_newer_probe_outranks_the_dump);
	return g_test_run();
}
