"""A running `smolder agent`. `from harness.agent import start_agent` gives a module the fixture."""

import contextlib
import json
import re
import socket
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from email.message import Message
from pathlib import Path

import pytest

from .needs import need_bpf
from .paths import SMOLDER
from .processes import Process, wait_for
from .product import smolder
from .stacks import parse_folded


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self):
        return self.body.decode()


class Metrics(dict):
    """A number for each (name, frozenset of label pairs). Names lack the prefix `smolder_`."""

    def total(self, name, **labels):
        """The sum of the series that have this name and at least these labels."""
        wanted = labels.items()
        return sum(v for (key, has), v in self.items() if key == name and has >= set(wanted))


def parse_metrics(text):
    metrics = Metrics()
    for name, labels, value in re.findall(r"^smolder_(\w+)(\{.*\})? (\S+)$", text, re.MULTILINE):
        pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', labels)
        key = name, frozenset((label, json.loads(quoted, strict=False)) for label, quoted in pairs)
        assert key not in metrics, f"{key} appears twice"
        metrics[key] = float(value)
    return metrics


def agent_command(cgroup, data_dir, *flags):
    """The agent samples only `cgroup`, and listens on a free loopback port."""
    place = ["--cgroup", cgroup, "--data-dir", data_dir, "--listen", "127.0.0.1:0"]
    return [SMOLDER, "agent", *place, *flags]


class Agent(Process):
    """Serves by the time it has been made. `prefix` goes before its command, as setpriv would.

    `url` has no closing slash, and `token` is None with --no-auth. Set `tls` to an SSLContext
    before asking an agent that has a certificate.
    """

    tls = None

    def __init__(self, cgroup, data_dir, *flags, prefix=(), **options):
        need_bpf()
        super().__init__([*prefix, *agent_command(cgroup, data_dir, *flags)], **options)
        self.data_dir = Path(data_dir)
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            log = self.wait_for_output("smolder: serving ")
            self.url, port = re.search(r"serving (\S+:(\d+))/", log).groups()
            self.port = int(port)
            path = re.search(r"TOKEN in (.*)", log)
            self.token = Path(path[1]).read_text().strip() if path else None
            on_failure.pop_all()

    def get(self, path, *, status=200, headers=None, method="GET", **parameters):
        """`headers` replaces the token's. Lists repeat a parameter; `from_` stands for `from`."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        pairs = {key.rstrip("_"): value for key, value in parameters.items()}
        query = "?" + urllib.parse.urlencode(pairs, doseq=True) if pairs else ""
        request = urllib.request.Request(self.url + path + query, headers=headers, method=method)
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        )
        try:
            answer = opener.open(request, timeout=120)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            response = Response(answer.status, answer.headers, answer.read())
        assert status in (None, response.status), f"{path}: {response.status} {response.body[:500]}"
        return response

    def ask_and_stall(self, path, version="1.1"):
        """A socket on which `path` has been asked for, and of which nothing is read."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        headers = f"Host: localhost\r\nAuthorization: Bearer {self.token}"
        connection.sendall(f"GET {path} HTTP/{version}\r\n{headers}\r\n\r\n".encode())
        return connection

    def api(self, route, **parameters):
        return json.loads(self.get(f"/api/v1/{route}", **parameters).body)

    def stacks(self, **parameters):
        """The `Stacks` of a range of history, by default the last 15 minutes."""
        return parse_folded(self.get("/api/v1/profile", format="folded", **parameters).text)

    def metrics(self):
        return parse_metrics(self.get("/metrics").text)

    def wait_for_metric(self, name, least=1, **labels):
        """Returns all metrics once one has reached a value."""

        def reached():
            metrics = self.metrics()
            return metrics.total(name, **labels) >= least and metrics

        return wait_for(reached, f"{name}{labels or ''} to reach {least}", interval=0.25)

    def stored(self, *flags):
        """The `Stacks` on disk, whether or not the agent still runs."""
        output = ["-o", "-", "--format", "folded"]
        result = smolder("query", "--data-dir", self.data_dir, "--from=-1h", *flags, *output)
        return parse_folded(result.stdout)

    def snapshots(self, gauge, start, end):
        """The samples taken for each of a gauge's stored snapshots, between two Unix times."""
        query = ["query", "--data-dir", self.data_dir, "--match", f"event={gauge}"]
        found = {}
        # A query gives the last one in its range, and they are 10 s apart.
        for second in range(int(start), int(end), 5):
            span = [f"--from={second}", f"--to={min(second + 5, end)}"]
            result = smolder(*query, *span, "-o", "-", "--format", "jsonl", status=None)
            assert not result.returncode or "nothing in that range" in result.stderr, result.stderr
            if rows := [json.loads(line) for line in result.stdout.splitlines()]:
                found[rows[0]["wall_ns"]] = sum(max(row["count"], 1) for row in rows)
        return list(found.values())


@pytest.fixture
def start_agent(cgroup, tmp_path):
    """start_agent(*flags) starts an `Agent` on the test's `cgroup`, always with the same folder."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            Agent(cgroup, tmp_path / "data", *flags, **options)
        )
