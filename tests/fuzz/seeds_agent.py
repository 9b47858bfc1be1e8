"""Seeds for fuzz_agent.c."""

from pathlib import Path

POD = "kubepods-burstable-pod1b2c3d4e_0000_4000_8000_123456789abc.slice"
SEEDS = [
    Path("/proc/self/cgroup").read_text(),
    f"1:name=systemd:/a\\x2db@1.service\n0::/{POD}/cri-containerd-{'3f' * 32}.scope\n",
    '\ufeff[agent]\r\nlisten = :7717 # all\nlabel = "a=b ;c"\nlabel=c=d\nNo_Auth = yes\n',
    "Bearer 0123456789abcdef",
    "Basic dXNlcjpwYXNzd29yZA==",
    "[::1]:7717",
]


def write_seeds(directory):
    for number, text in enumerate(SEEDS):
        (Path(directory) / str(number)).write_bytes(text.encode())
