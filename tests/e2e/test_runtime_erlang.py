"""Erlang's frames, with no flag: each shape of workloads/erlang/shapes.erl, in each version."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import debian, need_tool, record, record_samples, run, tools
from harness.erlangs import CALM, ROOT, SHAPES, SPIN, sample_shape, shapes, unpacked_erl

CONDA = {"26": "26.2.5", "27": "27.3.4", "28": "28.5", "29": "29.0.1"}
OTHERS = [*CONDA, "debian-27", "stripped-29", "frame-pointers"]
VERSIONS = ["debian", *(pytest.param(each, marks=pytest.mark.runtimes) for each in OTHERS)]


def erl_with_copy(root, folder, change):
    """The Erlang in `root`, with a copy of its emulator that change(path) has altered."""
    (programs,) = root.glob("erts-*/bin")
    for program in programs.iterdir():
        if program.name != "beam.smp":
            (folder / program.name).symlink_to(program)
    change(Path(shutil.copy(programs / "beam.smp", folder)))
    settings = [f"ROOTDIR={root}", f"BINDIR={folder}", "EMU=beam", "PROGNAME=erl"]
    return ["env", f"LD_LIBRARY_PATH={root.parent}", *settings, folder / "erlexec", *CALM]


@pytest.fixture(params=VERSIONS)
def erl(request, tmp_path):
    """Debian's are stripped. From 29, the emulator exports none of its own symbols."""
    if request.param in CONDA:
        return [tools.conda(f"erlang={CONDA[request.param]}") / "bin/erl", *CALM]
    if request.param == "debian-27":
        tree, loader = debian.newer("trixie", "erlang-base")
        return unpacked_erl(tree, *loader)
    if request.param == "stripped-29":
        root = tools.conda(f"erlang={CONDA['29']}") / "lib/erlang"
        return erl_with_copy(root, tmp_path, lambda path: run(["strip", path]))
    if request.param == "frame-pointers":
        return [tools.conda(f"erlang={CONDA['28']}") / "bin/erl", *CALM, "+JPperf", "fp"]
    return [need_tool("erl", "erlang-base"), *CALM]


def names(sample):
    return [frame["name"] for frame in sample["stack"]]


def in_processes(samples):
    """Leaves out the schedulers' own work, a few percent. A stack that is not whole stays."""
    kept = [each for each in samples if SHAPES.chain(each)]
    assert len(kept) >= 0.8 * len(samples), SHAPES.chains(samples)
    return kept


def test_split_has_its_shares_names_files_lines_and_native_root(erl):
    samples = in_processes(SHAPES.busy(sample_shape(erl, "shares", 300), SPIN))
    SHAPES.assert_split(samples)
    halves = [each for each in samples if SHAPES.chain(each)[-2:] == SHAPES.split_leaves[0]]
    assert {names(each).index(ROOT[0]) for each in halves} == {4}
    assert len({tuple(names(each)[:4]) for each in halves}) == 1
    frames = SHAPES.frames(halves)
    assert {frame["file"] for frame in frames} == {str(SHAPES.path)}
    places = Counter((frame["name"], frame["start_line"], frame["line"]) for frame in frames)
    line_of = SHAPES.line_of
    assert {place for place in places if place[0] not in (SPIN, ROOT[0])} == {
        ("shapes:repeat/2", line_of("repeat"), line_of("repeat's call")),
        ("shapes:shares/0", line_of("shares"), line_of("the first call")),
        ("shapes:half/0", line_of("half"), line_of("half's call")),
    }
    spinning = {(start, line) for name, start, line in places if name == SPIN}
    assert spinning - {(line_of("spin"),) * 2} == {(line_of("spin"), line_of("spin's body"))}


def test_native_code_follows_the_function_that_called_it(erl):
    samples = SHAPES.busy(sample_shape(erl, "natives", 80), "shapes:natives/0")
    every = SHAPES.chains(samples)
    assert every.truncated().total() <= 0.02 * every.total(), every.truncated()
    for caller, *calls in [
        ("shapes:pack/1", "zlib:deflate_nif/4", "deflate"),
        ("shapes:read/1", "prim_file:read_nif/2", "readv"),
        ("shapes:collect/2", "erlang:garbage_collect/0"),
    ]:
        stacks = SHAPES.chains(samples, calls[-1]).containing(calls[-1])
        right = stacks.containing(*ROOT, "shapes:natives/0", caller).containing(*calls)
        assert right.total() >= max(5, 0.9 * stacks.total() - 2), stacks
    # This helper is called with the top of the Erlang stack only in a register.
    comparing = [each for each in samples if "shapes:compare/3" in SHAPES.chain(each)]
    assert sum(each["stack"][-1]["kind"] == "native" for each in comparing) >= 5
    assert {SHAPES.chain(each) for each in comparing} == {
        (*ROOT, "shapes:natives/0", "shapes:compare/3")
    }


def test_what_earlier_calls_left_in_a_frame_is_no_caller(erl):
    if "fp" in erl:
        pytest.skip("with frame pointers, the code does not show a frame's size")
    stacks = SHAPES.chains(sample_shape(erl, "leftovers", 500)).containing("shapes:late/3")
    right = stacks.containing(*ROOT, "shapes:leftovers/0", "shapes:alternate/2", "shapes:late/3")
    assert right.total() == stacks.total() >= 20, stacks


def test_a_module_never_lends_its_names_to_the_one_in_its_place(erl):
    stacks = SHAPES.chains(sample_shape(erl, "reloads", 40))
    for own, other in [("ebb", "flo"), ("flo", "ebb")]:
        visits = stacks.containing(f"shapes:with_{own}/0")
        assert not visits.containing(f"{other}:{other}/1").total(), visits
        assert visits.ending("shapes:visit/1", f"{own}:{own}/1").total() >= 20, visits


def test_a_recursion_is_shown_once_and_a_deeper_one_says_that_it_is_cut(erl):
    descent = ["shapes:descend/1"] * 2
    samples = in_processes(SHAPES.busy(sample_shape(erl, "recursion", 80), SPIN))
    SHAPES.assert_chain(samples, *ROOT, "shapes:recursion/0", *descent, SPIN)
    stacks = SHAPES.chains(sample_shape(erl, "too_deep", 20)).containing(SPIN)
    assert set(stacks) == {("erlang", "[truncated]", *descent, SPIN)}


def test_late_attach_in_a_container(erl, spawn):
    unshare = [need_tool("unshare", "util-linux"), "--pid", "--mount-proc", "--kill-child"]
    outer = spawn([*unshare, *erl, *shapes("shares", 10**6)])
    outer.wait_for_output("ready")
    SHAPES.assert_split(in_processes(SHAPES.sample_child(outer)))


def test_a_command_has_its_frames_while_the_node_starts(erl):
    samples = record_samples(*erl, *shapes("shares", 200))
    SHAPES.assert_split(in_processes(SHAPES.busy(samples, SPIN)))
    assert any(name.startswith(("init:", "code_server:")) for s in samples for name in names(s))


def test_a_scheduler_that_was_asleep_before_lacks_nothing(erl, spawn):
    node = spawn([*erl, "-noshell", "-eval", 'io:put_chars("ready\\n")'])
    node.wait_for_output("ready")
    samples = record_samples(flags=["-e", "wall", "-p", node.pid, "-d", "1s"])
    idle = [each for each in samples if any("futex" in name for name in names(each))]
    assert idle
    assert not SHAPES.chains(idle).truncated().total(), SHAPES.chains(idle)


def test_elixir_has_its_frames():
    script = "defmodule Till do def total(n), do: 1 + Enum.reduce(1..n, 0, &rem(&1 + &2, 7)) end"
    samples = record_samples(need_tool("elixir"), "-e", f"{script}; Till.total(10_000_000)")
    stacks = SHAPES.chains(samples).containing("Elixir.Till:total/1")
    inside = stacks.where(lambda stack: any(name.startswith("Elixir.Enum:") for name in stack))
    assert inside.total() >= max(20, 0.98 * stacks.total()), stacks
    assert "lib/enum.ex" in {frame.get("file") for frame in SHAPES.frames(samples)}


def test_an_unknown_version_gives_native_stacks_and_one_message(tmp_path):
    def renumber(path):
        path.write_bytes(re.sub(rb"Erlang/OTP \d\d%s", b"Erlang/OTP 99%s", path.read_bytes()))

    need_tool("erl", "erlang-base")
    erl = erl_with_copy(Path("/usr/lib/erlang"), tmp_path, renumber)
    stacks = record("sh", "-c", '"$@"; "$@"', "sh", *erl, *shapes("shares", 50))
    assert stacks.log.count("is Erlang/OTP 99, so its stacks are native") == 1, stacks.log
    assert stacks.truncated().total() > 50, stacks
    assert "truncated: " in stacks.log
