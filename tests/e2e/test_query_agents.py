"""`smolder query --agent`, on two real agents: one over HTTP and one over HTTPS."""

import contextlib
import http.server
import socket
import ssl
import threading
import time
from types import SimpleNamespace

import pytest

from harness import (
    Cgroup,
    Process,
    need_tool,
    parse_folded,
    parse_jsonl,
    run,
    smolder,
    wait_for,
    workload,
)
from harness.agent import Agent


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    token, certificate, key = folder / "token", folder / "cert.pem", folder / "key.pem"
    token.write_text("one-token-for-the-fleet\n")
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    run(
        [need_tool("openssl"), "req", "-x509", *kind, *subject, "-keyout", key, "-out", certificate]
    )
    secure = ["--tls-cert", certificate, "--tls-key", key]
    agents = {}
    with contextlib.ExitStack() as stack:
        for host, flags in [("web-1", ["--token-file", token]), ("db-1", secure)]:
            group = stack.enter_context(Cgroup())
            flags = ["-F", 499, "--label", f"host={host}", *flags]
            agent = agents[host] = stack.enter_context(Agent(group, folder / host, *flags))
            agent.tls = ssl.create_default_context(cafile=certificate)
            with Process([workload("service.c", name=host[:-2]), 50], cgroup=group):
                agent.wait_for_metric("function_cpu_seconds_total", 0.1, function="steady_work")
        for agent in agents.values():
            wait_for(lambda a=agent: not a.metrics().total("samples_waiting"), "the last samples")
        web, db = (agent.url for agent in agents.values())
        own = f"{db},ca-file={certificate},token-file={folder}/db-1/token"
        flags = ["--token-file", token, "--agent", web, "--agent", own]
        yield SimpleNamespace(agents=agents, flags=flags, web=web, db=db, token=token)


def query(*flags, output="folded", status=0):
    return smolder("query", "-o", "-", "--format", output, *flags, status=status)


def test_answers_are_merged_under_host(fleet):
    flags = [*fleet.flags, "--focus", "steady_work"]
    merged = parse_folded(query(*flags, "--by", "host").stdout)
    own = {host: agent.stacks(focus="steady_work").total() for host, agent in fleet.agents.items()}
    assert {host: merged.containing(f"host={host}").total() for host in own} == own
    assert merged.total() == sum(own.values()) > 0
    assert " db-1\n" in query(*flags, "--by", "host", output="text").stdout

    samples = parse_jsonl(
        query(*flags, "--from=-4m", "--match", "host=db-1", output="jsonl").stdout
    )
    assert [sample["labels"]["host"] for sample in samples] == ["db-1"] * own["db-1"]
    [pid] = {sample["pid"] for sample in samples}
    assert (
        parse_folded(query(*flags, "--by", "pid").stdout).containing(f"pid={pid}").total()
        == own["db-1"]
    )


class LoginPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"sign;in 1\n")


def test_hosts_that_fail_are_named_and_the_rest_is_written(fleet):
    with (
        socket.socket() as closed,
        socket.create_server(("127.0.0.1", 0)) as silent,
        http.server.HTTPServer(("127.0.0.1", 0), LoginPage) as page,
    ):
        closed.bind(("127.0.0.1", 0))
        threading.Thread(target=page.handle_request, daemon=True).start()
        failing = [
            f"http://127.0.0.1:{closed.getsockname()[1]},name=down",
            f"http://127.0.0.1:{silent.getsockname()[1]},name=hung,timeout=200ms",
            f"http://127.0.0.1:{page.server_port},name=proxy",
            f"{fleet.db},name=untrusted",
        ]
        agents = [f"--agent={agent}" for agent in [*failing, fleet.web]]
        result = query("--token-file", fleet.token, *agents, status=4)
    programs = {stack[0] for stack in parse_folded(result.stdout)}
    assert programs & {"web", "db", "sign"} == {"web"}
    for name in ["down", "hung", "proxy", "untrusted"]:
        assert f"no answer from {name}: " in result.stderr
    assert "1 of 5 agents answered" in result.stderr


def test_a_query_that_no_agent_can_answer_says_why(fleet):
    assert "--token-file" in query("--agent", fleet.web, status=1).stderr
    assert "count twice" in query(*fleet.flags, "--agent", fleet.web + "/", status=2).stderr
    assert "not both" in query(*fleet.flags, "--data-dir", ".", status=2).stderr
    long_ago = query(*fleet.flags, "--to", int(time.time()) - 7200, status=1).stderr
    assert "nothing was recorded" in long_ago
    assert 'has the label "hots"' in query(*fleet.flags, "--match", "hots=db-1").stderr
