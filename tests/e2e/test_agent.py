"""The agent's life: starting, stopping, being killed, and running short of things."""

import errno
import os
import pty
import random
import resource
import signal
import socket
import time
from pathlib import Path

import pytest

from harness import need_tool, run, wait_for, workload
from harness.agent import agent_command, start_agent  # noqa: F401


def test_sigterm_loses_nothing(start_agent, spawn, cgroup):
    agent = start_agent("-F", "99")
    spawn([workload("service.c"), 100, 1], cgroup=cgroup).wait()
    taken = agent.metrics().total("samples_taken_total")
    assert agent.stop() == 0
    stacks = agent.stored()
    assert stacks.total() >= taken > 80
    assert stacks.ending("main", "steady_work").total() > 70


def test_sigkill_never_loses_a_closed_window(start_agent, spawn, cgroup):
    spawn([workload("service.c"), 10], cgroup=cgroup)
    agent = start_agent("-F", "499")
    closed = agent.wait_for_metric("store_windows_written_total").total("samples_stored_total")
    assert closed > 0

    def files():
        return [(path.name, path.stat().st_mtime_ns) for path in agent.data_dir.iterdir()]

    # First in the middle of the next window's write, and then of the last write before an exit.
    before = files()
    wait_for(lambda: files() != before, "the next write", interval=0.0005)
    delays = random.Random(1)
    for _ in range(8):
        agent.stop(signal.SIGKILL)
        stored = agent.stored().total()
        assert stored >= closed
        closed = stored
        agent = start_agent("-F", "499")
        assert agent.wait_for_metric("samples_delivered_total").total("store_damaged_files") == 0
        before = files()
        agent.terminate()
        while agent.poll() is None:
            try:
                if files() != before:
                    break
            except FileNotFoundError:
                break
        time.sleep(delays.uniform(0, 0.002))


def test_a_second_agent_on_the_folder_is_refused(start_agent, cgroup):
    agent = start_agent()
    second = run(agent_command(cgroup, agent.data_dir), status=1)
    assert str(agent.data_dir) in second.stderr
    assert "another" in second.stderr
    assert agent.get("/healthz").text == "ok\n"


def test_a_full_disk_never_stops_sampling(start_agent, spawn, cgroup, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "token").write_text("0123456789abcdef\n")
    mount = 'mount -t tmpfs -o size=4m,mode=700 none "$0" && exec "$@"'
    prefix = [need_tool("unshare", "util-linux"), "-m", "sh", "-c", mount, tmp_path / "data"]
    agent = start_agent("--token-file", tmp_path / "token", prefix=prefix)
    spawn([workload("service.c"), 20], cgroup=cgroup)
    filler = Path(f"/proc/{agent.pid}/root{agent.data_dir}/filler")
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        filler.write_bytes(bytes(5 << 20))

    wait_for(lambda: "degraded" in agent.get("/healthz").text, "health to tell", interval=0.25)
    delivered = agent.metrics().total("samples_delivered_total")
    agent.wait_for_metric("samples_delivered_total", delivered + 1)
    assert agent.stacks().total() > delivered
    assert agent.api("status")["problems"]

    filler.unlink()
    metrics = agent.wait_for_metric("store_windows_written_total")
    assert metrics.total("samples_lost_total") == 0
    wait_for(lambda: agent.get("/healthz").text == "ok\n", "health to recover")


def test_running_out_of_descriptors_never_stops_sampling(start_agent, spawn, cgroup):
    agent = start_agent("-F", "99")
    spawn([workload("service.c"), 20], cgroup=cgroup)
    wait_for(lambda: agent.stacks().containing("steady_work"), "the first names")
    limits = resource.prlimit(agent.pid, resource.RLIMIT_NOFILE)

    def exhausted():
        used = {int(name) for name in os.listdir(f"/proc/{agent.pid}/fd")}
        lowest_free = min(set(range(len(used) + 1)) - used)
        resource.prlimit(agent.pid, resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
        return "out of file descriptors" in agent.get("/healthz").text

    wait_for(exhausted, "health to tell", interval=0.5)
    spawn([workload("service.c", name="meanwhile"), 100, 0.3], cgroup=cgroup).wait()
    metrics = agent.metrics()
    agent.wait_for_metric("samples_delivered_total", metrics.total("samples_delivered_total") + 10)
    waiting = [socket.create_connection(("127.0.0.1", agent.port)) for _ in range(5)]
    spent = agent.cpu_seconds()
    time.sleep(1)
    assert agent.cpu_seconds() - spent < 0.2, "it spins on accept()"
    for connection in waiting:
        connection.close()

    resource.prlimit(agent.pid, resource.RLIMIT_NOFILE, limits)
    assert agent.get("/healthz").text == "ok\n"
    spawn([workload("service.c", name="afterwards"), 50], cgroup=cgroup)
    wait_for(lambda: agent.stacks().of_process("afterwards").containing("steady_work"), "names")
    delivered = agent.metrics().total("samples_delivered_total")
    assert agent.stop() == 0
    assert agent.stored().total() >= delivered


def test_every_thread_drops_capabilities_and_other_users_are_still_named(
    start_agent, spawn, cgroup, tmp_path
):
    agent = start_agent("-F", "99")
    program = tmp_path / "private"
    program.write_bytes(workload("service.c").read_bytes())
    program.chmod(0o700)
    os.chown(program, 65534, 65534)
    with program.open("rb") as file:
        program.unlink()
        setpriv = [need_tool("setpriv", "util-linux"), "--reuid=65534", "--regid=65534"]
        argv = [*setpriv, "--clear-groups", f"/proc/self/fd/{file.fileno()}", 30]
        spawn(argv, cgroup=cgroup, pass_fds=[file.fileno()])
    wait_for(lambda: agent.stacks().containing("main", "steady_work"), "names", interval=0.25)
    agent.get("/debug/pprof/profile", seconds=1, hz=200)

    # dac_read_search, kill, setgid, setuid, ipc_lock, sys_ptrace, syslog, perfmon, bpf,
    # checkpoint_restore
    allowed = sum(1 << bit for bit in (2, 5, 6, 7, 14, 19, 34, 38, 39, 40))
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        allowed |= 1 << 21
    threads = list(Path(f"/proc/{agent.pid}/task").glob("*/status"))
    assert len(threads) > 1
    for thread in threads:
        status = dict(line.split(":\t", 1) for line in thread.read_text().splitlines())
        assert status["NoNewPrivs"] == "1"
        for kind in ("CapPrm", "CapEff", "CapBnd"):
            assert int(status[kind], 16) & ~allowed == 0, (status["Name"], kind)


def test_systemd_hears_ready_watchdog_and_stopping(start_agent, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)
        variables = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "300000"}
        agent = start_agent(env=os.environ | variables)
        assert [manager.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        agent.terminate()
        wait_for(lambda: manager.recv(100) == b"STOPPING=1", "STOPPING", interval=0)


def test_the_token_is_private_lasting_and_shown_only_on_a_terminal(start_agent, spawn, cgroup):
    agent = start_agent()
    assert agent.token not in agent.output()
    assert (agent.data_dir / "token").stat().st_mode & 0o777 == 0o600
    assert agent.data_dir.stat().st_mode & 0o777 == 0o700
    agent.stop()

    leader, follower = pty.openpty()
    spawn(agent_command(cgroup, agent.data_dir), stderr=follower, env={"PATH": os.environ["PATH"]})
    os.close(follower)
    with open(leader) as terminal:
        line = next(line for line in terminal if "serving" in line)
    assert (f"/#token={agent.token}\n" in line) != Path("/.dockerenv").exists()


def test_a_configuration_file_takes_the_flags_keys(start_agent, spawn, cgroup, tmp_path):
    config = tmp_path / "agent.conf"
    config.write_bytes(
        b"\xef\xbb\xbf# saved on Windows\r\n[Agent]\r\n\r\n"
        b"Frequency =\xc2\xa050 ; Hz\r\nno_auth = Yes\r\n"
        b'label = region=eu\r\nlabel = "host=node #1"\r\nlabel=tier=file\r\n'
    )
    agent = start_agent("--config", config, "--label", "tier=flag")
    spawn([workload("service.c"), 50], cgroup=cgroup)
    agent.wait_for_metric("samples_delivered_total")
    labels = {key: values[0]["value"] for key, values in agent.api("labels").items()}
    assert (labels["region"], labels["host"], labels["tier"]) == ("eu", "node #1", "flag")
    assert agent.token is None
    assert agent.api("status")["events"][0]["period"] == 20_000_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "\n# fine\nretension = 3d\n",
            ':3: there is no key "retension"; did you mean "retention"?',
        ),
        ("retention = 1d\nretention = 2d\n", ":2: retention was already set on line 1"),
        ("max-disk = lots\n", ":1: --max-disk: "),
        ("retention = 7\n", ':1: --retention: "7" needs a unit'),
        ("no-auth = maybe\n", ":1: no-auth is true or false"),
        ("listen: 7717\n", ":1: write a setting as KEY = VALUE"),
        ("listen = localhost\n", "no address to listen on"),
        ("exclude = service=~(\n", ":1: --exclude 'service=~(': the matcher for service"),
        ("label = service=mine\n", 'cannot set "service"'),
        ("label = a-b=c\n", "is not KEY=VALUE"),
        ("tls-cert = a.pem\n", "go together"),
        ("#" * 70000, "over the limit"),
    ],
    ids=lambda value: value[:20].strip(),
)
def test_a_bad_setting_is_named(cgroup, tmp_path, text, message):
    (tmp_path / "conf").write_text(text)
    command = agent_command(cgroup, tmp_path / "data", "--config", tmp_path / "conf")
    assert message in run(command, status=2).stderr
    assert not (tmp_path / "data").exists()
