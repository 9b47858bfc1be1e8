#include "base/tsc.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/fd.h"

guint64 tsc_read(void)
{
#if defined(__x86_64__)
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	guint64 ticks;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#else
	return __builtin_ppc_get_timebase();
#endif
}

static gboolean read_page(const volatile struct perf_event_mmap_page *page, TscScale *scale)
{
	guint32 lock;
	gboolean offered;

	do {
		lock = page->lock;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		offered = page->cap_user_time;
		*scale = (TscScale){page->time_mult, page->time_shift, page->time_zero,
				    page->cap_user_time_zero};
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while (page->lock != lock || (lock & 1));
	return offered && scale->mult;
}

gboolean tsc_scale_from_kernel(TscScale *scale)
{
	/* An event of its own: an inherited one cannot be mapped, and use_clockid hides `zero`. */
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
	};
	g_auto(Fd) fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	gsize size = getpagesize();
	void *page = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return FALSE;

	gboolean offered = read_page(page, scale);

	munmap(page, size);
	return offered;
}

double tsc_scale_hz(const TscScale *scale)
{
	return 1e9 * (double)(G_GUINT64_CONSTANT(1) << scale->shift) / scale->mult;
}

guint64 tsc_scale_ticks(const TscScale *scale, guint64 perf_time)
{
	return ((unsigned __int128)(perf_time - scale->zero) << scale->shift) / scale->mult;
}
