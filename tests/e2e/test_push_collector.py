"""A real OpenTelemetry Collector, built from tests/otelcol, receives the profiles."""

import json
import subprocess
from collections import Counter, defaultdict

import pytest

from harness import BUILD, free_port, run, tools, wait_for, wait_for_port, workload
from harness.agent import start_agent  # noqa: F401
from harness.otelcol import build_collector, collector_command
from harness.pushing import (
    history,  # noqa: F401
    names_of,
    pushing,
    stored_samples,
)

pytestmark = [pytest.mark.extra, pytest.mark.timeout(tools.INSTALL_SECONDS)]


def stack_names(tables, stack):
    """From the root on."""
    return tuple(
        tables["stringTable"][tables["functionTable"][line["functionIndex"]]["nameStrindex"]]
        for index in tables["stackTable"][stack]["locationIndices"]
        for line in tables["locationTable"][index]["lines"]
    )[::-1]


def read_links(path):
    """(trace id or None, names) for each sample."""
    for line in path.read_text().split("\n")[:-1]:
        request = json.loads(line)
        tables = request["dictionary"]
        for resource in request["resourceProfiles"]:
            for profile in resource["scopeProfiles"][0]["profiles"]:
                for sample in profile["samples"]:
                    trace = tables["linkTable"][sample.get("linkIndex", 0)].get("traceId")
                    found = trace, stack_names(tables, sample["stackIndex"])
                    yield from [found] * len(sample["timestampsUnixNano"])


def read_export(path):
    """(attributes, period, names from the root on, timestamp) for each sample."""
    for line in path.read_text().split("\n")[:-1]:
        request = json.loads(line)
        tables = request["dictionary"]
        strings = tables["stringTable"]
        assert all(table[0] in ("", {}, {"value": {}}) for table in tables.values()), tables
        for resource in request["resourceProfiles"]:
            attributes = {
                strings[pair["keyStrindex"]]: strings[pair["value"]["stringValueStrindex"]]
                for pair in resource["resource"]["attributes"]
            }
            for profile in resource["scopeProfiles"][0]["profiles"]:
                start = int(profile["timeUnixNano"])
                assert strings[profile["sampleType"]["typeStrindex"]] == "samples"
                assert strings[profile["periodType"]["unitStrindex"]] == "nanoseconds"
                for sample in profile["samples"]:
                    for time in map(int, sample["timestampsUnixNano"]):
                        assert start <= time < start + int(profile["durationNano"])
                        names = stack_names(tables, sample["stackIndex"])
                        yield attributes, int(profile["period"]), names, time


@pytest.fixture
def collector(spawn, tmp_path):
    """The flag that pushes to it, and the file that it writes."""
    port, export = free_port(), tmp_path / "export.json"
    spawn(collector_command(build_collector(), "http", port, export))
    wait_for_port(port)
    return f"--push=otlp=http://127.0.0.1:{port}", export


def test_each_sample_arrives_with_its_time_names_and_labels(history, collector, tmp_path):
    flag, export = collector
    stored = Counter(
        (s["labels"]["service"], s["labels"]["host"], s["weight"], names_of(s), s["wall_ns"])
        for s in stored_samples(history)
    )

    with pushing(history, tmp_path / "data", flag) as agent:
        agent.wait_for_metric("push_samples_total", stored.total())
    wait_for(lambda: len(list(read_export(export))) >= stored.total(), "the Collector to write")

    received = Counter(
        (attributes["service.name"], attributes["host.name"], *rest)
        for attributes, *rest in read_export(export)
    )
    assert received == stored
    assert any(names[-4:] == ("main", "half", "spin", "inlined") for *_, names, _ in received)


def test_spans_arrive_as_links_and_a_gauge_as_a_level(collector, tmp_path):
    flag, export = collector
    run([BUILD / "unit/write_history", tmp_path / "history"])
    with pushing(tmp_path / "history", tmp_path / "data", flag):
        wait_for(lambda: export.read_text().endswith("\n"), "the Collector to write")
    request = json.loads(export.read_text())
    tables, (resource,) = request["dictionary"], request["resourceProfiles"]
    strings, (cpu, heap) = tables["stringTable"], resource["scopeProfiles"][0]["profiles"]
    ticks = {
        tuple(tables["linkTable"][s.get("linkIndex", 0)].values()): len(s["timestampsUnixNano"])
        for s in cpu["samples"]
    }
    lines = {strings[f["nameStrindex"]]: f.get("startLine") for f in tables["functionTable"][1:]}
    keys = [strings[attribute["keyStrindex"]] for attribute in tables["attributeTable"][1:]]

    assert ticks == {(): 4} | {(f"ab{n:030x}", f"cd{n:014x}"): n for n in (1, 2, 3)}
    assert [sample["values"] for sample in heap["samples"]] == [["3000"]]
    assert "durationNano" not in heap
    assert lines == {"[truncated]": None, "serve": "40", "remember": "70"}
    assert keys == ["profile.frame.type"]
    assert all(location["attributeIndices"] == [1] for location in tables["locationTable"][1:])
    assert "/cart" not in export.read_text()


def test_a_request_s_trace_is_linked_to_its_own_function_only(
    collector, start_agent, spawn, cgroup
):
    flag, export = collector
    program = workload("labels/requests.c", "labels/context.c", "-rdynamic")
    server = spawn([program], stdin=subprocess.PIPE, cgroup=cgroup)
    server.wait_for_output("ready")
    agent = start_agent("-F", "999", flag)
    server.stdin.close()
    assert server.wait() == 0
    assert agent.stop() == 0
    stored = stored_samples(agent.data_dir)
    # A second agent sends whatever the first had no time for.
    with pushing(None, agent.data_dir, flag):
        wait_for(lambda: len(list(read_links(export))) >= len(stored), "the Collector to write")

    received = Counter(read_links(export))
    assert received == Counter(
        (sample.get("attributes", {}).get("trace_id"), names_of(sample)) for sample in stored
    )
    traces = defaultdict(set)
    for trace, names in received:
        for function in {"checkout", "search", "outside"}.intersection(names):
            traces[function].add(trace)
    assert traces["outside"] == {None}
    for kind, function in enumerate(["checkout", "search"]):
        assert traces[function] <= {f"{kind:02x}{n:030x}" for n in range(1, 51)}
        assert len(traces[function]) > 10
