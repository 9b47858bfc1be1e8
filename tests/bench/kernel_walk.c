/* `kernel_walk PID HZ SECONDS` prints the nanoseconds and frames of a mean sample of one thread. */
#include <bpf/libbpf.h>
#include <err.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel_walk.skel.h"

static int discard(void *context __attribute__((unused)), void *data __attribute__((unused)),
		   size_t size __attribute__((unused)))
{
	return 0;
}

int main(int argc, char **argv)
{
	long pid = argc == 4 ? strtol(argv[1], NULL, 10) : 0;

	if (pid <= 0)
		errx(2, "usage: kernel_walk PID HZ SECONDS");

	struct perf_event_attr attr = {.size = sizeof(attr),
				       .type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_CPU_CLOCK,
				       .sample_period = 1000000000 / strtol(argv[2], NULL, 10)};
	struct kernel_walk_bpf *walk = kernel_walk_bpf__open_and_load();
	int event = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0);

	if (!walk || event < 0 || !bpf_program__attach_perf_event(walk->progs.on_sample, event))
		err(1, "cannot sample");

	struct ring_buffer *ring =
		ring_buffer__new(bpf_map__fd(walk->maps.ring), discard, NULL, NULL);

	for (long ticks = 4 * strtol(argv[3], NULL, 10); ring && ticks > 0; ticks--) {
		usleep(250000);
		ring_buffer__consume(ring);
	}

	double samples = (double)walk->bss->samples;

	printf("%.0f %.1f\n", (double)walk->bss->nanoseconds / samples,
	       (double)walk->bss->frames / samples);
	return 0;
}
