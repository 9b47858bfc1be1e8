"""Workloads control their binaries and debug files. They can lose their own names, and no more."""

import os
import re
import shutil
import struct
import tempfile
from pathlib import Path

import pytest
from naming import (
    INLINED,
    MILLISECONDS,
    assert_mostly,
    build_id_path,
    makeshift_name,
    program,
    split,
)

from harness import SMOLDER, need_root, need_tool, parse_folded, record, run, wait_for, workload

STRANGER = 12345


@pytest.fixture
def beside(tmp_path):
    """Records a shell command and then a bystander, which must get its names."""
    need_root()
    bystander = program(tmp_path / "aside", name="bystander", hot="calm")

    def recorded(script):
        script = f"cd {tmp_path}; {script}; {bystander} {MILLISECONDS}"
        stacks = record("unshare", "-m", "sh", "-ec", script)
        assert_mostly(stacks, "main", "calm", *INLINED, process="bystander")
        return stacks

    return recorded


def twins(folder, *flags):
    """Two roots, `one` and `two`, whose /app differ only in the name of their hot function."""
    for name in ("one", "two"):
        app = program(folder / name, "-static", *flags, hot=name)
        os.truncate(app, 2 << 20)
        os.utime(app, (0, 0))


def assert_told_apart(stacks):
    own = stacks.of_process("app")
    one, two = (own.containing("main", name, *INLINED).total() for name in ("one", "two"))
    assert min(one, two) > 0.3 * own.total(), f"{own}\n{stacks.log}"


def both(command):
    return f"{command.format('one')} & {command.format('two')}; wait"


def test_one_path_in_two_chroots(tmp_path, beside):
    twins(tmp_path)
    assert_told_apart(beside(both(f"{need_tool('chroot')} {{}} /app {MILLISECONDS}")))


def test_equal_inode_numbers_sizes_and_times(tmp_path, beside):
    twins(tmp_path, "-Wl,--build-id=none")
    stacks = beside(
        "for n in one two; do mkdir $n.fs; mount -t tmpfs - $n.fs; cp -p $n/app $n.fs; done;"
        '[ "$(stat -c %i,%s,%Y one.fs/app)" = "$(stat -c %i,%s,%Y two.fs/app)" ];'
        + both(f"unshare -mpf --root {{}}.fs /app {MILLISECONDS}")
    )
    assert_told_apart(stacks)


OVERLAYS = (
    "for n in one two; do mkdir $n.fs $n.up $n.root; mount -t tmpfs - $n.fs; cp -p $n/app $n.fs;"
    " mount -t tmpfs - $n.up; mkdir $n.up/u $n.up/w;"
    " mount -t overlay - -o lowerdir=$n.fs,upperdir=$n.up/u,workdir=$n.up/w,xino={} $n.root; done;"
)


@pytest.mark.parametrize("xino", ["on", "off"])
def test_one_path_in_two_overlays(tmp_path, beside, xino):
    twins(tmp_path)
    script = OVERLAYS.format(xino) + both(f"unshare -mpf --root {{}}.root /app {MILLISECONDS}")
    assert_told_apart(beside(script))


def test_short_processes_on_an_overlay(tmp_path, beside):
    twins(tmp_path)
    loop = "for ms in 50 $(yes 4 | head -25); do unshare --root {0}.root /app $ms; done"
    stacks = beside(OVERLAYS.format("off") + both(loop))
    assert_told_apart(stacks)
    assert "gone before" not in stacks.log


def test_equal_inode_numbers_in_two_layers_of_one_overlay(tmp_path, beside):
    twins(tmp_path)
    stacks = beside(
        "for n in one two; do mkdir $n.fs; mount -t tmpfs - $n.fs; cp -rp $n $n.fs; done;"
        "mkdir root; mount -t overlay - -o lowerdir=one.fs:two.fs,xino=off root;"
        '[ "$(stat -c %i root/one/app)" = "$(stat -c %i root/two/app)" ];'
        + both(f"root/{{}}/app {MILLISECONDS}")
    )
    assert_told_apart(stacks)


def test_a_binary_that_is_copied_up_and_changed(tmp_path, beside):
    twins(tmp_path)
    stacks = beside(
        "mkdir u w root; mount -t overlay - -o lowerdir=one,upperdir=u,workdir=w root;"
        f"root/app {MILLISECONDS}; cat two/app > root/app; root/app {MILLISECONDS}"
    )
    assert_told_apart(stacks)


def test_an_exited_containers_mount_can_be_unmounted(tmp_path, beside):
    twins(tmp_path)
    stacks = beside(
        f"mkdir fs; mount -t tmpfs - fs; cp one/app fs; unshare --root fs /app {MILLISECONDS};"
        "timeout 60 sh -c 'until umount fs 2>/dev/null; do sleep 0.3; done'"
    )
    assert_mostly(stacks, "main", "one", *INLINED)


@pytest.mark.parametrize(
    "change",
    [
        "rm app.debug; mkfifo app.debug",
        "rm app.debug; mknod app.debug c 1 5",
        "rm app.debug; mkdir app.debug",
        f"chown {STRANGER} app.debug",
    ],
)
def test_something_else_where_a_debug_file_should_be(tmp_path, beside, change):
    app = program(tmp_path)
    unnamed = makeshift_name(app)
    split(app, tmp_path / "app.debug")
    stacks = beside(f"{change}; ./app {MILLISECONDS}")
    assert_mostly(stacks, unnamed)
    assert "belonged to another user" in stacks.log


def test_a_debug_file_of_the_binarys_own_user(tmp_path, beside):
    split(program(tmp_path), tmp_path / "app.debug")
    stacks = beside(f"chown {STRANGER} app app.debug; chmod 600 app.debug; ./app {MILLISECONDS}")
    assert_mostly(stacks, "main", "hot", *INLINED)


@pytest.mark.parametrize("impostor", ["mkfifo app", "mknod app c 1 5", "cp other app"])
def test_something_else_where_a_binary_was(tmp_path, beside, impostor):
    program(tmp_path, name="first")
    program(tmp_path, name="other", hot="impostor")
    swap = f"rm -f app; cp first app; ./app 4; rm app; {impostor}"
    stacks = beside(f"for i in $(seq 15); do {swap}; done")
    assert stacks.of_process("app").total() > 20
    assert not stacks.containing("impostor")


@pytest.mark.parametrize("way", ["absolute", "relative", "through /proc"])
def test_a_symlink_out_of_the_container_is_not_followed(tmp_path, beside, way):
    root = tmp_path / "root"
    app = program(root, "-static")
    unnamed = makeshift_name(app)
    outside = split(app, tmp_path / "app.debug")
    target = {
        "absolute": outside,
        "relative": Path("../" * 20 + str(outside)),
        "through /proc": Path(f"/proc/{os.getpid()}/root{outside}"),
    }[way]
    for link in (root / "app.debug", build_id_path(root, app)):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
        assert link.samefile(outside)
    (root / "proc").mkdir()
    stacks = beside(f"mount -t proc - root/proc; unshare --root root /app {MILLISECONDS}")
    assert_mostly(stacks, unnamed)


@pytest.fixture
def stalling(tmp_path, spawn):
    """Mounts tmp_path/source on tmp_path/NAME, where one operation never ends for smolder."""
    need_root()
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("this kernel has no FUSE")
    daemon = workload("names/stalling_fs.c", "-D_GNU_SOURCE", "-lfuse3")
    mounts = []

    def mount(name, operation):
        mounts.append(tmp_path / name)
        mounts[-1].mkdir()
        server = spawn([daemon, tmp_path / "source", mounts[-1], operation])
        server.wait_for_output("mounted")
        return server

    yield mount
    run(["umount", "--no-canonicalize", "-l", *mounts], status=None)


def test_binaries_and_a_debug_file_on_stalled_file_systems(tmp_path, beside, stalling):
    """All in one recording, which has to wait for them until it gives up."""
    program(tmp_path / "source", name="remote")
    split(program(tmp_path, "-rdynamic"), tmp_path / "source/app.debug")
    (tmp_path / "app.debug").symlink_to("debug/app.debug")
    operations = {"all": "all", "read": "read", "flush": "flush", "debug": "all"}
    servers = [stalling(name, operation) for name, operation in operations.items()]

    # The debug file is looked for late, and its mount lasts only as long as the script does.
    remotes = "for fs in all read flush; do $fs/remote 60; done"
    stacks = beside(f"{remotes}; ./app {MILLISECONDS}; sleep 6")
    for name, server in zip(operations, servers, strict=True):
        assert re.search(r"^stalled \w+ of smolder-", server.output(), re.MULTILINE), name
        assert not re.search(r"of smolder$", server.output(), re.MULTILINE)
    assert stacks.of_process("remote").total() >= 90
    assert_mostly(stacks, "main")
    assert "took too long" in stacks.log


def test_a_debug_file_that_is_truncated_while_it_is_read(tmp_path, beside):
    split(program(tmp_path), tmp_path / "app.debug")
    churn = "cp app.debug whole; while :; do cat whole > app.debug; truncate -s 5k app.debug; done"
    stacks = beside(f"({churn}) & for i in 1 2 3 4 5 6; do cp app a$i; ./a$i 30; done; kill $!")
    assert all(stacks.of_process(f"a{i}").total() >= 10 for i in range(1, 7))


def section_header(data, name):
    """Where in a 64-bit ELF file the header of a section is."""
    (table,) = struct.unpack_from("<Q", data, 40)
    count, names = struct.unpack_from("<HH", data, 60)
    (strings,) = struct.unpack_from("<Q", data, table + 64 * names + 24)
    for at in range(table, table + 64 * count, 64):
        if data.startswith(name + b"\0", strings + struct.unpack_from("<I", data, at)[0]):
            return at
    raise AssertionError(f"no section {name}")


def section_start(data, name):
    return struct.unpack_from("<Q", data, section_header(data, name) + 24)[0]


LIES = {
    "place of the sections": lambda data: ("<Q", 40, 1 << 62),
    "count of sections": lambda data: ("<H", 60, 0xFEFF),
    "size of the symbols": lambda data: ("<Q", section_header(data, b".symtab") + 32, 1 << 40),
    "size of the strings": lambda data: ("<Q", section_header(data, b".strtab") + 32, 1 << 63),
    "inflated size": lambda data: ("<Q", section_start(data, b".debug_info") + 8, 1 << 36),
    "count of hash buckets": lambda data: ("<Q", section_header(data, b".gnu.hash") + 32, 1 << 40),
}


def test_sizes_and_counts_that_lie(tmp_path, beside):
    original = program(tmp_path, "-gz").read_bytes()
    for number, lie in enumerate(LIES.values()):
        data = bytearray(original)
        layout, at, value = lie(original)
        struct.pack_into(layout, data, at, value)
        program(tmp_path, "-gz", name=f"liar{number}").write_bytes(data)
    stacks = beside("for liar in liar*; do ./$liar 60; done")
    for number, lie in enumerate(LIES):
        own = stacks.of_process(f"liar{number}")
        assert own.total() >= 30, lie
        assert own.whole_share() > 0.9, lie
    assert "more memory than a worker may take" in stacks.log
    assert "worker died" not in stacks.log


def test_a_two_gigabyte_debug_file(tmp_path, beside):
    debug = split(program(tmp_path), tmp_path / "app.debug")
    os.truncate(debug, 2 << 30)
    assert_mostly(beside(f"./app {MILLISECONDS}"), "main", "hot", *INLINED)


def children(pid, name):
    return run(["pgrep", "-P", pid, name], status=None).stdout.split()


def workers(pid):
    found = children(pid, "^smolder-")
    return found + [grandchild for child in found for grandchild in workers(child)]


def cpu_ticks(parent, name):
    (pid,) = children(parent, name)
    return int(Path(f"/proc/{pid}/stat").read_text().split()[13])


def test_file_capabilities_name_public_files_and_reach_no_worker(spawn):
    need_root()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        os.chown(folder, STRANGER, STRANGER)
        capable = shutil.copy(SMOLDER, folder)
        granted = "cap_bpf,cap_perfmon,cap_sys_ptrace,cap_dac_read_search,cap_ipc_lock+ep"
        run([need_tool("setcap", "libcap2-bin"), granted, capable])
        argv = [capable, "record", "-o", folder / "out.folded", "--", program(folder), "100000"]
        recorder = spawn(argv, user=STRANGER, group=STRANGER, cwd=folder)
        for worker in wait_for(lambda: (found := workers(recorder.pid))[3:] and found, "workers"):
            assert "CapPrm:\t0000000000000000" in Path(f"/proc/{worker}/status").read_text()
        wait_for(lambda: cpu_ticks(recorder.pid, "app") > 20, "the program to run")
        recorder.stop()
        assert_mostly(parse_folded((folder / "out.folded").read_text()), "main", "hot", *INLINED)


def test_workers_end_when_smolder_is_killed(tmp_path, spawn):
    need_root()
    app = program(tmp_path)
    recorder = spawn([SMOLDER, "record", "-o", tmp_path / "out.txt", "--", app, "100000"])
    started = wait_for(lambda: (found := workers(recorder.pid))[2:] and found, "the workers")
    recorder.kill()
    alive = ["ps", "-o", "stat=", "-p", ",".join(started)]
    wait_for(lambda: not re.search("^[^Z]", run(alive, status=None).stdout, re.M), "their end")
