"""The agent's page, used in Chromium."""

import contextlib
import datetime
import re
import signal
import time

import pytest

from harness import Cgroup, Process, free_port, parse_folded, smolder, wait_for, workload
from harness.agent import Agent
from harness.agent_page import part, paste, share, show_range
from harness.browser import browser, drag_between, drawn_boxes, page_errors  # noqa: F401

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


def pointer_to(page, chart, moment):
    """Actions that start where a reader of the axes would find a Unix time."""
    from selenium.webdriver import ActionChains

    script = """
        const canvas = document.getElementById(arguments[0]), {plot, shown} = canvas.chart;
        const box = canvas.getBoundingClientRect(), data = shown?.data;
        return shown && [box.x + plot.x, box.y + plot.y, plot.width, plot.height,
                         data.from_ms / 1000, data.steps * data.step_ms / 1000];"""
    left, top, width, height, first, length = wait_for(lambda: page.execute_script(script, chart))
    across, up = (moment // 1 + 0.5, moment % 1) if chart == "heatmap" else (moment, 0.5)
    y = top + min(max(height * (1 - up), 1), height - 1)
    actions = ActionChains(page, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(left + width * (across - first) / length, y)
    return actions


def drag(page, chart, start, end):
    pointer_to(page, chart, start).click_and_hold().perform()
    pointer_to(page, chart, end).release().perform()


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
    wait_for(lambda: f"has the trace id {TRACE}" in part(page, "problem").text, "the search")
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
    wait_for(lambda: "shop" not in part(page, "legend").text, "the timeline to follow")
    page.find_element("css selector", "#chips button").click()
    wait_for(lambda: share(page, "shop"), "the filter to go")
    part(page, "matcher").send_keys("service=shop, process=nobody\n")
    wait_for(lambda: "process=" in part(page, "viewer").text, "the reason for no samples")


def test_a_drag_on_the_threads_tracks_chooses_the_range(page, agent):
    start, end = agent.spike
    length = end - start
    show_range(page, start - length, end)
    wait_for(lambda: "shop" in page.find_element("css selector", ".sv-threads").text, "tracks")
    drag_between(page, page.find_element("css selector", ".sv-trackhead canvas"), 0.52, 0.98)
    wait_for(lambda: share(page, "planted_spike") > 0.6, "the spike to fill the graph")
    chosen = re.search(r"range=([\d.]+)-([\d.]+)", page.current_url)
    assert start < float(chosen[1]) < float(chosen[2]) < end
    assert "v.from" not in page.current_url


def test_a_range_that_is_under_way_is_fetched_again(page, agent):
    soon = time.time() + 1
    show_range(page, soon, soon + 2)
    wait_for(lambda: share(page, "steady_work"), "its samples")


def test_a_link_with_an_old_token_or_an_unknown_zone_does_no_harm(page, agent):
    page.get("about:blank")
    page.get(f"{agent.url}/#token={'0' * 32}&zone=Mars/Olympus")
    wait_for(lambda: share(page, "steady_work"), "the flame graph")
    wait_for(lambda: "Mars/Olympus" in part(page, "problem").text, "the complaint")
    assert "Mars" not in page.current_url + part(page, "zone").text


def test_without_the_token_the_page_asks_for_it(page, agent):
    page.execute_script("localStorage.clear()")
    page.refresh()
    wait_for(lambda: part(page, "token").is_displayed(), "the form")
    assert not drawn_boxes(page)
    part(page, "token").send_keys(f"{agent.token}\n")
    wait_for(lambda: share(page, "steady_work"), "the flame graph")


def test_a_hang_a_restart_and_the_time_between_are_told(browser, tmp_path):
    def text(name):
        return part(browser, name).text

    def tip_at(moment):
        pointer_to(browser, "timeline", moment).perform()
        return text("tip")

    flags = ["--listen", f"127.0.0.1:{free_port()}", "-F", 499]
    with Cgroup() as group, contextlib.ExitStack() as stack:
        for number in range(12):
            name = f"a-service-{number:02}"
            stack.enter_context(Process([workload("service.c", name=name), 1], cgroup=group))
        with Agent(group, tmp_path, *flags, "-e", "cpu-clock", "-e", "off-cpu") as agent:
            started = time.time()
            browser.get(f"{agent.url}/#token={agent.token}")
            # The page holds still under a pointer that an earlier test has left on a graph.
            wait_for(lambda: text("host"), "the page")
            part(browser, "host").click()
            wait_for(lambda: "others" in text("legend"), "every service")
            legend = part(browser, "legend")
            bottom = legend.rect["y"] + legend.rect["height"]
            assert all(each.rect["y"] < bottom for each in legend.find_elements("xpath", "*"))
            warm = time.time()
            show_range(browser, started, warm)

            agent.send_signal(signal.SIGSTOP)
            try:
                wait_for(lambda: "has not answered" in text("problem"), "the hang to be told")
            finally:
                agent.send_signal(signal.SIGCONT)
            assert agent.stop() == 0
        stopped = time.time()
        drag(browser, "timeline", started - 9, started - 5)
        wait_for(lambda: part(browser, "failed").is_displayed(), "the old graph to go")
        assert not drawn_boxes(browser) and not part(browser, "download").is_enabled()

        wait_for(lambda: time.time() > stopped + 2)
        restarted = time.time()
        with Agent(group, tmp_path, *flags) as agent:
            wait_for(lambda: "started anew" in text("problem"), "the restart to be told")
            wait_for(lambda: "Nothing was recorded" in text("viewer"), "the failed range")
            assert text("event").split() == ["cpu-clock", "off-cpu"]
            show_range(browser, started, warm, "&event=off-cpu")
            assert re.search(r"s off cpu.*Waiting", text("viewer"), re.DOTALL)
            show_range(browser, started, stopped)
            assert re.search(r"s cpu.*Waiting", text("viewer"), re.DOTALL)
            assert not browser.find_element("css selector", ".sv-measure").is_displayed()

            after = time.time()
            show_range(browser, stopped - 1, after, f"&base={started:.3f}-{warm:.3f}")
            wait_for(lambda: "s not recorded" in text("range-missing"), "the caption")
            compared = re.search(r"per second.*new ([\d.]+)(m?s)", text("viewer"))
            seconds = float(compared[1]) / (1000 if compared[2] == "ms" else 1)
            assert seconds <= 1 + after - restarted + 0.01
            wait_for(lambda: "Not recorded" in tip_at(stopped + 0.5), "the timeline's gap")
    page_errors(browser)
