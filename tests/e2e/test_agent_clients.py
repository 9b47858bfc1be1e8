"""The agent as Prometheus and pprof see it."""

import json
import re
import urllib.parse
import urllib.request

import pytest

from harness import free_port, need_tool, run, wait_for, workload
from harness.agent import start_agent  # noqa: F401


def test_promql_gives_a_workloads_cpu_time(start_agent, spawn, cgroup, tmp_path):
    agent = start_agent("-F", "99")
    job = {
        "job_name": "smolder",
        "scrape_interval": "500ms",
        "authorization": {"credentials_file": str(agent.data_dir / "token")},
        "static_configs": [{"targets": [f"127.0.0.1:{agent.port}"]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    files = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    server = spawn([need_tool("prometheus"), *files, "--web.listen-address", address], cwd=tmp_path)
    server.wait_for_output("Server is ready")

    def ask(query):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return sum(float(row["value"][1]) for row in json.load(answer)["data"]["result"])

    load = spawn([workload("service.c", name="known"), 70, 4], cgroup=cgroup)
    spent = float(load.wait_for_output("cpu ").split()[-1])
    ended = ask("vector(time())")
    wait_for(lambda: ask("timestamp(smolder_sampling_up)") > ended + 2, "a scrape", interval=0.5)
    assert ask('sum(smolder_cpu_seconds_total{service="known"})') == pytest.approx(spent, rel=0.05)
    hottest = 'sum(smolder_function_cpu_seconds_total{service="known",function="steady_work"})'
    assert ask(hottest) == pytest.approx(spent, rel=0.1)
    assert ask("resets(smolder_cpu_seconds_total[5m])") == 0


def test_go_tool_pprof_fetches_a_profile(start_agent, spawn, cgroup, tmp_path, monkeypatch):
    pprof = [need_tool("go", "golang-go"), "tool", "pprof", "-top"]
    monkeypatch.setenv("PPROF_TMPDIR", str(tmp_path))
    agent = start_agent("-F", "99")
    spawn([workload("service.c"), 50], cgroup=cgroup)
    url = f"http://user:{agent.token}@127.0.0.1:{agent.port}/debug/pprof/profile"
    report = run([*pprof, f"{url}?seconds=2&match=service%3Dservice"]).stdout
    assert "Type: cpu" in report
    assert "Duration: 2s" in report
    assert re.search(r"flat%.*\n.* steady_work\n", report)
    assert "hz must be" in run([*pprof, f"{url}?hz=0"], status=None).stderr
