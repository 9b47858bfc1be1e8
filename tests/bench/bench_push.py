"""What pushing costs: bytes, CPU and memory, on a mix of a compiler, SQLite, Python and xz.

The rates give a window as many samples as that many busy cores do at 19 Hz. An argument sets the
number of windows.
"""

import contextlib
import gzip
import os
import sys
import tempfile
from pathlib import Path

from harness import SMOLDER, WORKLOADS, Cgroup, Process, need_tool, wait_for
from harness.agent import Agent
from harness.push_requests import Message
from harness.pushing import ENVIRONMENT
from harness.receivers import Receiver

KINDS = ["pyroscope", "parca", "otlp"]
CORES = [2, 16, 64]
FLEET = 10_000
QUERY = """
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000)
select count(*) from (select i * 7919 % 100003 k, max(hex(i)) from n group by k order by 2)
"""
SCRIPT = "import json\nfor i in range(500000): json.loads(json.dumps({'k': [i, str(i), {'x': i}]}))"


def commands():
    yield [need_tool("g++"), "-O2", "-c", "-o/dev/null", WORKLOADS / "processes/templates.cc"]
    yield [need_tool("sqlite3"), ":memory:", QUERY]
    yield ["/usr/bin/python3", "-c", SCRIPT]
    yield [need_tool("xz", "xz-utils"), "-c", SMOLDER]


def uncompressed(kind, body):
    if kind != "parca":
        return len(gzip.decompress(body))
    return sum(len(gzip.decompress(s.child(2).get(1))) for s in Message(body[5:]).children(2))


def push_seconds(agent):
    """The CPU time of each destination's thread, in the order of the flags."""
    tasks = sorted(Path(f"/proc/{agent.pid}/task").iterdir(), key=lambda task: int(task.name))
    pushers = [task for task in tasks if (task / "comm").read_text() == "push\n"]
    return [int((task / "schedstat").read_text().split()[0]) / 1e9 for task in pushers]


def report(cores, agent, receivers):
    metrics = agent.metrics()
    for receiver, seconds in zip(receivers, push_seconds(agent), strict=True):
        kind, bodies = receiver.kind, [request.body for request in receiver.accepted]
        windows = metrics.total("push_windows_total", destination=kind)
        samples = receiver.stacks().total()
        sent, raw = sum(map(len, bodies)), sum(uncompressed(kind, body) for body in bodies)
        print(
            f"| {cores} | {kind} | {samples / windows:.0f} | {sent / windows / 1000:.1f} "
            f"| {raw / windows / 1000:.1f} | {sent / samples:.1f} | {raw / samples:.1f} "
            f"| {seconds / windows * 1000:.1f} | {sent / windows * FLEET / 10e6:.0f} "
            f"| {raw / windows * FLEET / 10e6:.0f} |"
        )


def main(windows):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cgroup = stack.enter_context(Cgroup())

        def start(name, cores, receivers):
            hz = max(1, 19 * cores // min(os.cpu_count(), 4))
            flags = ["-F", hz, *(receiver.flag(receiver.kind) for receiver in receivers)]
            return stack.enter_context(Agent(cgroup, folder / name, *flags, env=ENVIRONMENT))

        for command in commands():
            loop = ["sh", "-c", 'while "$@" >/dev/null; do :; done', "loop", *command]
            stack.enter_context(Process(loop, cgroup=cgroup))
        receivers = {n: [stack.enter_context(Receiver(kind)) for kind in KINDS] for n in CORES}
        agents = {cores: start(str(cores), cores, receivers[cores]) for cores in CORES}
        plain = start("plain", 2, [])
        single = start("single", 2, [stack.enter_context(Receiver("pyroscope"))])
        everyone = [receiver for group in receivers.values() for receiver in group]
        wait_for(lambda: all(len(r.accepted) >= windows for r in everyone), timeout=30 * windows)

        print("| Like cores | Kind | Samples a window | kB sent | kB uncompressed ", end="")
        print("| Bytes a sample | Uncompressed | CPU ms a window ", end="")
        print(f"| MB/s from {FLEET:,} hosts | Uncompressed |\n" + "|---" * 10 + "|")
        for cores in CORES:
            report(cores, agents[cores], receivers[cores])
        before, after = (
            int(Path(f"/proc/{agent.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
            for agent in (plain, single)
        )
        print(f"\nThe first destination adds {(after - before) / 1e6:.1f} MB of resident memory.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
