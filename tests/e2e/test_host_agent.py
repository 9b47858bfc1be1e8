"""An agent on a host that is not as it should be is never healthy and empty."""

import os

import pytest

from harness import need_bpf, run, wait_for
from harness.agent import Agent, agent_command
from harness.churn import twin

STRANGER = 12345


def test_health_fails_while_the_cgroup_is_gone_and_then_recovers(cgroup, spawn, tmp_path):
    group = cgroup.child("service")
    with Agent(group, tmp_path / "data") as agent:
        assert agent.get("/healthz").text == "ok\n"
        group.path.rmdir()
        wait_for(lambda: agent.get("/healthz", status=None).status == 503, "health to fail")
        assert agent.metrics().total("sampling_up") == 0
        assert "cgroup has been removed" in agent.api("status")["problems"][0]
        assert "cgroup" not in agent.get("/healthz", status=503).text
        wait_for(lambda: "nothing can be sampled" in agent.output(), "the log to say so")

        spawn([twin("back"), 60], cgroup=cgroup.child("service"))
        wait_for(lambda: agent.stacks().containing("back_branch", "back_leaf"), interval=0.25)
        assert agent.get("/healthz").text == "ok\n"


def test_a_service_that_restarts_is_sampled_from_its_start(cgroup, spawn, tmp_path):
    restarts, seconds, hz = 8, 0.15, 499
    group = cgroup.child("service")
    with Agent(group, tmp_path / "data", "-F", hz) as agent:
        for _ in range(restarts):
            group.path.rmdir()
            spawn([twin("back"), seconds], cgroup=cgroup.child("service")).wait()
        assert agent.stop() == 0
        assert agent.stored().containing("back_branch").total() > 0.7 * restarts * seconds * hz


@pytest.mark.parametrize("trap", ["a folder", "a link to root's folder"])
def test_a_data_folder_that_another_user_made_first_is_refused(cgroup, tmp_path, trap):
    need_bpf()
    data, target = tmp_path / "data", tmp_path / "target"
    target.mkdir()
    if trap == "a folder":
        data.mkdir(0o700)
    else:
        data.symlink_to(target)
    os.chown(data, STRANGER, STRANGER, follow_symlinks=False)
    result = run(agent_command(cgroup, data), status=1, timeout=60)
    assert str(STRANGER) in result.stderr
    assert not list(data.iterdir())
