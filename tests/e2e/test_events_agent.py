"""Several events at once in the agent, each with its own type and unit wherever it goes."""

import gzip
import itertools
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import Cgroup, Process, parse_folded, parse_jsonl, smolder, wait_for, workload
from harness.agent import Agent
from harness.browser import browser, drawn_boxes  # noqa: F401
from harness.push_requests import Message
from harness.receivers import Receiver

TYPES = {
    ("cpu", "nanoseconds"),
    ("off_cpu", "nanoseconds"),
    ("wall", "nanoseconds"),
    ("page_faults", "count"),
    ("uprobe_probed", "count"),
}
ROUNDS = 10


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """An agent that has stored and pushed a window of an idle process and a few short ones."""
    program = workload("events.c", "-pthread", name="agent_events")
    uprobe = f"uprobe:{program}:probed"
    events = ["-F", 99, "-e", f"cpu-clock,off-cpu,wall,page-faults,{uprobe}"]
    data = tmp_path_factory.mktemp("agent") / "data"
    with (
        Cgroup() as group,
        Receiver("pyroscope") as pyroscope,
        Receiver("otlp") as otlp,
        Process([program, "idle", 1], cgroup=group) as idle,
    ):
        idle.wait_for_output("ready")
        pushes = [pyroscope.flag("pyroscope"), otlp.flag("otlp")]
        with Agent(group, data, *events, *pushes) as agent:
            for arguments in (["calls", 1, ROUNDS], ["spin", 0.1], ["sleep", 20], ["faults", 10]):
                with Process([program, *arguments], cgroup=group) as process:
                    assert process.wait(timeout=60) == 0
            wait_for(lambda: pushed_types(pyroscope) >= TYPES and otlp.accepted, "a push")
            yield SimpleNamespace(
                agent=agent, idle=idle, uprobe=uprobe, pyroscope=pyroscope, otlp=otlp, group=group
            )


def pprof_types(data):
    profile = Message(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    strings = [text.decode() for text in profile.fields[6]]
    return {(strings[kind.get(1)], strings[kind.get(2)]) for kind in profile.children(1)}


def pushed_types(receiver):
    return {
        kind
        for request in receiver.accepted
        for series in Message(gzip.decompress(request.body)).children(1)
        for kind in pprof_types(series.child(2).get(1))
    }


def test_pprof_has_a_type_for_each_event(run):
    assert pprof_types(run.agent.get("/api/v1/profile", format="pprof").body) >= TYPES


def test_otlp_has_a_profile_of_each_type(run):
    def types():
        for request in run.otlp.accepted:
            message = Message(gzip.decompress(request.body))
            strings = [text.decode() for text in message.child(2).fields[5]]
            for resource in message.children(1):
                for profile in resource.child(2).children(2):
                    kind = strings[profile.child(1).get(1)]
                    # Pyroscope refuses any other profile that has no period type.
                    assert bool(profile.fields[5]) == (kind != "off_cpu")
                    yield kind, strings[profile.child(1).get(2)]

    wait_for(lambda: set(types()) >= TYPES - {("cpu", "nanoseconds")}, "each type")


def test_metrics_have_each_event_in_its_unit(run):
    metrics = run.agent.wait_for_metric("event_occurrences_total", 4 * ROUNDS, event=run.uprobe)
    assert metrics.total("event_occurrences_total", event=run.uprobe) == 4 * ROUNDS
    assert metrics.total("event_occurrences_total", event="page-faults") >= 40
    assert 0.05 <= metrics.total("cpu_seconds_total") <= 2
    off_cpu = metrics.total("event_seconds_total", event="off-cpu")
    assert off_cpu >= 10
    assert metrics.total("event_seconds_total", event="wall") >= off_cpu - 2


def test_store_has_a_long_wait_spread_over_its_time(run):
    query = ["query", "--data-dir", run.agent.data_dir, "--from=-1h", "--format", "jsonl"]
    matchers = ["--match", "event=off-cpu", "--match", f"tid={run.idle.pid}"]
    samples = parse_jsonl(smolder(*query, *matchers, "-o", "-").stdout)
    assert len(samples) >= 3
    assert {sample["unit"] for sample in samples} == {"nanoseconds"}
    for before, sample in itertools.pairwise(samples):
        assert sample["weight"] == pytest.approx(
            sample["monotonic_ns"] - before["monotonic_ns"], abs=1e6
        )


def test_page_shows_the_chosen_event(run, browser):
    browser.get(f"{run.agent.url}/#token={run.agent.token}")
    menu = wait_for(lambda: browser.find_elements("css selector", "#event option"), "the menu")
    assert [option.text for option in menu][:3] == ["cpu-clock", "off-cpu", "wall"]
    menu[-1].click()
    wait_for(
        lambda: (
            {box["name"]: box["value"] for box in drawn_boxes(browser)}.get("often") == 3 * ROUNDS
        ),
        "the probe's flame graph",
    )


def test_frequent_events_cost_few_samples_and_keep_their_total(tmp_path):
    program = workload("events.c", "-pthread", name="agent_events")
    event = "tracepoint:sys_enter_getppid"
    with Cgroup() as group, Agent(group, tmp_path / "data", "-F", 49, "-e", event) as agent:
        with Process([program, "calls", 1, 50000], cgroup=group) as process:
            assert process.wait(timeout=120) == 0
        assert agent.stop(signal.SIGTERM) == 0
        output = ["--from=-1h", "-o", "-", "--format", "jsonl"]
        samples = parse_jsonl(smolder("query", "--data-dir", agent.data_dir, *output).stdout)
    assert len(samples) < 20000
    assert sum(sample["weight"] for sample in samples) == pytest.approx(200000, rel=0.3)


def scrape(agent, tmp_path):
    (tmp_path / "scrape.pb.gz").write_bytes(agent.get("/debug/pprof/profile", seconds=1).body)
    folded = smolder("view", tmp_path / "scrape.pb.gz", "-o", "-", "--format", "folded").stdout
    return parse_folded(folded)


def test_a_scrape_holds_its_own_part_of_a_long_wait(spawn, cgroup, tmp_path):
    sleeper = spawn(["sleep", 1000], cgroup=cgroup)
    wait_for(lambda: "sleep" in Path(f"/proc/{sleeper.pid}/wchan").read_text())
    with Agent(cgroup, tmp_path / "data", "-e", "off-cpu") as agent:
        agent.wait_for_metric("samples_delivered_total")
        assert scrape(agent, tmp_path).total() == pytest.approx(1_000_000, abs=100)


def test_a_scrape_has_a_wait_without_a_waker_and_history_gets_the_waker(spawn, cgroup, tmp_path):
    reader = spawn(["cat"], stdin=subprocess.PIPE, cgroup=cgroup)
    wait_for(lambda: "pipe_read" in Path(f"/proc/{reader.pid}/wchan").read_text())
    with Agent(cgroup, tmp_path / "data", "-e", "wakeup") as agent:
        started = time.time()
        scraped = scrape(agent, tmp_path)
        reader.stdin.close()
        assert reader.wait() == 0
        waited = time.time() - started
        assert agent.stop() == 0
    assert scraped.ending("[still waiting]").total() == pytest.approx(1_000_000, abs=100)
    assert scraped.total() == pytest.approx(1_000_000, abs=100)
    stored = agent.stored()
    assert stored.ending("[woken by another process]").total() >= 1_000_000, stored
    assert waited > 9 or not stored.ending("[still waiting]"), stored


def test_a_scrape_counts_a_wait_once_though_it_is_woken_just_after(spawn, cgroup, tmp_path):
    """Each thread's wait that is open at the end is over within the time that the answer takes."""
    spawn([sys.executable, "-S", "-c", "import time\nwhile True: time.sleep(0.03)"], cgroup=cgroup)
    with Agent(cgroup, tmp_path / "data", "-e", "wakeup") as agent:
        agent.wait_for_metric("samples_delivered_total")
        assert 0 < scrape(agent, tmp_path).total() <= 1_000_100
