"""PHP's frames, with no flag: each shape of workloads/php/shapes.php, in each version."""

import os
import shutil
import socket
import struct
from collections import Counter

import pytest

from harness import (
    SMOLDER,
    debian,
    need_bpf,
    need_tool,
    record,
    run,
    tools,
    wait_for,
)
from harness.phps import MODES, ROOT, SHAPES, SPIN
from harness.stacks import parse_jsonl

RUNNER = "php_execute_script"  # in 8.4 it has become php_execute_script_ex
CONDA = {"8.0": "php=8.0.14", "8.1": "php=8.1.13", "8.5": "php=8.5.9"}
VERSIONS = ["debian", *(pytest.param(v, marks=pytest.mark.runtimes) for v in [*CONDA, "8.4"])]


def interpreter(version):
    """With opcache loaded, and none of this machine's settings. Debian's are stripped."""
    if version == "8.4":
        root, loader = debian.newer("trixie", "php8.4-cli")
        opcache = next(root.glob("usr/lib/php/*/opcache.so"))
        return [*loader, root / "usr/bin/php8.4", "-n", f"-dzend_extension={opcache}"]
    if version == "debian":
        php = need_tool("php", "php-cli")
    else:
        php = tools.conda(CONDA[version]) / "bin/php"
    is_built_in = "OPcache" in run([php, "-n", "-m"]).stdout
    return [php, "-n", *([] if is_built_in else ["-dzend_extension=opcache"])]


@pytest.fixture(params=VERSIONS)
def php(request):
    return interpreter(request.param)


def modes(usual, *others):
    rare = [pytest.param(mode, marks=pytest.mark.runtimes) for mode in others]
    return pytest.mark.parametrize("mode", [usual, *rare])


def is_compiled(mode):
    return mode in ("tracing", "function")


@modes("plain", "opcache", "tracing", "function")
def test_split_has_its_shares_names_files_and_lines(php, mode):
    samples = SHAPES.sample([*php, *MODES[mode]], "split", 2500 if is_compiled(mode) else 800)
    samples = SHAPES.busy(samples, SPIN)
    SHAPES.assert_split(samples)
    frames = SHAPES.frames(s for s in samples if SHAPES.chain(s)[-2:] == SHAPES.split_leaves[0])
    assert {frame["file"] for frame in frames} == {str(SHAPES.path)}
    places = Counter((frame["name"], frame["start_line"], frame.get("line")) for frame in frames)
    line_of = SHAPES.line_of
    assert {place for place in places if place[0] != SPIN} == {
        ("shapes.php", 1, line_of("the file's call")),
        (r"Shop\repeat", line_of("repeat"), line_of("repeat's call")),
        (r"Shop\split", line_of("split"), line_of("split's first call")),
        (r"Shop\Till::half", line_of("half"), line_of("half's call")),
    }
    if is_compiled(mode):
        leaves = Counter(each["stack"][-1]["name"] for each in samples)
        assert leaves["[compiled PHP]"] > len(samples) / 2, leaves
    else:
        loop = [places[SPIN, line_of("spin"), line_of(f"spin's {x}")] for x in ("loop", "body")]
        assert min(loop) > 0, places
        assert sum(loop) >= 0.95 * len(frames) / 5, places


@modes("tracing", "plain")
def test_php_and_c_interleave(php, mode):
    samples = SHAPES.sample([*php, *MODES[mode]], "callbacks", 1500 if is_compiled(mode) else 400)
    closure = next(f["name"] for f in SHAPES.frames(samples) if "{closure" in f["name"])
    calls = ["usort", "zend_insert_sort", closure, r"Shop\outer", "preg_replace_callback"]
    chain = [*ROOT, r"Shop\callbacks", *calls, r"Shop\inner", SPIN]
    SHAPES.assert_chain(samples, *chain, natives=["zend_insert_sort"])


@pytest.mark.runtimes
def test_a_generator_is_called_by_what_resumes_it(php):
    samples = SHAPES.sample(php, "generators", 400)
    SHAPES.assert_chain(samples, *ROOT, r"Shop\generators", r"Shop\numbers", SPIN)


@pytest.mark.runtimes
def test_a_fiber_has_a_stack_of_its_own(php):
    if run([*php, "-r", "echo PHP_MINOR_VERSION;"]).stdout == "0":
        pytest.skip("fibers came with PHP 8.1")
    samples = SHAPES.sample(php, "fibers", 800)
    spinning = [each for each in samples if SPIN in SHAPES.chain(each)]
    SHAPES.assert_chain(spinning, r"Shop\inner", SPIN)


@pytest.mark.runtimes
def test_a_compiled_pattern_is_not_taken_for_compiled_php(php):
    samples = SHAPES.sample([*php, *MODES["tracing"]], "patterns", 5000)
    SHAPES.assert_chain(samples, *ROOT, r"Shop\patterns", "preg_match_all")


@pytest.mark.runtimes
def test_a_deep_stack_is_whole_and_a_deeper_one_says_that_it_is_not(php):
    deep = [r"Shop\deep", *[r"Shop\descend"] * 301, SPIN]
    SHAPES.assert_chain(SHAPES.sample(php, "deep", 200), *ROOT, *deep)
    stacks = SHAPES.chains(SHAPES.sample(php, "too_deep", 100)).containing(SPIN)
    assert stacks.truncated().total() == stacks.total() > 0


def test_late_attach_in_a_container(php, spawn, tmp_path):
    command = [*php, *MODES["tracing"]]
    SHAPES.assert_split(SHAPES.sample_in_container(spawn, tmp_path, command, "split", 10**6))


def test_brief_processes_have_their_frames():
    SHAPES.assert_brief(interpreter("debian"), RUNNER, "split", 20)


def request(path, **parameters):
    """One FastCGI request. Names and values are shorter than 128 bytes."""

    def packet(kind, content=b""):
        return struct.pack(">BBHHBx", 1, kind, 1, len(content), 0) + content

    pairs = [(name.encode(), str(value).encode()) for name, value in parameters.items()]
    encoded = b"".join(bytes([len(name), len(value)]) + name + value for name, value in pairs)
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(str(path))
        server.sendall(packet(1, b"\0\1" + bytes(6)) + packet(4, encoded) + packet(4) + packet(5))
        assert b"ready" in server.makefile("rb").read()


@modes("plain", "tracing")
def test_workers_of_fpm_have_their_frames(mode, spawn, tmp_path):
    """Each is replaced after five requests. Without opcache, each request frees its functions."""
    need_bpf()
    version = run([need_tool("php", "php-cli"), "-r", "echo PHP_VERSION;"]).stdout[:3]
    listener, settings, output = (tmp_path / name for name in ("s", "fpm.conf", "out.jsonl"))
    settings.write_text(
        f"error_log=/dev/stderr\n[www]\nlisten={listener}\npm=static\npm.max_children=2\n"
        f"pm.max_requests=5\nuser={os.getuid()}\ngroup={os.getgid()}\n"
    )
    options = [*interpreter("debian")[1:], *(MODES[mode] or ["-dopcache.enable=0"])]
    fpm = spawn([need_tool(f"php-fpm{version}", "php-fpm"), *options, "-FRO", "-y", settings])
    wait_for(listener.exists)
    recorder = spawn([SMOLDER, "record", "-F", "999", "-p", fpm.pid, "-o", output])
    recorder.wait_for_output("recording until")
    for _ in range(30):
        rounds = 100 if is_compiled(mode) else 30
        script = {"SCRIPT_FILENAME": SHAPES.path, "REQUEST_METHOD": "GET"}
        request(listener, **script, SHAPE="split", ROUNDS=rounds)
    assert recorder.stop() == 0, recorder.output()
    samples = parse_jsonl(output.read_text())
    running = [s for s in samples if any(f["name"].startswith(RUNNER) for f in s["stack"])]
    framed = [each for each in running if SHAPES.chain(each)]
    assert len({each["pid"] for each in framed}) >= 4
    assert len(framed) >= 0.8 * len(running)  # the rest compile the script
    SHAPES.assert_split(framed)


def test_a_build_that_cannot_be_read_gives_native_stacks_and_one_message(tmp_path):
    """A thread-safe build is one without `executor_globals`."""
    php = shutil.copy(need_tool("php", "php-cli"), tmp_path / "php")
    php.write_bytes(php.read_bytes().replace(b"\0executor_globals\0", b"\0executor_globalz\0"))
    stacks = record("sh", "-c", '"$@"; "$@"', "sh", php, "-n", SHAPES.path, "split", 200)
    assert stacks.log.count("is a thread-safe PHP, so its stacks are native") == 1, stacks.log
    assert stacks.containing("execute_ex").truncated().total() > 50, stacks
