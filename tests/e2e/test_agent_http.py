"""The agent's HTTP interface, with one agent for most of the tests."""

import base64
import contextlib
import http.client
import json
import os
import select
import signal
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Cgroup, Process, need_tool, parse_folded, run, smolder, wait_for, workload
from harness.agent import Agent, agent_command, start_agent  # noqa: F401

HZ = 99
ODD_NAME = 'a"b\\c<i>é'
GUARDED = ["/", "/metrics", "/debug/pprof/profile", "/api/v1/status", "/api/v1/profile", "/nothing"]


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    with (
        Cgroup() as group,
        Agent(group, tmp_path_factory.mktemp("agent") / "data", "-F", HZ) as agent,
        Process([workload("service.c", name="web"), 20], cgroup=group),
        Process([workload("service.c", name=ODD_NAME), 10], cgroup=group),
    ):
        agent.wait_for_metric("cpu_seconds_total", 0.2, service=ODD_NAME)
        yield agent


def unpack(response, tmp_path):
    path = tmp_path / f"{id(response)}.pb.gz"
    path.write_bytes(response.body)
    return parse_folded(smolder("view", path, "-o", "-", "--format", "folded").stdout)


def connect(agent, text=""):
    connection = socket.create_connection(("127.0.0.1", agent.port), timeout=60)
    connection.sendall(text.encode())
    return connection


def request_text(agent, path):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {agent.token}\r\n\r\n"


def basic(pair):
    return {"Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}


def test_only_health_needs_no_token(agent):
    wrong = [agent.token[:-1], agent.token + "0", ""]
    refused = [{}, basic(agent.token), basic(f"{agent.token}:"), {"Authorization": "Basic"}]
    refused += [{"Authorization": f"Bearer {token}"} for token in wrong]
    for path in GUARDED:
        for headers in refused:
            assert agent.get(path, headers=headers, status=401).headers["WWW-Authenticate"]
    assert agent.get("/healthz", headers={"Host": "kubelet.example"}).text == "ok\n"
    agent.get("/metrics", headers=basic(f"anyone:{agent.token}"))
    agent.get("/metrics", headers={"Authorization": f"bearer {agent.token}"})
    agent.get("/nothing", status=404)
    agent.get("/metrics", method="POST", status=405)
    assert "script-src 'sha256-" in agent.get("/").headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"0123456789abcdef\0 and the rest", "not text"),
        ("0123456789abcdef".encode("utf-16"), "UTF-16"),
        (b"0123456789abcdef" + b" " * 3000 + b"more", "must hold one token"),
        (b"short\n", "must hold one token"),
    ],
    ids=["nul", "utf-16", "two words", "short"],
)
def test_a_token_file_is_never_taken_in_part(cgroup, tmp_path, contents, message):
    (tmp_path / "token").write_bytes(contents)
    command = agent_command(cgroup, tmp_path / "data", "--token-file", tmp_path / "token")
    assert message in run(command, status=1, timeout=30).stderr


def test_without_a_token_foreign_names_are_refused(start_agent):
    agent = start_agent("--no-auth", "--allow-host", "profiles.example")
    for host in ["localhost:1", "127.0.0.1", "[::1]:7717", "Profiles.Example:443"]:
        agent.get("/", headers={"Host": host})
    for path in GUARDED:
        agent.get(path, headers={"Host": "localhost.other.example"}, status=403)
    agent.get("/metrics", headers={"Sec-Fetch-Site": "cross-site"}, status=403)


def test_tls_and_a_renewed_certificate(start_agent, cgroup, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"

    def issue():
        subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
        kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", key, "-out", certificate]
        run([need_tool("openssl"), "req", "-x509", *kind, *subject, *files])
        return ssl.create_default_context(cafile=certificate)

    trust = issue()
    swapped = agent_command(cgroup, tmp_path / "other", "--tls-cert", key, "--tls-key", certificate)
    assert "as a PEM certificate" in run(swapped, status=1).stderr
    agent = start_agent("--tls-cert", certificate, "--tls-key", key)
    agent.tls = trust
    assert agent.url.startswith("https:")
    assert agent.get("/debug/pprof/profile", seconds=1).body
    with connect(agent, request_text(agent, "/healthz")) as plain, contextlib.suppress(OSError):
        assert b"ok" not in plain.recv(1000)
    agent.tls = issue()
    assert agent.metrics().total("sampling_up") == 1


def test_large_slow_and_many_requests_are_cut_off(agent):
    for request in [
        f"GET /{'a' * 20000} HTTP/1.1\r\n\r\n",
        "POST /healthz HTTP/1.1\r\nContent-Length: 100000000\r\n\r\n",
    ]:
        with connect(agent, request) as connection:
            assert connection.recv(12)[-3:] in (b"400", b"413")

    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect(agent)) for _ in range(200)]
        assert agent.metrics().total("http_connections_dropped_total", cause="crowded") >= 72
        assert idle[0].recv(1) == b""

    with connect(agent, "GET / HTTP/1.1\r\nSlow: ") as slow, pytest.raises(ConnectionError):
        for _ in range(200):
            slow.sendall(b"a")
            time.sleep(0.25)
    assert agent.metrics().total("http_connections_dropped_total", cause="slow") == 1


def test_concurrent_scrapes_each_get_their_own_window(agent, tmp_path):
    def scrape(parameters):
        start = time.time()
        return agent.get("/debug/pprof/profile", seconds=3, **parameters), start, time.time()

    asked = [{}, {"match": "service=web"}, {"match": "service=nobody"}, {"hz": 999}]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(scrape, asked))
    every, web, nobody, boosted = (unpack(response, tmp_path) for response, _, _ in answers)
    response, start, end = answers[0]
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert response.headers["Content-Disposition"] == 'attachment; filename="profile"'
    assert response.body[:2] == b"\x1f\x8b"
    assert end - start >= 3
    assert min(end - start for _, start, end in answers) < 4
    assert {stack[0] for stack in every} == {"web", ODD_NAME}
    assert {stack[0] for stack in web} == {"web"}
    assert not nobody
    assert 7 < boosted.total() / every.total() < 14
    # The store saw the usual rate meanwhile.
    stored = agent.stacks(from_=f"{start:.3f}", to=f"{end:.3f}").total()
    assert every.total() <= stored < every.total() * 1.5 + 10


def test_long_scrapes_cannot_hold_ever_more_memory(start_agent, cgroup):
    agent = start_agent("-F", 4999, "--max-memory", "32MB")
    request = request_text(agent, "/debug/pprof/profile?seconds=3600")
    with contextlib.ExitStack() as stack:
        scrapes = [stack.enter_context(connect(agent, request)) for _ in range(32)]
        run(cgroup.wrap([workload("many_stacks.c"), 1 << 28, 2]))
        answered, _, _ = select.select(scrapes, [], [], 60)
        answer = http.client.HTTPResponse(answered[0])
        answer.begin()
        assert answer.status == 503
        assert b"more than --max-memory" in answer.read()
    assert agent.get("/debug/pprof/profile", seconds=1).body


def test_a_boost_ends_when_its_client_leaves(agent):
    def perf_events():
        folder, count = f"/proc/{agent.pid}/fd", 0
        for name in os.listdir(folder):
            with contextlib.suppress(FileNotFoundError):
                count += "perf_event" in os.readlink(f"{folder}/{name}")
        return count

    usual = perf_events()
    with connect(agent, request_text(agent, "/debug/pprof/profile?seconds=100&hz=50")):
        wait_for(lambda: perf_events() > usual, "the boost to start")
    wait_for(lambda: perf_events() == usual, "the boost to end", timeout=30)


@pytest.mark.parametrize(
    ("path", "most", "message"),
    [
        ("/debug/pprof/profile?seconds=100", 32, "32 profiles are being taken"),
        ("/debug/pprof/profile?seconds=100&hz=1", 4, "4 requests are raising the rate"),
    ],
)
def test_one_scrape_too_many_is_turned_away(start_agent, path, most, message):
    agent = start_agent()
    with contextlib.ExitStack() as stack:
        asking = [
            stack.enter_context(connect(agent, request_text(agent, path))) for _ in range(most + 1)
        ]
        (answered,) = select.select(asking, [], [], 60)[0]
        answer = http.client.HTTPResponse(answered)
        answer.begin()
        assert answer.status == 503
        assert message in answer.read().decode()
    again = path.replace("100", "1")
    wait_for(lambda: agent.get(again, status=None).status == 200, "room for another")


def test_queries_beyond_those_that_may_wait_are_turned_away(start_agent):
    agent = start_agent()
    with contextlib.ExitStack() as stack:
        asking = [stack.enter_context(connect(agent)) for _ in range(60)]
        agent.get("/healthz")
        # So that they all arrive in one turn of its loop.
        agent.send_signal(signal.SIGSTOP)
        for connection in asking:
            connection.sendall(request_text(agent, "/api/v1/profile").encode())
        agent.send_signal(signal.SIGCONT)
        answers = [http.client.HTTPResponse(connection) for connection in asking]
        for answer in answers:
            answer.begin()
        refused = [answer for answer in answers if answer.status != 200]
        assert 0 < len(refused) <= 60 - 34
        assert all(b"32 queries are waiting" in answer.read() for answer in refused)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/debug/pprof/profile?seconds=9999", "from 1 to 3600"),
        ("/debug/pprof/profile?hz=fast", "hz must be"),
        ("/debug/pprof/profile?hz=10001", "from 1 to 10000"),
        ("/debug/pprof/profile?hz=10000&seconds=3600", "too much"),
        ("/debug/pprof/profile?match=service", "not a matcher"),
        ("/api/v1/profile?from=yesterdayish", "yesterdayish"),
        ("/api/v1/profile?from=2100-01-01T00:00:00Z", "before to"),
        ("/api/v1/profile?format=png", "png"),
        ("/api/v1/profile?format=jsonl&from=-1h", "at most 5 minutes"),
        ("/api/v1/timeline?from=-1h&step=1ms", "36000 steps"),
        ("/api/v1/timeline?step=0", "step must be"),
        ("/api/v1/time?text=12:00:00&zone=Mars/Olympus", "no zone"),
        ("/api/v1/timeline?zone=Mars3", "no zone"),
        ("/api/v1/profile?hide=everything", "everything"),
    ],
)
def test_a_bad_request_is_explained(agent, path, message):
    response = agent.get(path, status=400)
    assert message in response.text
    assert response.headers["X-Go-Pprof"] == "1"


def test_the_api_sees_each_sample_once_across_disk_and_memory(agent):
    agent.wait_for_metric("store_windows_written_total")
    before = agent.metrics().total("samples_delivered_total")
    assert before <= agent.stacks().total() <= agent.metrics().total("samples_delivered_total")

    past = {"from_": f"{time.time() - 200:.3f}", "to": f"{time.time() - 2:.3f}"}
    count = agent.stacks(**past).total()
    timeline = agent.api("timeline", by="service", step="1s", **past)
    period = agent.api("status")["events"][0]["period"]
    assert [series["name"] for series in timeline["series"]][:2] == ["web", ODD_NAME]
    weight = sum(sum(series["values"]) for series in timeline["series"])
    assert weight == pytest.approx(count * period, rel=0.01)
    assert sum(value["samples"] for value in agent.api("labels", **past)["service"]) == count
    lines = agent.get("/api/v1/profile", format="jsonl", **past).text.splitlines()
    assert len([json.loads(line) for line in lines]) == count


def test_times_are_read_in_the_zone_asked_for(agent):
    answer = agent.api("time", text="2024-07-01 14:03:07.2", zone="+02:00")
    assert answer["time_ms"] == 1719835387200


def test_metrics_are_clean_and_only_grow(agent):
    promtool = need_tool("promtool", "prometheus")
    result = run([promtool, "check", "metrics"], input=agent.get("/metrics").text)
    assert result.stdout + result.stderr == ""
    first = agent.metrics()
    hot = {"service": ODD_NAME, "function": "steady_work"}
    spent = first.total("function_cpu_seconds_total", **hot)
    assert spent > 0
    later = agent.wait_for_metric("function_cpu_seconds_total", spent + 0.02, **hot)
    assert all(later[key] >= first[key] for key in first.keys() & later if "_total" in key[0])
    assert later.total("agent_memory_bytes", part="workers") > 0
    assert later.total("agent_cpu_seconds_total") > 0
