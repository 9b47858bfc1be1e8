"""`view` reads our jsonl and perf's text, and names the formats that it does not read."""

import gzip
import json
import struct

import pytest

from harness import (
    SMOLDER,
    assert_share,
    need_bpf,
    need_tool,
    parse_folded,
    parse_jsonl,
    run,
    smolder,
    workload,
)
from harness.costs import cost_of
from harness.profiles import Frame, jsonl

PERF_TEXT = """\
# captured on: some day
Web Content 2  10/12    [003]  100.250000:    1000000 cpu-clock:pppH:
\tffffffff81000010 vfs_read+0x1f ([kernel.kallsyms])
\t            1234 Set::operator()(int) const+0x4 (inlined)
\t            1234 main+0x34 (/opt/my app (deleted))
\t    7f0000001000 [unknown] ([unknown])

node  20/20    [000]  101.750000:    3000000 cpu-clock:pppH:
\t    3f0000001000 JS:*f /a.js:1:2+0x10 (/tmp/perf-20.map)

"""


@pytest.fixture
def view(tmp_path):
    def run_view(data, output="folded", *flags, status=0):
        (tmp_path / "in").write_bytes(data.encode() if isinstance(data, str) else data)
        result = smolder("view", tmp_path / "in", "-o-", "--format", output, *flags, status=status)
        return result.stderr if status else result.stdout

    return run_view


def test_jsonl_comes_back_as_it_was_recorded(view, tmp_path):
    need_bpf()
    program = workload("reports/contended.c", "-pthread")
    smolder(
        "record", "-e", "off-cpu,cpu-clock", "-oa.jsonl", "-oa.txt", "--", program, cwd=tmp_path
    )
    text = (tmp_path / "a.jsonl").read_text()
    samples = parse_jsonl(text, recording=True)
    assert any(sample.get("duration_ns") for sample in samples)
    assert parse_jsonl(view(text, "jsonl"), recording=True) == samples
    assert view(text, "text") == (tmp_path / "a.txt").read_text()


def test_jsonl_reads_as_people_save_and_filter_it(view):
    tricky = Frame('a},{"name":"b')
    text = jsonl([{"stack": [Frame("f"), tricky]}, {"stack": []}, {"stack": [Frame("g")]}])
    expected = 'app 1\napp;f;a},{"name":"b 1\napp;g 1\n'
    spaced = [json.dumps(sample, sort_keys=True) for sample in parse_jsonl(text)]
    for saved in (text, "\ufeff" + "\r\n\r\n".join(spaced), gzip.compress(text.encode())):
        assert view(saved) == expected
    assert view(text.splitlines()[2]) == "app;g 1\n"
    assert "line 3: it is not one whole JSON object" in view(text[:-9], status=1)


def test_jsonl_of_over_a_gibibyte_is_read_and_written_in_little_memory(tmp_path):
    line = jsonl([{"stack": [Frame("f" * 2**16)] * 16}]).splitlines(keepends=True)[0]
    (tmp_path / "in.gz").write_bytes(gzip.compress(line.encode()) * 1100)
    outputs = ["-o", tmp_path / "out.txt", "-o-", "--format=jsonl"]
    cost = cost_of([SMOLDER, "view", tmp_path / "in.gz", *outputs])
    assert "in 1100 samples" in (tmp_path / "out.txt").read_text()
    assert cost.megabytes < 50


def test_zeros_after_a_crash_are_not_taken_for_the_end(view):
    text = jsonl([{"stack": [Frame("f")]}] * 2000)
    assert "line 2001: it holds a zero byte" in view(text + "\0" * 100, status=1)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_perf_script_text_keeps_threads_times_and_kinds(view, ending):
    text = PERF_TEXT.replace("\n", ending)
    assert view(text) == (
        "Web Content 2;[unknown];main;Set::operator()(int) const_[i];vfs_read_[k] 1\n"
        "node;JS:*f /a.js:1:2_[j] 1\n"
    )
    first, second = parse_jsonl(view(text, "jsonl"))
    assert (first["pid"], first["tid"], first["cpu"], first["weight"]) == (10, 12, 3, 10**6)
    assert [f.get("module") for f in first["stack"][:3]] == [None, *["/opt/my app (deleted)"] * 2]
    assert second["monotonic_ns"] == 101_750_000_000
    assert view(text, "folded", "--from", "+1s").startswith("node;")


@pytest.mark.parametrize("graph", [["--call-graph", "fp"], []])
def test_real_perf_script_agrees_with_the_workload(view, tmp_path, graph):
    need_bpf()
    perf, data = need_tool("perf", "linux-perf"), tmp_path / "perf.data"
    program = workload("call_tree.c", "-fno-omit-frame-pointer")
    run([perf, "record", "-N", "-e", "cpu-clock", "-F", 999, *graph, "-o", data, program, 0.4])
    assert "perf script" in view(data.read_bytes(), status=1)
    count = len(run([perf, "script", "-i", data, "-F", "tid"]).stdout.split())
    for fields in ([], ["-F", "+pid", "--ns", "--header", "--show-mmap-events"]):
        stacks = parse_folded(view(run([perf, "script", "-i", data, *fields]).stdout))
        assert stacks.total() == count
        assert_share(stacks.ending("user_leaf"), stacks, 0.5, slack=0.1)


OTHER_FORMATS = {
    ".cpuprofile": json.dumps({"nodes": [{"id": 1, "callFrame": {}}], "samples": []}),
    "speedscope": json.dumps(
        {"$schema": "https://www.speedscope.app/file-format-schema.json"}, indent=1
    ),
    "Flight Recorder": b"FLR\0\0\2\0\1",
    "gperftools CPU": struct.pack("<5Q", 0, 3, 0, 10000, 0),
    "perf.data": b"PERFILE2\0",
    "Chrome trace": '{"traceEvents": []}',
    "JSON of an unknown kind": '[{"a": 1}]',
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_another_format_is_named(view, name):
    assert name in view(OTHER_FORMATS[name], status=1)
