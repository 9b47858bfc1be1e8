"""What the agent holds stays within its budget, and levels off, whatever the workloads do."""

import contextlib
import http.client
import itertools
import os
import socket
import subprocess
import time

import pytest

from harness import Process, run, wait_for, workload
from harness.agent import start_agent  # noqa: F401
from harness.churn import Churn, twin
from harness.costs import budgeted_bytes, memory_readings
from harness.holdings import holdings
from harness.memory import LIBRARY, MIB, program, release


@pytest.fixture
def churn(cgroup, tmp_path):
    return Churn(cgroup, tmp_path)


def is_within(agent, budget):
    return budgeted_bytes(agent) <= budget


def at_rest(agent):
    """The agent's holdings once it has forgotten all processes and closed their files."""
    wait_for(lambda: not agent.metrics().total("processes"), "no processes", interval=0.5)
    time.sleep(3.5)
    return holdings(agent.pid)


def test_the_live_sets_of_many_processes_stay_within_it_and_keep_their_total(start_agent, cgroup):
    """A hundred processes hold twice the budget in samples, while a thousand come and go."""
    agent = start_agent("-e", "heap,rss", "--max-memory", "64MiB")
    argv = ["env", f"LD_PRELOAD={LIBRARY}", program(), "crowd", 512 * MIB]
    with Process(argv, stdin=subprocess.PIPE, cgroup=cgroup) as crowd:
        with memory_readings(agent) as readings:
            release(crowd)
            agent.wait_for_output("the live set of sampled memory is full")
        assert max(readings) <= 64 * MIB
        assert agent.stop() == 0
    kept = agent.stored("--match", "event=heap").total()
    assert kept == pytest.approx(100 * 512 * MIB, rel=0.15)


def test_processes_binaries_and_containers_leave_nothing_behind(start_agent, churn):
    agent = start_agent("-F", "199")
    rests = []
    for count in (500, 3000):
        churn.processes(count, 0.0001)
        churn.binaries(count // 100)
        churn.toy_jits()
        churn.container()
        rests.append(at_rest(agent))
    first, second = rests
    assert second.descriptors <= first.descriptors + 8
    assert second.heap_megabytes <= first.heap_megabytes + 3
    metrics = agent.metrics()
    assert metrics.total("kernel_processes") == 0
    assert second.map_entries == metrics.total("rule_chunks")
    assert agent.stacks().containing("main", "boxed_branch", "boxed_leaf")


def test_many_mappings_and_a_long_perf_map_fit_the_budget(start_agent, churn):
    agent = start_agent("-F", "99")
    with memory_readings(agent) as readings:
        churn.mappings(60_000)
        churn.perf_map_lines(1_000_000)
    assert max(readings) <= 64 << 20
    stacks = agent.stacks()
    assert stacks.containing("main", "mappings", "call_library", "library_branch")
    assert stacks.containing("run_b", "b_[j]")


@pytest.fixture
def heavy(tmp_path):
    """A program with 24 MB of DWARF, packed, which has to be inflated for any inlined frame."""
    program, strings = tmp_path / "heavy", tmp_path / "strings"
    plain = workload("names/inlines.c")
    run(["objcopy", f"--dump-section=.debug_str={strings}", plain, program])
    strings.write_bytes(strings.read_bytes() + bytes(24_000_000))
    run(["objcopy", f"--update-section=.debug_str={strings}", program])
    run(["objcopy", "--compress-debug-sections", program])
    return program


@pytest.mark.parametrize(("megabytes", "has_inlines"), [(36, False), (128, True)])
def test_debug_information_gets_only_what_the_budget_leaves(
    start_agent, spawn, cgroup, heavy, megabytes, has_inlines
):
    agent = start_agent("-F", "99", "--max-memory", f"{megabytes}MB")
    with memory_readings(agent) as readings:
        spawn([heavy, 60_000], cgroup=cgroup)
        if has_inlines:
            wait_for(lambda: any(s[-1].endswith("_[i]") for s in agent.stacks()), interval=0.5)
        else:
            agent.wait_for_metric("unnamed_total", cause="file_too_large")
        metrics = agent.wait_for_metric("samples_delivered_total", 50)
    assert max(readings) <= megabytes * 1e6
    assert (metrics.total("agent_memory_bytes", part="workers") > 24e6) == has_inlines
    assert agent.stacks().containing("main").total() >= 40


def test_beyond_the_budget_idle_processes_are_dropped(start_agent, spawn, churn, cgroup):
    agent = start_agent("-F", "99", "--max-memory", "32MB")
    hoarders = [spawn([workload("hoard.c"), 50_000], stdin=subprocess.PIPE) for _ in range(4)]
    # A scrape at a rate of its own must not put off the budget until it ends.
    with agent.ask_and_stall("/debug/pprof/profile?hz=1&seconds=3600"):
        for hoarder in hoarders:
            hoarder.wait_for_output("mapped")
            cgroup.add(hoarder.pid)
            hoarder.stdin.close()
        metrics = agent.wait_for_metric("agent_memory_shed_total", cause="processes")
    debug, names, processes = (
        metrics.total("agent_memory_shed_total", cause=cause)
        for cause in ("debug_information", "names", "processes")
    )
    assert debug >= names >= processes, "each step is taken only after those before it"
    wait_for(lambda: is_within(agent, 32e6), "the memory to go back", timeout=45)
    churn.run([twin("later"), 0.3])
    wait_for(lambda: agent.stacks().containing("main", "later_branch", "later_leaf"), interval=0.5)
    wait_for(lambda: agent.get("/healthz").text == "ok\n", "health", timeout=30)


def assert_nothing_was_lost(agent):
    metrics = agent.metrics()
    assert metrics.total("samples_lost_total") == 0
    whole, all_ = (metrics.total(f"samples_{kind}_total") for kind in ("whole", "with_user_stack"))
    assert whole > 0.99 * all_


def test_old_rules_make_room_and_stacks_stay_whole(start_agent, spawn, churn, cgroup):
    """This budget has room for 976 chunks of rules, and each new binary brings one."""
    agent = start_agent("-F", "999", "--max-memory", "32MB")
    spawn([workload("service.c"), 5], cgroup=cgroup)
    churn.binaries(1200, 0.002, keep=True)
    assert agent.wait_for_metric("strain_total", cause="rules_evicted").total("rule_chunks") <= 976
    # Rounded up, this would lie in the future.
    since = f"{time.time() - 0.002:.3f}"
    wait_for(lambda: agent.stacks(from_=since).containing("main", "steady_work"), interval=0.5)
    assert_nothing_was_lost(agent)


def test_more_processes_than_the_kernels_table_holds(start_agent, spawn, cgroup, tmp_path):
    room = min(256 + 16 * os.cpu_count(), 4096)
    agent = start_agent("-F", "999")
    os.mkfifo(tmp_path / "never")
    work = "n=0; while [ $n -lt 4000 ]; do n=$((n + 1)); done; echo; read line <never"
    script = f"for i in $(seq {room + 50}); do ({work}) & done | head -{room + 50}; wait"
    spawn(["sh", "-c", script], cgroup=cgroup, cwd=tmp_path)
    metrics = agent.wait_for_metric("strain_total", 20, cause="processes_evicted")
    assert metrics.total("kernel_processes") <= room
    assert_nothing_was_lost(agent)


def answer_on(client):
    answer = http.client.HTTPResponse(client)
    answer.begin()
    return answer


def test_a_query_that_is_too_large_is_refused_and_sampling_goes_on(start_agent, spawn, cgroup):
    agent = start_agent("-F", "999", "--max-memory", "32MB")
    name = "n" * 200
    spawn([workload("processes/recurse.c", f"-Ddescend={name}"), 900, 60], cgroup=cgroup)
    agent.wait_for_metric("samples_whole_total", 1000)
    # The refusal can come within 50 ms.
    with (
        memory_readings(agent, interval=0) as readings,
        agent.ask_and_stall("/api/v1/profile?format=jsonl&from=-4m", version="1.0") as client,
    ):
        answer = answer_on(client)
        assert answer.status == 503
        assert b"smolder query" in answer.read()
    assert max(readings) <= 7 * 32e6
    wait_for(lambda: is_within(agent, 32e6), "the memory to go back")
    assert agent.stacks().containing(name, name)


def record_50_mb(agent, spawn, cgroup):
    """Returns the path of an answer of about that size."""
    deep = workload("processes/recurse.c", f"-Ddescend={'n' * 200}")
    with spawn([deep, 900, 60], cgroup=cgroup):
        agent.wait_for_metric("samples_whole_total", 300)

    # A range that gives about 50 MB, as a line of this profile takes 300 kB.
    steps = agent.api("timeline", from_="-2m", step="10ms")
    periods = itertools.accumulate(steps["series"][0]["values"])
    enough = next(i for i, weight in enumerate(periods) if weight >= 170e6)
    return f"/api/v1/profile?format=jsonl&from=-4m&to={steps['from_ms'] + 10 * enough}"


def stall_ten(agent, stack, path, version="1.1"):
    clients = []
    for _ in range(10):
        clients.append(stack.enter_context(agent.ask_and_stall(path, version)))
        assert clients[-1].recv(12, socket.MSG_PEEK) == f"HTTP/{version} 200".encode()
    return clients


def test_ten_clients_that_stop_reading_hold_less_than_one_answer(start_agent, spawn, cgroup):
    agent = start_agent("-F", "999", "--max-memory", "32MB")
    path = record_50_mb(agent, spawn, cgroup)
    before = budgeted_bytes(agent)
    with contextlib.ExitStack() as stack:
        clients = stall_ten(agent, stack, path)
        assert budgeted_bytes(agent) - before < 32e6
        with agent.ask_and_stall(path, "1.0") as client:
            whole = answer_on(client).read()
        assert len(whole) > 32e6
        # The first line says when the range began.
        assert answer_on(clients[0]).read().partition(b"\n")[2] == whole.partition(b"\n")[2]
        assert not agent.metrics().total("http_connections_dropped_total")
    wait_for(lambda: not threads_named(agent, "query"), "their writers to end")
    with agent.ask_and_stall(path) as client:
        assert answer_on(client).status == 200
        assert agent.stop() == 0


def threads_named(agent, name):
    return run(["ps", "-T", "-o", "comm=", "-p", agent.pid]).stdout.split().count(name)


def test_answers_that_cannot_be_streamed_hold_a_bounded_amount(start_agent, spawn, cgroup):
    agent = start_agent("-F", "999", "--max-memory", "32MB")
    with contextlib.ExitStack() as stack:
        clients = stall_ten(agent, stack, record_50_mb(agent, spawn, cgroup), "1.0")
        assert agent.metrics().total("http_connections_dropped_total", cause="unread") >= 2
        assert budgeted_bytes(agent) <= 7 * 32e6
        assert len(answer_on(clients[-1]).read()) > 32e6
