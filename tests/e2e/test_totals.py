"""A profile holds all of its target's CPU time, in the right shares, and nothing else."""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from harness import (
    SMOLDER,
    WORKLOADS,
    assert_share,
    free_port,
    need_bpf,
    need_tool,
    parse_jsonl,
    record,
    record_samples,
    run,
    smolder,
    wait_for,
    wait_for_port,
    workload,
)
from harness.agent import start_agent  # noqa: F401
from harness.recorder import recorder

RATE = 3999
LOOP = "for i in $(seq 250); do echo $i | sed s/1/2/ | grep -c 2; expr $i + 1; done >/dev/null"


@pytest.fixture(autouse=True)
def _can_sample():
    need_bpf()


def brief(*arguments, name=None):
    return [workload("brief.c", "-pthread", name=name), *arguments]


# Each takes about a second, since the kernel gives stolen time only to the nearest 10 ms.
WORK = {
    "threads": lambda: brief("threads", 300, 0.8),
    "processes": lambda: brief("processes", 200, 0.8),
    "shell": lambda: ["sh", "-c", LOOP],
}


def used_seconds(group):
    return int((group.path / "cpu.stat").read_text().split()[1]) / 1e6


def seconds(samples):
    return sum(sample["weight"] for sample in samples) / 1e9


def count(samples, function):
    return sum(s["count"] for s in samples if any(f["name"] == function for f in s["stack"]))


def held(spawn, command, **options):
    """Starts a process that runs `command` once it is sent a line."""
    script = 'echo ready; read go; exec "$@"'
    process = spawn(["sh", "-c", script, "sh", *command], stdin=subprocess.PIPE, **options)
    process.wait_for_output("ready")
    return process


def release(process):
    process.communicate(b"\n", timeout=300)
    assert process.returncode == 0, process.output()


def coverage(log):
    """The percentage and the seconds of the recording's own check."""
    share, time, unit = re.search(r"sampled ([\d.]+)% of ([\d.]+) (m?s) of CPU time", log).groups()
    return float(share), float(time) / (1000 if unit == "ms" else 1)


@pytest.fixture
def assert_adds_up():
    """Within 3%. `shared` seconds of the same timers went to others, which adds sampling noise."""

    def stolen():
        return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")

    def check(samples, used, *, shared=0.0, rate=RATE):
        # A timer runs on while a hypervisor has the CPU, and the scheduler's account does not.
        ours = max(min(seconds(samples), used), seconds(samples) - (stolen() - before))
        assert_share(ours * rate, (used + shared) * rate, used / (used + shared), slack=0.03)

    before = stolen()
    return check


def sample_by(target, command, spawn, cgroup, start_agent, path, rate=RATE):
    """Runs the command in the cgroup; returns its samples, the log, and the seconds it took."""
    process = held(spawn, command, cgroup=cgroup)
    before = used_seconds(cgroup)
    if target == "agent":
        agent = start_agent("-F", rate)
        release(process)
        assert agent.stop() == 0
        output = ["--from=-1h", "-o", "-", "--format", "jsonl"]
        text, log = smolder("query", "--data-dir", agent.data_dir, *output).stdout, ""
    else:
        flags = ["-p", process.pid] if target == "pid" else ["--cgroup", cgroup]
        with recorder(spawn, path, "-F", rate, *flags) as recording:
            release(process)
            if target == "pid":
                recording.wait(300)
        text, log = path.read_text(), recording.output()
    return parse_jsonl(text), log, used_seconds(cgroup) - before


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize("target", ["pid", "cgroup", "agent"])
def test_brief_tasks_add_up(spawn, cgroup, start_agent, tmp_path, assert_adds_up, target, work):
    path = tmp_path / "p.jsonl"
    samples, log, used = sample_by(target, WORK[work](), spawn, cgroup, start_agent, path)
    assert_adds_up(samples, used)
    if target != "agent":
        assert coverage(log)[1] == pytest.approx(used, rel=0.02), log
        assert coverage(log)[0] == pytest.approx(100 * seconds(samples) / used, abs=2), log
    if work != "shell":
        ours, theirs = count(samples, "brief_work"), count(samples, "steady_work")
        assert_share(ours, ours + theirs, 0.5, slack=0.01)


@pytest.mark.parametrize("work", WORK)
def test_a_commands_brief_tasks_add_up(cgroup, tmp_path, assert_adds_up, work):
    inner, outer = ([workload("own_cpu.c"), tmp_path / name] for name in ("inner", "outer"))
    flags = ["-F", RATE, "-o", tmp_path / "p.jsonl", "-o", tmp_path / "p.pb.gz"]
    log = run(cgroup.wrap([*outer, SMOLDER, "record", *flags, "--", *inner, *WORK[work]()])).stderr
    samples = parse_jsonl((tmp_path / "p.jsonl").read_text())
    # getrusage lacks the end of each thread's exit, which the cgroup has.
    profiler = float(outer[1].read_text()) - float(inner[1].read_text())
    used = used_seconds(cgroup) - profiler
    assert_adds_up(samples, used, shared=profiler)
    assert coverage(log)[1] == pytest.approx(used, rel=0.02), log
    comments = run([need_tool("go", "golang-go"), "tool", "pprof", "-comments", flags[-1]]).stdout
    assert coverage(comments) == coverage(log)
    if work != "shell":
        ours, theirs = count(samples, "brief_work"), count(samples, "steady_work")
        assert_share(ours, ours + theirs, 0.5, slack=0.01)


def times_woken(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])


def test_a_thread_for_each_request_gets_its_share(spawn, tmp_path):
    port = free_port()
    server = spawn([sys.executable, WORKLOADS / "python/threaded_server.py", port])
    wait_for_port(port)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with recorder(spawn, tmp_path / "p.jsonl", "-p", server.pid, "-F", 999) as recording:
        before = times_woken(recording)
        for _ in range(1000):
            rendering = float(opener.open(f"http://127.0.0.1:{port}/").read())
        wakes = times_woken(recording) - before
    samples = parse_jsonl((tmp_path / "p.jsonl").read_text())
    # Each read of the server's memory is one. To read every thread's name takes 20 or more.
    assert wakes < 8 * len(samples)
    # Each request takes less than a period. By its threads' own clocks it rendered for this long.
    assert_share(
        count(samples, "render_page"), len(samples), rendering * 999 / len(samples), slack=0.03
    )


@pytest.mark.parametrize("target", ["pid", "agent"])
def test_sampling_does_not_fall_into_step(
    spawn, cgroup, start_agent, tmp_path, assert_adds_up, target
):
    """A round of the four jobs takes exactly one period."""
    command = brief("periodic", 1e6 / 999, 900)
    path = tmp_path / "p.jsonl"
    samples, _, used = sample_by(target, command, spawn, cgroup, start_agent, path, rate=999)
    for job in range(4):
        assert_share(count(samples, f"job_{job}"), len(samples), 0.25, slack=0.02)
    assert_adds_up(samples, used, rate=999)


@pytest.mark.parametrize("privilege", ["setuid", "setgid", "setcap"])
def test_a_privileged_program_is_followed_through_its_exec(tmp_path, privilege):
    program = Path(shutil.copy(brief()[0], tmp_path / "privileged"))
    if privilege == "setcap":
        run([need_tool("setcap", "libcap2-bin"), "cap_net_bind_service+ep", program])
    else:
        os.chown(program, 1, 1)
        program.chmod(0o4755 if privilege == "setuid" else 0o2755)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with program.open() as file:
        # Its folder is root's alone. Its children are too brief to be read from /proc.
        command = [*nobody, f"/proc/self/fd/{file.fileno()}", "processes", 1000, 0.15]
        stacks = record(*command, flags=["-F", RATE], pass_fds=[file.fileno()])
    for function in ("brief_work", "steady_work"):
        assert_share(stacks.containing("main").containing(function), stacks, 0.45, slack=0.1)


def test_a_target_that_moves_to_another_cgroup_is_followed(spawn, cgroup, tmp_path):
    first, second = cgroup.child("first"), cgroup.child("second/inner")
    target = spawn(brief("periodic", 1000, 10**6), cgroup=first)
    spawn(brief("periodic", 1000, 10**6, name="neighbour"), cgroup=second)
    wait_for(lambda: target.cpu_seconds() > 0.01, "it to start")
    with recorder(spawn, tmp_path / "p.jsonl", "-p", target.pid, "-F", 999):
        second.add(target.pid)
        before = target.cpu_seconds()
        wait_for(lambda: target.cpu_seconds() > before + 0.4, "it to work there")
    samples = parse_jsonl((tmp_path / "p.jsonl").read_text())
    there = [sample for sample in samples if sample["labels"]["cgroup"] == second.name]
    assert count(there, "main") >= 200
    assert {sample["pid"] for sample in samples} == {target.pid}


def test_a_shortfall_is_a_warning_with_its_cause(spawn, cgroup, tmp_path):
    first, second = cgroup.child("first"), cgroup.child("second")
    target = held(spawn, second.wrap(brief("periodic", 1000, 200)), cgroup=first)
    with recorder(spawn, tmp_path / "p.txt", "-p", target.pid, "-F", 999) as recording:
        recording.send_signal(signal.SIGSTOP)
        release(target)
        recording.send_signal(signal.SIGCONT)
    assert coverage(recording.output())[0] < 10
    assert re.search("warning: the profile lacks .* another cgroup", recording.output())


def test_no_samples_are_explained_by_the_cpu_time_that_was_used(spawn):
    log = record(*brief("periodic", 1000, 30), flags=["-F", 1]).log
    assert re.search(
        r"the target used [3-9]\d(\.\d)? ms of CPU time, and a sample is taken every", log
    )
    idle = held(spawn, ["true"])
    wait_for(lambda: "pipe" in Path(f"/proc/{idle.pid}/wchan").read_text(), "it to block")
    assert "used no CPU time" in record(flags=["-p", idle.pid, "-d", "50ms"]).log


def test_the_agent_exports_both_totals(spawn, cgroup, start_agent):
    agent = start_agent("-F", 999)
    assert spawn(brief("periodic", 1000, 400), cgroup=cgroup).wait(300) == 0
    used = used_seconds(cgroup)
    metrics = agent.wait_for_metric("accounted_cpu_seconds_total", used - 0.001)
    assert metrics.total("accounted_cpu_seconds_total") == pytest.approx(used, abs=0.001)
    assert metrics.total("sampled_cpu_seconds_total") == pytest.approx(used, rel=0.05)


def test_a_neighbour_in_the_same_cgroup_leaves_no_trace(spawn, cgroup, tmp_path):
    neighbour = shutil.copy(brief()[0], tmp_path / "neighbour")
    spawn(["sh", "-c", f"while :; do {neighbour} processes 200 0.005; done"], cgroup=cgroup)
    events = "cpu-clock,wall,page-faults,context-switches,tracepoint:sys_enter"
    outputs = [tmp_path / "p.jsonl", tmp_path / "p.txt"]
    trace = [
        need_tool("strace"),
        "-f",
        "-y",
        "--seccomp-bpf",
        "-e",
        "%file",
        "-o",
        tmp_path / "opened",
    ]
    flags = ["-e", events, *(word for output in outputs for word in ("-o", output))]
    command = ["sh", "-c", f"for i in 1 2 3 4; do {brief()[0]} threads 300 0.01; sleep 0.05; done"]
    log = run(cgroup.wrap([*trace, SMOLDER, "record", *flags, "--", *command])).stderr
    assert {s["process"] for s in parse_jsonl(outputs[0].read_text())} == {"sh", "brief", "sleep"}
    opened = (tmp_path / "opened").read_text()
    assert "libc.so" in opened
    for text in (log, opened, *(output.read_text() for output in outputs)):
        assert "/neighbour" not in text


def test_pids_take_in_the_descendants_that_exist_already(spawn, cgroup):
    worker = " ".join(map(str, brief("periodic", 1000, 10**6, name="worker")))
    spawn(brief("periodic", 1000, 10**6, name="neighbour"), cgroup=cgroup)
    master = spawn(["sh", "-c", f"{worker} & sh -c '{worker}; :' & wait"], cgroup=cgroup)

    def workers():
        with contextlib.suppress(OSError):
            pids = (cgroup.path / "cgroup.procs").read_text().split()
            found = {int(p) for p in pids if Path(f"/proc/{p}/comm").read_text() == "worker\n"}
            return len(found) == 2 and found

    pids = wait_for(workers, "the workers")
    samples = record_samples(flags=["-p", master.pid, "-F", 999, "-d", "500ms"])
    assert {sample["pid"] for sample in samples} == pids


def test_a_name_says_which_processes_it_matched(spawn, tmp_path):
    name = f"a-name-too-long-for-ps-{os.getpid()}"
    program = shutil.copy(workload("events.c", "-pthread"), tmp_path / name)
    processes = [spawn([program, "idle", 0]) for _ in range(2)]
    for process in processes:
        process.wait_for_output("ready")
    pids = sorted(process.pid for process in processes)
    flags = ["-p", name, "-e", "wall", "-d", "50ms", "-o", "-", "--format", "jsonl"]
    result = smolder("record", *flags)
    assert f"{name} matches 2 processes: {pids[0]}, {pids[1]}\n" in result.stderr
    assert {sample["pid"] for sample in parse_jsonl(result.stdout)} == set(pids)


def test_five_thousand_threads_take_no_descriptors(spawn, tmp_path):
    def small_stacks():
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))

    target = spawn([workload("events.c", "-pthread"), "idle", 5000], preexec_fn=small_stacks)
    target.wait_for_output("ready")
    limit = ["prlimit", f"--nofile={256 + 8 * os.cpu_count()}"]
    flags = ["-p", target.pid, "-e", "wall", "-d", "100ms", "-o", tmp_path / "p.jsonl"]
    run([*limit, SMOLDER, "record", *flags])
    assert len({sample["tid"] for sample in parse_jsonl(flags[-1].read_text())}) == 5001
