"""A program's own labels: Go's pprof.Labels, and OpenTelemetry's process and thread contexts."""

import os
import re
import subprocess

import pytest

from harness import (
    WORKLOADS,
    free_port,
    need_tool,
    parse_jsonl,
    record_released,
    tools,
    wait_for,
    workload,
)
from harness.agent import start_agent  # noqa: F401
from harness.agent_page import part, paste
from harness.browser import browser, drawn_boxes  # noqa: F401
from harness.gos import go, go_program, go_versions  # noqa: F401
from harness.pushing import stored_samples

SOURCES = WORKLOADS / "labels"
KINDS = ("checkout", "search")


def held(spawn, *command, **options):
    process = spawn(command, stdin=subprocess.PIPE, **options)
    process.wait_for_output("ready")
    return process


def running(samples, function):
    return [s for s in samples if any(f["name"].rpartition(".")[2] == function for f in s["stack"])]


def assert_requests_are_told_apart(samples):
    """An even first byte of the trace id means the first kind."""
    for number, kind in enumerate(KINDS):
        labels = [each.get("attributes") for each in running(samples, kind)]
        assert len(labels) >= 20
        assert all(labels), f"{labels.count(None)} of {len(labels)} have no labels"
        assert {int(each["trace_id"][:2], 16) % 2 for each in labels} == {number}
        assert {(each["span_id"], each["http.route"]) for each in labels} == {
            ("00000000000000ff", f"/{kind}")
        }
        assert len({each["trace_id"] for each in labels}) > 10


def assert_go_labels(spawn, program):
    samples = record_released(held(spawn, program))
    assert_requests_are_told_apart(samples)
    crowded = [each["attributes"] for each in running(samples, "crowded")]
    assert crowded
    assert all(labels["long"] == "v" * 128 and len(labels) == 12 for labels in crowded)


@pytest.mark.parametrize("go", go_versions(17, 19, 21, 23, 24, 25, 27), indirect=True)
def test_go_labels_in_a_stripped_program(go, spawn):
    assert_go_labels(spawn, go_program(go, SOURCES / "requests.go"))


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_go_labels_in_a_program_that_links_c(mode, spawn):
    sources = [SOURCES / "requests.go", SOURCES / "with_c.go"]
    assert_go_labels(spawn, go_program(need_tool("go", "golang-go"), *sources, mode=mode))


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize(
    "model", ["program", "-ftls-model=initial-exec", "-mtls-dialect=gnu", "-mtls-dialect=gnu2"]
)
def test_thread_context_in_each_model_of_tls(compiler, model, spawn):
    if model == "program":
        command = [
            workload("labels/requests.c", "labels/context.c", "-rdynamic", compiler=compiler)
        ]
    else:
        library = workload("labels/context.c", "-shared", "-fPIC", model, compiler=compiler)
        # Only a library that is loaded with the program can have its TLS at a fixed offset.
        linked = ["-Wl,--no-as-needed", library] if "initial" in model else []
        command = [workload("labels/requests.c", *linked, compiler=compiler), library]
    samples = record_released(held(spawn, *command))
    assert_requests_are_told_apart(samples)
    assert running(samples, "outside")
    assert not any("attributes" in each for each in running(samples, "outside"))


def test_the_agent_finds_a_request_by_its_id_and_a_service_by_its_own_name(
    start_agent, spawn, cgroup
):
    program = workload("labels/requests.c", "labels/context.c", "-rdynamic")
    server = held(spawn, program, cgroup=cgroup)
    agent = start_agent("-F", "999")
    server.stdin.close()
    server.wait()
    wait_for(lambda: agent.stacks(match="service=shop").containing("search").total() > 20)
    stacks = agent.stacks(match="trace_id=~01.*")
    assert stacks.containing("search")
    assert not stacks.containing("checkout")
    assert not stacks.containing("outside")
    assert "trace_id" not in agent.get("/metrics").text


@pytest.mark.parametrize("language", ["go", "c"])
def test_the_agent_has_a_running_program_s_labels_from_its_first_sample(
    language, start_agent, spawn, cgroup
):
    if language == "go":
        command = [go_program(need_tool("go", "golang-go"), SOURCES / "requests.go")]
    else:
        command = [workload("labels/requests.c"), workload("labels/context.c", "-shared", "-fPIC")]
    server = held(spawn, *command, cgroup=cgroup)
    agent = start_agent("-F", "999")
    server.stdin.close()
    assert server.wait() == 0
    assert agent.stop() == 0
    assert_requests_are_told_apart(stored_samples(agent.data_dir))


def test_a_rule_excludes_a_service_by_its_own_name(start_agent, spawn, cgroup):
    program = workload("labels/requests.c", "labels/context.c", "-rdynamic")
    server = held(spawn, program, cgroup=cgroup)
    agent = start_agent("-F", "999", "--exclude", "service=shop")
    server.stdin.close()
    agent.wait_for_metric("samples_excluded_total", 20)
    assert not agent.stacks().containing("serve")


def held_under_sdk(spawn, **options):
    settings = {
        "DD_SERVICE": "shop",
        "DD_TRACE_OTEL_CTX_ENABLED": "true",
        "DD_TRACE_AGENT_URL": f"http://127.0.0.1:{free_port()}",
        "DD_INSTRUMENTATION_TELEMETRY_ENABLED": "false",
        "DD_REMOTE_CONFIGURATION_ENABLED": "false",
        "DD_CRASHTRACKING_ENABLED": "false",
    }
    python = tools.pypi("ddtrace==4.16.1") / "bin/python"
    return held(spawn, python, SOURCES / "traced.py", env={**os.environ, **settings}, **options)


@pytest.mark.extra
def test_a_real_sdk_s_traces_hold_their_own_function_only(spawn):
    server = held_under_sdk(spawn)
    samples = record_released(server)
    kinds = dict(re.findall(r"^([0-9a-f]{32}) (\w+) ", server.output(), re.M))
    for kind in KINDS:
        mine = running(samples, kind)
        assert len(mine) > 100
        assert {kinds[each["attributes"]["trace_id"]] for each in mine} == {kind}
        assert {each["labels"]["service"] for each in mine} == {"shop"}


def assert_a_paste_shows_the_request(browser, agent, text, trace_id, kind):
    """The graph has the trace's samples, no more and no fewer, in its own function."""
    (series,) = agent.api("timeline", match=f"trace_id={trace_id}")["series"]
    paste(browser, text)

    def shown():
        boxes = drawn_boxes(browser)
        names = {box["name"].rpartition(".")[2] for box in boxes}
        return max((box["value"] for box in boxes), default=0), names & {*KINDS}

    wait_for(lambda: trace_id in part(browser, "chips").text, "the filter")
    wait_for(lambda: shown() == (series["total"], {kind}), f"the samples of {trace_id}")


def serve_and_open_page(server, agent, browser):
    """Returns a sampled trace id for each kind. The page is left on a time before them all."""
    server.stdin.close()
    assert server.wait() == 0
    taken = agent.metrics().total("samples_taken_total")
    agent.wait_for_metric("samples_delivered_total", taken)
    samples = parse_jsonl(agent.get("/api/v1/profile", format="jsonl", from_="-4m").text)
    browser.get(f"{agent.url}/#token={agent.token}&view=1700000000-1700000300")
    wait_for(lambda: part(browser, "host").text, "the page")
    return [running(samples, kind)[-1]["attributes"]["trace_id"] for kind in KINDS]


def test_a_go_program_s_trace_id_and_traceparent_are_pasted_into_the_page(
    browser, start_agent, spawn, cgroup
):
    program = go_program(need_tool("go", "golang-go"), SOURCES / "requests.go")
    server, agent = held(spawn, program, cgroup=cgroup), start_agent("-F", "999")
    first, second = serve_and_open_page(server, agent, browser)
    assert_a_paste_shows_the_request(browser, agent, first, first, "checkout")
    header = f"traceparent: 00-{second}-00000000000000ff-01"
    assert_a_paste_shows_the_request(browser, agent, header, second, "search")


@pytest.mark.extra
def test_a_real_sdk_s_trace_id_and_traceparent_are_pasted_into_the_page(
    browser, start_agent, spawn, cgroup
):
    server, agent = held_under_sdk(spawn, cgroup=cgroup), start_agent("-F", "999")
    first, second = serve_and_open_page(server, agent, browser)
    header = re.search(rf"^{second} search (\S+)$", server.output(), re.M)[1]
    assert_a_paste_shows_the_request(browser, agent, first, first, "checkout")
    assert_a_paste_shows_the_request(browser, agent, header, second, "search")
