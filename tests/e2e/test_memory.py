"""alloc, heap and rss, on workloads whose memory has known owners."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import (
    BUILD,
    SMOLDER,
    WORKLOADS,
    Process,
    assert_share,
    parse_folded,
    record,
    run,
    smolder,
    wait_for,
)
from harness.agent import start_agent  # noqa: F401
from harness.browser import browser, drawn_boxes  # noqa: F401
from harness.jdks import async_profiler, classes, jdk
from harness.memory import (
    LEAKED,
    LIBRARY,
    MIB,
    anonymous_bytes,
    go_build,
    go_in_use,
    of_command,
    of_held_command,
    of_running,
    program,
    release,
    stop_after_leaks,
    under,
)


def test_alloc_counts_what_was_freed_too():
    stacks = of_command("alloc", program(), "blocks", 8000)
    assert stacks.ending("main", "leak").total() == LEAKED, stacks
    assert stacks.ending("main", "churn").total() / 10 == LEAKED, stacks


def test_a_running_process_with_the_probes_needs_no_others():
    stacks = of_running("heap", program(), "calls", env={"LD_PRELOAD": str(LIBRARY)})
    assert under(stacks, "by_calloc") == 8 * MIB, stacks
    assert "heap came from the otel_memory probes" in stacks.log


def test_threads_forks_and_signals_under_another_user():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for file in (SMOLDER, LIBRARY, program()):
            shutil.copy(file, folder)
        argv = [folder / "smolder", "record", "-e", "heap", "--user", "daemon", "-o", "-"]
        argv += ["--format", "folded", "--", "sh", "-c", "./leak forks </dev/null; true"]
        stacks = parse_folded(run(argv, cwd=folder).stdout)
        assert under(stacks, "leak") == 40 * MIB, stacks
        assert under(stacks, "churn") == under(stacks, "map_in_handler") == 0, stacks
        os.chmod(folder / LIBRARY.name, 0o600)
        assert "cannot read smolder's heap sampler" in run(argv, cwd=folder, status=126).stderr


def test_a_program_with_address_sanitizer_still_runs():
    options = {"env": {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}}
    assert "done" in of_command("heap", program("-fsanitize=address"), "none", **options).log


def test_a_heap_that_is_not_seen_is_named_and_counted():
    log = of_command("heap", program("-static"), "calls").log
    assert re.search(r"leak did not load the heap sampler, as it is static", log)
    assert "1 heap_unseen" in log


@pytest.mark.extra
@pytest.mark.parametrize("recorder", [of_command, of_running])
def test_java_allocations_end_in_their_class_and_agree_with_async_profiler(recorder, tmp_path):
    peer = f"-agentpath:{async_profiler()}=start,alloc=512k,total,collapsed,file={tmp_path}/peer"
    java = [jdk() / "bin/java", "-Xmx64m", peer, "-cp", classes(), "demo.Garbage"]
    stacks = recorder("alloc", *java)
    arrays = stacks.where(lambda stack: stack[-2].startswith("demo.Garbage.bytes"))
    assert {stack[-1] for stack in arrays} == {"byte[]"}, stacks
    assert stacks.total() == pytest.approx(3e9, rel=0.15), stacks
    assert_share(arrays.total() // MIB, stacks.total() // MIB, 0.75, slack=0.01)
    assert "heap_unseen" not in stacks.log
    theirs = parse_folded((tmp_path / "peer").read_text())
    their_arrays = theirs.where(lambda stack: "demo/Garbage.bytes" in stack)
    assert arrays.total() / stacks.total() == pytest.approx(
        their_arrays.total() / theirs.total(), abs=0.05
    )


@pytest.mark.extra
@pytest.mark.parametrize("recorder", [of_held_command, of_running])
def test_go_agrees_with_its_own_heap_profile(recorder, tmp_path):
    hoard = go_build(WORKLOADS / "memory/hoard.go", tmp_path)
    stacks = recorder("heap", hoard, tmp_path / "own.pb.gz")
    for name, own in go_in_use(tmp_path / "own.pb.gz").items():
        assert under(stacks, name) == pytest.approx(own, rel=0.01), stacks
    assert stacks.containing("main.main", "main.most", "main.inlined_[i]"), stacks
    assert under(stacks, "main.churn") <= MIB


@pytest.mark.extra
def test_a_go_heap_profile_that_is_off_is_told_of(tmp_path):
    source = (WORKLOADS / "memory/hoard.go").read_text()
    (tmp_path / "off.go").write_text(re.sub(r".*pprof.*\n", "", source))
    hoard = go_build(tmp_path / "off.go", tmp_path)
    assert "whose heap profile is off" in of_running("heap", hoard, tmp_path / "none").log


def test_top_refuses_a_level():
    assert "heap is a level" in smolder("top", "-e", "heap", "--", "true", status=2).stderr


def assert_pages(stacks):
    assert under(stacks, "small_pages") == pytest.approx(48 * MIB, abs=MIB), stacks
    assert under(stacks, "huge_pages") == pytest.approx(32 * MIB, abs=MIB), stacks
    assert under(stacks, "given_back") == under(stacks, "only_read") == 0, stacks


def test_rss_is_under_the_first_touch_and_adds_up_to_the_kernels():
    stacks = of_running("rss", program(), "pages")
    assert_pages(stacks)
    assert stacks.total() == pytest.approx(stacks.anonymous, abs=MIB), stacks


def test_rss_shows_a_process_that_freed_all_and_exited_at_its_largest():
    stacks = of_command("rss", program(), "peak")
    assert under(stacks, "small_pages") == pytest.approx(48 * MIB, abs=3 * MIB), stacks
    assert under(stacks, "until_exit") == pytest.approx(64 * MIB, abs=3 * MIB), stacks
    assert "as it was at its largest" in stacks.log
    assert "100.0% whole stacks" in stacks.log


def test_rss_shows_a_process_that_lives_on_as_it_is():
    stacks = of_running("rss", program(), "peak")
    assert stacks.total() == pytest.approx(stacks.anonymous, abs=MIB), stacks
    assert under(stacks, "until_exit") == 0, stacks


def test_two_levels_are_compared_as_they_are(tmp_path):
    with Process([program(), "pages"], stdin=subprocess.PIPE) as process:
        process.wait_for_output("ready")
        smolder("record", "-e", "rss", "-p", process.pid, "-d", "100ms", "-o", tmp_path / "a.pb.gz")
        release(process)
        smolder("record", "-e", "rss", "-p", process.pid, "-d", "300ms", "-o", tmp_path / "b.pb.gz")
    argv = ["view", tmp_path / "b.pb.gz", "--base", tmp_path / "a.pb.gz", "-o", "-"]
    table = smolder(*argv, "--format", "text").stdout
    assert "compared as they are" in table
    assert re.search(r"\+80\.\d\d MiB .*not seen touched", table), table


def test_rss_that_was_there_before_is_one_marked_frame():
    with Process([program(), "pages"], stdin=subprocess.PIPE) as process:
        release(process)
        stacks = record(flags=["-e", "rss", "-p", process.pid, "-d", "100ms"])
        assert stacks == {("leak", "[not seen touched]"): anonymous_bytes(process)}
        assert "none with a user stack" in stacks.log


def test_the_agent_stores_a_last_snapshot_as_it_stops(start_agent, cgroup):
    agent = start_agent("-e", "rss", "-e", "heap")
    stop_after_leaks(agent, cgroup)
    assert_pages(agent.stored("--match", "event=rss"))
    assert under(agent.stored("--match", "event=heap"), "by_calloc") == 8 * MIB


def test_every_sample_of_a_snapshot_counts_as_stored(start_agent, cgroup):
    start, agent = time.time(), start_agent("-e", "rss")

    def total(state):
        return agent.metrics().total(f"samples_{state}_total")

    with Process([program(), "pages"], cgroup=cgroup, stdin=subprocess.PIPE) as process:
        release(process)
        wait_for(lambda: total("delivered") > 20, "a snapshot")
        delivered = total("delivered")
        wait_for(lambda: total("stored") >= delivered, "it to be stored")
        stored = total("stored")
        found = sum(agent.snapshots("rss", start, time.time() + 5))
        assert stored <= found <= total("delivered")


@pytest.mark.extra
def test_one_click_opens_what_filled_a_killed_process(start_agent, browser, tmp_path):
    run([BUILD / "unit/write_history", tmp_path / "data", "killed"])
    agent = start_agent()
    assert agent.stored("--match", "oom_killed=true").ending("hoard_[j]").total() == 2 * MIB
    browser.get(f"{agent.url}/#token={agent.token}")
    (button,) = wait_for(lambda: browser.find_elements("css selector", "#kills button"), "the kill")
    assert button.text.endswith(": <b>greedy, heap 2 MiB")
    button.click()
    wait_for(lambda: any(box["name"] == "hoard" for box in drawn_boxes(browser)), "its profile")
