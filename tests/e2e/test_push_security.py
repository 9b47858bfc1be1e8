"""TLS, proxies and credentials, on the way to scripted back ends."""

import base64
import contextlib
import socket
import socketserver
import ssl
import threading
from types import SimpleNamespace

import pytest

from harness import need_tool, run, wait_for
from harness.pushing import (
    history,  # noqa: F401
    pushing,
    stored_stacks,
)
from harness.receivers import Answer, Receiver

SECRETS = ["first-token", "second-token", "pass word", "api-key-1", "proxy-password", "in-query"]


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def certify(folder, name, *options):
    """Makes NAME.pem and NAME.key."""
    key = [
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-keyout",
        f"{name}.key",
    ]
    subject = ["-subj", f"/CN={name}", "-out", f"{name}.pem"]
    run([need_tool("openssl"), "req", "-x509", *key, *subject, *options], cwd=folder)


def serving(folder, name, *, mutual=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
    if mutual:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(folder / "ca.pem")
    return context


class Tunnel(socketserver.StreamRequestHandler):
    """An HTTP proxy that leads to one receiver, whatever it is asked for."""

    def handle(self):
        lines = list(iter(lambda: self.rfile.readline().strip().decode(), ""))
        self.server.seen += lines
        if f"Proxy-Authorization: {basic('me:proxy-password')}" not in lines:
            self.wfile.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")
        with socket.create_connection(self.server.target) as far:
            threading.Thread(target=self.copy, args=(far, self.connection), daemon=True).start()
            self.copy(self.connection, far)

    @staticmethod
    def copy(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)


def write_files(folder):
    certify(folder, "ca")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext"]
    certify(folder, "server", *signed, "subjectAltName=IP:127.0.0.1")
    certify(folder, "other", *signed, "subjectAltName=DNS:other.invalid")
    certify(folder, "client", *signed, "extendedKeyUsage=clientAuth")
    (folder / "token").write_bytes(b"\xef\xbb\xbffirst-token\r\n")
    (folder / "rotated").write_text("first-token\n")
    (folder / "password").write_text("pass word\n")
    (folder / "headers").write_bytes(b"X-Api-Key: api-key-1\r\n\r\n")
    (folder / "proxy").write_text("me:proxy-password\n")


def scenarios(folder, elsewhere, proxy):
    """A name, a Receiver and the destination's settings."""

    def echo(request):
        return Answer(400, f"{request.path} {request.headers} pass word".encode())

    def second_token_only(request):
        if request.headers["Authorization"] != "Bearer second-token":
            (folder / "rotated").write_text("second-token\n")
            return Answer(401, request.headers["Authorization"].encode())
        return None

    def secure(name="server", **options):
        return Receiver("otlp", tls=serving(folder, name, **options))

    trust, token = f"ca-file={folder}/ca.pem", f"token-file={folder}/token"
    password = ["user=me", f"password-file={folder}/password", f"header-file={folder}/headers"]
    identity = [f"cert-file={folder}/client.pem", f"key-file={folder}/client.key"]
    redirect = Answer(307, b"", (("Location", elsewhere.url),))
    yield "bearer", secure(), [trust, token, "tenant=team-a"]
    yield "basic", Receiver("pyroscope"), password
    yield "mutual", secure(mutual=True), [trust, *identity]
    yield "untrusted", secure(), [token]
    yield "misnamed", secure("other"), [trust, token]
    yield "anonymous", secure(mutual=True), [trust]
    yield "rotated", Receiver("parca", rule=second_token_only), [f"token-file={folder}/rotated"]
    yield "forbidden", Receiver("otlp", rule=lambda _: Answer(403)), [token]
    yield "redirected", Receiver("otlp", rule=lambda _: redirect), [token]
    yield "echo", Receiver("otlp", rule=echo), password
    yield "proxied", secure(), [trust, token, f"proxy={proxy}", f"proxy-auth-file={folder}/proxy"]
    yield "proxy-refuses", secure(), [trust, f"proxy={proxy}"]


@pytest.fixture(scope="module")
def outcome(history, tmp_path_factory):
    folder = tmp_path_factory.mktemp("security")
    write_files(folder)
    with contextlib.ExitStack() as stack:
        elsewhere = stack.enter_context(Receiver("otlp"))
        proxy = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel))
        proxy.daemon_threads, proxy.seen = True, []
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        stack.callback(proxy.shutdown)
        flags, to = [], {}
        proxy_url = f"http://127.0.0.1:{proxy.server_address[1]}"
        for name, receiver, settings in scenarios(folder, elsewhere, proxy_url):
            to[name] = stack.enter_context(receiver)
            receiver.url += "?key=in-query"
            flags.append(receiver.flag(name, *settings))
        proxy.target = to["proxied"].server_address
        agent = stack.enter_context(pushing(history, folder / "data", *flags))
        stored = stored_stacks(history)

        def settled():
            metrics = agent.metrics()
            return all(
                receiver.stacks() == stored
                or metrics.total("push_failures_total", destination=name) >= 2
                for name, receiver in to.items()
            )

        wait_for(settled, "every destination to succeed or fail", interval=0.5)
        return SimpleNamespace(
            to=to,
            stored=stored,
            elsewhere=elsewhere,
            proxy=proxy.seen,
            metrics=agent.metrics(),
            published=agent.get("/metrics").text + agent.get("/api/v1/status").text,
            log=agent.output(),
        )


@pytest.mark.parametrize("name", ["bearer", "basic", "mutual", "rotated", "proxied"])
def test_everything_arrives(outcome, name):
    assert outcome.to[name].stacks() == outcome.stored, outcome.log


def test_credentials_and_the_tenant_are_sent_as_headers(outcome):
    bearer, password = (outcome.to[name].requests[0] for name in ("bearer", "basic"))

    assert bearer.path == "/v1development/profiles?key=in-query"
    assert bearer.headers["Authorization"] == "Bearer first-token"
    assert bearer.headers["X-Scope-OrgID"] == "team-a"
    assert password.headers["Authorization"] == basic("me:pass word")
    assert password.headers["X-Api-Key"] == "api-key-1"


@pytest.mark.parametrize("name", ["untrusted", "misnamed", "anonymous"])
def test_certificates_are_verified(outcome, name):
    assert not outcome.to[name].requests
    # A server that wants a certificate may reset the connection before its alert is read.
    if name != "anonymous":
        assert outcome.metrics.total("push_failures_total", destination=name, cause="tls")


@pytest.mark.parametrize(
    ("name", "cause"), [("forbidden", "auth"), ("proxy-refuses", "auth"), ("redirected", "address")]
)
def test_a_wrong_token_or_address_keeps_the_backlog(outcome, name, cause):
    assert outcome.metrics.total("push_failures_total", destination=name, cause=cause) >= 2
    assert not outcome.metrics.total("push_windows_total", destination=name, outcome="refused")
    assert outcome.metrics.total("push_lag_seconds", destination=name) > 0
    assert outcome.log.count(f"push to {name}:") == 1


def test_credentials_reach_no_log_metric_proxy_or_redirect(outcome):
    seen = outcome.log + outcome.published + "\n".join(outcome.proxy)

    assert "Authorization: [hidden]" in outcome.log or "Basic [hidden]" in outcome.log
    assert any(line.startswith("CONNECT ") for line in outcome.proxy)
    assert [secret for secret in [*SECRETS, basic("me:pass word")[6:]] if secret in seen] == []
    assert not outcome.elsewhere.requests


def test_the_systems_bundle_file_is_trusted(history, tmp_path):
    """An image or a ConfigMap often adds a certificate to the bundle, and not to the folder."""
    write_files(tmp_path)
    script = f'mount --bind {tmp_path}/ca.pem /etc/ssl/certs/ca-certificates.crt && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    with (
        Receiver("otlp", tls=serving(tmp_path, "server")) as receiver,
        pushing(history, tmp_path / "data", receiver.flag("r"), prefix=prefix) as agent,
    ):
        wait_for(lambda: receiver.accepted or "push to r:" in agent.output(), "an attempt")
        assert receiver.accepted, agent.output()
