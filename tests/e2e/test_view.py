"""`smolder view` on other tools' files, with `go tool pprof` as the judge."""

import gzip
import re
import sys
import xml.etree.ElementTree as ET

import pytest

from harness import WORKLOADS, need_bpf, need_tool, parse_folded, parse_jsonl, run, smolder
from harness.profiles import Frame, message, pprof

CLEAN = "app;main;do work 12\napp;main;read;vfs_read_[k] 5\nother;run_[j];get_[i] 1\n"
HOSTILE = ["a;b 1\nc 2", "\x1b[2J\x9b\x07", "</script><img src=x>", "]]>&\"'\uffff", "\u202eabc"]


@pytest.fixture
def view(tmp_path):
    """Views the given contents, and returns what is printed in a format, or the error."""

    def run_view(contents, output="folded", *flags, base=None, status=0):
        for name, data in (("new", contents), ("old", base)):
            if data is not None:
                (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        flags += ("--base", tmp_path / "old") if base is not None else ()
        result = smolder(
            "view", tmp_path / "new", "-o", "-", "--format", output, *flags, status=status
        )
        return result.stderr if status else result.stdout

    return run_view


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    run([need_tool("go", "golang-go"), "run", WORKLOADS / "self_profiling.go", folder])
    return folder


def go_top(*arguments, unit):
    """Each function's (self, total) according to pprof."""
    top = ["tool", "pprof", "-top", "-nodefraction=0", f"-unit={unit}"]
    text = run([need_tool("go", "golang-go"), *top, *arguments]).stdout
    row = r"^ *(-?\d+)\w* +\S+% +\S+% +(-?\d+)\w* +\S+% +(.+?)(?: \((?:partial-)?inline\))?$"
    return {name: (int(own), int(total)) for own, total, name in re.findall(row, text, re.M)}


@pytest.mark.parametrize(
    "name, unit, expected",
    [
        ("cpu", "ns", "main.burn"),
        ("heap", "B", "main.hoard"),
        ("allocs", "B", "main.hoard"),
        ("mutex", "ns", "sync.(*Mutex).Unlock"),
    ],
)
def test_go_profiles_keep_their_totals(go_profiles, tmp_path, name, unit, expected):
    theirs, ours = go_profiles / f"{name}.pb.gz", tmp_path / "ours.pb.gz"
    result = smolder("view", theirs, "-o", ours, "-o", "-", "--format", "folded")
    truth = go_top(theirs, unit=unit)
    assert truth[expected][1] > 0
    assert go_top(ours, unit=unit) == truth
    period = 10_000_000 if name == "cpu" else 1
    assert parse_folded(result.stdout).total() * period == sum(own for own, _ in truth.values())


def test_pprof_reads_a_diff_and_leaves_names_alone(tmp_path):
    name = "ns::f<int>(char)"
    (tmp_path / "old").write_text(f"main;{name} 10\nmain;gone 4\n")
    (tmp_path / "new").write_text(f"main;{name} 13\nmain;came 2\n")
    smolder("view", "new", "--base", "old", "-o", "diff.pb.gz", cwd=tmp_path)
    expected = {name: (3, 3), "gone": (-4, -4), "came": (2, 2), "main": (0, 1)}
    assert go_top(tmp_path / "diff.pb.gz", unit="minimum") == expected


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n\t\n"),
        "\ufeff" + CLEAN.rstrip(),
        re.sub(r" (\d+)\n", r"\t\1.0\n", CLEAN),
        "# made in 2024\n" + CLEAN,
        CLEAN.replace(" 12", " 5\napp;main;do work  7"),
        gzip.compress(CLEAN[:9].encode()) + gzip.compress(CLEAN[9:].encode()),
    ],
    ids=["clean", "crlf", "cr", "blanks", "bom", "tabs", "comment", "repeats", "gzip"],
)
def test_folded_files_read_as_people_save_them(view, saved):
    assert view(saved) == CLEAN


def test_fractions_are_kept(view):
    assert view("a 0.25\nb 2\nc -1.5e1\n") == "a 0.250000\nb 2.000000\nc -15.000000\n"


def test_the_default_sample_type_is_shown_unless_another_is_named(view):
    types, samples = ["a/count", "b/bytes", "c/count"], [(["f"], [1, 2, 3])]
    assert view(pprof(types, samples)) == "f 3\n"
    assert view(pprof(types, samples, default="b")) == "f 2\n"
    assert view(pprof(types, samples), "folded", "--sample-type", "a") == "f 1\n"
    assert "b (bytes)" in view(pprof(types, samples), "folded", "--sample-type", "z", status=2)


def test_unsymbolized_frames_show_an_offset_and_never_a_kernel_address(view):
    stacks = [([0x10010, 0xFFFFFFFF81000000], [-2])]
    assert view(pprof(["n/count"], stacks)) == "libbare.so+0x1010;[unknown]_[k] -2\n"


def test_a_diff_in_each_format(view):
    old, new = "main;f 10\nmain;gone 4\n", "main;came 1\nmain;f 13\n"
    diff = view(new, base=old)
    assert diff == "main;came 0 1\nmain;f 10 13\nmain;gone 4 0\n"
    assert "two values" in view(diff, status=1)
    rows = [line.split() for line in view(new, "text", base=old).splitlines()[2:]]
    assert [(row[-1], row[0]) for row in rows[:3]] == [("gone", "-4"), ("f", "+3"), ("came", "+1")]
    titles = ET.fromstring(view(new, "svg", base=old)).iterfind(".//{*}title")
    assert "gone (4 → 0, within noise)" in [title.text for title in titles]


def test_a_folded_file_compares_with_a_cpu_profile_but_not_a_heap(view):
    cpu = pprof(["samples/count", "cpu/nanoseconds"], [(["f"], [3, 3000], {"process": "app"})])
    assert view(cpu, base="app;f 2\n") == "app;f 2 3\n"
    heap = pprof(["space/bytes"], [(["f"], [8])])
    assert "cannot compare" in view(heap, base="f 2\n", status=1)


def test_the_table_counts_recursion_once_and_gives_instructions_per_cycle(view):
    samples = [(["main", "f", "g", "f"], [300, 100]), (["main", "f", "g"], [100, 400])]
    text = view(pprof(["instructions/count", "cycles/count"], samples), "text")
    assert [line.split() for line in text.splitlines()[:4]] == [
        ["cycles:", "500"],
        ["self%", "self", "total%", "total", "IPC", "function"],
        ["80.00%", "400", "100.00%", "500", "0.25", "g"],
        ["20.00%", "100", "100.00%", "500", "3.00", "f"],
    ]


def test_hostile_names_stay_one_frame_of_text(view):
    frames = [Frame(name, file=name) for name in HOSTILE]
    profile = pprof(["n/count"], [(frames, [1], {"process": HOSTILE[0]})])
    assert [len(stack) for stack in parse_folded(view(profile))] == [len(HOSTILE) + 1]
    for output in ("folded", "text", "svg"):
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", view(profile, output))
    texts = ET.fromstring(view(profile, "svg")).iterfind(".//{*}text")
    assert HOSTILE[2] in [text.text for text in texts]


@pytest.mark.parametrize("output", ["folded", "text", "svg", "html", "pprof"])
def test_the_deepest_stack_and_an_empty_file_can_be_written(view, output):
    assert view(";".join(["f"] * 65536) + " 1\n", output)
    assert bool(view("", output)) == (output != "folded")


GOOD = pprof(["n/count"], [(["f"], [1])])
BAD_FILES = {
    'line 2: it ends in "b", not a number': "a 1\r\na b\r\n",
    '"1,5", not a number': "a 1,5\n",
    "add up past the limit": "a 99999999999999999999\n",
    "deeper than the limit of 65536": "f;" * 65537 + " 1\n",
    "longer than the limit": "f" * (2**20 + 1) + " 1\n",
    "UTF-16": "a 1\n".encode("utf-16"),
    "perf.data": b"PERFILE2\0",
    "cut short": gzip.compress(GOOD)[:-9],
    "nor a whole pprof": GOOD[:-1],
    "missing location": GOOD + message((2, message((1, 99), (2, 1)))),
    "2 values for 1 sample types": GOOD + message((2, message((2, 1), (2, 1)))),
    "a string that it does not hold": GOOD + message((13, 1000)),
    "used twice": GOOD + message((4, message((1, 3)))),
    "expands past the limit of 512 MiB": gzip.compress(bytes(2**20)) * 513,
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(view, cause):
    assert cause in view(BAD_FILES[cause], status=1)


def test_a_recording_agrees_with_itself_in_pprof_folded_and_jsonl(tmp_path):
    need_bpf()
    outputs = ["-oa.pb.gz", "-oa.folded", "-oa.jsonl"]
    smolder("record", *outputs, "--", sys.executable, "-c", "sum(range(10**7))", cwd=tmp_path)
    lines = (tmp_path / "a.folded").read_text()
    samples = parse_jsonl((tmp_path / "a.jsonl").read_text())
    counts = go_top("-sample_index=samples", tmp_path / "a.pb.gz", unit="minimum")
    assert len(samples) > 0
    assert sum(own for own, _ in counts.values()) == parse_folded(lines).total() == len(samples)
    assert smolder("view", tmp_path / "a.pb.gz", "-o-", "--format", "folded").stdout == lines
