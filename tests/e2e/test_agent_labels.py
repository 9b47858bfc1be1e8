"""Labels from real cgroups and a real runtime, and the rules that act on them."""

import json
import os
import shlex
import shutil
import signal
import sys

from harness import WORKLOADS, need_bpf, need_tool, run, wait_for, workload
from harness.agent import agent_command, start_agent  # noqa: F401


def labels_of(agent, matcher):
    found = wait_for(lambda: agent.api("labels", match=matcher), matcher, interval=0.25)
    return {key: values[0]["value"] for key, values in found.items()}


def test_a_crun_container_gets_its_labels_and_names(start_agent, spawn, cgroup, tmp_path):
    name = f"smolder-test-{os.getpid()}"
    group = cgroup.child("box")
    (tmp_path / "rootfs").mkdir()
    shutil.copy(workload("service.c", "-static"), tmp_path / "rootfs/inside")
    spec = {
        "ociVersion": "1.0.0",
        "root": {"path": "rootfs"},
        "process": {"args": ["/inside", "30"], "cwd": "/", "user": {"uid": 1000, "gid": 1000}},
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
        ],
        "linux": {"cgroupsPath": group.name, "namespaces": [{"type": "pid"}, {"type": "mount"}]},
        "annotations": {
            "io.kubernetes.cri.container-name": "web",
            "io.kubernetes.cri.sandbox-name": "shop-7d9c5b6f4d-x2k9p",
            "io.kubernetes.cri.sandbox-namespace": "prod",
        },
    }
    (tmp_path / "config.json").write_text(json.dumps(spec))
    # crun refuses a hybrid layout, and its manager would enable controllers for the whole host.
    unified = 'mount -t cgroup2 none /sys/fs/cgroup && exec "$@"'
    crun = ["unshare", "-m", "sh", "-c", f"umount -l /sys/fs/cgroup; {unified}", "sh"]
    crun += [need_tool("crun"), "--cgroup-manager=disabled"]
    agent = start_agent("-F", "99")
    try:
        spawn([*crun, "run", name], cgroup=group, cwd=tmp_path).wait_for_output("ready")
        labels = labels_of(agent, "process=inside")
        agent.wait_for_metric("samples_delivered_total", 30)
        assert agent.stacks(match="container=web").containing("main", "steady_work")
    finally:
        run([*crun, "delete", "--force", name], status=None)
    expected = {"service": "shop", "container": "web", "container_id": name, "namespace": "prod"}
    assert labels.items() >= expected.items()
    assert (labels["pod"], labels["cgroup"]) == ("shop-7d9c5b6f4d-x2k9p", group.name)
    assert labels["host"] == os.uname().nodename


def test_rules_choose_the_processes(start_agent, spawn, cgroup):
    rules = ["--include", "service=~shop-.*", "--include", "service=plain"]
    agent = start_agent("-F", "99", *rules, "--exclude", "service=shop-secret")
    for unit in ["shop-secret", "other", "shop-web"]:
        spawn([workload("service.c"), 20], cgroup=cgroup.child(f"{unit}.service"))
    spawn([workload("service.c", name="plain"), 20], cgroup=cgroup)
    for service in ["shop-web", "plain"]:
        agent.wait_for_metric("cpu_seconds_total", 0.2, service=service)
    assert {value["value"] for value in agent.api("labels")["service"]} == {"shop-web", "plain"}


def in_container(group, *prefix):
    """As a pod with hostPID: the agent has a cgroup namespace that the first process is outside."""
    namespaces = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    return [*namespaces, *prefix, *group.wrap(["unshare", "--cgroup"])]


def test_cgroups_are_the_hosts_though_the_agent_has_a_namespace(start_agent, cgroup):
    vault, shop = cgroup.child("secret.slice/vault.service"), cgroup.child("shop.service")
    others = "".join(f"{shlex.join(g.wrap([workload('service.c'), 60]))} & " for g in (vault, shop))
    prefix = in_container(cgroup.child("agent.service"), "sh", "-c", f'{others} "$@"; :', "sh")
    agent = start_agent("-F", "499", f"--exclude=cgroup={cgroup.name}/secret.slice", prefix=prefix)
    agent.wait_for_metric("cpu_seconds_total", 0.3, service="shop")

    assert labels_of(agent, "service=agent")["cgroup"] == f"{cgroup.name}/agent.service"
    assert labels_of(agent, "service=shop")["cgroup"] == shop.name
    assert {value["value"] for value in agent.api("labels")["service"]} == {"agent", "shop"}


def test_rules_that_cannot_see_the_hosts_cgroups_stop_the_agent(cgroup, tmp_path):
    need_bpf()
    prefix = in_container(cgroup.child("agent"), "sh", "-c", '"$@"; exit $?', "sh")
    command = agent_command(cgroup, tmp_path / "data", "--exclude=namespace=vault")
    message = run([*prefix, "setpriv", "--bounding-set=-sys_admin", *command], status=1).stderr

    assert "would miss processes" in message
    assert "--cgroupns=host" in message


def test_a_process_is_left_out_while_it_is_in_an_excluded_service(start_agent, cgroup):
    public, secret = cgroup.child("public.service"), cgroup.child("secret.service")
    agent = start_agent("-F", "199", "--exclude", "service=secret")
    script = WORKLOADS / "python/mover.py"
    run(public.wrap([sys.executable, script, public.path, secret.path]))
    metrics = agent.wait_for_metric("samples_delivered_total", 100)
    assert metrics.total("samples_excluded_total") >= 100
    wait_for(lambda: agent.metrics().total("samples_waiting") == 0)
    assert agent.stacks().containing("in_public")
    assert not agent.stacks().containing("in_secret")
    assert not agent.stacks(match="service=secret")


def test_a_process_is_taken_in_once_it_has_an_included_title(start_agent, spawn, cgroup):
    agent = start_agent("-F", "99", "--include", "process=worker")
    rename = "printf worker >/proc/self/comm; while :; do :; done"
    busy_first = f"trap 'done=1' USR1; echo ready; until [ $done ]; do :; done; {rename}"
    shell = spawn(["sh", "-c", busy_first], cgroup=cgroup)
    shell.wait_for_output("ready")
    agent.wait_for_metric("samples_excluded_total", 50)
    shell.send_signal(signal.SIGUSR1)
    agent.wait_for_metric("samples_delivered_total", 20)
    assert {stack[0] for stack in agent.stacks()} == {"worker"}
