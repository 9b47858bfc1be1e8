"""Workloads that come and go, for an agent to follow. Each method runs one to its end."""

import itertools
import os
import shutil
import subprocess
import time
import uuid

from . import memory
from .jits import java_split, remove_perf_map, toy
from .needs import need_tool
from .paths import WORKLOADS
from .processes import Process
from .workloads import workload

UNMOUNT = "timeout 60 sh -c 'until umount fs 2>/dev/null; do sleep 0.5; done'"


def twin(name, *flags):
    """`twin SECONDS` works in NAME_leaf, called by NAME_branch."""
    return workload("processes/twin.c", f"-DNAME={name}", "-DFRAME=8", *flags, name=name)


class Churn:
    """Runs everything in or below `cgroup`, and keeps its files in `folder`."""

    def __init__(self, cgroup, folder):
        self.cgroup, self.folder = cgroup, folder
        self.serials = itertools.count()
        self.started = 0

    def run(self, argv, cgroup=None):
        with Process(argv, cgroup=cgroup or self.cgroup, cwd=self.folder) as process:
            try:
                assert process.wait() == 0, f"{argv}: {process.output()}"
            finally:
                remove_perf_map(process.pid)
                (self.folder / f"jit-{process.pid}.dump").unlink(missing_ok=True)

    def processes(self, count, seconds=0.0005):
        brief = twin("brief", "-static")
        self.run(["sh", "-c", f"for i in $(seq {count}); do {brief} {seconds}; done"])
        self.started += count

    def binaries(self, count, seconds=0.012, *, keep=False):
        """Programs that are each a new file under a new name, deleted once they have run."""
        paths = [self.folder / f"new{next(self.serials)}" for _ in range(count)]
        for path in paths:
            shutil.copy(twin("fresh"), path)
        remove = ":" if keep else "rm"
        self.run(
            ["sh", "-c", f'for path; do "$path" {seconds}; {remove} "$path"; done', "sh", *paths]
        )

    def compile(self):
        self.run(["gcc", "-O2", "-c", "-o", os.devnull, WORKLOADS / "processes/lives.c"])

    def container(self):
        """With its own cgroup, pids and root, which must be free to unmount afterwards."""
        script = (
            f"mount -t tmpfs - fs && cp {twin('boxed', '-static')} fs && "
            f"unshare --pid --fork --root fs /boxed 0.05 && {UNMOUNT}"
        )
        (self.folder / "fs").mkdir(exist_ok=True)
        with self.cgroup.child(f"docker-{uuid.uuid4().hex * 2}.scope") as group:
            self.run(["unshare", "--mount", "sh", "-c", script], group)

    def toy_jits(self):
        for start in ["map open", "map reopen", "dump monotonic"]:
            name = next(self.serials)
            self.run(toy(f"{start} load a{name} 0 run a 0 15 load b{name} 0 run b 0 15"))

    def python(self):
        self.run(["/usr/bin/python3", WORKLOADS / "jit_split.py", 0.1])

    def java(self):
        self.run([*java_split(), 1])

    def node(self, seconds, *options):
        node = [need_tool("node", "nodejs"), "--no-logfile-per-isolate", "--logfile=/dev/null"]
        self.run([*node, "--expose-gc", *options, WORKLOADS / "slow_churn.js", seconds])

    def heap(self, seconds):
        """Holds blocks that the preloaded sampler has seen."""
        argv = ["env", f"LD_PRELOAD={memory.LIBRARY}", memory.program(), "calls"]
        with Process(argv, cgroup=self.cgroup, stdin=subprocess.PIPE) as process:
            memory.release(process)
            time.sleep(seconds)

    def mappings(self, count):
        lives = workload("processes/lives.c", "-pthread")
        self.run([lives, "mappings", count, twin("library", "-shared", "-fPIC")])

    def perf_map_lines(self, count):
        lines = f'BEGIN {{ for (i = 0; i < {count}; i++) printf "%x00 40 f%d\\n", 65536 + i, i }}'
        fill = f"{need_tool('awk', 'mawk')} '{lines}' >>/tmp/perf-$PPID.map"
        work = "load b 64 run a 0 300 run b 64 300 sleep 2000"
        self.run(toy([*["map", "append", "load", "a", "0", "shell"], fill, *work.split()]))
