#include <ftw.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/stat.h>

#include "labels/labels.h"

#define ID "3f4e5d6c7b8a90112233445566778899aabbccddeeff00112233445566778899"
#define OTHER "0000000000000000000000000000000000000000000000000000000000000001"
#define UID "1b2c3d4e-0000-4000-8000-123456789abc"
#define SLICE "kubepods-burstable-pod1b2c3d4e_0000_4000_8000_123456789abc.slice"
#define TASKS "run/containerd/io.containerd.runtime.v2.task/"
#define STORAGE "containers/storage/overlay-containers/"

/* Each test runs in a new folder, which stands for the node's root. JSON is written with '. */
static void put(const char *path, const char *text)
{
	g_autofree char *parent = g_path_get_dirname(path);
	g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');

	g_assert_cmpint(g_mkdir_with_parents(parent, 0700), ==, 0);
	g_assert_true(g_file_set_contents(path, json, -1, NULL));
}

static Labeller *new_labeller(void)
{
	return labeller_new_under((const char *const[]){"/nonexistent", ".", NULL});
}

static char *label_from(Labeller *labeller, const char *cgroups, const char *key)
{
	LabelSubject subject = {.cgroups = cgroups, .executable = "/usr/bin/app (deleted)"};
	g_auto(GStrv) labels = labeller_describe(labeller, &subject);

	for (char **at = labels; *at; at += 2)
		if (g_str_equal(at[0], key))
			return g_strdup(at[1]);
	return NULL;
}

static void expect(const char *cgroups, const char *key, const char *value)
{
	g_autoptr(Labeller) labeller = new_labeller();
	g_autofree char *found = label_from(labeller, cgroups, key);

	g_test_message("%s of %s", key, cgroups);
	g_assert_cmpstr(found, ==, value);
}

static void expect_pod(const char *cgroups, const char *container)
{
	expect(cgroups, "service", "shop");
	expect(cgroups, "pod", "shop-7d9c5b6f4d-x2k9p");
	expect(cgroups, "namespace", "prod");
	expect(cgroups, "container", container);
}

static void test_every_spelling_gives_the_id(void)
{
	static const char *const spellings[] = {
		"0::/system.slice/docker-" ID ".scope\n",
		"0::/docker/" ID "\n",
		"4:cpu,cpuacct:/docker/" ID "\n1:name=systemd:/docker/" ID "\n",
		"4:cpu:/docker/" ID "\n0::/system.slice/containerd.service\n",
		"0::/kubepods.slice/kubepods-burstable.slice/" SLICE "/cri-containerd-" ID ".scope",
		"0::/kubepods/besteffort/pod" UID "/" ID,
		"1:name=systemd:/system.slice/containerd.service/" SLICE ":cri-containerd:" ID,
		"0::/kubepods.slice/" SLICE "/crio-" ID ".scope/container",
		"0::/../../" SLICE "/crio-" ID,
		"0::/machine.slice/libpod-" ID ".scope/container",
		"0::/libpod_parent/libpod-" ID,
		"0::/system.slice/web.service/libpod-payload-" ID,
		"0::/docker/" ID "/docker/" OTHER,
	};

	for (gsize i = 0; i < G_N_ELEMENTS(spellings); i++) {
		expect(spellings[i], "container_id", ID);
		expect(spellings[i], "service", "3f4e5d6c7b8a");
	}
	expect("0::/machine.slice/libpod-conmon-" ID ".scope", "container_id", NULL);
	expect("0::/kubepods.slice/crio-conmon-" ID ".scope", "container_id", NULL);
	expect("0::/a" ID, "container_id", NULL);
}

static void test_unit_then_executable(void)
{
	expect("0::/system.slice/nginx.service", "service", "nginx");
	expect("0::/system.slice/systemd-udevd.service/udev", "service", "systemd-udevd");
	expect("0::/system.slice/system-a.slice/a\\x2db@15-main.service", "service", "a-b");
	expect("3:cpu:/\n1:name=systemd:/system.slice/cron.service\n0::/\n", "service", "cron");
	expect("0::/user.slice/user@1000.service/app.slice/vte-spawn-1.scope", "service", "app");
	expect("0::/user.slice/user-0.slice/session-3.scope", "service", "app");
	expect("0::/system.slice/run-u42.service", "service", "app");
	expect("", "service", "app");
	expect("", "cgroup", NULL);
	expect("4:memory:/m\n0::/a/b\n", "cgroup", "/a/b");
}

static void test_containerd(void)
{
	put(TASKS "k8s.io/" ID "/config.json",
	    "{'process':{'rlimits':[{'hard':18446744073709551615}]},'annotations':{"
	    "'io.kubernetes.cri.container-name':'web','io.kubernetes.cri.sandbox-namespace':'prod',"
	    "'io.kubernetes.cri.sandbox-name':'shop-7d9c5b6f4d-x2k9p'}}");
	expect_pod("0::/" SLICE "/cri-containerd-" ID ".scope", "web");
	expect_pod("0::/docker/" OTHER "/" SLICE "/cri-containerd-" ID ".scope", "web");
	expect("0::/kubepods/pod0123456789abcdef0123456789abcdef/" ID, "service", "web");
}

static void test_crio(void)
{
	put("run/" STORAGE ID "/userdata/config.json",
	    "{'annotations':{'io.kubernetes.container.name':'web','io.kubernetes.pod.namespace':"
	    "'prod','io.kubernetes.pod.name':'shop-7d9c5b6f4d-x2k9p'}}");
	expect_pod("0::/" SLICE "/crio-" ID ".scope", "web");
}

static void test_kubelet_logs(void)
{
	put("var/log/pods/prod_shop-7d9c5b6f4d-x2k9p_" UID "/web/0.log", "");
	expect_pod("0::/" SLICE "/crio-" ID ".scope", "3f4e5d6c7b8a");
	put("var/log/containers/shop-7d9c5b6f4d-x2k9p_prod_side-car-" ID ".log", "");
	expect_pod("0::/" SLICE "/crio-" ID ".scope", "side-car");
}

static void test_docker_and_podman(void)
{
	put("etc/docker/daemon.json", "{'data-root':'/srv/docker'}");
	put("srv/docker/containers/" ID "/config.v2.json", "{'Name':'/db','Config':{'Labels':{}}}");
	put("var/lib/" STORAGE "volatile-containers.json",
	    "[{'id':'1','names':['no']},{'id':'" OTHER "','names':['cache']}]");
	expect("0::/docker/" ID, "service", "db");
	expect("0::/machine.slice/libpod-" OTHER ".scope", "container", "cache");
	expect("0::/docker/" ID "/libpod-" OTHER, "service", "db");
}

static void test_bare_runc_and_crun(void)
{
	put("run/crun/one/config.json", "{'linux':{'cgroupsPath':'/jobs/a'}}");
	put("run/crun/two/config.json", "{}");
	put("run/runc/three/exec.fifo", "");
	expect("0::/jobs/a/sub", "container", "one");
	expect("0::/jobs/ab", "container", NULL);
	expect("0::/two", "container", "two");
	expect("0::/system.slice/crun-two.scope/container", "container", "two");

	g_autoptr(Labeller) labeller = new_labeller();

	g_assert_null(label_from(labeller, "0::/user.slice/three", "container"));
	put("run/runc/three/state.json", "{'cgroup_paths':{'':'/sys/fs/cgroup/user.slice/three'}}");

	g_autofree char *later = label_from(labeller, "0::/user.slice/three", "container");

	g_assert_cmpstr(later, ==, "three");

	/* A cgroup that is known already becomes a container's. */
	g_assert_null(label_from(labeller, "0::/four", "container"));
	put("run/crun/four/config.json", "{}");

	g_autofree char *reused = label_from(labeller, "0::/four", "container");

	g_assert_cmpstr(reused, ==, "four");
}

static void test_workload_names(void)
{
	static const char *const pods[][2] = {
		{"api-gateway-5c689d88bb-4xk2z", "api-gateway"},
		{"fluent-bit-w7r9q", "fluent-bit"},
		{"postgres-12", "postgres"},
		{"backup-28391040-7vq2m", "backup"},
		{"train-0-7vq2m", "train"},
		{"train-1375-7vq2m", "train"},
		{"backup-28391040-13-7vq2m", "backup"},
		{"plain-redis", "plain-redis"},
		{"a-very-long-deployment-name-that-goes-on-and-on-and-on-5c64xk2z",
		 "a-very-long-deployment-name-that-goes-on-and-on-and-on"},
	};

	for (gsize i = 0; i < G_N_ELEMENTS(pods); i++) {
		g_autofree char *spec = g_strdup_printf(
			"{'annotations':{'io.kubernetes.cri.container-type':'sandbox',"
			"'io.kubernetes.cri.sandbox-name':'%s'}}",
			pods[i][0]);

		put(TASKS "k8s.io/" ID "/config.json", spec);
		expect("0::/kubepods/pod" UID "/" ID, "service", pods[i][1]);
	}
}

static char *workload_named(const char *prefix, const char *random)
{
	g_autofree char *log =
		g_strdup_printf("var/log/pods/prod_%.58s%s_" UID "/a", prefix, random);
	g_autofree char *folder = g_path_get_dirname(log);
	g_autoptr(Labeller) labeller = new_labeller();

	put(log, "");

	char *service = label_from(labeller, "0::/kubepods/pod" UID, "service");

	g_assert_no_errno(g_remove(log) || g_remove(folder));
	return service;
}

/* Kubernetes cuts a controller's prefix to 58 characters, and adds five. */
static void test_a_long_workload_keeps_one_name(void)
{
	static const char *const middles[] = {"-5c689d88bb-", "-f7d9c5b6f-", "-28391040-",
					      "-30001357-", "-"};
	const char *longest = "a-very-long-name-that-goes-on-and-on-and-on-and-on-and-onandonandon";

	for (int length = 44; length <= 63; length++) {
		g_autofree char *name = g_strdup_printf("%.*so", length - 1, longest);
		g_autofree char *expected = g_strndup(name, 58);

		for (gsize i = 0; i < G_N_ELEMENTS(middles); i++) {
			g_autofree char *prefix = g_strconcat(name, middles[i], NULL);
			g_autofree char *service =
				workload_named(prefix, i % 2 ? "x2k9p" : "24567");

			g_assert_cmpstr(service, ==, expected);
		}
	}
}

static void test_other_orchestrators(void)
{
	put("var/lib/docker/containers/" ID "/config.v2.json",
	    "{'Name':'/ecs-shop-41-web-c2d9e1b0a5f3e8d47a00','Config':{'Labels':{"
	    "'com.amazonaws.ecs.task-definition-family':'shop'}}}");
	put("var/lib/docker/containers/" OTHER "/config.v2.json", "{'Name':'/redis-" UID "'}");
	expect("0::/ecstasks.slice/ecstasks-0f1e.slice/docker-" ID ".scope", "service", "shop");
	expect("0::/system.slice/docker-" OTHER ".scope", "service", "redis");
	expect("0::/nomad.slice/share.slice/" UID ".api.v2.scope", "service", "api.v2");
	expect("3:cpu:/nomad/" UID ".api\n0::/\n", "service", "api");
	expect("0::/lxc.payload.web1/system.slice/nginx.service", "service", "nginx");
	expect("0::/lxc.payload.web1/system.slice/nginx.service", "container", "web1");
	expect("0::/lxc.payload.web1/user.slice/session-4.scope", "service", "web1");
	expect("0::/lxc/101/ns/init.scope", "container", "101");
	expect("0::/lxc.monitor.web1", "container", NULL);
}

static void test_bad_files_cost_only_the_name(void)
{
	put("etc/docker/key.json", "");
	g_assert_cmpint(mkfifo("etc/docker/daemon.json", 0600), ==, 0);
	put(TASKS "k8s.io/" ID "/config.json", "{'annotations':{'io.kub");
	put("var/lib/docker/containers/" ID "/config.v2.json", "{'Name':7,'Config':[]}");
	expect("0::/docker/" ID, "container", "3f4e5d6c7b8a");
}

static void test_a_file_past_the_limit_is_passed_over(void)
{
	const char *path = "var/lib/docker/containers/" ID "/config.v2.json";
	g_autofree char *largest = g_strdup_printf("%-*s", 4 << 20, "{'Name':'/web'}");

	put(path, largest);
	expect("0::/docker/" ID, "container", "web");
	g_assert_no_errno(truncate(path, (off_t)1 << 40));
	expect("0::/docker/" ID, "container", "3f4e5d6c7b8a");
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int kind G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
	return g_remove(path);
}

static void run_in_new_folder(const void *test)
{
	g_autofree char *folder = g_dir_make_tmp("smolder-labels-XXXXXX", NULL);

	g_assert_cmpint(g_chdir(folder), ==, 0);
	((void (*)(void))test)();
	g_assert_cmpint(g_chdir("/"), ==, 0);
	g_assert_cmpint(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS), ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/labels/every-spelling-gives-the-id",
			     test_every_spelling_gives_the_id, run_in_new_folder);
	g_test_add_data_func("/labels/unit-then-executable", test_unit_then_executable,
			     run_in_new_folder);
	g_test_add_data_func("/labels/containerd", test_containerd, run_in_new_folder);
	g_test_add_data_func("/labels/crio", test_crio, run_in_new_folder);
	g_test_add_data_func("/labels/kubelet-logs", test_kubelet_logs, run_in_new_folder);
	g_test_add_data_func("/labels/docker-and-podman", test_docker_and_podman,
			     run_in_new_folder);
	g_test_add_data_func("/labels/bare-runc-and-crun", test_bare_runc_and_crun,
			     run_in_new_folder);
	g_test_add_data_func("/labels/workload-names", test_workload_names, run_in_new_folder);
	g_test_add_data_func("/labels/bad-files-cost-only-the-name",
			     test_bad_files_cost_only_the_name, run_in_new_folder);
	g_test_add_data_func("/labels/a-file-past-the-limit-is-passed-over",
			     test_a_file_past_the_limit_is_passed_over, run_in_new_folder);
	g_test_add_data_func("/labels/a-long-workload-keeps-one-name",
			     test_a_long_workload_keeps_one_name, run_in_new_folder);
	g_test_add_data_func("/labels/other-orchestrators", test_other_orchestrators,
			     run_in_new_folder);
	return g_test_run();
}
