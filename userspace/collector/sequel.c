#include "collector/sequel.h"

#include "base/prefixes.h"
#include "profile/parking.h"

char *sequel_marker(const Sequel *sequel, gboolean is_handler)
{
	if (sequel->kind == SEQUEL_RUNNABLE)
		return g_strdup("[runnable]");
	if (sequel->kind == SEQUEL_PARKED)
		return g_strdup_printf(PARKED_PREFIX "%s]",
				       *sequel->reason ? sequel->reason : "unknown");
	if (sequel->kind == SEQUEL_NOT_SEEN)
		return g_strdup("[not seen touched]");
	if (sequel->kind == SEQUEL_NOT_WOKEN)
		return g_strdup("[still waiting]");
	if (sequel->stack && !is_handler && *sequel->thread)
		return g_strdup_printf("[woken by %s]", sequel->stack->thread ?: sequel->thread);
	if (is_handler || sequel->waker == WAKER_INTERRUPT)
		return g_strdup("[woken by an interrupt]");
	return g_strdup(sequel->waker == WAKER_OUTSIDE ? "[woken by another process]"
						       : "[waker unknown]");
}

/* Of x86-64, arm64 and PowerPC in turn. A softirq that a system call runs is that caller's work. */
static gboolean is_interrupt_entry(const char *name)
{
	static const char *const prefixes[] = {"asm_sysvec_",
					       "asm_common_interrupt",
					       "fred_sysvec_",
					       "common_interrupt",
					       "el0t_64_irq",
					       "el1h_64_irq",
					       "el0_irq",
					       "el1_irq",
					       "do_IRQ",
					       "timer_interrupt",
					       "doorbell_exception",
					       NULL};

	return has_any_prefix(name, prefixes);
}

guint sequel_handler_frames(const Profile *profile, const GArray *frames)
{
	for (guint i = 0; i < frames->len; i++) {
		const Frame *frame = profile_frame(profile, g_array_index(frames, FrameId, i));

		if (frame->kind != FRAME_KERNEL)
			break;
		if (is_interrupt_entry(profile_string(profile, frame->name)))
			return i + 1;
	}
	return 0;
}
