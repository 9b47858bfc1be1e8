""".NET's frames, with no flag: each shape of workloads/dotnet/Shapes.cs, in each version."""

import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness import WORKLOADS, need_root, need_tool, record_samples, run, smolder, wait_for
from harness.applications import roslyn
from harness.dotnets import ENV, Sdk
from harness.paths import SMOLDER
from harness.peers import assert_hottest_agree
from harness.processes import Process
from harness.scripts import Script
from harness.stacks import parse_jsonl

MAIN, SPIN = "Shop.Program::Main", "Shop.Till::Spin"
SOURCE = Script(
    "dotnet",
    WORKLOADS / "dotnet/Shapes.cs",
    (MAIN, "Shop.Till::Split"),
    [
        ("Shop.Till::Half", SPIN),
        ("Shop.Till::Third", SPIN),
        ("Shop.Till::Fifth", "Shop.Till::Nested", SPIN),
    ],
)
# Methods are optimized from their first call, so that small ones have no frame pointer.
OPTIMIZED = "DOTNET_TieredCompilation=0"
# Hot methods are not compiled again for an hour, so nothing is inlined.
UNTIERED = "DOTNET_TC_CallCountingDelayMs=36EE80"
NEWEST = pytest.param(10, marks=pytest.mark.extra)
OLDER = [pytest.param(version, marks=pytest.mark.runtimes) for version in (8, 9)]
in_ci = pytest.mark.parametrize("sdk", [NEWEST, *OLDER], indirect=True)
not_in_ci = pytest.mark.parametrize(
    "sdk", [pytest.param(10, marks=pytest.mark.runtimes), *OLDER], indirect=True
)


@pytest.fixture
def sdk(request):
    return Sdk(request.param)


def shapes(sdk, debug="portable"):
    return sdk.build("Shapes", "-unsafe", f"-debug:{debug}")


def of_main_thread(samples):
    """Another thread compiles the methods that turn out to be hot."""
    return [each for each in samples if each["tid"] == each["pid"]]


def sample_program(launcher, program, shape, seconds=0.4):
    script = Script("dotnet", program, (), ())
    return of_main_thread(script.sample([*ENV, *launcher], shape, seconds))


def sample(sdk, shape, *settings, seconds=0.3):
    return sample_program([*settings, sdk.dotnet], shapes(sdk), shape, seconds)


def assert_split(samples):
    SOURCE.assert_split(SOURCE.busy(samples, SPIN))


def assert_all_on_the_way(samples, *chain):
    """98% of the samples have the chain or its start, however they are spread along it."""
    stacks = SOURCE.chains(SOURCE.busy(samples, chain[1]))
    right = sum(stacks["dotnet", *chain[:length]] for length in range(2, len(chain) + 1))
    assert right >= max(100, 0.98 * stacks.total()), stacks
    assert stacks["dotnet", *chain], stacks


def lines_of(samples, name):
    frames = [frame for frame in SOURCE.frames(samples) if frame["name"] == name]
    return Counter((frame["file"], frame["line"]) for frame in frames)


def assert_line(samples, name, comment):
    lines = lines_of(samples, name)
    assert lines[str(SOURCE.path), SOURCE.line_of(comment)] >= max(20, 0.9 * lines.total()), lines


@in_ci
@pytest.mark.parametrize("settings", [(), (OPTIMIZED,)], ids=["default", "optimized"])
def test_a_known_split_has_right_shares_whole_chains_and_lines(sdk, settings):
    samples = SOURCE.busy(sample(sdk, "split", *settings, seconds=0.5), SPIN)
    SOURCE.assert_split(samples)
    rooted = [s for s in samples if "coreclr_execute_assembly" in (f["name"] for f in s["stack"])]
    assert len(rooted) >= 0.98 * len(samples)
    assert_line(samples, SPIN, "spin")
    assert_line(samples, "Shop.Till::Half", "half")
    assert_line(samples, MAIN, "main")


@in_ci
def test_prologues_epilogues_and_stubs_have_their_callers(sdk):
    calls, cheap, dear = "Shop.Till::Calls", "Shop.Till+Cheap::Of", "Shop.Till+Dear::Of"
    tiny = "Shop.Till::Tiny"
    stacks = SOURCE.chains(SOURCE.busy(sample(sdk, "calls", OPTIMIZED), calls))
    ends = [(), (cheap,), (dear,), (cheap, tiny), (dear, tiny)]
    ends += [(*end, "[.NET stub]") for end in ends[:3]]
    right = sum(stacks["dotnet", MAIN, calls, *end] for end in ends)
    assert right >= max(100, 0.98 * stacks.total()), stacks
    assert not stacks["dotnet", "[truncated]", "[.NET stub]"], stacks


@in_ci
def test_the_write_barrier_has_its_callers_though_the_stack_is_not_aligned(sdk):
    chain = (MAIN, "Shop.Till::Stores", "Shop.Till::Store", "[.NET stub]")
    assert_all_on_the_way(sample(sdk, "stores", OPTIMIZED), *chain)


@in_ci
def test_a_prologue_has_its_caller_though_no_way_to_a_return_is_found(sdk):
    chain = (MAIN, "Shop.Till::Picks", "Shop.Till::Pick")
    assert_all_on_the_way(sample(sdk, "picks", OPTIMIZED), *chain)


@in_ci
def test_a_method_that_is_replaced_while_it_runs_appears_once_under_its_caller(sdk):
    SOURCE.assert_chain(sample(sdk, "forever"), MAIN, "Shop.Till::Forever")


@in_ci
def test_an_async_method_of_a_generic_type_has_its_own_name(sdk):
    weigh = "Shop.Basket<TItem>+Line::Weigh<TUnit>"
    samples = SOURCE.busy(sample(sdk, "async"), SPIN)
    stacks = SOURCE.chains(samples)
    right = stacks.where(lambda stack: stack[1:2] == (MAIN,) and stack[-2:] == (weigh, SPIN))
    assert right.total() >= max(100, 0.9 * stacks.total()), stacks
    assert lines_of(samples, weigh)[str(SOURCE.path), SOURCE.line_of("weigh")] >= right.total()


@in_ci
@pytest.mark.parametrize("shape", ["classes", "structs"])
def test_a_generic_method_is_named_whether_precompiled_or_jitted(sdk, shape):
    remove = "System.Collections.Generic.List<T>::RemoveAll"
    samples = sample(sdk, shape, UNTIERED)
    chain = (MAIN, f"Shop.Sorter::{shape.title()}", remove, "Shop.Sorter::IsRare<T>", SPIN)
    SOURCE.assert_chain(samples, *chain)
    jitted = {f.get("compiled", False) for f in SOURCE.frames(samples) if f["name"] == remove}
    assert jitted == {shape == "structs"}


@in_ci
def test_native_frames_come_between_a_caller_and_its_callback(sdk):
    chain = (MAIN, "Shop.Sorter::Native", "qsort_r", "Shop.Sorter::Compare", SPIN)
    SOURCE.assert_chain(sample(sdk, "native"), *chain, natives=["qsort_r"])


@in_ci
def test_late_attach_in_a_container(sdk, spawn, tmp_path):
    need_root()
    program = shapes(sdk)
    script = f'mount -t tmpfs none {tmp_path} && cp {program.parent}/* {tmp_path} && exec "$@"'
    unshare = [need_tool("unshare", "util-linux"), "--pid", "--mount-proc", "--kill-child"]
    command = [*ENV, f"TMPDIR={tmp_path}", sdk.dotnet, tmp_path / program.name, "split", 100]
    outer = spawn([*unshare, "sh", "-c", script, "sh", *command])
    outer.wait_for_output("ready")
    pid = run(["cat", f"/proc/{outer.pid}/task/{outer.pid}/children"]).stdout.strip()
    seconds = iter([0.5, 4, 16])

    def enough():
        flags = ["-p", pid, "-F", "999", "-d", f"{next(seconds)}s"]
        samples = of_main_thread(record_samples(flags=flags))
        return samples if len(samples) > 200 else None

    samples = wait_for(enough)
    SOURCE.assert_split(samples)
    assert_line(samples, SPIN, "spin")


@in_ci
def test_a_single_file_program(sdk, tmp_path):
    samples = sample_program([OPTIMIZED], sdk.publish(shapes(sdk), tmp_path, True), "split")
    assert_split(samples)
    assert_line(samples, SPIN, "spin")


@not_in_ci
def test_precompiled_code_in_a_single_file_program(sdk, tmp_path):
    program = sdk.publish(shapes(sdk), tmp_path, True)
    samples = sample_program([UNTIERED], program, "classes")
    calls = ("System.Collections.Generic.List<T>::RemoveAll", "Shop.Sorter::IsRare<T>", SPIN)
    SOURCE.assert_chain(samples, MAIN, "Shop.Sorter::Classes", *calls)


@not_in_ci
def test_a_self_contained_program(sdk, tmp_path):
    assert_split(sample_program([], sdk.publish(shapes(sdk), tmp_path, False), "split"))


@not_in_ci
@pytest.mark.parametrize("shape", ["bytes", "collectible"])
def test_an_assembly_that_is_loaded_from_memory_or_can_be_unloaded(sdk, shape):
    assert_split(sample(sdk, shape))


@not_in_ci
def test_code_that_is_writable_and_executable_at_once(sdk):
    assert_split(sample(sdk, "split", "DOTNET_EnableWriteXorExecute=0"))


@not_in_ci
def test_an_emitted_method_has_the_name_that_it_was_given(sdk):
    SOURCE.assert_chain(sample(sdk, "emitted"), MAIN, "made_up", SPIN)


@not_in_ci
def test_an_exception_handler_counts_as_its_method(sdk):
    SOURCE.assert_chain(sample(sdk, "handler"), MAIN, "Shop.Till::Handler", SPIN)


@not_in_ci
def test_an_embedded_pdb_gives_lines(sdk):
    assert_line(sample_program([sdk.dotnet], shapes(sdk, "embedded"), "split"), SPIN, "spin")


@not_in_ci
def test_the_pdb_of_another_build_gives_no_lines(sdk, tmp_path):
    shutil.copytree(shapes(sdk).parent, tmp_path, dirs_exist_ok=True)
    other = sdk.build("Shapes", "-unsafe", "-debug:portable", "-define:OTHER")
    shutil.copy(other.with_suffix(".pdb"), tmp_path)
    samples = sample_program([sdk.dotnet], tmp_path / "Shapes.dll", "split")
    assert_split(samples)
    assert set(lines_of(samples, SPIN)) == {("", 0)}


@not_in_ci
def test_a_command_has_names_from_its_start(sdk):
    samples = record_samples(*ENV, sdk.dotnet, shapes(sdk), "split", 0.1, flags=["-F", "999"])
    stacks = SOURCE.chains(samples, "[jit]")
    assert stacks.containing(SPIN).total() >= 50, stacks
    assert stacks.containing("[jit]").total() <= 0.02 * stacks.total(), stacks


@pytest.mark.parametrize("sdk", [pytest.param(8, marks=pytest.mark.runtimes)], indirect=True)
def test_an_unknown_version_gives_native_stacks_and_one_message(sdk, tmp_path):
    program = sdk.publish(shapes(sdk), tmp_path, False)
    runtime = program.with_name("libcoreclr.so")
    runtime.write_bytes(runtime.read_bytes().replace(b"@(#)Version 8.", b"@(#)Version 7."))
    twice = ["sh", "-c", '"$@"; "$@"', "sh", *ENV, program, "split", 0.1]
    result = smolder("record", "-F", "999", "-o", "-", "--format", "jsonl", "--", *twice)
    stacks = SOURCE.chains(parse_jsonl(result.stdout), "coreclr_execute_assembly", "[jit]")
    assert result.stderr.count("is of a .NET that smolder does not know") == 1, result.stderr
    assert "jit_unnamed" in result.stderr
    assert stacks.containing("coreclr_execute_assembly").containing("[jit]").total() >= 100, stacks
    assert not stacks.containing(SPIN).total(), stacks


def leaf_counts(path):
    """By the innermost frame of .NET's, in a spelling without generics. All stubs count as one."""
    leaves = Counter()
    for each in parse_jsonl(path.read_text()):
        names = [frame["name"] for frame in each["stack"] if frame["kind"] in ("dotnet", "jit")]
        name, count = names[-1] if names else "native", 1
        while count:
            name, count = re.subn(r"`\d+|\[[^\[\]]*\](?=.*::)|<[\w,]+>(?=$|::|\+)", "", name)
        leaves[name if "::" in name or not names else "stub"] += 1
    return leaves


@not_in_ci
@pytest.mark.timeout(600)
def test_the_compiler_has_the_hottest_functions_that_the_runtimes_own_names_give(sdk, tmp_path):
    settings = ["DOTNET_PerfMapEnabled=2", "DOTNET_PerfMapStubGranularity=2"]
    command = [*ENV, *settings, f"DOTNET_PerfMapJitDumpPath={tmp_path}", *roslyn(sdk, tmp_path)]
    ours, theirs = tmp_path / "ours.jsonl", tmp_path / "theirs.jsonl"
    with Process(["sh", "-c", 'read _; exec "$@"', "sh", *command], stdin=subprocess.PIPE) as held:
        recording = [SMOLDER, "record", "-F", "499", "-p", held.pid, "-o"]
        with (
            Process([*recording, ours]) as walking,
            Process([*recording, theirs, "--runtimes", "none"]) as mapping,
        ):
            walking.wait_for_output("recording until")
            mapping.wait_for_output("recording until")
            held.stdin.close()
            assert [each.wait(500) for each in (held, walking, mapping)] == [0, 0, 0]
    stacks = SOURCE.chains(parse_jsonl(ours.read_text()))
    for flaw in ("[truncated]", "[unknown .NET]"):
        assert stacks.containing(flaw).total() <= 0.01 * stacks.total(), stacks.containing(flaw)
    assert_hottest_agree(leaf_counts(ours), leaf_counts(theirs))
