"""--match, --from, --to, --focus, --ignore, --hide and --by, on samples known by construction."""

import json

import pytest

from harness import need_bpf, parse_folded, parse_jsonl, smolder, workload
from harness.profiles import START, Frame, jsonl, pprof
from harness.tables import parse_table

SECOND = 10**9
MAIN = Frame("main", module="/bin/app")
RUN = Frame("run", "python", "/srv/billing/job.py", 3, 1)
OTHER_RUN = Frame("run", "python", "/srv/search/job.py", 3, 1)
CALL = Frame("Set::operator()(int)", module="/bin/app", flags=1)
READ = Frame("vfs_read", "kernel")
# Each is (seconds, thread, stack), and they weigh 1, 2, 4, 8 and 16 samples.
SAMPLES = [
    (0.5, "io", [MAIN, READ]),
    (1.5, "io", [MAIN, RUN, READ]),
    (2.5, "cpu", [MAIN, RUN._replace(line=4)]),
    (3.5, "cpu", [MAIN, OTHER_RUN]),
    (4.5, "cpu", [MAIN, CALL]),
]


@pytest.fixture
def view(tmp_path):
    samples = [
        {"at": at, "thread": thread, "stack": stack, "count": 1 << i, "weight": 1000 << i}
        for i, (at, thread, stack) in enumerate(SAMPLES)
    ]
    (tmp_path / "in.jsonl").write_text(jsonl(samples, seconds=5))

    def run_view(*flags, output="folded", name="in.jsonl", status=0):
        result = smolder("view", tmp_path / name, "-o-", "--format", output, *flags, status=status)
        return result.stderr if status else result.stdout

    return run_view


@pytest.mark.parametrize(
    "flags, kept",
    [
        (["--match", "thread=io"], 1 + 2),
        (["--from", "+1.5s"], 2 + 4 + 8 + 16),
        (["--from", "+1s", "--to", "+3.5s"], 2 + 4),
        (["--from", "-2s"], 8 + 16),
        (["--to", str(START + 2 * SECOND)], 1 + 2),
        (["--from", "22:13:22Z", "--to", "22:13:24Z"], 4 + 8),
        (["--to", "22:14:00Z"], 31),
        (["--focus", "^run$"], 2 + 4 + 8),
        (["--focus", "run.*billing"], 2 + 4),
        (["--focus", "run (search/job.py:1)"], 8),
        (["--focus", "billing"], 0),
        (["--focus", "^app$"], 0),
        (["--focus", "Set::operator()(int)", "--focus", "vfs"], 1 + 2 + 16),
        (["--focus", "run", "--ignore", "vfs_", "--match", "thread=~.*", "--to", "+3s"], 4),
    ],
)
def test_samples_are_selected(view, flags, kept):
    assert parse_folded(view(*flags)).total() == kept


def test_hidden_frames_fold_into_their_callers(view):
    assert parse_folded(view("--hide", "kernel,inlined")) == {
        ("app", "main"): 1 + 16,
        ("app", "main", "run"): 2 + 4 + 8,
    }
    assert parse_folded(view("--hide", "native", "--hide", "kernel", "--focus", "vfs_read")) == {
        ("app", "[hidden]"): 1,
        ("app", "run"): 2,
    }


def test_rows_by_line_and_by_label(view):
    lines = parse_table(view("--by", "line", "--hide", "kernel", "--focus", "run", output="text"))
    assert [(name, round(row.own * 14)) for name, row in lines.items()][:3] == [
        ("run  (search/job.py:3)", 8),
        ("run  (billing/job.py:4)", 4),
        ("run  (billing/job.py:3)", 2),
    ]
    rows = [line.split() for line in view("--by", "thread", output="text").splitlines()[2:]]
    assert [(row[0], row[-1]) for row in rows] == [("90.32%", "cpu"), ("9.68%", "io")]
    assert parse_folded(view("--by", "thread")).containing("thread=io", "main").total() == 3


def test_a_range_takes_its_part_of_a_wait_and_has_its_own_length(view, tmp_path):
    wait = {"at": 3, "stack": [MAIN], "event": "off-cpu", "weight": 2 * SECOND}
    (tmp_path / "wait").write_text(jsonl([{**wait, "duration_ns": 2 * SECOND}], seconds=5))
    flags = ["--from", "+0.5s", "--to", "+1.25s"]
    for spelling in ("off-cpu", "off_cpu"):
        assert view(*flags, "--sample-type", spelling, name="wait") == "app;main 250000\n"
    recording = json.loads(view(*flags, name="wait", output="jsonl"))["recording"]
    assert (recording["duration_ns"], recording["bounded_by"]) == (0.75 * SECOND, "time")


@pytest.mark.parametrize(
    "flags, status, cause",
    [
        (["--focus", "operator[]"], 2, "\\Q"),
        (["--hide", "java"], 2, "kernel, native and inlined"),
        (["--by", "colour"], 2, "process, thread"),
        (["--from", "+2s", "--to", "+1s"], 2, "empty"),
        (["--from", "+9s"], 1, "lasts 5s"),
    ],
)
def test_a_mistake_is_explained(view, flags, status, cause):
    assert cause in view(*flags, status=status)


def test_a_file_without_times_has_no_range(view, tmp_path):
    (tmp_path / "totals").write_bytes(pprof(["n/count"], [(["f"], [1])]))
    assert "no times" in view("--from", "+1s", name="totals", status=2)


def test_record_selects_as_view_does(tmp_path):
    need_bpf()
    command = ["-e", "off-cpu", "--", workload("reports/contended.c", "-pthread")]
    flags = ["--ignore", "await_work", "--hide", "kernel", "--by", "thread", "--from", "+1ms"]
    log = smolder("record", "-oa.folded", "-oa.jsonl", *flags, *command, cwd=tmp_path).stderr
    stacks = parse_folded((tmp_path / "a.folded").read_text())
    assert stacks.containing("handle_request").containing("thread=worker")
    assert stacks == stacks.user() and not stacks.containing("await_work")
    assert "await_work" not in log
    assert "recording" in parse_jsonl((tmp_path / "a.jsonl").read_text(), recording=True)[0]

    log = smolder("record", "-ob.folded", "--by", "colour", *command, cwd=tmp_path).stderr
    assert "keeping every sample" in log
    assert parse_folded((tmp_path / "b.folded").read_text()).containing("await_work")
