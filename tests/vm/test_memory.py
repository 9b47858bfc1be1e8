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
    with guest.start([guest.smolder, "agent", "-e", "rss,heap", *only, *folder]) as agent:
        wait_for(lambda: agent.ended() or "serving" in agent.read("stderr"), timeout=300)
        assert not agent.ended(), agent.read("stderr")
        fill = f"echo $$ >{CGROUP}/cgroup.procs && LD_PRELOAD={library} exec {program} fill"
        guest.run(["sh", "-c", f"sh -c '{fill}' </dev/null; test $? = 137"])
        wait_for(lambda: agent.read("stderr").count("the OOM killer took leak") == 2, timeout=300)
        metrics = guest.sh("busybox wget -qO- http://127.0.0.1:7717/metrics")
        agent.stop()

    def query(event, form, *flags):
        flags = ["--match", f"event={event}", "--match", "oom_killed=true", *flags]
        output = ["-o", "-", "--format", form]
        return guest.run([guest.smolder, "query", *folder, "--from=-1h", *flags, *output]).stdout

    for event in ("rss", "heap"):
        stacks = parse_folded(query(event, "folded"))
        assert stacks.total() == pytest.approx(LIMIT, rel=0.15), stacks
        filled = stacks.containing("main", "fill").total()
        assert filled + stacks.truncated().total() >= 0.9 * stacks.total(), stacks
    # An emulated agent that has just started can miss its own deadline for unwind rules.
    assert set(re.findall(r'stacks_truncated_total{cause="(\w+)"} [1-9]', metrics)) <= {
        "late_rules"
    }
