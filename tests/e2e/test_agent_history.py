"""What the API says of a real agent's history: waits, selections, restarts and gaps."""

import time

import pytest

from harness import run, wait_for, workload
from harness.agent import start_agent  # noqa: F401


def test_ten_logged_waits_each_read_back(start_agent, cgroup):
    agent = start_agent("-e", "off-cpu")
    log = run(cgroup.wrap([workload("logged_waits.c")])).stdout
    waits = [(name, int(a), int(b)) for name, a, b in map(str.split, log.splitlines())]
    assert len(waits) == 10
    wait_for(lambda: agent.stacks(from_=waits[-1][1]).containing("wait_for_disk"), "the last wait")
    for name, start, end in waits:
        # The log's length also holds the time spent waiting for a CPU afterwards.
        slept = 300_000 if name == "wait_for_cache" else 500_000
        stacks = agent.stacks(from_=start, to=end)
        assert 0.98 * slept <= stacks.containing(name).total() <= (end - start) / 1000 * 1.02
        assert stacks.containing(name).total() >= 0.98 * stacks.total(), stacks

    # One thread never waits for longer than a step lasts.
    span = {"from_": waits[0][1], "to": waits[-1][2]}
    [series] = agent.api("timeline", step="50ms", by="tid", **span)["series"]
    assert series["name"].isdigit()
    assert max(series["values"]) == pytest.approx(50e6, rel=0.02)

    chosen = agent.stacks(focus="for_disk", hide="kernel", by="tid", **span)
    assert chosen.containing(f"tid={series['name']}").total() == chosen.total() > 0
    assert not chosen.containing("wait_for_cache")
    assert not [frame for stack in chosen for frame in stack if "schedule" in frame]
    assert not agent.stacks(ignore="for_disk", **span).containing("wait_for_disk")


def test_a_restart_shows_as_a_gap_and_old_events_stay_known(start_agent):
    first = start_agent("-e", "page-faults")
    started = first.api("status")["started_ms"]
    first.stop()
    stopped = time.time() * 1000
    agent = start_agent()
    status = agent.api("status")
    assert status["started_ms"] > started
    assert [event["name"] for event in status["events"]] == ["cpu-clock"]
    assert [event["name"] for event in status["store"]["events"]] == ["cpu-clock", "page-faults"]

    before, between = agent.get("/api/v1/profile").headers["Smolder-Gaps"].split(",")
    assert int(before.split("-")[1]) <= started
    down, up = map(int, between.split("-"))
    assert started <= down <= stopped <= up <= status["started_ms"]
    assert agent.api("timeline", event="page-faults")["gaps"][-1]["from_ms"] == down
