"""alloc, heap and rss, on workloads whose memory has known owners."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (
    BUILD,
    SMOLDER,
    WORKLOADS,
    Process,
    assert_share,
    need_bpf,
    need_tool,
    parse_folded,
    record,
    run,
    smolder,
    wait_for,
    workload,
)
from harness.agent import start_agent  # noqa: F401
from harness.browser import browser, drawn_boxes  # noqa: F401
from harness.jdks import classes, jdk

MIB = 1 << 20
# 1,024 samples, so that 15% is five standard deviations.
LEAKED = pytest.approx(512 * MIB, rel=0.15)
LIBRARY = BUILD / "libsmolder-heap.so"
CALLS = ("by_calloc", "by_realloc", "by_alignment", "by_mmap")


def program(*flags, **options):
    return workload("memory/leak.c", "-pthread", *flags, **options)


def under(stacks, function):
    """The bytes of the stacks that hold a function, in whatever language."""
    name = re.compile(rf"(leak::)?{function}\b")
    return stacks.where(lambda stack: any(map(name.match, stack[1:]))).total()


def of_command(event, *command, flags=(), **options):
    return record(*command, flags=["-e", event, *flags], stdin=subprocess.DEVNULL, **options)


def release(process):
    process.stdin.write(b"x")
    process.stdin.flush()
    process.wait_for_output("done")


def anonymous_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1])


def of_running(event, *command, **options):
    """Records with -p from before the work until after it. `anonymous` is the kernel's count."""
    need_bpf()
    with (
        Process(command, stdin=subprocess.PIPE, **options) as process,
        tempfile.NamedTemporaryFile("r", suffix=".folded") as output,
    ):
        process.wait_for_output("ready")
        argv = [SMOLDER, "record", "-e", event, "-p", process.pid, "-o", output.name]
        with Process(argv) as recorder:
            recorder.wait_for_output("recording until")
            release(process)
            assert recorder.stop(signal.SIGINT) == 0, recorder.output()
            stacks = parse_folded(Path(output.name).read_text())
            stacks.log, stacks.anonymous = recorder.output(), anonymous_bytes(process)
    return stacks


def slow(value):
    return pytest.param(value, marks=pytest.mark.extra)


def leaker(language, folder):
    if language == "Python":
        return ["/usr/bin/python3", WORKLOADS / "memory/leak.py"]
    if language == "Rust":
        run([need_tool("rustc"), "-O", WORKLOADS / "memory/leak.rs", "-o", folder / "leak"])
        return [folder / "leak"]
    return [program(compiler={"C": "gcc", "C++": "g++"}[language]), "blocks", 1000]


@pytest.mark.parametrize("language", ["C", "Python", slow("C++"), slow("Rust")])
def test_a_leak_among_churn_is_charged_to_its_function(language, tmp_path):
    stacks = of_command("heap", *leaker(language, tmp_path))
    assert under(stacks, "leak") == LEAKED, stacks
    assert under(stacks, "churn") <= MIB, stacks
    assert "heap came from the preloaded sampler" in stacks.log
    assert "heap_unseen" not in stacks.log


def test_alloc_counts_what_was_freed_too():
    stacks = of_command("alloc", program(), "blocks", 8000)
    assert stacks.ending("main", "leak").total() == LEAKED, stacks
    assert stacks.ending("main", "churn").total() / 10 == LEAKED, stacks


def test_a_leak_in_a_running_process_is_found_by_uprobes():
    stacks = of_running("heap", program(), "blocks", 32000)
    assert under(stacks, "leak") == LEAKED, stacks
    assert under(stacks, "churn") == 0, stacks
    assert re.search(r"heap came from uprobes .* about [\d.]+ ms", stacks.log)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("recorder", [of_command, of_running])
def test_each_way_to_allocate_counts_once(recorder, compiler):
    stacks = recorder("heap", program(compiler=compiler), "calls")
    assert {name: under(stacks, name) for name in CALLS} == dict.fromkeys(CALLS, 8 * MIB), stacks
    assert under(stacks, "by_failing") == 0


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
def test_java_allocations_end_in_their_class():
    stacks = of_command("alloc", jdk() / "bin/java", "-Xmx64m", "-cp", classes(), "demo.Garbage")
    arrays = stacks.where(lambda stack: stack[-2].startswith("demo.Garbage.bytes"))
    assert {stack[-1] for stack in arrays} == {"byte[]"}, stacks
    assert stacks.total() == pytest.approx(3e9, rel=0.15), stacks
    assert_share(arrays.total() // MIB, stacks.total() // MIB, 0.75, slack=0.01)
    assert "heap_unseen" not in stacks.log


def go_build(source, folder):
    go = need_tool("go", "golang-go")
    run([go, "build", "-o", folder / "hoard", source], env={**os.environ, "CGO_ENABLED": "0"})
    return go, folder / "hoard"


@pytest.mark.extra
def test_go_agrees_with_its_own_heap_profile(tmp_path):
    go, hoard = go_build(WORKLOADS / "memory/hoard.go", tmp_path)
    stacks = of_running("heap", hoard, tmp_path / "own.pb.gz")
    table = run([go, "tool", "pprof", "-top", "-unit=B", tmp_path / "own.pb.gz"]).stdout
    for name in ("main.most", "main.some"):
        own = int(re.search(rf"(\d+)B +\S+ +{name}$", table, re.MULTILINE)[1])
        assert under(stacks, name) == pytest.approx(own, rel=0.01), stacks
    assert stacks.containing("main.main", "main.most", "main.inlined_[i]"), stacks
    assert under(stacks, "main.churn") <= MIB


@pytest.mark.extra
def test_a_go_heap_profile_that_is_off_is_told_of(tmp_path):
    source = (WORKLOADS / "memory/hoard.go").read_text()
    (tmp_path / "off.go").write_text(re.sub(r".*pprof.*\n", "", source))
    _, hoard = go_build(tmp_path / "off.go", tmp_path)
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


def test_rss_that_was_there_before_is_one_marked_frame():
    with Process([program(), "pages"], stdin=subprocess.PIPE) as process:
        release(process)
        stacks = record(flags=["-e", "rss", "-p", process.pid, "-d", "100ms"])
        assert stacks == {("leak", "[not seen touched]"): anonymous_bytes(process)}


def test_the_agent_stores_a_last_snapshot_as_it_stops(start_agent, cgroup):
    agent = start_agent("-e", "rss", "-e", "heap")
    options = {"stdin": subprocess.PIPE, "cgroup": cgroup}
    with (
        Process([program(), "pages"], **options) as pages,
        Process(["env", f"LD_PRELOAD={LIBRARY}", program(), "calls"], **options) as calls,
    ):
        release(pages)
        release(calls)
        assert agent.stop() == 0
    assert_pages(agent.stored("--match", "event=rss"))
    assert under(agent.stored("--match", "event=heap"), "by_calloc") == 8 * MIB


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


def test_a_full_live_set_keeps_its_total(start_agent, cgroup):
    agent = start_agent("-e", "heap", "--max-memory", "32M")
    argv = ["env", f"LD_PRELOAD={LIBRARY}", program(), "untouched"]
    with Process(argv, stdin=subprocess.PIPE, cgroup=cgroup) as process:
        release(process)
        agent.wait_for_output("the live set of sampled memory is full")
        assert agent.stop() == 0
    assert agent.stored().total() == pytest.approx(16384 * MIB // 2, rel=0.15)
