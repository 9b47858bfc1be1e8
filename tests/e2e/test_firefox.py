"""The Firefox Profiler's own parser reads our export."""

import gzip
import json
import os
import tempfile

import pytest

from harness import run, smolder, tools, wait_for
from harness.profiles import Frame, jsonl

MS = 10**6
MAIN = Frame("main", "native", "app.c", 9, 8, "/bin/app")
INLINED = Frame("mix", "native", "app.c", 3, 2, "/bin/app", flags=1)
RUNS = [Frame("run", "python", f"/srv/{name}.py", 4, 1) for name in ("billing", "search")]
WAIT = {"event": "off-cpu", "tid": 2, "thread": "io", "stack": [MAIN, Frame("schedule", "kernel")]}
SAMPLES = [
    {"at": 0.1, "stack": [MAIN, INLINED], "count": 5, "weight": 5 * MS},
    {"at": 0.2, "stack": [MAIN, RUNS[0]], "count": 2, "weight": 2 * MS},
    {"at": 0.3, "stack": [MAIN, RUNS[1]]},
    # One wait from 0.25 to 0.75 s, delivered in two stretches.
    {**WAIT, "at": 0.5, "weight": 250 * MS, "duration_ns": 250 * MS},
    {**WAIT, "at": 0.75, "weight": 250 * MS, "duration_ns": 250 * MS},
]


@pytest.fixture
def exported(tmp_path):
    smolder("view", "-", "-o", tmp_path / "out.json.gz", input=jsonl(SAMPLES))
    return tmp_path / "out.json.gz"


def test_the_tables_hold_times_lines_and_inlining(exported):
    running, waiting = json.loads(gzip.decompress(exported.read_bytes()))["threads"]
    assert running["samples"]["time"] == [100, 200, 300]
    assert running["frameTable"]["line"] == [9, 3, 4, 4]
    assert running["frameTable"]["inlineDepth"] == [0, 1, 0, 0]
    assert (waiting["markers"]["startTime"], waiting["markers"]["endTime"]) == ([250], [750])
    assert "Firefox Profiler" in smolder("view", exported, "-o/dev/null", status=1).stderr


@pytest.fixture
def profiler(exported):
    node = tools.conda("nodejs=24") / "bin/node"
    program = tools.npm("@firefox-devtools/profiler-cli@0.10.0") / ".bin/profiler-cli"
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory() as sessions:
        environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": sessions}

        def ask(*words, status=0):
            return run([node, program, *words, "--session", "s"], env=environment, status=status)

        # `load` gives up on its daemon after half a second, although that goes on to start.
        ask("load", exported, status=None)
        try:
            wait_for(lambda: "Selected thread" in ask("status", status=None).stdout)
            yield lambda *words: ask(*words).stdout
        finally:
            run([node, program, "stop", "s"], env=environment, status=None)


@pytest.mark.extra
def test_the_firefox_profiler_reads_it(profiler):
    def children_of_main(thread):
        tree = json.loads(profiler("thread", "samples-top-down", "--thread", thread, "--json"))
        (main,) = tree["regularCallTree"]["children"]
        assert main["nameWithLibrary"] == "app!main"
        return [(child["name"], child["totalSamples"]) for child in main["children"]]

    assert children_of_main("t-0") == [("mix", 5), ("run", 2), ("run", 1)]
    assert children_of_main("t-1") == [("schedule", 500)]
    markers = profiler("thread", "markers", "--thread", "t-1", "--list")
    assert "io (off-cpu)" in markers and "1 marker" in markers and "500" in markers
