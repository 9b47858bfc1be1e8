/*
 * many_samples FOLDED COUNT THREADS: writes the page of a recording of COUNT samples, which has
 * each of the file's stacks and otherwise draws them at random. Drawn evenly, they compress worst.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "format/format.h"
#include "format/html.h"
#include "profile/merge.h"

#define CPUS 16
#define PERIOD (SECOND / 999)
#define START (1767225600 * SECOND)

int main(int argc, char **argv)
{
	g_assert(argc == 4);

	g_autoptr(Input) input = input_open(argv[1], NULL);
	g_autoptr(Profile) stacks = format_read_input(input, NULL, NULL);
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	g_autoptr(Merge) merge = merge_new(profile, stacks, NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	Event cpu = {
		.name = EVENT_CPU_CLOCK, .type = "cpu", .unit = "nanoseconds", .period = PERIOD};
	Sample sample = {.event = profile_add_event(profile, &cpu), .weight = PERIOD, .count = 1};
	gint32 count = (gint32)strtol(argv[2], NULL, 10),
	       threads = (gint32)strtol(argv[3], NULL, 10);
	gint32 distinct = (gint32)profile_sample_count(stacks);

	sample.labels = profile_add_label(profile, 0, LABEL_PROCESS, "server");
	sample.pid = 1000;
	for (gint32 i = 0; i < count; i++) {
		gint32 which = i < distinct ? i : g_rand_int_range(random, 0, distinct);

		sample.stack = merge_stack(merge, profile_sample(stacks, which)->stack);
		sample.cpu = i % CPUS;
		sample.tid = sample.pid + g_rand_int_range(random, 0, threads);
		sample.wall = START + i * PERIOD / CPUS + g_rand_int_range(random, 0, 30000);
		profile_add_sample(profile, &sample, NULL);
	}
	profile_set_span(profile, (ProfileSpan){START, count * PERIOD / CPUS});

	g_autoptr(GBytes) page = html_write(&(Report){.profile = profile, .title = "server"});

	return fwrite(g_bytes_get_data(page, NULL), g_bytes_get_size(page), 1, stdout) != 1;
}
