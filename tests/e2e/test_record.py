"""`smolder record` as a user meets it: what it prints, how it ends, and what it refuses."""

import os
import pty
import re
import shutil
import signal
import subprocess

import pytest

from harness import (
    SMOLDER,
    need_bpf,
    need_tool,
    parse_folded,
    record,
    run,
    smolder,
    wait_for,
    workload,
)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    need_bpf()
    monkeypatch.chdir(tmp_path)


def test_a_stock_program_becomes_a_flame_graph_and_a_pprof_file(tmp_path):
    data = tmp_path / "data"
    data.write_bytes(SMOLDER.read_bytes()[:1500000])
    result = smolder(
        "record", "-o", "x.html", "-o", "x.pb.gz", "--", need_tool("xz"), "-9kT1", data
    )
    count, whole = re.search(r"(\d+) samples in .*?, ([\d.]+)% whole", result.stderr).groups()
    assert float(whole) >= 99.5
    assert re.search(r"%  liblzma\.so[\d.]+\+0x", result.stderr)
    assert "x.html" in result.stderr.splitlines()[-2]
    assert "lzma_code" in (tmp_path / "x.html").read_text()
    top = run([need_tool("go", "golang-go"), "tool", "pprof", "-top", "-sample_index=0", "x.pb.gz"])
    assert f"of {count} total" in top.stdout


def test_the_default_output_is_a_page(tmp_path):
    smolder("record", "--", "true")
    assert os.listdir(tmp_path) == ["profile.html"]


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -TERM $$", 143)])
def test_the_status_is_the_commands(script, status, tmp_path):
    smolder("record", "--", "sh", "-c", script, status=status)
    assert (tmp_path / "profile.html").exists()


def test_a_missing_command_leaves_an_older_profile_alone(tmp_path):
    (tmp_path / "profile.html").write_text("older")
    assert "cannot run no-such" in smolder("record", "--", "no-such", status=127).stderr
    assert (tmp_path / "profile.html").read_text() == "older"


def test_a_command_that_fails_at_once_leaves_an_older_profile_alone(tmp_path):
    (tmp_path / "old.pb.gz").write_text("older")
    flags = ["-o", "old.pb.gz", "-o", "new.txt"]
    assert "kept the earlier old.pb.gz" in smolder("record", *flags, "--", "false", status=1).stderr
    assert (tmp_path / "old.pb.gz").read_text() == "older"
    assert sorted(os.listdir(tmp_path)) == ["new.txt", "old.failed.pb.gz", "old.pb.gz"]


def test_the_command_runs_as_it_would_without_us():
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd; cat"
    plain = run(["sh", "-c", script], input="typed")
    assert smolder("record", "--", "sh", "-c", script, input="typed").stdout == plain.stdout


def test_with_the_profile_on_standard_output_the_command_prints_to_standard_error():
    stacks = record("sh", "-c", f"echo from-the-command; exec {workload('call_tree.c')} 0.1")
    assert "from-the-command" in stacks.log
    assert stacks.containing("main", "branch").total() > 50


def test_no_output_holds_arguments_the_environment_or_kernel_addresses(tmp_path):
    names = [f"x.{extension}" for extension in ("html", "svg", "folded", "txt", "jsonl")]
    flags = [word for name in [*names, "x.pb.gz"] for word in ("-o", name)]
    environment = {**os.environ, "TOKEN": "hunter2"}
    smolder("record", *flags, "--", workload("call_tree.c"), 0.1, "hunter2", env=environment)
    raw = run([need_tool("go", "golang-go"), "tool", "pprof", "-raw", "x.pb.gz"]).stdout
    for text in [raw, *((tmp_path / name).read_text() for name in names)]:
        assert "hunter2" not in text
        assert not re.search(r"\b(0x)?ffff[0-9a-f]{12}\b", text)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-o", "no/such/x.html", "--", "touch", "ran"], 1, "no/such"),
        (["-F", "1000000", "--", "touch", "ran"], 2, "out of range"),
        (["-F", "0", "--", "touch", "ran"], 2, "out of range"),
        (["-c", "0", "--", "touch", "ran"], 2, "not a count"),
        (["-d", "soon", "--", "touch", "ran"], 2, "soon"),
        (["--runtimes", "cobol", "--", "touch", "ran"], 2, "choose from"),
        (["touch", "ran"], 2, "put -- before a command"),
        (["-p", "4194305", "--", "touch", "ran"], 2, "only one"),
        ([], 2, "say what to profile"),
        (["--user", "no-such", "--", "touch", "ran"], 2, "no user"),
        (["--user", "root", "-p", "4194305"], 2, "give one after --"),
        (["-p", "0"], 2, "pgrep"),
        (["-p", "no-such-name"], 1, "no process is named"),
        (["-p", "4194305"], 1, "no process 4194305"),
        (["--cgroup", "/no/such"], 1, "no cgroup"),
    ],
)
def test_a_mistake_is_reported_before_anything_runs(arguments, status, message, tmp_path):
    assert message in smolder("record", *arguments, status=status).stderr
    assert not os.listdir(tmp_path)


def test_missing_privileges_are_named_with_the_fix(tmp_path):
    drop = [need_tool("setpriv", "util-linux"), "--bounding-set=-all", "--inh-caps=-all"]
    result = run([*drop, SMOLDER, "record", "--", "touch", "ran"], status=1)
    assert re.search("CAP_BPF, CAP_PERFMON.*grant", result.stderr)
    assert not os.listdir(tmp_path)


def test_a_duration_ends_the_recording_and_the_command(tmp_path):
    result = smolder("record", "-d", "300ms", "--", "sh", "-c", "echo $$; exec sleep 100")
    assert not os.path.exists(f"/proc/{result.stdout.strip()}")
    assert (tmp_path / "profile.html").exists()


def test_a_recording_of_pids_ends_with_the_last_of_them(spawn, tmp_path):
    target = spawn(
        ["sh", "-c", f"read go; exec {workload('call_tree.c')} 0.3"], stdin=subprocess.PIPE
    )
    recorder = spawn([SMOLDER, "record", "-p", target.pid, "-F", 999, "-o", "x.folded"])
    recorder.wait_for_output("recording")
    target.communicate(b"go\n")
    assert recorder.wait(60) == 0
    assert (
        parse_folded((tmp_path / "x.folded").read_text()).containing("main", "branch").total() > 200
    )


def test_on_a_terminal_progress_is_live_and_ctrl_c_writes_the_profile(tmp_path):
    program = shutil.copy(workload("call_tree.c"), tmp_path)
    pid, terminal = pty.fork()
    if not pid:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(SMOLDER, [SMOLDER, "record", "-o", "x.folded", "--", program, "30"])
    screen = bytearray()

    def shows(pattern):
        screen.extend(os.read(terminal, 4096))
        return re.search(pattern, screen)

    wait_for(lambda: shows(rb"\d{3} samples; Ctrl-C ends"), "progress", interval=0)
    os.write(terminal, b"\x03")
    wait_for(lambda: shows(rb"wrote .*x\.folded"), "the summary", interval=0)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 128 + signal.SIGINT
    os.close(terminal)
    assert (
        parse_folded((tmp_path / "x.folded").read_text()).containing("main", "branch").total() > 90
    )
