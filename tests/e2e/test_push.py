"""Delivery to scripted back ends that fail in every way. One agent serves them all at once."""

import contextlib
import email.utils
import json
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import assert_share, free_port, smolder, wait_for
from harness.agent import start_agent  # noqa: F401
from harness.push_requests import read_pyroscope
from harness.pushing import (
    ENVIRONMENT,
    burn,
    history,  # noqa: F401
    pushing,
    stored_samples,
    stored_stacks,
)
from harness.receivers import RESET, SILENCE, Answer, Receiver

KINDS = ["pyroscope", "parca", "otlp"]


def small_only(request):
    return Answer(413) if sum(s.count for s in read_pyroscope(request.body)) > 100 else None


def too_old(request):
    now = time.strftime("%F %T +0000 UTC", time.gmtime(time.time() + 1))
    return Answer(400, json.dumps({"message": f"the ingestion window starts at {now}"}).encode())


def scenarios():
    """A name, a Receiver and the destination's settings."""
    in_a_while = email.utils.formatdate(time.time() + 3600, usegmt=True)
    refusal = Answer(400, b'{"message": "label\\nnot liked"}')
    for kind in KINDS:
        yield kind, Receiver(kind), []
        yield f"{kind}-flaky", Receiver(kind, Answer(503), RESET, SILENCE), ["timeout=2s"]
        yield f"{kind}-429", Receiver(kind, Answer(429, b"", (("Retry-After", "3"),))), []
        yield f"{kind}-400", Receiver(kind, refusal), []
        yield f"{kind}-500", Receiver(kind, Answer(500)), []
        yield f"{kind}-page", Receiver(kind, Answer(200, b"no healthy upstream")), []
    yield "dated", Receiver("otlp", Answer(503, b"", (("Retry-After", in_a_while),))), []
    yield "silent", Receiver("otlp", rule=lambda _: SILENCE), ["timeout=1h"]
    yield "endless", Receiver("otlp", Answer(503, b"x" * 5_000_000)), []
    yield "limited", Receiver("pyroscope", rule=small_only), []
    yield "split", Receiver("pyroscope"), ["max-size=1kB", "keep=pid"]
    yield "nothing-fits", Receiver("otlp", rule=lambda _: Answer(413)), []
    yield "too-old", Receiver("pyroscope", rule=too_old), []
    yield "no-backfill", Receiver("otlp"), ["backfill=0"]


@pytest.fixture(scope="module")
def run(history, tmp_path_factory):
    """What happened by the time that every destination had caught up, if it ever can."""
    with contextlib.ExitStack() as stack:
        flags, to = [], {}
        for name, receiver, settings in scenarios():
            to[name] = stack.enter_context(receiver)
            flags.append(receiver.flag(name, *settings))
        agent = stack.enter_context(pushing(history, tmp_path_factory.mktemp("run") / "d", *flags))

        def caught_up():
            metrics = agent.metrics()
            return all(
                to[name].requests and not metrics.total("push_lag_seconds", destination=name)
                for name in to.keys() - {"dated", "silent", "no-backfill"}
            )

        wait_for(lambda: to["dated"].requests and to["silent"].requests, "first attempts")
        wait_for(caught_up, "the destinations to catch up", timeout=120, interval=0.5)
        metrics = agent.metrics()
        assert agent.stop() == 0
        lines = agent.output().splitlines()
        return SimpleNamespace(
            to=to,
            stored=stored_stacks(history),
            metrics=metrics,
            log=lambda name: [line for line in lines if f"push to {name}:" in line],
        )


def failures(run, name):
    return {
        dict(labels)["cause"]: value
        for (metric, labels), value in run.metrics.items()
        if metric == "push_failures_total" and ("destination", name) in labels and value
    }


def refused(run, name):
    return run.metrics.total("push_windows_total", destination=name, outcome="refused")


@pytest.mark.parametrize("kind", KINDS)
def test_every_stored_stack_arrives_once(run, history, kind):
    receiver = run.to[kind]
    weight = sum(sample["weight"] for sample in stored_samples(history))
    halves = sum(count for frames, count in receiver.stacks().items() if "half" in frames)

    assert receiver.stacks() == run.stored
    assert sum(sample.weight for sample in receiver.samples()) == weight
    assert_share(halves, run.stored.total(), 0.5, slack=0.02)
    assert len({request.body for request in receiver.requests}) == len(receiver.requests) >= 3
    assert run.metrics.total("push_samples_total", destination=kind) == run.stored.total()
    assert run.metrics.total("push_bytes_total", destination=kind) == sum(
        len(request.body) for request in receiver.requests
    )
    assert not run.log(kind)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("pyroscope", {"__name__", "service_name", "host", "process"}),
        ("parca", {"__name__", "service", "host", "process"}),
        ("otlp", {"service.name", "host.name", "process.executable.name"}),
    ],
)
def test_no_label_is_unbounded(run, kind, names):
    assert all(sample.labels.keys() == names for sample in run.to[kind].samples())


@pytest.mark.parametrize("kind", KINDS)
def test_503_a_reset_and_silence_are_retried_with_the_same_bytes(run, kind):
    name = f"{kind}-flaky"
    requests = run.to[name].requests

    assert {request.body for request in requests[:4]} == {run.to[kind].requests[0].body}
    assert run.to[name].stacks() == run.stored
    assert requests[1].time - requests[0].time >= 0.5
    assert {"server", "timeout"} <= failures(run, name).keys()
    assert run.log(name)[-1].endswith("working again")


@pytest.mark.parametrize("kind", KINDS)
def test_retry_after_is_honoured(run, kind):
    receiver = run.to[f"{kind}-429"]

    assert receiver.requests[1].time - receiver.requests[0].time >= 3
    assert receiver.stacks() == run.stored
    assert failures(run, f"{kind}-429") == {"throttled": 1}


@pytest.mark.parametrize("kind", KINDS)
def test_an_error_page_with_a_200_is_not_a_delivery(run, kind):
    assert run.to[f"{kind}-page"].stacks() == run.stored
    assert failures(run, f"{kind}-page") == {"address": 1}


def test_retry_after_may_be_a_date(run):
    assert len(run.to["dated"].requests) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_refused_window_is_counted_logged_once_and_skipped(run, kind):
    name = f"{kind}-400"
    (line,) = run.log(name)

    assert line.endswith("HTTP 400: label not liked")
    assert [r.body for r in run.to[name].requests] == [r.body for r in run.to[kind].requests]
    assert refused(run, name) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_500_is_final_only_in_otlp(run, kind):
    assert refused(run, f"{kind}-500") == (kind == "otlp")
    assert (run.to[f"{kind}-500"].stacks() == run.stored) == (kind != "otlp")


def test_a_silent_destination_shows_as_lag_and_does_not_hold_up_the_exit(run):
    """Its request would last an hour, and the fixture has seen the agent stop."""
    assert run.metrics.total("push_lag_seconds", destination="silent") > 3


def test_a_long_answer_is_cut(run):
    assert len(run.log("endless")[0]) < 800
    assert run.to["endless"].stacks() == run.stored


@pytest.mark.parametrize("name", ["limited", "split"])
def test_a_window_over_the_limit_is_split_and_each_piece_has_its_own_time(run, name):
    receiver = run.to[name]
    series = Counter(
        key
        for request in receiver.accepted
        for key in {(str(s.labels), s.time) for s in receiver.read(request.body)}
    )

    assert receiver.stacks() == run.stored
    assert len(receiver.accepted) > len(run.to["pyroscope"].accepted)
    assert set(series.values()) == {1}
    assert ("too_large" in failures(run, name)) == (name == "limited")


def test_splitting_ends(run):
    assert refused(run, "nothing-fits") == len(run.to["otlp"].requests)
    assert len(run.to["nothing-fits"].requests) < 2 * run.stored.total()


def test_what_pyroscope_calls_too_old_is_not_sent(run):
    assert len(run.to["too-old"].requests) == 1
    assert refused(run, "too-old") == len(run.to["pyroscope"].requests)


def test_a_new_destination_can_do_without_history(run):
    assert not run.to["no-backfill"].requests


def test_an_outage_with_a_sigkill_in_it_loses_nothing(start_agent, cgroup):
    ports = {kind: free_port() for kind in KINDS}
    flags = ["-F", "499", *(f"--push={k}=http://127.0.0.1:{port}" for k, port in ports.items())]
    with contextlib.ExitStack() as stack:
        # One back end is down, one is overloaded, and one stores requests but never answers.
        busy = stack.enter_context(
            Receiver("parca", rule=lambda _: Answer(503), port=ports["parca"])
        )
        mute = stack.enter_context(Receiver("otlp", rule=lambda _: SILENCE, port=ports["otlp"]))
        agent = start_agent(*flags, env=ENVIRONMENT)
        burn(cgroup, 1)
        wait_for(lambda: busy.requests and mute.requests, "a first window")
        agent.wait_for_metric("push_failures_total", cause="connection")
        agent.kill()
        agent.wait()
        survived = stored_stacks(agent.data_dir).total()

        agent = start_agent(*flags, env=ENVIRONMENT)
        burn(cgroup, 0.5)
        assert agent.stop() == 0
        stored = stored_stacks(agent.data_dir)
        busy.rule = mute.rule = None
        receivers = [
            busy,
            mute,
            stack.enter_context(Receiver("pyroscope", port=ports["pyroscope"])),
        ]

        agent = start_agent(*flags, env=ENVIRONMENT)
        wait_for(lambda: all(r.stacks() == stored for r in receivers), "the backlog", interval=0.5)
        assert mute.accepted[0].body == mute.requests[0].body
        assert not agent.metrics().total("push_windows_total", outcome="expired")
        assert agent.stop() == 0

        # What was delivered stays delivered, and the last window leaves on SIGTERM.
        agent = start_agent(*flags, env=ENVIRONMENT)
        burn(cgroup, 0.2)
        assert agent.stop() == 0
    assert stored.total() > survived > 0
    for receiver in receivers:
        assert receiver.stacks() == stored_stacks(agent.data_dir) != stored
        assert len({request.body for request in receiver.accepted}) == len(receiver.accepted)


def test_without_a_destination_nothing_is_loaded_or_started(start_agent):
    process = Path(f"/proc/{start_agent().pid}")

    assert "libcurl" not in (process / "maps").read_text()
    assert "push\n" not in [path.read_text() for path in process.glob("task/*/comm")]


def test_a_mistake_stops_the_agent_at_once(cgroup, tmp_path):
    agent = ["agent", "--cgroup", cgroup, "--data-dir", tmp_path / "data", "--listen=none"]
    url = f"otlp=http://127.0.0.1:{free_port()}"

    assert "'tennant' is unknown" in smolder(*agent, f"--push={url},tennant=a", status=2).stderr
    missing = smolder(*agent, f"--push={url},token-file={tmp_path}/absent", status=1)
    assert "cannot read the token-file: No such file" in missing.stderr
