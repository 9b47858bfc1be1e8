"""Memory on the oldest kernel, where huge pages come unasked, and at an OOM kill."""

import re

import pytest

from harness import parse_folded, wait_for

pytestmark = pytest.mark.guests("x86_64-5.10")
MIB = 1 << 20
LIMIT = 64 * MIB
CGROUP = "/sys/fs/cgroup/tight"


def test_the_agent_keeps_what_filled_a_process_that_was_killed(guest):
    program = guest.workload("memory/leak.c", "-pthread")
    library = guest.smolder.with_name("libsmolder-heap.so")
    guest.sh(
        "echo +memory >/sys/fs/cgroup/cgroup.subtree_control && "
        f"mkdir {CGROUP} && echo {LIMIT} >{CGROUP}/memory.max"
    )
    folder = ["--data-dir", "/tmp/oom"]
    only = ["--no-auth", "--include", "process=leak"]
    fill = f"echo $$ >{CGROUP}/cgroup.procs && LD_PRELOAD={library} exec {program} fill"

    def last_kill(event):
        flags = ["--from=-1h", "--match", f"event={event}", "--match", "oom_killed=true"]
        argv = [guest.smolder, "query", *folder, *flags, "-o", "-", "--format", "folded"]
        stacks = parse_folded(guest.run(argv).stdout)
        assert stacks.total() == pytest.approx(LIMIT, rel=0.15), stacks
        return stacks

    def kill(number):
        guest.run(["sh", "-c", f"sh -c '{fill}' </dev/null; test $? = 137"])
        told = "the OOM killer took leak"
        wait_for(lambda: agent.read("stderr").count(told) == 2 * number, timeout=300)
        return last_kill("rss"), last_kill("heap")

    with guest.start([guest.smolder, "agent", "-e", "rss,heap", *only, *folder]) as agent:
        wait_for(lambda: agent.ended() or "serving" in agent.read("stderr"), timeout=300)
        assert not agent.ended(), agent.read("stderr")
        # An emulated agent can miss its own deadline for a new program's unwind rules.
        for stacks in kill(1):
            filled = stacks.containing("main", "fill").total()
            assert filled + stacks.truncated().total() >= 0.9 * stacks.total(), stacks
        for stacks in kill(2):
            assert stacks.containing("main", "fill").total() >= 0.9 * stacks.total(), stacks
        metrics = guest.sh("busybox wget -qO- http://127.0.0.1:7717/metrics")
    causes = re.findall(r'stacks_truncated_total{cause="(\w+)"} [1-9]', metrics)
    assert set(causes) <= {"late_rules"}
