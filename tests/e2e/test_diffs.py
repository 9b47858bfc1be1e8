"""Diffs compare like with like, and say how."""

import re

import pytest

from harness import need_bpf, parse_jsonl, smolder
from harness.profiles import Frame, jsonl
from harness.tables import parse_changes

MS = 10**6


def recording(functions, *, process="app", **details):
    """`functions` gives each leaf, a name or a Frame, its count of 1 ms samples."""
    module = f"/opt/{process}/{process}"
    samples = [
        {
            "stack": [Frame("main", module=module), leaf],
            "count": count,
            "weight": count * MS,
            "process": process,
        }
        for name, count in functions.items()
        for leaf in [Frame(name, module=module) if isinstance(name, str) else name]
    ]
    return jsonl(samples, **details)


@pytest.fixture
def diff(tmp_path):
    def run_diff(old, new, *flags, output="text", status=0):
        (tmp_path / "old").write_text(old)
        (tmp_path / "new").write_text(new)
        arguments = ["new", "--base", "old", "-o-", "--format", output, *flags]
        return smolder("view", *arguments, cwd=tmp_path, status=status)

    return run_diff


OLD = {"parse": 4500, "hash": 2700, "write": 1800}
NEW = {"parse": 1520, "hash": 1800, "write": 600}


def test_recordings_bounded_by_time_are_compared_per_second(diff, tmp_path):
    old = recording(OLD, seconds=9, bound="time", process="app-v1")
    new = recording(NEW, seconds=3, bound="time", process="app-v2")
    result = diff(old, new, "-od.pb.gz", "-od.svg", "-od.folded", "-od.html")
    rows = parse_changes(result.stdout)
    assert list(rows.items())[0] == ("hash  (app-v2)", "+100.0%")
    assert rows["parse  (app-v2)"] == rows["write  (app-v2)"] == "~"
    assert "app-v2;main;hash 900 1800\n" in (tmp_path / "d.folded").read_text()
    for text in (result.stdout, result.stderr, (tmp_path / "d.svg").read_text()):
        assert re.search(r"per second.*old 9s, new 3s", text)
    assert smolder("view", tmp_path / "d.pb.gz", "-o-", "--format", "text").stdout == result.stdout


@pytest.mark.parametrize(
    "bound, flags, how, change",
    [
        ("command", [], "as they are, as whole commands", "-33.3%"),
        ("command", ["--normalize", "time"], "per second", "+100.0%"),
        ("time", ["--normalize", "none"], "as they are", "-33.3%"),
        ("time", ["--normalize", "total"], "by share", "+53.1%"),
    ],
)
def test_each_way_to_compare_survives_pprof(diff, tmp_path, bound, flags, how, change):
    old, new = recording(OLD, seconds=9, bound=bound), recording(NEW, seconds=3, bound=bound)
    text = diff(old, new, *flags).stdout
    assert f"compared {how}" in text
    assert parse_changes(text)["hash  (app)"] == change
    for name in ("old", "new"):
        smolder("view", name, "-o", f"{name}.pprof", cwd=tmp_path)
    arguments = ["new.pprof", "--base", "old.pprof", "-o-", "--format", "text", *flags]
    assert smolder("view", *arguments, cwd=tmp_path).stdout == text


def script(name, path, start):
    return Frame(name, "python", path, start + 1, start)


@pytest.mark.parametrize(
    "old, new, expected",
    [
        (  # another folder, and an edit above
            [("run", "/v1/a/job.py", 1), ("run", "/v1/b/job.py", 1)],
            [("run", "/v2/b/job.py", 5), ("run", "/v2/a/job.py", 1)],
            ["run (a/job.py:1) 1 2", "run (b/job.py:5) 2 1"],
        ),
        (  # lambdas that all moved down a line
            [("<lambda>", "/a/x.py", 2), ("<lambda>", "/a/x.py", 3)],
            [("<lambda>", "/a/x.py", 3), ("<lambda>", "/a/x.py", 4)],
            ["<lambda> (a/x.py:3) 1 1", "<lambda> (a/x.py:4) 2 2"],
        ),
        (  # one lambda that did not run again, and one that is new
            [("<lambda>", "/a/x.py", 2), ("<lambda>", "/a/x.py", 3)],
            [("<lambda>", "/a/x.py", 3), ("<lambda>", "/a/x.py", 7)],
            ["<lambda> (a/x.py:2) 1 0", "<lambda> (a/x.py:3) 2 1", "<lambda> (a/x.py:7) 0 2"],
        ),
        (  # two modules, of which each run used one
            [("run", "/a/billing.py", 1)],
            [("run", "/a/search.py", 1)],
            ["run (a/billing.py:1) 1 0", "run (a/search.py:1) 0 1"],
        ),
        (  # a copy under another name
            [("f", "/a/before.py", 1), ("g", "/a/before.py", 5)],
            [("f", "/a/after.py", 1), ("g", "/a/after.py", 6)],
            ["f (a/after.py:1) 1 1", "g (a/after.py:6) 2 2"],
        ),
    ],
)
def test_functions_line_up(diff, tmp_path, old, new, expected):
    sides = [{script(*f): i + 1 for i, f in enumerate(side)} for side in (old, new)]
    old, new = recording(sides[0], process="before"), recording(sides[1], process="after")
    expected = [f"after;main;{line}" for line in expected]
    assert diff(old, new, output="folded").stdout.splitlines() == expected
    folded = smolder("view", tmp_path / "old", "-o-", "--format", "folded").stdout
    values = [line.split()[-2:] for line in diff(folded, new, output="folded").stdout.splitlines()]
    if "before.py" not in old:
        assert sorted(values) == sorted(line.split()[-2:] for line in expected)


@pytest.mark.parametrize(
    "old, new, expected",
    [
        ([("f", 5)], [("f(int)", 5), ("f(char) const", 9)], ["f(char) const 0 2", "f(int) 1 1"]),
        ([("f", 0)], [("f(int)", 5), ("f(char)", 9)], ["f 1 3"]),
        ([("f(int)", 5)], [("f(char)", 9)], ["f(char) 0 1", "f(int) 1 0"]),
        ([("f@a.c", 5)], [("f", 6)], ["f 1 1"]),
        ([("f@plt", 0)], [("f", 0)], ["f 0 1", "f@plt 1 0"]),
        (
            [("{lambda:7:38}::operator()", 0), ("{lambda:7:87}::operator()", 0)],
            [("{lambda:9:38}::operator()", 0), ("{lambda:9:87}::operator()", 0)],
            ["{lambda:9:38}::operator() 1 1", "{lambda:9:87}::operator() 2 2"],
        ),
    ],
)
def test_native_names_that_depend_on_the_build_line_up(diff, old, new, expected):
    old, new = (
        recording(
            {Frame(f, "native", "a.c", at, at, "/bin/app"): i + 1 for i, (f, at) in enumerate(side)}
        )
        for side in (old, new)
    )
    lines = diff(old, new, output="folded").stdout.splitlines()
    assert lines == [f"app;main;{line}" for line in expected]


def test_namesakes_are_one_against_a_file_of_bare_names(diff):
    new = recording({script("run", "/a/billing.py", 1): 2, script("run", "/a/search.py", 1): 3})
    assert diff("app;main;run 4\n", new, output="folded").stdout == "app;main;run 4 5\n"


def test_fail_above_needs_a_large_change_beyond_noise(diff):
    old = recording({"f": 1000, "g": 1000})
    grown = recording({"f": 1300, "g": 1000})
    log = diff(old, grown, "--fail-above", "10%", status=3).stderr
    assert "f (app) grew from 1.00 s to 1.30 s, by 15.0%" in log and "main" not in log
    diff(old, grown, "--fail-above", "20")
    diff(grown, old, "--fail-above", "0%")
    diff(recording({"f": 10, "g": 10}), recording({"f": 13, "g": 10}), "--fail-above", "10%")
    assert "no samples" in diff(old, grown, "--fail-above=1", "--focus", "typo", status=1).stderr
    assert "percentage" in diff(old, grown, "--fail-above", "ten", status=2).stderr


def test_files_are_added_up_and_so_are_their_lengths(diff, tmp_path):
    old, new = (recording({"f": 1000}, seconds=2, bound="time") for _ in range(2))
    text = diff(old, new, "new", "new").stdout
    assert "3.00 s -> 3.00 s" in text and "old 2s, new 6s" in text
    whole = recording({"f": 1000}, bound="command")
    assert "sum of 2 files" in diff(whole, whole, "new", status=2).stderr
    assert "2.00 s -> 2.00 s" in diff(whole, whole, "new", "--base", "old").stdout
    (tmp_path / "folded").write_text("app;f 1\n")
    assert "cannot add folded" in diff(whole, whole, "folded", status=1).stderr


def test_a_recording_knows_what_ended_it():
    need_bpf()
    for flags, seconds, bound in ([], 0.05, "command"), (["-d", "0.5"], 60, "time"):
        arguments = ["-e", "off-cpu", "-o-", "--format", "jsonl", *flags, "--", "sleep", seconds]
        first = parse_jsonl(smolder("record", *arguments).stdout, recording=True)[0]
        assert first["recording"]["bounded_by"] == bound
