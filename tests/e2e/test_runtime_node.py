"""JavaScript frames from Node processes that were started with no flag for the profiler's sake."""

import itertools
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

from harness import WORKLOADS, Stacks, assert_share, need_tool, record_samples, run, smolder
from harness.nodes import NEWEST, VERSIONS, major, node, record_running

SPLIT = WORKLOADS / "node/split.js"
SHARES = {"half": 0.5, "third": 0.3, "tools.fifth": 0.2}
SHAPES = "sorting,matching,parsing,calling,recursing,assembly,churning,naming,working"
FAST = ["-F", "1999"]
TIERS = {
    "interpreter": ["--no-sparkplug", "--no-maglev", "--no-opt"],
    "baseline": ["--always-sparkplug", "--no-maglev", "--no-opt"],
    "maglev": ["--no-turbofan"],
}


@pytest.fixture(scope="module", params=VERSIONS)
def program(request):
    return node(request.param)


def need_symbol_table(program):
    """Debian's has V8 in a stripped library, so its builtins and WebAssembly have no names."""
    library = re.search(r"libnode\S* => (\S+)", run(["ldd", program]).stdout)
    if ".symtab" not in run(["readelf", "-SW", library[1] if library else program]).stdout:
        pytest.skip("this Node is stripped")


def scripted(sample):
    return [frame for frame in sample["stack"] if frame["kind"] == "javascript"]


def under(samples, name):
    return [sample for sample in samples if any(f["name"] == name for f in sample["stack"])]


def stacks_of(samples):
    """The user stacks, by bare names."""
    return Stacks(
        Counter(
            ("node", *(frame["name"] for frame in sample["stack"] if frame["kind"] != "kernel"))
            for sample in samples
        )
    )


def assert_most(part, whole, share):
    assert whole.total() >= 50
    found = part.total() / whole.total()
    assert found >= share, repr(Stacks(whole - part))


def at_work(samples):
    """The main thread's, from the first round to the last."""
    own = [sample for sample in samples if sample["pid"] == sample["tid"]]
    times = sorted(sample["monotonic_ns"] for sample in under(own, "round"))
    return [sample for sample in own if times[0] <= sample["monotonic_ns"] <= times[-1]]


def assert_split(samples, share=0.98):
    stacks = stacks_of(at_work(samples))
    whole = stacks.where(lambda stack: stack[1] != "[truncated]")
    expected = Stacks()
    for name, part in SHARES.items():
        chain = whole.containing("Module._compile", "(anonymous)", "main", "round", name, "spin")
        assert_share(chain, stacks, part, slack=1 - share)
        expected.update(chain)
    assert_most(expected, stacks, share)


def line_of(marker):
    lines = SPLIT.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"at: {marker}"))


def assert_lines(samples, is_compiled):
    for name in SHARES:
        chains = Counter(
            tuple((frame["file"], frame["line"], frame.get("compiled", False)) for frame in frames)
            for frames in (scripted(sample)[-3:] for sample in under(at_work(samples), name))
        )
        markers = (f"round {name}", name, "spin")
        expected = tuple((str(SPLIT), line_of(marker), is_compiled) for marker in markers)
        # V8 compiles each of the three when another thread gets to it, so tiers are mixed at first.
        tiers = itertools.product({False, is_compiled}, repeat=3)
        right = {tuple((*a[:2], b) for a, b in zip(expected, t, strict=True)) for t in tiers}
        assert sum(chains[chain] for chain in right) >= 0.85 * chains.total(), chains
        assert chains.most_common(1)[0][0] == expected, chains


def with_positions(program):
    """Before Node 26, Maglev's code has few. It is tested as a tier of its own."""
    return ["--no-maglev"] if major(program) < 26 else []


def test_a_known_call_tree_has_its_shares_lines_and_inlined_functions(program):
    samples = record_samples(program, *with_positions(program), SPLIT, 700, flags=FAST)
    assert_split(samples)
    assert_lines(samples, is_compiled=True)
    assert any(frame.get("inlined") for sample in samples for frame in scripted(sample))


@pytest.mark.parametrize("tier", TIERS)
def test_each_tier_gives_the_same_tree(program, tier):
    has_maglev = run([program, "-p", "process.config.variables.v8_enable_maglev"]).stdout
    if tier == "maglev" and has_maglev.strip() != "1":
        pytest.skip("this Node was built without Maglev")
    samples = record_samples(program, *TIERS[tier], SPLIT, 400, flags=FAST)
    # Before Node 26, Maglev's code has positions only at its checks and calls.
    if tier == "maglev" and major(program) < 26:
        assert_split(samples, share=0.5)
    else:
        assert_split(samples)
        assert_lines(samples, is_compiled=tier != "interpreter")


def test_an_interpreted_caller_of_compiled_code_is_at_its_call(program, spawn):
    spin = "function spin(n) { let x = 1; for (let i = 0; i < n; i++) x = x * 31 + i & 0xffff; }"
    caller = "function caller() {\n spin(30000)\n return 1\n }"
    script = f"{spin}\n{caller}\nconsole.log('ready'); for (;;) caller()"
    flags = ["--no-sparkplug", "--no-maglev", "--no-turbo-inlining", "--turbo-filter=spin"]
    samples = under(record_running(spawn([program, *flags, "-e", script]))[0], "spin")
    callers = [
        frame for sample in samples for frame in scripted(sample) if frame["name"] == "caller"
    ]
    lines = Counter(frame["line"] for frame in callers if not frame.get("compiled"))
    assert lines[3] >= max(50, 0.99 * lines.total()), lines


def test_a_process_that_is_already_running(program, spawn):
    process = spawn([program, SPLIT, 600_000])
    process.wait_for_output("ready")
    samples = []
    while len(samples) < 1200:
        samples += record_samples(flags=[*FAST, "-d", "1s", "-p", process.pid])
    assert_split(samples)


def test_short_lived_closures_are_named_from_the_first_sample(program, spawn):
    spin = "function spin(n) { let a; for (let i = 0; i < n; i++) a = [a && a.length]; return a }"
    script = f"{spin}\nconsole.log('ready'); for (;;) (function brief() {{ spin(2000) }})()"
    process = spawn([program, "--no-opt", "--no-maglev", "--max-semi-space-size=1", "-e", script])
    stacks = stacks_of(under(record_running(process, 0.6)[0], "spin"))
    # Until the kernel has its rules, the C library hides the chain of frame pointers.
    stacks = stacks.where(lambda stack: stack[-1].startswith(("spin", "Builtins_")))
    assert_most(stacks.containing("brief", "spin"), stacks, 0.995)


def test_a_process_in_a_container(program, tmp_path):
    """It has its own pids, and its Node is at a path where the host has nothing."""
    home = Path(program).resolve().parents[1]
    mount = shlex.join(["mount", "--bind", str(home), str(tmp_path)])
    command = [f"{tmp_path}/bin/node", *with_positions(program), str(SPLIT), "700"]
    script = f"{mount} && exec {shlex.join(command)}"
    unshare = [need_tool("unshare", "util-linux"), "--pid", "--fork", "--mount-proc"]
    assert_split(record_samples(*unshare, "sh", "-c", script, flags=FAST))


@pytest.fixture(scope="module")
def shapes(program):
    flags = ["--expose-gc"]
    return record_samples(program, *flags, WORKLOADS / "node/shapes.js", 400, SHAPES, flags=FAST)


def test_stacks_are_whole_and_named(shapes):
    stacks = stacks_of(shapes).user()
    assert_most(Stacks(stacks - stacks.truncated()), stacks, 0.98)
    assert_most(stacks.where(lambda stack: "[unknown]" not in stack), stacks, 0.98)


def test_a_builtin_that_calls_back_stays_in_the_stack(program, shapes):
    need_symbol_table(program)
    stacks = stacks_of(under(shapes, "compare"))
    assert_most(stacks.containing("Builtins_SortCompareUserFn", "compare"), stacks, 0.9)
    assert_most(stacks.containing("Builtins_ArrayPrototypeSort"), stacks, 0.98)


def test_a_regular_expression_is_a_frame(shapes):
    stacks = stacks_of(under(shapes, "matching"))
    assert_most(stacks.ending("(regexp)"), stacks, 0.8)


def test_cpp_between_two_functions_is_there_without_its_plumbing(shapes):
    stacks = stacks_of(under(shapes, "revive"))
    assert_most(stacks.containing("parsing", "repeat"), stacks, 0.98)
    assert_most(stacks.containing("v8::internal::Builtin_JsonParse"), stacks, 0.98)
    plumbing = re.compile("Builtins_(JSEntry|CEntry|InterpreterEntry)|.*Execution::Call")
    assert not stacks.where(lambda stack: any(map(plumbing.match, stack[:-1])))


def test_a_function_that_is_entering_or_leaving_has_its_caller(shapes):
    stacks = stacks_of(under(shapes, "tiny"))
    assert_most(stacks.containing("calling", "repeat", "dispatch", "tiny"), stacks, 0.98)


def test_deep_recursion_has_every_frame(shapes):
    stacks = stacks_of(under(shapes, "bottom"))
    assert_most(stacks.where(lambda stack: stack.count("dive") == 501), stacks, 0.95)


def test_webassembly_is_passed_through(shapes):
    stacks = stacks_of(under(shapes, "imported"))
    assert_most(stacks.containing("assembly", "repeat"), stacks, 0.98)


@pytest.mark.parametrize(
    "tier",
    ["--liftoff-only", "--no-liftoff", pytest.param("--wasm-tier-up", marks=pytest.mark.runtimes)],
)
def test_webassembly_functions_are_named(program, tier, spawn):
    need_symbol_table(program)
    samples, log = record_running(spawn([program, tier, WORKLOADS / "node/wasm.js", 600_000]), 0.25)
    assert "--perf-basic-prof" not in log
    stacks = stacks_of(under(samples, "outer") + under(samples, "run"))
    expected = Stacks()
    for outer, *callees in [
        ("outer", "heavy", "light"),
        ("run", "wasm-function[1]", "exported_light"),
    ]:
        heavy, light = (stacks.ending("main", outer, name) for name in callees)
        assert_share(heavy, Stacks(heavy + light), 0.75, slack=0.01)
        assert stacks.containing("main", outer, "back")
        expected.update(heavy + light)
    burning = {"heavy", "light", "wasm-function[1]", "exported_light"}
    assert_most(expected, stacks_of(samples).where(lambda stack: stack[-1] in burning), 0.99)
    files = {frame["name"]: frame["file"] for sample in samples for frame in scripted(sample)}
    assert files["heavy"] == "wasm://wasm/shop"
    assert re.fullmatch("wasm://wasm/[0-9a-f]{8}", files["run"])


def assert_own_names(samples):
    seen = set()
    for sample in under(samples, "churning"):
        frames = [f for f in scripted(sample) if re.match(r"(inner|outer)\d", f["name"])]
        ids = {re.search(r"\d+", text)[0] for f in frames for text in (f["name"], f["file"])}
        assert len(ids) <= 1, frames
        seen |= ids
    assert len(seen) >= 10


def test_functions_that_share_memory_keep_their_own_names(shapes):
    assert_own_names(shapes)


def test_functions_that_are_moved_keep_their_own_names(program):
    flags = ["--expose-gc", "--compact-on-every-full-gc"]
    command = [program, *flags, WORKLOADS / "node/shapes.js", 1200, "churning"]
    samples = record_samples(*command, flags=FAST)
    assert_own_names(samples)
    # Everything moves every few milliseconds, which is sooner than the first names are read.
    own = sorted((s for s in samples if s["pid"] == s["tid"]), key=lambda s: s["monotonic_ns"])
    collecting = stacks_of(own[len(own) // 2 :]).where(
        lambda stack: any("GCExtension" in name for name in stack)
    )
    assert_most(collecting.containing("churning", "repeat"), collecting, 0.95)


def test_wide_names_and_every_kind_of_line_end(shapes):
    frames = [frame for sample in shapes for frame in scripted(sample)]
    places = {(frame["name"], frame["line"]) for frame in frames if frame.get("file") == "wïde.js"}
    assert places - {("(anonymous)", 11), ("(anonymous)", 14)} == {
        ("größe", 14),
        ("大小", 15),
        ("𠮷", 16),
    }


def test_functions_with_one_name_stay_apart(program, spawn):
    source = WORKLOADS / "node/twins.js"
    lines = source.read_text().splitlines()
    first = {line.rpartition("// ")[2]: number for number, line in enumerate(lines, 1)}
    found = Counter(
        (caller["name"], caller["start_line"])
        for sample in record_running(spawn([program, source]))[0]
        for caller, callee in itertools.pairwise(scripted(sample))
        if callee["name"] == "burn"
    )
    assert set(found) == {
        ("(anonymous)", first["alone"]),
        ("(anonymous)", first["a pair"]),
        (f"(anonymous):col{lines[first['a pair'] - 1].rindex('(n) =>') + 1}", first["a pair"]),
        ("e:col12", 1),
        ("e:col340", 1),
    }
    for count in found.values():
        assert_share(count, found.total(), 1 / 5, slack=0.03)


def test_workers_with_the_same_ids_keep_their_own_names(shapes):
    first, other = ({sample["tid"] for sample in under(shapes, n)} for n in ("first", "other"))
    assert len(first) == len(other) == 1
    assert first != other


def test_plumbing_can_be_shown():
    need_symbol_table(node("system"))
    samples = record_samples(node("system"), SPLIT, 800, flags=[*FAST, "--show-plumbing"])
    stacks = stacks_of(under(samples, "round"))
    assert_most(stacks.containing("Builtins_JSEntry", "Builtins_JSEntryTrampoline"), stacks, 0.98)
    assert_most(
        stacks.containing("Module._load", "Builtins_InterpreterEntryTrampoline"), stacks, 0.98
    )


def test_with_a_jitdump_each_frame_appears_once(tmp_path):
    flags = ["--perf-prof", "--interpreted-frames-native-stack"]
    assert_split(record_samples(node("system"), *flags, SPLIT, 600, flags=FAST, cwd=tmp_path))


@pytest.mark.extra
def test_a_stripped_node_has_its_functions(tmp_path):
    home = node(NEWEST).parents[1]
    library = next((home / "lib").glob("libnode.so.*"))
    run([need_tool("strip", "binutils"), "-o", tmp_path / library.name, library])
    command = ["env", f"LD_PRELOAD={tmp_path / library.name}", f"LD_LIBRARY_PATH={home}/lib"]
    samples = record_samples(*command, node(NEWEST), SPLIT, 600, flags=FAST)
    assert not under(samples, "Builtins_JSEntry")
    assert_split(samples)


def test_an_unknown_version_gives_native_stacks_and_one_message(tmp_path):
    source = tmp_path / "future.c"
    source.write_text(
        "#include <time.h>\n"
        "int v8dbg_HeapObjectTagMask = 3, _ZN2v88internal7Version6major_E = 99;\n"
        "int main(void) { while (clock() < CLOCKS_PER_SEC / 4); }\n"
    )
    run([need_tool("gcc"), "-rdynamic", "-o", tmp_path / "future", source])
    result = smolder("record", "-o", "-", "--format", "folded", "--", tmp_path / "future")
    assert result.stderr.count("its V8 is 99.0") == 1
    assert ";main;" in result.stdout
