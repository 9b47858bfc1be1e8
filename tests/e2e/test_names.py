"""`record` finds the right names, whatever made the binary and wherever its debug files are."""

import gzip
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from naming import (
    INLINED,
    MILLISECONDS,
    assert_mostly,
    build_id,
    build_id_path,
    makeshift_name,
    program,
    split,
)

from harness import (
    SMOLDER,
    WORKLOADS,
    need_tool,
    parse_folded,
    record,
    run,
    smolder,
    wait_for,
    workload,
)
from harness.needs import need_bpf

LINKS = {
    "bfd": [],
    "bfd, fixed address, no build id": ["-no-pie", "-Wl,--build-id=none"],
    "bfd, static": ["-static"],
    "bfd, static pie, one-byte build id": ["-static-pie", "-Wl,--build-id=0x5a"],
    "lld, eight-byte build id": ["-fuse-ld=lld", "-Wl,--build-id=fast"],
    "lld, fixed address": ["-fuse-ld=lld", "-no-pie"],
    "mold, long build id": ["-fuse-ld=mold", "-Wl,--build-id=0x" + "ab" * 100],
    "mold, static": ["-fuse-ld=mold", "-static"],
}


@pytest.mark.parametrize("flags", LINKS.values(), ids=LINKS)
def test_any_linker(tmp_path, flags):
    for linker in re.findall(r"-fuse-ld=(\w+)", " ".join(flags)):
        need_tool(f"ld.{linker}", linker)
    assert_mostly(record(program(tmp_path, *flags), MILLISECONDS), "main", "hot", *INLINED)


def test_several_code_segments(tmp_path):
    header = '-Dnoinline=noinline, section(".far")'
    app = program(tmp_path, header, "-Wl,--section-start=.far=0x4000000")
    assert run(["readelf", "-lW", app]).stdout.count(" R E ") == 2
    assert_mostly(record(app, MILLISECONDS), "main", "hot", *INLINED)


@pytest.mark.parametrize("change", ["rm app", "mv other app"])
def test_a_binary_that_is_deleted_or_replaced_while_it_runs(tmp_path, spawn, change):
    program(tmp_path, name="other", hot="impostor")
    running = spawn([program(tmp_path), "100000"])
    run(["sh", "-c", change], cwd=tmp_path)
    stacks = record(flags=["-F", "999", "-d", "1s", "-p", running.pid])
    assert_mostly(stacks, "main", "hot", *INLINED)


def test_a_library_that_is_deleted_while_it_runs(tmp_path, spawn):
    library = program(tmp_path, "-shared", "-fPIC", name="libwork.so")
    run(["gcc", library, "-o", tmp_path / "app"])
    running = spawn([tmp_path / "app", "100000"])
    wait_for(lambda: running.cpu_seconds() > 0.02, "the library to run")
    library.unlink()
    stacks = record(flags=["-F", "999", "-d", "1s", "-p", running.pid])
    assert_mostly(stacks, "main", "hot", *INLINED)


def test_one_path_that_is_rewritten_between_runs(tmp_path):
    for name in ("one", "two"):
        program(tmp_path, name=f"{name}.bin", hot=name)
    turns = "; ".join(f"rm -f app; cp {name}.bin app; ./app 60" for name in ("one", "two") * 2)
    stacks = record("sh", "-c", f"cd {tmp_path}; {turns}").of_process("app")
    one, two = (stacks.containing("main", name).total() for name in ("one", "two"))
    assert min(one, two) > 0.3 * stacks.total(), stacks


@pytest.mark.parametrize("copy", ["cp", "cp -p"])
def test_a_program_that_is_overwritten_as_soon_as_it_ends(tmp_path, copy):
    """Each build runs under a name of its own, which is a link to the one file."""
    for name in ("one", "two"):
        os.utime(program(tmp_path, name=f"{name}.bin", hot=name), (0, 0))
        (tmp_path / f"run_{name}").symlink_to("app")
    turn = f"for n in one two; do {copy} $n.bin app; ./run_$n 5; done"
    stacks = record("sh", "-c", f"cd {tmp_path}; for i in $(seq 15); do {turn}; done")
    for own, other in (("one", "two"), ("two", "one")):
        assert stacks.of_process(f"run_{own}").total() > 20
        assert not stacks.of_process(f"run_{own}").containing(other), stacks


def test_split_dwarf_in_a_container(tmp_path):
    (tmp_path / "bin").mkdir()
    flags = ["-O1", "-g", "-gsplit-dwarf", "-static", "-o", "app"]
    run(["gcc", *flags, WORKLOADS / "names/inlines.c"], cwd=tmp_path / "bin")
    stacks = record("unshare", "-mpf", "--root", tmp_path, "/bin/app", MILLISECONDS)
    assert_mostly(stacks, "main", "hot", *INLINED)


def test_a_packed_program_is_said_to_be_packed(tmp_path):
    """The file gets what UPX's have: no sections, and its trailer."""
    data = bytearray(workload("names/unpacker.c").read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)
    program(tmp_path).write_bytes(data + b"UPX!".ljust(36, b"\0"))
    log = record(tmp_path / "app", 200).log
    assert "packed with UPX" in log
    assert "JIT" not in log


def test_the_summary_says_how_to_name_a_stripped_file(tmp_path):
    app = program(tmp_path)
    assert "unnamed functions" not in record(app, MILLISECONDS).log
    split(app, tmp_path / "elsewhere/app.debug", link=False)
    advice = re.search(r"in unnamed functions of (.*)", record(app, MILLISECONDS).log)[1]
    assert advice.startswith(f"{app}: ")
    assert advice.endswith(f" {build_id_path(Path('/'), app)}")


def by_link(root, app):
    split(app, root / "bin/.debug/app.debug")


def by_link_and_checksum(root, app):
    run(["objcopy", "-R", ".note.gnu.build-id", app])
    split(app, root / "usr/lib/debug/bin/app.debug")


def by_build_id(root, app):
    """The symlink is absolute, so it only leads somewhere inside the container."""
    split(app, root / "opt/app.debug", link=False)
    build_id_path(root, app).parent.mkdir(parents=True)
    build_id_path(root, app).symlink_to("/opt/app.debug")


def by_dwz(root, app):
    """As Fedora has it: the link to dwz's file is relative to the far end of a symlink."""
    debug = split(app, root / "usr/lib/debug/bin/app.debug", link=False)
    shared = root / "usr/lib/debug/.dwz/package"
    shared.parent.mkdir()
    run([need_tool("dwz"), "-m", shared, "-r", debug, shutil.copy(debug, root / "twin")])
    assert b"middle" not in debug.read_bytes()
    build_id_path(root, app).parent.mkdir(parents=True)
    build_id_path(root, app).symlink_to("../../bin/app.debug")


@pytest.mark.parametrize("arrange", [by_link, by_link_and_checksum, by_build_id, by_dwz])
def test_debug_files_inside_a_container(tmp_path, arrange):
    arrange(tmp_path, program(tmp_path / "bin", "-static"))
    stacks = record("unshare", "-mpf", "--root", tmp_path, "/bin/app", MILLISECONDS)
    assert_mostly(stacks, "main", "hot", *INLINED)


def test_debug_link_of_a_process_that_was_already_in_its_chroot(tmp_path, spawn):
    by_link(tmp_path, program(tmp_path / "bin", "-static"))
    running = spawn([need_tool("chroot"), tmp_path, "/bin/app", "100000"])
    wait_for(lambda: running.cpu_seconds() > 0.02, "the program to run")
    stacks = record(flags=["-F", "999", "-d", "1s", "-p", running.pid])
    assert_mostly(stacks, "main", "hot", *INLINED)


def test_lines_reach_the_profile(tmp_path):
    need_bpf()
    app = program(tmp_path)
    split(app, tmp_path / "app.debug")
    smolder("record", "-o", tmp_path / "out.pb.gz", "--", app, MILLISECONDS)
    go = need_tool("go", "golang-go")
    raw = run([go, "tool", "pprof", "-raw", tmp_path / "out.pb.gz"]).stdout
    source = WORKLOADS / "names/inlines.c"
    lines = [line.strip() for line in source.read_text().split("\n")]
    for function, text in [("middle", "inner(rounds);"), ("hot", "middle(rounds);")]:
        assert f"{function} {source}:{lines.index(text) + 1}" in raw
    assert build_id(app) in raw


def test_frame_rules_in_a_separate_debug_file(tmp_path):
    app = program(tmp_path, "-fno-asynchronous-unwind-tables")
    split(app, tmp_path / "app.debug")
    stacks = record(app, MILLISECONDS)
    assert_mostly(stacks, "main", "hot", *INLINED)
    assert not stacks.containing("hot").truncated()


def test_mini_debug_info(tmp_path):
    app, mini = program(tmp_path), tmp_path / "mini"
    split(app, mini, link=False)
    run(["objcopy", "-S", "-K", "main", "-K", "hot", mini])
    run([need_tool("xz", "xz-utils"), mini])
    run(["objcopy", f"--add-section=.gnu_debugdata={mini}.xz", app])
    assert_mostly(record(app, MILLISECONDS), "main", "hot")


def test_debuginfod_is_asked_only_when_it_is_configured(tmp_path, spawn):
    """The server has dwz's file too. It listens everywhere, so it gets a network of its own."""
    app, served = program(tmp_path), tmp_path / "served"
    unnamed = makeshift_name(app)
    debug = split(app, served / "app.debug", link=False)
    run([need_tool("dwz"), "-m", served / "shared", debug, shutil.copy(debug, tmp_path / "twin")])
    shared = build_id(served / "shared")
    (served / "shared").rename(served / "moved")
    need_bpf()
    serve = f'{need_tool("ip", "iproute2")} link set lo up; exec {need_tool("debuginfod")} "$@"'
    server = spawn(["unshare", "-n", "sh", "-c", serve, "-", "-d:memory:", "-p8002", "-F", served])
    server.wait_for_output("started http server")
    inside = ["nsenter", f"--net=/proc/{server.pid}/ns/net"]
    url = "http://127.0.0.1:8002"
    for digits in (build_id(app), shared):
        probe = [*inside, need_tool("curl"), "-fo/dev/null", f"{url}/buildid/{digits}/debuginfo"]
        wait_for(lambda probe=probe: run(probe, status=None).returncode == 0, "the server's scan")

    def recorded(**settings):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **settings}
        environment["SMOLDER_CACHE_DIR"] = os.environ["SMOLDER_CACHE_DIR"]
        argv = [*inside, SMOLDER, "record", "-o", "-", "--format=folded", "--", app, MILLISECONDS]
        result = run(argv, env=environment)
        return parse_folded(result.stdout), "could not be reached" in result.stderr

    assert_mostly(recorded()[0], unnamed)
    stacks, complained = recorded(DEBUGINFOD_URLS=url)
    assert_mostly(stacks, "main", "hot", *INLINED)
    assert not complained
    stacks, complained = recorded(DEBUGINFOD_URLS="http://127.0.0.1:1", HOME=str(served))
    assert_mostly(stacks, unnamed)
    assert complained


def test_an_unnamed_function_does_not_take_its_neighbours_name(tmp_path):
    app = program(tmp_path, "-rdynamic", "-no-pie")
    unnamed = makeshift_name(app)
    run(["strip", app])
    stacks = record(app, MILLISECONDS)
    assert_mostly(stacks, "main", unnamed)
    assert {stack[-1] for stack in stacks.containing("main", unnamed).user()} == {unnamed}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp(compiler):
    app = workload("names/scopes.cc", "-O1", name="app", compiler=compiler)
    assert_mostly(
        record(app, MILLISECONDS),
        "shop::Basket<int>::total",
        "shop::Basket<int>::count_[i]",
        "shop::(anonymous namespace)::weigh_[i]",
    )


@pytest.mark.parametrize("mangling", ["legacy", "v0"])
def test_rust(tmp_path, mangling):
    flags = ["-Zunstable-options", f"-Csymbol-mangling-version={mangling}", "-g", "-Copt-level=1"]
    argv = [need_tool("rustc"), *flags, WORKLOADS / "names/shop.rs", "-o", tmp_path / "app"]
    run(argv, env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
    stacks = record(tmp_path / "app")
    method = {"legacy": "shop::shop::Basket<T>::total", "v0": "<shop::shop::Basket<u32>>::total"}
    assert_mostly(stacks, "shop::main", method[mangling], "shop::shop::weigh_[i]")
    assert not [frame for stack in stacks for frame in stack if re.match("_ZN|_R", frame)]


def test_stripped_go(tmp_path):
    argv = ["build", "-ldflags=-s -w", "-o", tmp_path / "app", WORKLOADS / "names/shop.go"]
    run([need_tool("go", "golang-go"), *argv], cwd=tmp_path)
    stacks = record(tmp_path / "app")
    assert_mostly(stacks, "main.main", "main.(*Basket).Total")
    assert stacks.containing("main.(*Basket).Total", "main.weigh_[i]")


def test_the_vdso():
    stacks = record(workload("names/clock.c", name="app"))
    leaves = stacks.containing("main", "clock_gettime").user()
    inside = leaves.where(lambda stack: re.search(r"vdso|^__kernel_", stack[-1]))
    assert inside.total() > 0.3 * stacks.total(), stacks
    assert len({stack[-1] for stack in inside}) <= 4


def test_kernel_functions():
    stacks = record("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000")
    assert_mostly(stacks, "vfs_read_[k]", process="dd")


def test_awkward_names_are_one_frame_in_every_format(tmp_path):
    need_bpf()
    app = program(tmp_path, "-g0")
    name = b'a;b\nc "d" </script><e&f> \xe2\x82'
    run(["objcopy", "--redefine-sym", "hot=" + os.fsdecode(name), app])
    outputs = {kind: tmp_path / f"out.{kind}" for kind in ("folded", "svg", "html", "txt", "pb.gz")}
    flags = [word for path in outputs.values() for word in ("-o", path)]
    smolder("record", *flags, "--", app, MILLISECONDS)

    stacks = parse_folded(outputs["folded"].read_text()).user()
    ((*_, caller, leaf), _), *_ = stacks.most_common()
    assert caller == "main"
    assert re.fullmatch(r'a.b.c "d" </script><e&f> \ufffd+', leaf)
    assert '"d" </script><e&f>' in "".join(ElementTree.parse(outputs["svg"]).getroot().itertext())
    assert "<e&f>" not in outputs["html"].read_text()
    assert re.search(r'a.b.c "d" </script><e&f>', outputs["txt"].read_text())
    assert name[:-2] + "\ufffd".encode() in gzip.decompress(outputs["pb.gz"].read_bytes())
