"""The DaemonSet's pod, under a real kubelet and containerd."""

import json

import pytest
import yaml

from harness import ROOT, WORKLOADS
from harness.agent import parse_metrics
from harness.guests import Guest
from harness.kubelet import GATEWAY, Node
from harness.push_requests import read_pyroscope

TOKEN = "0123456789abcdef" * 2
FIRST_POD = "10.88.0.2"
SETTINGS = f"""
exclude = namespace=vault
exclude = cgroup=/secret.slice
push = pyroscope=http://{GATEWAY}:4040
"""


def start_agent(node, image):
    """The pod differs only in its image, and in that a static pod has no ConfigMap or Secret."""
    spec = yaml.safe_load((ROOT / "deploy/kubernetes/daemonset.yaml").read_text())
    spec = spec["spec"]["template"]["spec"]
    spec["containers"][0].update(image)
    files = {
        "config": ("agent.conf", (ROOT / "deploy/kubernetes/agent.conf").read_text() + SETTINGS),
        "secrets": ("token", TOKEN),
    }
    spec["volumes"] = [volume for volume in spec["volumes"] if volume["name"] not in files]
    for volume, (name, text) in files.items():
        (node.guest.shared / name).write_text(text)
        node.guest.sh(f"install -Dm400 -t /opt/{volume} {node.guest.shared}/{name}")
        spec["volumes"].append({"name": volume, "hostPath": {"path": f"/opt/{volume}"}})
    node.add_pod("smolder", "smolder", spec)
    node.wait_for(lambda: "serving" in node.log_of("smolder"), "the agent to start")


def start_workloads(node, image):
    """Two pods and a service of the node's. Each gets a tenth of a CPU."""
    limits = {"resources": {"limits": {"cpu": "100m"}}, "securityContext": {"runAsUser": 1000}}
    for pod, namespace, container in (("keys", "vault", "unseal"), ("shop", "prod", "web")):
        spec = {"containers": [{"name": container, "args": ["100000"], **image, **limits}]}
        node.add_pod(pod, namespace, spec)
    folder = "/sys/fs/cgroup/secret.slice"
    node.guest.sh(f"mkdir -p {folder}/signer.service; echo 10000 100000 >{folder}/cpu.max")
    script = f'echo $$ >{folder}/signer.service/cgroup.procs; exec "$0" 100000'
    node.guest.start(["sh", "-c", script, node.guest.workload("call_tree.c")])


def all_have_run(guest):
    """For two seconds each, in which they could not have escaped being sampled."""
    lines = guest.sh("for p in $(pidof call_tree); do cat /proc/$p/stat; done", status=None)
    ticks = [sum(map(int, line.split()[13:15])) for line in lines.splitlines()]
    return len(ticks) == 3 and min(ticks) >= 200


@pytest.mark.guests("x86_64-5.10")
@pytest.mark.timeout(2400)
def test_the_pod_labels_excludes_and_pushes(guest_name):
    def get(path):
        header = f"--header 'Authorization: Bearer {TOKEN}'"
        return guest.sh(f"busybox wget -qO- {header} 'http://{FIRST_POD}:7717{path}'")

    def labels(query=""):
        found = json.loads(get(f"/api/v1/labels?{query}"))
        return {key: {entry["value"] for entry in values} for key, values in found.items()}

    def pushed():
        return [
            s for path in guest.shared.glob("*.body") for s in read_pyroscope(path.read_bytes())
        ]

    with Guest(guest_name) as guest:
        node = Node(guest)
        libraries = ["/usr/lib/x86_64-linux-gnu/libcurl.so.4", "/etc/passwd", "/etc/group"]
        agent = node.add_image("smolder", guest.smolder, *libraries)
        work = node.add_image("call_tree", guest.workload("call_tree.c"))
        node.start()
        start_agent(node, agent)
        guest.start(["python3", WORKLOADS / "keep_requests.py", GATEWAY, 4040, guest.shared])
        start_workloads(node, work)
        node.wait_for(lambda: all_have_run(guest), "the workloads to run")
        named = node.wait_for(
            lambda: [s for s in pushed() if s.frames[-3:] == ("main", "branch", "user_leaf")],
            "the workload's frames to be pushed",
        )
        everything, shop = labels(), labels("match=process=call_tree")
        own, metrics = labels("match=process=smolder"), parse_metrics(get("/metrics"))
        status = guest.sh("cat /proc/$(pidof -s smolder)/status")
        restarts = guest.sh("ls /var/log/pods/smolder_*/agent").split()
        samples, log = pushed(), node.log_of("smolder")

    assert (shop["namespace"], shop["pod"]) == ({"prod"}, {"shop-node1"}), log
    assert (shop["service"], shop["container"], shop["host"]) == ({"web"}, {"web"}, {"node1"})
    assert [path.split("/")[:3] for path in shop["cgroup"]] == [["", "kubepods", "burstable"]]
    assert (own["namespace"], own["container"]) == ({"smolder"}, {"agent"})
    assert not [path for path in everything["cgroup"] if ".." in path or "secret" in path]
    assert "vault" not in everything["namespace"]
    assert metrics.total("samples_excluded_total") > 0
    assert {sample.labels["service_name"] for sample in named} == {"web"}
    assert {sample.labels["namespace"] for sample in named} == {"prod"}
    assert not {"unseal", "signer"} & {sample.labels["service_name"] for sample in samples}
    assert restarts == ["0.log"], log
    sys_resource = 1 << 24
    assert not int(status.partition("CapPrm:")[2].split()[0], 16) & sys_resource
