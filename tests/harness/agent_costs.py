"""What an agent costs while it watches a cgroup."""

import contextlib
import re
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from .agent import Agent
from .cgroups import Cgroup
from .costs import memory_bytes


def cpu_seconds(cgroup):
    return int(re.search(r"usage_usec (\d+)", (cgroup.path / "cpu.stat").read_text())[1]) / 1e6


@dataclass
class AgentCost:
    """Over one stretch of time. The kernel charges the BPF program's time to the workload."""

    workload_seconds: float
    agent_seconds: float
    bpf_seconds: float
    samples: int
    whole_share: float
    megabytes: float
    peak_megabytes: float


@dataclass
class Watched:
    """An agent in a cgroup of its own, and the `cgroup` that it samples."""

    agent: Agent
    home: Cgroup
    cgroup: Cgroup
    folder: Path

    def measure(self, seconds):
        """The agent's time includes that of one scrape of its metrics."""
        before = self.agent.metrics()
        start = cpu_seconds(self.cgroup), cpu_seconds(self.home)
        memory, end = [], time.monotonic() + seconds
        while time.monotonic() < end:
            memory.append(memory_bytes(self.agent.pid) / 1e6)
            time.sleep(0.5)
        after = self.agent.metrics()

        def grown(name):
            return after.total(name) - before.total(name)

        return AgentCost(
            workload_seconds=cpu_seconds(self.cgroup) - start[0],
            agent_seconds=cpu_seconds(self.home) - start[1],
            bpf_seconds=grown("agent_bpf_seconds_total"),
            samples=int(grown("samples_taken_total")),
            whole_share=grown("samples_whole_total") / grown("samples_with_user_stack_total"),
            megabytes=statistics.median(memory),
            peak_megabytes=max(memory),
        )


@contextlib.contextmanager
def watched(*flags):
    with (
        tempfile.TemporaryDirectory(prefix="smolder-bench-") as name,
        Cgroup() as home,
        Cgroup() as cgroup,
        Agent(
            cgroup,
            Path(name, "data"),
            *flags,
            prefix=home.wrap(["env", f"SMOLDER_CACHE_DIR={name}"]),
        ) as agent,
    ):
        # For servers that refuse to run as root.
        Path(name).chmod(0o755)
        yield Watched(agent, home, cgroup, Path(name))
