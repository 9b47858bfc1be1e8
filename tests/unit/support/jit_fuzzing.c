#include "tests/unit/support/jit_fuzzing.h"

#include <sys/mman.h>

#include "base/fd.h"
#include "jit/blocks.h"
#include "jit/rules.h"

#define ADDRESSES 16

/* An address in each of the last records. */
static void find_addresses(int fd, gsize size, gboolean is_dump, guint64 addresses[ADDRESSES])
{
	g_auto(JitWindow) window = jit_window_of(fd, size);
	Jitdump dump = {0};
	JitRecord record;
	JitScan scan;

	if (is_dump)
		jitdump_open(&window, &dump);

	guint64 offset = dump.first_record;

	for (guint i = 0;
	     (scan = (is_dump ? jitdump_next : perf_map_next)(&window, &offset, &record)); i++)
		if (scan == JIT_SCAN_RECORD)
			addresses[i % ADDRESSES] = record.start + record.size / (2 + i % 3);
}

static void ask(GPtrArray *epochs, guint64 address, guint64 time)
{
	JitQuestion question = {address, time, JIT_NO_LENGTH, .now = time};
	JitFinding finding = jit_epochs_find(epochs, &question);
	const JitCode *code = finding.current ? finding.current : finding.next;

	if (!code)
		return;

	JitName name = jit_code_name_at(code, address);

	g_assert_cmpuint(address - code->start, <, code->size);
	g_assert_cmpuint(strlen(name.function), <=, JIT_MAX_NAME);
	g_assert_cmpuint(strlen(name.file), <=, JIT_MAX_RECORD);
	if (jit_code_has_rules(code))
		g_assert_cmpuint(jit_code_rule_at(code, address).kind, !=, RULE_NONE);
}

void jit_fuzz_file(const guint8 *data, gsize size, gboolean is_dump)
{
	g_auto(Fd) fd = memfd_create("jit", MFD_CLOEXEC);
	g_autoptr(Clocks) clocks = clocks_new();
	g_autoptr(GPtrArray) epochs =
		g_ptr_array_new_with_free_func((GDestroyNotify)jit_epoch_free);
	JitBlocks *blocks = jit_blocks_new(is_dump, 0);
	JitShared shared = {.budget.limit = 1 << 16};
	GMutex lock;
	JitReading reading = {&shared, &lock, .clocks = clocks};
	guint64 addresses[ADDRESSES] = {0};

	g_mutex_init(&lock);
	g_assert_cmpint(write(fd, data, size), ==, size);
	find_addresses(fd, size, is_dump, addresses);
	g_ptr_array_add(epochs, jit_epoch_new(jit_index_new(&shared.budget, FALSE), 1));
	for (gsize thirds = 1; thirds <= 4; thirds++) {
		guint64 now = clocks_now(clocks);
		JitLook look = {now, MIN(size * thirds / 3, size), now, .written = now};
		g_auto(JitWindow) window = jit_window_of(fd, look.size);

		jit_blocks_read(blocks, &reading, &window, epochs->pdata[0], &look);
		for (gsize i = 0; i < ADDRESSES * thirds / 4; i++)
			ask(epochs, addresses[i], now);
		jit_epoch_settle(epochs->pdata[0], now);
	}
	jit_blocks_free(blocks);
	g_ptr_array_set_size(epochs, 0);
	g_mutex_clear(&lock);
	g_assert_cmpint(shared.budget.used, ==, 0);
}
