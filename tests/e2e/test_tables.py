"""Tables keep functions apart, and name the user's code."""

import re
import sys

import pytest

from harness import WORKLOADS, assert_share, need_bpf, parse_folded, run, smolder, tools, workload
from harness.profiles import Frame, pprof
from harness.tables import parse_table

RUNTIME = 4
LIBC = "/usr/lib/libc.so.6"
EVAL = Frame("eval", module="/usr/bin/python3", flags=RUNTIME)
PARSE = Frame("parse", "python", "/srv/app/main.py", 3, 1)
SCHEDULE = [Frame("sys_futex", "kernel"), Frame("schedule", "kernel")]


@pytest.fixture
def view(tmp_path):
    def run_view(stacks, output, kind="cpu"):
        samples = [(stack, [value]) for stack, value in stacks]
        (tmp_path / "in").write_bytes(pprof([f"{kind}/count"], samples))
        smolder("view", tmp_path / "in", "-o", tmp_path / "again.pb.gz")
        return smolder("view", tmp_path / "again.pb.gz", "-o-", "--format", output).stdout

    return run_view


def test_a_function_is_a_name_a_place_and_a_first_line(view):
    frames = [
        Frame("run", "python", "/srv/billing/job.py", 2, 1),
        Frame("run", "python", "/srv/billing/job.py", 3, 1),
        Frame("run", "python", "/srv/billing/job.py", 12, 10),
        Frame("run", "python", "/srv/search/job.py", 2, 1),
        Frame("run", "python", "/srv/search/job.py"),  # named before its lines were read
        Frame("init", "native", "src/a.c", 6, 5, "/bin/app"),
        Frame("init", "native", "src/b.c", 6, 5, "/bin/app"),
        Frame("lex", "native", "src/lex.c", 6, 5, "/bin/app"),
        Frame("lex", "native", "src/cases.h", 90, 5, "/bin/app"),
    ]
    stacks = [([frame], 10) for frame in frames] + [(["other"], 10)]
    assert {name: row.own for name, row in parse_table(view(stacks, "text")).items()} == {
        "run  (billing/job.py:1)": 0.2,
        "run  (billing/job.py:10)": 0.1,
        "run  (search/job.py:1)": 0.2,
        "init  (app, a.c:5)": 0.1,
        "init  (app, b.c:5)": 0.1,
        "lex  (app, lex.c:5)": 0.2,
        "other": 0.1,
    }
    assert "run (billing/job.py:1) 20\nrun (billing/job.py:10) 10\n" in view(stacks, "folded")
    assert view(stacks[:1], "folded") == "run (billing/job.py:1) 10\n"


@pytest.mark.parametrize(
    "kind, stack, owner",
    [
        ("cpu", [EVAL, PARSE, EVAL, EVAL._replace(name="long_add")], "parse"),
        ("cpu", [PARSE, EVAL, Frame("deflate", module="/lib/libz.so.1")], "deflate"),
        ("cpu", [PARSE, Frame("dot", module="/lib/numpy.so"), EVAL], "dot"),
        ("cpu", [PARSE, EVAL, *SCHEDULE], "schedule"),
        ("cpu", [Frame("start_thread", module=LIBC), EVAL], "eval"),
        ("wall", [PARSE, EVAL], "parse"),
        ("wall", ["main", Frame("memcpy", module=LIBC)], "memcpy"),
        ("wall", ["main", Frame("sem_wait", module=LIBC), *SCHEDULE], "main"),
        ("off_cpu", [PARSE, EVAL, Frame("sem_wait", module=LIBC), *SCHEDULE], "parse"),
        ("off_cpu", [PARSE, Frame("wait", "python", "/usr/lib/python3.11/queue.py")], "parse"),
        ("off_cpu", ["main.save", "os.(*File).Sync", "syscall.Fsync", *SCHEDULE], "main.save"),
        ("off_cpu", ["runtime.mcall", "runtime.futex", *SCHEDULE], "runtime.futex"),
        ("off_cpu", [EVAL, Frame("sem_wait", module=LIBC), *SCHEDULE], "eval"),
        ("off_cpu", [Frame("sem_wait", module=LIBC), *SCHEDULE], "sem_wait"),
        ("off_cpu", SCHEDULE, "schedule"),
    ],
)
def test_self_time_goes_to_the_users_code(view, kind, stack, owner):
    name, row = next(iter(parse_table(view([(stack, 1)], "text", kind)).items()))
    assert (name.split()[0], row.own) == (owner, 1)


def test_a_python_program_is_summed_up_by_its_own_functions(tmp_path):
    need_bpf()
    command = [sys.executable, "-B", WORKLOADS / "reports/two_jobs.py", 9, 3]
    log = smolder("record", "-oa.txt", "-oa.folded", "--", *command, cwd=tmp_path).stderr
    summary, table = parse_table(log), parse_table((tmp_path / "a.txt").read_text())
    first, second = list(table)[:2]
    assert re.fullmatch(r"run  \(billing/job.py(:1)?\)", first)
    assert re.fullmatch(r"run  \(search/job.py(:1)?\)", second)
    assert list(summary)[:2] == [first, second]
    assert summary[first].own == pytest.approx(table[first].own, abs=0.001)
    stacks = parse_folded((tmp_path / "a.folded").read_text(), sources=True)
    billing, search = (stacks.containing(name.replace("  ", " ")) for name in (first, second))
    assert_share(billing, billing.total() + search.total(), 0.75, slack=0.05)


def test_waits_are_ranked_by_the_frame_that_blocked():
    need_bpf()
    program = workload("reports/contended.c", "-pthread")
    result = smolder("record", "-e", "off-cpu", "-o-", "--format", "text", "--", program)
    for text in (result.stdout, result.stderr):
        owners = [name.split()[0] for name, row in parse_table(text).items() if row.own]
        assert owners[0] == "await_work"
        assert {"slow_refresh", "handle_request"} <= set(owners)
        assert "schedule" not in owners


@pytest.mark.extra
def test_go_optimizes_with_a_recording(tmp_path):
    need_bpf()
    go, source = tools.recent_go(), WORKLOADS / "reports/hot_call.go"
    build = [go, "build", "-gcflags=-m", "-o", "app"]
    assert "inlining call to scramble" not in run([*build, source], cwd=tmp_path).stderr
    smolder("record", "-o", "default.pgo", "--", "./app", cwd=tmp_path)
    # This is the step of `go build -pgo` that reads the file. The rest would rebuild all of std.
    run([go, "tool", "preprofile", "-i", "default.pgo", "-o", "edges"], cwd=tmp_path)
    assert "main.main\nmain.scramble\n3 " in (tmp_path / "edges").read_text()
    build[2] = f"-gcflags=-m -pgoprofile={tmp_path / 'edges'}"
    assert "inlining call to scramble" in run([*build, source], cwd=tmp_path).stderr
