"""Real programs have the hottest functions that the language's own profiler finds in that run."""

import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import WORKLOADS, need_tool, parse_folded, record_released, record_samples, run, tools
from harness.applications import composer, mix_compile, need_library, pod2man, sinatra
from harness.erlangs import CALM
from harness.peers import assert_hottest_agree

pytestmark = pytest.mark.runtimes


def innermost(stacks, spell):
    """The weights of (frames, weight) pairs, by the last frame to which `spell` gives a name."""
    leaves = Counter()
    for frames, weight in stacks:
        if name := next(filter(None, map(spell, reversed(frames))), None):
            leaves[name] += weight
    return leaves


def ours(samples, kind, spell):
    """Built-in functions, which have no file, count as their callers."""
    stacks = (([f for f in s["stack"] if f["kind"] == kind and f.get("file")], 1) for s in samples)
    leaves = innermost(stacks, spell)
    assert leaves.total() >= max(1000, 0.95 * len(samples)), leaves
    return leaves


def theirs(folded, spell=str):
    return innermost(parse_folded(folded, sources=True).items(), spell)


def test_sinatra_agrees_with_rbspy(spawn, tmp_path):
    """On Debian's Ruby, rbspy names neither classes nor methods in C."""

    def without_class(frame):
        name = re.sub(r"[\w:]+[#.]", "", frame["name"])
        # rbspy has no file for a compiled template, and calls a define_method's method a block.
        path = "unknown" if "__tilt" in name else frame["file"]
        return f"{'block in <class:Base>' if name == 'root' else name} - {path}"

    def without_line(name):
        return None if "[c function]" in name else name.rpartition(":")[0]

    rbspy, output = tools.conda("rbspy=0.45.0") / "bin/rbspy", tmp_path / "rbspy.folded"
    service = spawn(sinatra(10), stdin=subprocess.PIPE)
    service.wait_for_output("held")
    files = ["--format", "collapsed", "--file", output, "--raw-file", tmp_path / "raw.gz"]
    peer = spawn([rbspy, "record", "--silent", "--rate", 250, "--pid", service.pid, *files])
    samples = record_released(service)
    assert peer.wait(60) == 0, peer.output()
    # rbspy samples by the wall clock, so it also sees the wait for the start.
    found = theirs(output.read_text(), without_line)
    del found[f"<main> - {WORKLOADS}/ruby/shop.rb"]
    assert_hottest_agree(ours(samples, "ruby", without_class), found)


def test_composer_agrees_with_excimer(spawn, tmp_path):
    """Excimer names closures and top levels by their paths."""

    def spell(frame):
        name, path = frame["name"], frame["file"]
        if "{closure" in name:
            return f"{{closure:{path}({frame['start_line']})}}"
        return path if path.endswith(f"/{name}") else name

    command = composer(tmp_path, f"-dauto_prepend_file={WORKLOADS}/php/excimer.php")
    need_library(["php", "--ri", "excimer"], "php-excimer")
    output = tmp_path / "excimer.folded"
    program = spawn(command, stdin=subprocess.PIPE, env={**os.environ, "EXCIMER_OUTPUT": output})
    program.wait_for_output("held")
    # Excimer's timer starts a thread for each tick, and those run no PHP.
    samples = [each for each in record_released(program) if each["tid"] == program.pid]
    assert_hottest_agree(ours(samples, "php", spell), theirs(output.read_text()))


def test_pod2man_agrees_with_nytprof(tmp_path, monkeypatch):
    """NYTProf slows every call, so a run without it has other shares. Its clock 2 is CPU time."""
    command, output = pod2man(tmp_path, "-d:NYTProf"), tmp_path / "nytprof.out"
    need_library(["perl", "-MDevel::NYTProf::Data", "-e1"], "libdevel-nytprof-perl")
    monkeypatch.setenv("NYTPROF", f"file={output}:stmts=0:slowops=0:calls=0:clock=2")
    samples = record_samples(*command, flags=["-F", "499"])
    times = run(["perl", WORKLOADS / "perl/nytprof_times.pl", output]).stdout
    assert_hottest_agree(ours(samples, "perl", lambda frame: frame["name"]), theirs(times))


def test_mix_agrees_with_perf(tmp_path, monkeypatch):
    """perf names the leaves by the emulator's perf map, in which a function has several parts."""
    monkeypatch.setenv("ERL_FLAGS", " ".join([*CALM, "+JPperf", "map"]))
    perf, data = need_tool("perf", "linux-perf"), tmp_path / "perf.data"
    peer = [perf, "record", "-q", "-N", "-e", "cpu-clock", "-F", 997, "-o", data, "--"]
    samples = record_samples(*peer, *mix_compile(tmp_path), flags=["-F", "999"])
    text = run([perf, "script", "-F", "ip,sym", "-i", data]).stdout
    for pid in {each["pid"] for each in samples}:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    expected = Counter(name.replace("'", "") for name in re.findall(r"\$(\S+:.*/\d+)", text))
    leaves = (each["stack"][-1] for each in samples)
    found = Counter(leaf["name"] for leaf in leaves if leaf["kind"] == "erlang")
    assert found.total() == pytest.approx(expected.total(), rel=0.15)
    assert found.total() >= 1000
    assert_hottest_agree(found, expected)
