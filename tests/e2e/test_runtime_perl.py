"""Perl's frames, with no flag: each shape of workloads/perl/shapes.pl, in each version."""

import shutil
from collections import Counter

import pytest

from harness import WORKLOADS, debian, record, record_samples, run, tools
from harness.scripts import Script

ROOT = ("shapes.pl", "main::repeat")
SPIN = "main::spin"
SHAPES = Script(
    "perl",
    WORKLOADS / "perl/shapes.pl",
    (*ROOT, "main::shares"),
    [("Shop::Till::half", SPIN), ("Shop::Till::größe", SPIN), ("main::五分之一", SPIN)],
)
CONDA = {"5.32": "perl=5.32.1", "5.44": "perl=5.44.0"}
VERSIONS = ["debian", *(pytest.param(v, marks=pytest.mark.runtimes) for v in [*CONDA, "5.40"])]


@pytest.fixture(params=VERSIONS)
def perl(request, tmp_path_factory):
    """Debian's are static and stripped, and conda-forge's are libraries."""
    if request.param == "5.40":
        root, (loader, _, libraries) = debian.newer("trixie", "perl")
        folders = ["usr/lib/x86_64-linux-gnu/perl/5.40", "usr/share/perl/5.40"]
        # The kernel cannot find a program that the loader was told to start, so a copy names it.
        usual, own = b"/lib64/ld-linux-x86-64.so.2", b"./loader"
        home = tmp_path_factory.mktemp("perl")
        copy = shutil.copy(root / "usr/bin/perl", home / "perl")
        copy.write_bytes(copy.read_bytes().replace(usual, own.ljust(len(usual), b"\0")))
        (home / "loader").symlink_to(loader)
        inside = ["env", "-C", home, f"LD_LIBRARY_PATH={libraries}"]
        return [*inside, copy, *(f"-I{root / folder}" for folder in folders)]
    if request.param == "debian":
        return ["/usr/bin/perl"]
    return [tools.conda(CONDA[request.param]) / "bin/perl"]


def test_split_has_its_shares_names_files_and_lines(perl):
    samples = SHAPES.busy(SHAPES.sample(perl, "shares", 70), SPIN)
    SHAPES.assert_split(samples)
    frames = SHAPES.frames(s for s in samples if SHAPES.chain(s)[-2:] == SHAPES.split_leaves[0])
    assert {frame["file"] for frame in frames} == {str(SHAPES.path)}
    places = Counter((frame["name"], frame["start_line"], frame["line"]) for frame in frames)
    line_of = SHAPES.line_of
    assert {place for place in places if place[0] != SPIN} == {
        ("shapes.pl", 1, line_of("the file's call")),
        ("main::repeat", line_of("repeat"), line_of("repeat's call")),
        ("main::shares", line_of("shares"), line_of("the first call")),
        ("Shop::Till::half", line_of("half"), line_of("half's call")),
    }
    assert places[SPIN, line_of("spin"), line_of("spin's body")] >= 0.9 * len(frames) / 5, places


def test_perl_and_c_interleave(perl):
    """sort() runs its sub through Perl_sortsv_flags() or a copy of that, which may have no name."""
    samples = SHAPES.sample(perl, "callbacks", 250)
    calls = ["main::callbacks", "main::__ANON__", "main::sorter", "main::by_spinning", SPIN]
    SHAPES.assert_chain(samples, *ROOT, *calls)
    for each in samples:
        if SPIN in SHAPES.chain(each):
            names = [frame["name"] for frame in each["stack"]]
            between = names[names.index(calls[0]) + 1 : names.index(calls[1])]
            assert any("Util" in name for name in between), names


def test_the_compiler_calls_begin_blocks(tmp_path):
    """Debian 12's Perl exports its parser, which later ones hide."""
    (tmp_path / "Slow.pm").write_text("package Slow; BEGIN { $x++ for 1 .. 1e7 } 1;")
    (tmp_path / "main.pl").write_text("use Slow;")
    samples = record_samples("/usr/bin/perl", f"-I{tmp_path}", tmp_path / "main.pl")
    chain = ["Perl_yyparse", "main.pl", "main::BEGIN", "Slow.pm", "Perl_yyparse", "Slow::BEGIN"]
    if not any(frame["name"] == chain[0] for each in samples for frame in each["stack"]):
        chain = [name for name in chain if name != "Perl_yyparse"]
    stacks = SHAPES.chains(samples, "Perl_yyparse").containing("Slow::BEGIN")
    assert stacks[("perl", *chain)] >= max(20, 0.98 * stacks.total()), stacks


@pytest.mark.runtimes
def test_a_thread_has_its_own_frames_or_says_that_it_lacks_them(perl):
    samples = [s for s in SHAPES.sample(perl, "threaded", 1) if s["tid"] != s["pid"]]
    stacks = SHAPES.chains(samples)
    has_context = run([*perl, "-e", "print $] >= 5.036"]).stdout
    right = stacks.ending("main::worker", SPIN) if has_context else stacks.truncated()
    assert right.total() >= max(50, 0.9 * stacks.total()), stacks
    assert not stacks.containing("main::threaded").total(), stacks


@pytest.mark.runtimes
def test_a_deep_stack_is_whole_and_a_deeper_one_says_that_it_is_not(perl):
    deep = ["main::deep", *["main::descend"] * 301, SPIN]
    SHAPES.assert_chain(SHAPES.sample(perl, "deep", 100), *ROOT, *deep)
    stacks = SHAPES.chains(SHAPES.sample(perl, "too_deep", 50)).containing(SPIN)
    assert stacks.truncated().total() == stacks.total() > 0


def test_late_attach_in_a_container(perl, spawn, tmp_path):
    SHAPES.assert_split(SHAPES.sample_in_container(spawn, tmp_path, perl, "shares", 10**6))


def test_brief_processes_have_their_frames(perl):
    SHAPES.assert_brief(perl, "perl_run", "shares", 1)


@pytest.mark.parametrize(
    ("symbol", "kind"),
    [(b"PL_version", "an old Perl"), (b"Perl_alloccopstash", "a Perl without threads")],
)
def test_a_build_that_cannot_be_read_gives_native_stacks_and_one_message(tmp_path, symbol, kind):
    """Each of those lacks that symbol."""
    perl = shutil.copy("/usr/bin/perl", tmp_path / "perl")
    perl.write_bytes(perl.read_bytes().replace(b"\0%s\0" % symbol, b"\0%s\0" % symbol.upper()))
    stacks = record("sh", "-c", '"$@"; "$@"', "sh", perl, "-e", "$x++ for 1 .. 5e6")
    assert stacks.log.count(f"is {kind}, so its stacks are native") == 1, stacks.log
    assert stacks.containing("Perl_runops_standard").truncated().total() > 50, stacks
