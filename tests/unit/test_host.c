/* Which kernels are refused, and which CPUs there are. */
#include "capture/cpus.h"
#include "capture/host.h"

static void test_kernels_that_can_hang_are_known_by_their_upstream_release(void)
{
	static const struct {
		const char *release, *version, *signature;
		gboolean can_hang;
	} kernels[] = {
		{"5.10.0-33-amd64", "#1 SMP Debian 5.10.226-1 (2024-10-03)", NULL, FALSE},
		{"5.18.19", "#1 SMP", NULL, FALSE},
		{"5.19.0", "#1 SMP", NULL, TRUE},
		{"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", NULL,
		 TRUE},
		{"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", NULL,
		 FALSE},
		{"6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)", NULL,
		 FALSE},
		{"6.1.35", "#1 SMP", NULL, TRUE},
		{"6.1.36-59.amzn2023.x86_64", "#1 SMP", NULL, FALSE},
		{"6.2.0-26-generic", "#26-Ubuntu SMP", "Ubuntu 6.2.0-26.26-generic 6.2.13\n", TRUE},
		{"6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.78\n", FALSE},
		{"6.3.9-arch1-1", "#1 SMP", NULL, TRUE},
		{"6.3.10", "#1 SMP", NULL, FALSE},
		{"6.4.0", "#1 SMP", NULL, FALSE},
		{"6.12.57+deb13-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.12.57-1", NULL, FALSE},
	};

	for (gsize i = 0; i < G_N_ELEMENTS(kernels); i++) {
		guint release = host_upstream_release(kernels[i].release, kernels[i].version,
						      kernels[i].signature);

		g_test_message("%s", kernels[i].release);
		g_assert_cmpint(host_release_can_hang(release), ==, kernels[i].can_hang);
	}
}

static void test_a_list_of_cpus_may_have_gaps(void)
{
	g_autoptr(GArray) cpus = cpus_parse("0-2,5,7-8\n");
	const int expected[] = {0, 1, 2, 5, 7, 8};

	g_assert_cmpmem(cpus->data, cpus->len * sizeof(int), expected, sizeof(expected));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/host/kernels-that-can-hang-are-known-by-their-upstream-release",
			test_kernels_that_can_hang_are_known_by_their_upstream_release);
	g_test_add_func("/host/a-list-of-cpus-may-have-gaps", test_a_list_of_cpus_may_have_gaps);
	return g_test_run();
}
