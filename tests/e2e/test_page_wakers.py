"""From a wait's frame to the stacks that ended it, in Chromium."""

import subprocess
import time
from pathlib import Path

import pytest

from harness import need_bpf, smolder, wait_for, workload
from harness.agent import start_agent  # noqa: F401
from harness.agent_page import part, share, show_range
from harness.browser import browser, drawn_boxes, point_at  # noqa: F401

EVENTS = ["-e", "off-cpu,wakeup"]
CONTENTION = ["lock", 4, 20]


@pytest.fixture
def program():
    return workload("events.c", "-pthread")


def drawn(browser):
    return {box["name"] for box in drawn_boxes(browser)}


def assert_one_key_leads_to_the_holder(browser):
    pointing = point_at(browser, "want_lock")
    assert "[woken by events]" not in drawn(browser)
    assert browser.find_element("xpath", "//button[text()='Wakers']").is_displayed()
    pointing.perform()
    browser.find_element("tag name", "body").send_keys("w")
    wait_for(lambda: {"[woken by events]", "hold_lock"} <= drawn(browser), "the lock's holder")
    assert "v.view=function" in browser.current_url
    assert "want_lock" in drawn(browser)
    assert not any("nanosleep" in name for name in drawn(browser)), "the holder's own wait"


def test_in_a_recording(program, browser, tmp_path):
    need_bpf()
    smolder("record", *EVENTS, "-o", tmp_path / "p.html", "--", program, *CONTENTION)
    browser.get((tmp_path / "p.html").as_uri())
    assert_one_key_leads_to_the_holder(browser)


def test_on_the_agent_s_page(program, browser, start_agent, spawn, cgroup):
    agent = start_agent(*EVENTS, "-F", 999)
    assert spawn([program, *CONTENTION], cgroup=cgroup).wait() == 0
    wait_for(lambda: agent.stacks(event="wakeup").containing("want_lock"), "the waits")
    browser.get(f"{agent.url}/#token={agent.token}")
    assert_one_key_leads_to_the_holder(browser)


def test_a_range_whose_waits_are_under_way_fills_in_by_itself(browser, start_agent, spawn, cgroup):
    def total():
        return max((box["value"] for box in drawn_boxes(browser)), default=0)

    reader = spawn(["cat"], stdin=subprocess.PIPE, cgroup=cgroup)
    wait_for(lambda: "pipe_read" in Path(f"/proc/{reader.pid}/wchan").read_text())
    agent = start_agent(*EVENTS)
    start = round(time.time() + 0.01, 2)
    browser.get(f"{agent.url}/#token={agent.token}")
    wait_for(lambda: part(browser, "range").text, "the page")
    # By then the range would be complete, were it not for the wait.
    wait_for(lambda: time.time() > start + 2.6)
    show_range(browser, start, start + 0.5, "&event=wakeup")
    # On a very slow machine, the agent has given up on a waker by now.
    assert not total() or time.time() > start + 9
    reader.stdin.close()
    wait_for(lambda: total() == pytest.approx(0.5e9, rel=1e-3), "the range's part of the wait")
    assert share(browser, "[woken by another process]") == 1 or time.time() > start + 9
