"""`smolder agent` with no options at all: the whole host, the default folder and port."""

import pytest
from recording import assert_mostly_call_tree

from harness import parse_folded, wait_for

pytestmark = pytest.mark.guests("x86_64-*")


def test_agent_keeps_the_whole_hosts_history(guest):
    def get(path, *options):
        return guest.run(
            ["busybox", "wget", "-qO-", *options, f"http://127.0.0.1:7717{path}"], status=None
        )

    def healthy():
        assert not agent.ended(), agent.read("stderr")
        return get("/healthz").returncode == 0

    with guest.start([guest.smolder, "agent"]) as agent:
        wait_for(healthy, "the agent to be healthy", timeout=300, interval=0.5)
        guest.run([guest.workload("call_tree.c"), 6])
        assert "401" in get("/metrics").stderr
        token = guest.sh("cat /var/lib/smolder/token").strip()
        assert "smolder_" in get("/metrics", "--header", f"Authorization: Bearer {token}").stdout
        agent.stop()
    history = guest.run([guest.smolder, "query", "--from=-1h", "-o", "-", "--format", "folded"])
    assert_mostly_call_tree(parse_folded(history.stdout))
