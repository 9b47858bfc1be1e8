"""A Kubernetes node in a guest: a kubelet, containerd and runc, with static pods only."""

import hashlib
import io
import json
import re
import tarfile

from . import debian, tools
from .processes import run, wait_for

GATEWAY = "10.88.0.1"
START = """
mkdir -p /opt/bin /opt/net /opt/pods /var/log
cp "$1/bin/kubelet" "$2/usr/sbin/runc" /opt/bin
cd "$2/usr/bin" && cp containerd containerd-shim-runc-v2 ctr /opt/bin
cd "$2/usr/lib/cni" && cp ptp host-local loopback /opt/bin
export PATH=/opt/bin:$PATH
hostname node1
mount --make-rshared /
cp "$3/pods.conflist" /opt/net
setsid containerd -c "$3/containerd.toml" >/var/log/containerd 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
for image in "$3"/*.tar; do ctr -n k8s.io images import "$image"; done
setsid kubelet --config "$3/kubelet.json" >/var/log/kubelet 2>&1 &
"""
CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
cni = {bin_dir = "/opt/bin", conf_dir = "/opt/net"}
"""
# ptp gives pods their addresses without iptables.
NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "staticPodPath": "/opt/pods",
    "enableServer": False,
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "10Mi"},
    "imageGCHighThresholdPercent": 100,
    "runtimeRequestTimeout": "15m",
}


def _archive(files):
    """A tar file's bytes, from the bytes for each path."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return stream.getvalue()


def _read(path):
    with open(path, "rb") as file:
        return file.read()


class Node:
    """Add images, then start it, then add pods."""

    def __init__(self, guest):
        self.guest, self._folder = guest, guest.shared / "node"
        self._folder.mkdir()

    def add_image(self, name, program, *others):
        """An image that runs /usr/bin/NAME. It has `others` too, and the libraries of them all."""
        listing = run(["ldd", program, *others], status=None).stdout
        paths = {*others, *re.findall(r"(/\S+) \(0x", listing)}
        layer = _archive({f"usr/bin/{name}": _read(program)} | {p: _read(p) for p in sorted(paths)})
        config = {
            "architecture": debian.ARCHITECTURES[self.guest.cpu],
            "os": "linux",
            "config": {"Entrypoint": [f"/usr/bin/{name}"]},
            "rootfs": {
                "type": "layers",
                "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"],
            },
        }
        image = f"localhost/{name}:1"
        manifest = [{"Config": "config.json", "RepoTags": [image], "Layers": ["layer.tar"]}]
        texts = {"config.json": config, "manifest.json": manifest}
        files = {path: json.dumps(value).encode() for path, value in texts.items()}
        (self._folder / f"{name}.tar").write_bytes(_archive(files | {"layer.tar": layer}))
        return {"image": image, "imagePullPolicy": "Never"}

    def start(self):
        kubelet = tools.conda("kubernetes-node=1.34.3")
        runtime = debian.unpacked("containerd", "runc", "containernetworking-plugins")
        self.add_image("pause", self.guest.workload("pause.c"))
        (self._folder / "containerd.toml").write_text(CONTAINERD)
        (self._folder / "pods.conflist").write_text(json.dumps(NETWORK))
        (self._folder / "kubelet.json").write_text(json.dumps(KUBELET))
        self.guest.load_module("overlay")
        self.guest.load_module("veth")
        self.guest.start(["sh", "-ec", START, "sh", kubelet, runtime, self._folder]).wait(
            timeout=900
        )

    def add_pod(self, name, namespace, spec):
        metadata = {"name": name, "namespace": namespace}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        (self._folder / name).write_text(json.dumps(pod))
        # The kubelet would read a file that is still being copied.
        self.guest.sh(f"cp {self._folder}/{name} /opt; mv /opt/{name} /opt/pods")

    def log_of(self, pod):
        return self.guest.sh(f"cat /var/log/pods/*_{pod}-node1_*/*/*", status=None)

    def wait_for(self, condition, what):
        try:
            return wait_for(condition, what, timeout=900, interval=3)
        except AssertionError as error:
            logs = self.guest.sh("tail -n 30 /var/log/kubelet /var/log/pods/*/*/*", status=None)
            raise AssertionError(f"{error}\n{logs}") from None
