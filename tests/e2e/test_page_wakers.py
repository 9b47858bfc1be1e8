"""From a wait's frame to the stacks that ended it, in Chromium."""

import pytest

from harness import need_bpf, smolder, wait_for, workload
from harness.agent import start_agent  # noqa: F401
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
