"""The agent's page, used in Chromium."""

import datetime
import signal
import time

import pytest

from harness import Cgroup, Process, parse_folded, smolder, wait_for, workload
from harness.agent import Agent
from harness.browser import browser, drawn_boxes, page_errors  # noqa: F401

MARKUP = "<img src=x>"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """Its `spike` is the start and end, in Unix seconds, of 300 ms of planted_spike()."""
    with (
        Cgroup() as group,
        Agent(group, tmp_path_factory.mktemp("agent") / "data", "-F", 199) as agent,
        Process([workload("service.c", name="shop"), 10], cgroup=group) as shop,
        Process([workload("service.c", name=MARKUP), 5], cgroup=group),
    ):
        agent.wait_for_metric("cpu_seconds_total", 0.3, service="shop")
        shop.send_signal(signal.SIGUSR1)
        agent.spike = [float(word) for word in shop.wait_for_output("spike").split()[-2:]]
        wait_for(lambda: time.time() > agent.spike[1] + 2)
        yield agent


@pytest.fixture
def page(browser, agent):
    browser.get("about:blank")
    browser.get(f"{agent.url}/#token={agent.token}")
    wait_for(lambda: share(browser, "steady_work"), "the first flame graph")
    yield browser
    # The document itself comes with a 401, and the tests ask for some 400s.
    assert [error for error in page_errors(browser) if "status of 40" not in error] == []


def part(page, name):
    return page.find_element("id", name)


def share(page, function):
    boxes = drawn_boxes(page)
    total = max((box["value"] for box in boxes), default=0)
    return sum(box["value"] for box in boxes if box["name"] == function) / (total or 1)


def paste(page, text):
    script = """
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", arguments[1]);
        arguments[0].dispatchEvent(new ClipboardEvent("paste", {clipboardData}));"""
    page.execute_script(script, part(page, "when"), text)


def drag(page, chart, start, end):
    """Drags between two Unix times, at the places where a reader of the axes would find them."""
    from selenium.webdriver import ActionChains

    script = """
        const canvas = document.getElementById(arguments[0]), {plot, shown} = canvas.chart;
        const box = canvas.getBoundingClientRect(), data = shown?.data;
        return shown && [box.x + plot.x, box.y + plot.y, plot.width, plot.height,
                         data.from_ms / 1000, data.steps * data.step_ms / 1000];"""
    left, top, width, height, first, length = wait_for(lambda: page.execute_script(script, chart))
    actions = ActionChains(page, duration=0)
    pointer = actions.w3c_actions.pointer_action
    for moment, press in [(start, pointer.pointer_down), (end, pointer.pointer_up)]:
        across, up = (moment // 1 + 0.5, moment % 1) if chart == "heatmap" else (moment, 0.5)
        y = top + min(max(height * (1 - up), 1), height - 1)
        pointer.move_to_location(left + width * (across - first) / length, y)
        press()
    actions.perform()


def test_dragging_over_a_spike_shows_its_function_and_the_url_keeps_it(page, agent):
    assert agent.token not in page.current_url
    assert share(page, "planted_spike") < 0.5
    drag(page, "heatmap", *agent.spike)
    wait_for(lambda: share(page, "planted_spike") > 0.6, "the spike to fill the graph")
    shown, link = part(page, "range").text, page.current_url
    page.back()
    wait_for(lambda: share(page, "planted_spike") < 0.5, "Back to undo the choice")
    page.get("about:blank")
    page.get(link)
    wait_for(lambda: share(page, "planted_spike") > 0.6, "the link to restore it")
    assert part(page, "range").text == shown


def test_a_pasted_log_line_gives_exactly_its_range(page, agent):
    start, end = agent.spike
    stamp = datetime.datetime.fromtimestamp(end).isoformat(" ", "milliseconds")
    part(page, "when").send_keys("left over")
    paste(page, f"order=1234567890 {stamp} GET /a timeout=30s took {(end - start) * 1000:.0f} ms")
    wait_for(lambda: share(page, "planted_spike") > 0.6, "the spike to fill the graph")
    assert stamp[11:] in part(page, "range").text
    assert " before it" in part(page, "understood").text
    paste(page, f"{stamp} duration=2 trace_id={TRACE}")
    wait_for(lambda: "(2 ms)" in part(page, "range").text, "the likelier reading")
    assert "No sample has the line's trace id" in part(page, "understood").text
    page.find_element("css selector", "#understood button").click()
    wait_for(lambda: "(2 s)" in part(page, "range").text, "the other reading")
    paste(page, f"00-{TRACE}-00f067aa0ba902b7-01")
    wait_for(lambda: f"match=trace_id%3D{TRACE}" in page.current_url, "the filter")
    part(page, "when").clear()
    part(page, "when").send_keys("teatime\n")
    wait_for(lambda: "teatime" in part(page, "problem").text, "the complaint")


def test_two_ranges_are_compared_and_downloaded(page, agent, tmp_path):
    start, end = agent.spike
    drag(page, "timeline", start - 3, start - 0.5)
    wait_for(lambda: share(page, "steady_work") and not share(page, "planted_spike"), "calm")
    page.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    part(page, "download").click()
    (path,) = wait_for(lambda: list(tmp_path.glob("*.pb.gz")), "the download")
    stacks = parse_folded(smolder("view", path, "-o", "-", "--format", "folded").stdout)
    assert stacks.containing("steady_work")
    assert not stacks.containing("planted_spike")

    part(page, "compare").click()
    drag(page, "timeline", start - 0.3, end + 0.3)
    wait_for(lambda: share(page, "planted_spike"), "the comparison")
    base = {box["name"]: box["base"] for box in drawn_boxes(page)}
    assert base["planted_spike"] == 0 < base["shop"]


def test_filters_narrow_everything_and_names_stay_text(page):
    wait_for(lambda: MARKUP in part(page, "legend").text, "the legend")
    assert not page.find_elements("tag name", "img")
    part(page, "matcher").send_keys("service!~shop|sh|dash\n")
    wait_for(lambda: share(page, MARKUP) == 1, "the filter to apply")
    wait_for(lambda: part(page, "legend").text == MARKUP, "the timeline to follow")
    page.find_element("css selector", "#chips button").click()
    wait_for(lambda: share(page, "shop"), "the filter to go")


def test_without_the_token_the_page_asks_for_it(page, agent):
    page.execute_script("localStorage.clear()")
    page.refresh()
    wait_for(lambda: part(page, "token").is_displayed(), "the form")
    assert not drawn_boxes(page)
    part(page, "token").send_keys(f"{agent.token}\n")
    wait_for(lambda: share(page, "steady_work"), "the flame graph")
