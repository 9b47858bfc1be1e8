"""The unit, the example configurations, the alerts and the dashboard in deploy/."""

import json
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from harness import ROOT, SMOLDER, free_port, need_tool, run, wait_for, workload
from harness.agent import start_agent  # noqa: F401
from harness.pushing import ENVIRONMENT, burn
from harness.receivers import Receiver

DEPLOY = ROOT / "deploy"
UNIT = (DEPLOY / "systemd/smolder.service").read_text()
CAPABILITIES = set(re.findall(r"CAP_(\w+)", " ".join(re.findall(r"(?m)^CapabilityB.*", UNIT))))


def panel_queries():
    dashboard = json.loads((DEPLOY / "grafana/smolder.json").read_text())
    return [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "smolder.service"
    unit.write_text(UNIT.replace("/usr/bin/smolder", str(SMOLDER)))
    result = run([need_tool("systemd-analyze", "systemd"), "verify", "--man=no", unit])

    assert "smolder.service" not in result.stderr


def test_the_daemon_set_has_the_units_capabilities():
    text = (DEPLOY / "kubernetes/daemonset.yaml").read_text()

    assert set(re.findall(r"(?m)^ +- ([A-Z_]+)$", text)) == CAPABILITIES | {"SYS_RESOURCE"}


def test_the_units_capabilities_are_enough(start_agent, spawn, cgroup, tmp_path):
    """For another user's deleted program, from a folder of its own, that runs before the agent."""
    granted = CAPABILITIES
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2:
        granted = granted - {"SYS_ADMIN"}
    program = Path(shutil.copy(workload("call_tree.c"), tmp_path))
    shutil.chown(program, "daemon")
    program.chmod(0o700)
    setpriv = need_tool("setpriv", "util-linux")
    user = ["--reuid=daemon", "--regid=daemon", "--clear-groups"]
    process = spawn([setpriv, *user, "./call_tree", "600"], cgroup=cgroup, cwd=tmp_path)
    wait_for(lambda: os.path.samefile(f"/proc/{process.pid}/exe", program), "the program to start")
    program.unlink()
    bounds = ",".join(["-all", *(f"+{name.lower()}" for name in granted)])
    prefix = [setpriv, "--no-new-privs", "--inh-caps=-all", f"--bounding-set={bounds}"]

    with Receiver("otlp") as receiver:
        agent = start_agent("-F", "499", receiver.flag("r"), prefix=prefix, env=ENVIRONMENT)
        agent.wait_for_metric("samples_taken_total", 300)
        assert agent.stop() == 0
    stacks = agent.stored()

    assert stacks.whole_share() > 0.99
    assert stacks.containing("main", "branch", "user_leaf")
    assert stacks.containing("kernel_leaf").containing("vfs_read_[k]")
    assert receiver.stacks().total() == stacks.total()


def test_the_agent_is_ready_only_once_it_serves_and_then_keeps_alive(start_agent, tmp_path):
    assert "\nType=notify\n" in UNIT
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)
        variables = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "600000"}
        agent = start_agent(env=ENVIRONMENT | variables)

        assert manager.recv(100) == b"READY=1"
        agent.get("/healthz")
        assert [manager.recv(100), manager.recv(100)] == [b"WATCHDOG=1"] * 2


@pytest.mark.parametrize("name", ["systemd/agent.conf", "kubernetes/agent.conf"])
def test_every_example_setting_is_valid(start_agent, tmp_path, name):
    (tmp_path / "token").write_text("0123456789abcdef")
    text = re.sub(r"(?m)^#(?=\w)", "", (DEPLOY / name).read_text())
    text = re.sub(r"(token-file ?= ?)\S+", rf"\1{tmp_path}/token", text)
    with Receiver("otlp") as receiver:
        (tmp_path / "agent.conf").write_text(re.sub(r"https?://[^,\s]+", receiver.url, text))
        agent = start_agent("--config", tmp_path / "agent.conf", env=ENVIRONMENT)

        assert "smolder_push_lag_seconds{" in agent.get("/metrics").text


def test_the_alerts_fire_when_they_should():
    promtool = need_tool("promtool", "prometheus")
    run([promtool, "test", "rules", "alerts_test.yml"], cwd=DEPLOY / "prometheus")


def test_the_alerts_and_the_dashboard_ask_for_what_prometheus_scrapes(
    start_agent, spawn, cgroup, tmp_path
):
    folder, port = shutil.copytree(DEPLOY / "prometheus", tmp_path / "prometheus"), free_port()
    agent = start_agent("-F", "199", f"--push=otlp=http://127.0.0.1:{free_port()}", env=ENVIRONMENT)
    burn(cgroup, 0.5)
    agent.wait_for_metric("function_cpu_seconds_total", 0.01)
    config = (folder / "prometheus.yml").read_text().replace("30s", "1s")
    (folder / "prometheus.yml").write_text(
        config.replace("localhost:7717", f"127.0.0.1:{agent.port}")
    )
    (folder / "smolder-token").write_text(agent.token)
    options = ["--config.file=prometheus.yml", f"--web.listen-address=127.0.0.1:{port}"]
    spawn(
        [need_tool("prometheus"), *options, "--storage.tsdb.path=data"], cwd=folder, env=ENVIRONMENT
    )

    def query(expression, status=0):
        argv = ["promtool", "query", "instant", f"http://127.0.0.1:{port}", expression]
        return run(argv, status=status, env=ENVIRONMENT).stdout.strip()

    wait_for(lambda: query("smolder_build_info", None), "a scrape", interval=0.5)
    text = "\n".join([(folder / "alerts.yml").read_text(), *panel_queries()])
    selectors = set(re.findall(r"smolder_\w+(?:\{[^}$]*\})?", text))
    assert len(selectors) > 15
    assert [selector for selector in selectors if not query(selector)] == []
    for expression in panel_queries():
        query(re.sub(r"\$\w+", ".*", expression.replace("$__rate_interval", "1m")))
