"""Pyroscope stores a request's series one by one, and answers 429 if any of them is turned away."""

import json
from collections import Counter

import pytest

from harness import Cgroup, run, wait_for, workload
from harness.agent import Agent
from harness.push_requests import read_pyroscope
from harness.pushing import pushing, stored_samples
from harness.receivers import Answer, Receiver


def offered_in(request):
    counts = Counter()
    for sample in read_pyroscope(request.body):
        counts[sample.labels["service_name"]] += sample.count
    return counts


class Limited(Receiver):
    """Stores the series that takes(service) allows. `stored` counts samples, copies included."""

    def __init__(self, takes, message):
        super().__init__("pyroscope", rule=self.judge)
        self.takes, self.message, self.stored = takes, message, Counter()

    def judge(self, request):
        offered = offered_in(request)
        taken = {service: count for service, count in offered.items() if self.takes(service)}
        self.stored.update(taken)
        error = json.dumps({"code": "resource_exhausted", "message": self.message})
        return None if taken == offered else Answer(429, error.encode())


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """A data folder in which two runs of the agent saw three services each."""
    folder = tmp_path_factory.mktemp("services") / "data"
    programs = [workload("three_shares.c", name=name) for name in ("shop", "greedy", "mail")]
    with Cgroup() as cgroup:
        for _ in range(2):
            with Agent(cgroup, folder, "-F", "997") as agent:
                for program in programs:
                    run(cgroup.wrap([program, 0.05]))
                assert agent.stop() == 0
    return folder


def counts_in(folder):
    counts = Counter()
    for sample in stored_samples(folder):
        counts[sample["labels"]["service"]] += sample["count"]
    return counts


def deliver(services, receiver, tmp_path):
    with receiver, pushing(services, tmp_path / "data", receiver.flag("p")) as agent:
        wait_for(lambda: receiver.requests, "a first request")
        wait_for(lambda: not agent.metrics().total("push_lag_seconds"), "the end", interval=0.25)
        return agent.metrics(), agent.output()


def test_a_service_over_its_quota_costs_the_others_nothing(services, tmp_path):
    message = "limit of 1.0 GiB/day reached for usage group greedy, next reset at 2030-01-01"
    receiver = Limited(lambda service: service != "greedy", message)
    metrics, log = deliver(services, receiver, tmp_path)
    expected = counts_in(services)

    assert expected.pop("greedy")
    assert receiver.stored == expected
    assert metrics.total("push_failures_total", cause="quota") >= 2
    assert metrics.total("push_windows_total", outcome="refused") >= 2
    assert log.count(message) == 1


def test_after_the_rate_limit_only_one_requests_series_can_be_stored_twice(services, tmp_path):
    """The series of `greedy` is turned away twice: with the others, and then alone."""
    verdicts = iter([False, False])
    message = "push rate limit (4.0 MiB) exceeded while adding 20 KiB"
    receiver = Limited(lambda service: service != "greedy" or next(verdicts, True), message)
    metrics, _ = deliver(services, receiver, tmp_path)
    copies = next(offer for offer in map(offered_in, receiver.requests) if "greedy" in offer)
    del copies["greedy"]

    assert receiver.stored == counts_in(services) + copies
    assert not metrics.total("push_windows_total", outcome="refused")
