"""Threads, time, lines and comparisons on the page, in Chromium."""

import re
import sys
from urllib.parse import urlencode

import pytest

from harness import smolder, wait_for
from harness.browser import drag_between, drawn_boxes, point_at
from harness.profiles import Frame, jsonl
from harness.viewer import DOWN, ENTER, ESCAPE, browser, page  # noqa: F401

SCHEDULE = Frame("schedule", "kernel")
EVAL = Frame("eval_frame", module="/bin/python3", flags=4)
WAIT = 500 * 10**6
COPY = Frame("copy", flags=1)


def script(name, line):
    return Frame(name, "python", "shop/app.py", line, start_line=2)


def sample(stack, ms, tid=1, **fields):
    frames = [Frame(frame) if isinstance(frame, str) else frame for frame in stack]
    return {"stack": frames, "at": ms / 1000, "tid": tid, "thread": f"worker-{tid}", **fields}


def recording(samples, seconds=1):
    return jsonl(samples, seconds, "time").encode()


# Over one second, thread 1 parses, waits and renders, while thread 2 compresses in the middle.
RELAY = recording(
    [
        *(sample(["main", script("parse", 3), EVAL], ms - 0.5) for ms in range(1, 201)),
        sample(["main", "fetch", SCHEDULE], 700, event="off-cpu", weight=WAIT, duration_ns=WAIT),
        *(sample(["main", "render", COPY], ms - 0.5) for ms in range(701, 1001)),
        *(
            sample(
                ["run", "compress", SCHEDULE][: 2 + ms % 2],
                ms - 0.5,
                tid=2,
                cpu=1,
                attributes={"trace_id": f"t{ms // 400}"},
            )
            for ms in range(301, 701)
        ),
    ]
)


def own(page):
    """The table's first column of numbers, in whole milliseconds, where it is not 0."""
    return {
        row[0]: round(float(row[1].split()[0])) for row in page.table() if row[1].split()[0] != "0"
    }


def track(page, row):
    """What a track shows in each tenth of its width: r for running, w for waiting, or a space."""
    return page.driver.execute_script(
        """const canvas = document.querySelector('.sv-lanes canvas');
        const isDrawn = (tenth, y) => canvas.getContext('2d')
            .getImageData(canvas.width * (tenth + 0.5) / 10, 22 * arguments[0] + y, 1, 1).data[3];
        return [...Array(10).keys()]
            .map(tenth => isDrawn(tenth, 7) ? 'r' : isDrawn(tenth, 18) ? 'w' : ' ').join('')""",
        row,
    )


def test_tracks_show_running_and_waiting_and_a_drag_narrows_everything(page):
    page.open(RELAY)
    wait_for(lambda: track(page, 0) == "rrwwwwwrrr", "the first track")
    assert track(page, 1) == "   rrrr   "
    drag_between(page.driver, page.find(".sv-lanes canvas"), 0.5, 0.5)
    assert own(page) == {"copy": 300, "parse": 200}
    drag_between(page.driver, page.find(".sv-lanes canvas"), 0.4, 0.4)
    assert "compress" in own(page)
    page.driver.execute_script(
        "arguments[0].dispatchEvent(new PointerEvent('pointermove', arguments[1]))",
        (canvas := page.find(".sv-lanes canvas")),
        {"clientX": canvas.rect["x"] + canvas.rect["width"] / 2, "clientY": canvas.rect["y"] + 5},
    )
    assert re.fullmatch(
        r"worker-1 at 0.[45]\d+ s waits 500 ms in fetch", page.find(".sv-status").text
    )
    drag_between(page.driver, page.find(".sv-lanes canvas"), 0.1, 0.25)
    assert list(own(page)) == ["parse"] and abs(own(page)["parse"] - 100) <= 2
    assert page.rows()[3] == [("parse", 100)]
    page.find("option[value=off_cpu]").click()
    assert list(own(page)) == ["fetch"] and abs(own(page)["fetch"] - 50) <= 2
    narrowed = own(page)
    assert own(page.load("#" + page.driver.current_url.partition("#")[2])) == narrowed
    page.click("Magnify")
    assert track(page, 0) == "rrrrrrrwww"
    page.press(ESCAPE)
    assert own(page) == {"fetch": 500}


def test_a_threads_flame_chart_is_in_time_order(page):
    page.open(RELAY).press("o")
    assert page.rows()[3] == [("parse", 20), ("fetch", 50), ("render", 30)]
    point_at(page.driver, "render").click().perform()
    assert own(page) == {"copy": 300}
    page.press(ESCAPE)
    page.find(".sv-tracklist").send_keys(DOWN)
    assert page.rows()[3] == [("compress", 100)]
    assert own(page) == {"compress": 200, "schedule": 200}


def test_of_thousands_of_threads_only_those_in_sight_are_drawn(page):
    samples = [sample([f"job{tid}"], tid / 3, tid=tid) for tid in range(1, 3001)]
    page.open(recording(samples, 2), fragment="#v.thread=2900")
    names = wait_for(lambda: re.findall(r"worker-29\d\d", page.find(".sv-threads").text), "it")
    assert "worker-2900" in names and len(page.find(".sv-threads").text) < 300
    assert own(page) == {"job2900": 1}


@pytest.mark.parametrize(
    "selection",
    [
        {},
        {"match": "thread=~.*-2", "hide": "kernel"},
        {"match": "cpu!=1", "hide": "native", "from": "+0.15s", "to": "+0.8s"},
        {"focus": "^(main|x)", "ignore": "parse", "hide": "inlined"},
        {"by": "thread", "to": "+500ms"},
        {"by": "line", "match": "trace_id!=t1"},
    ],
    ids=lambda selection: "-".join(selection) or "all",
)
def test_the_table_agrees_with_the_text_table(page, selection):
    page.open(RELAY, fragment="#" + urlencode({f"v.{k}": v for k, v in selection.items()}))
    flags = [f"--{key}={value}" for key, value in selection.items()]
    text = smolder(
        "view", "new", *flags, "--sample-type=cpu", "-o", "-", "--format=text", cwd=page.folder
    ).stdout
    rows = re.findall(r"^ *[\d.]+% +([\d.]+) ms .*?(\S+)(?:  \(.*\))?$", text, re.MULTILINE)
    assert rows
    assert list(own(page).items()) == [(name, round(float(ms))) for ms, name in rows]


def test_a_filter_is_typed_and_one_that_matches_nothing_says_why(page):
    page.open(RELAY).press("x", "tid=2, process=app", ENTER)
    assert own(page) == {"compress": 200, "schedule": 200}
    for text, reason in [("thraed=a", "no sample has the label"), ("thread=a", "worker-1")]:
        page.find(".sv-match").clear()
        page.find(".sv-match").send_keys(text, ENTER)
        assert reason in page.find(".sv-problem").text.lower()


def test_time_is_summed_by_line_and_the_source_comes_only_when_asked_for(page):
    # Line 4 has the busiest single stack, and line 3 the most time.
    stacks = [[script("parse", 3), f"helper{i}"] for i in range(6)] + [[script("parse", 4)]] * 4
    profile = recording([sample(stack, i + 1) for i, stack in enumerate(stacks)])
    (page.folder / "shop").mkdir()
    text = "import os\r\ndef parse():\r\n  help('</script>')\r\n  pass\r\n" + "\n" * 5 + "SECRET\n"
    (page.folder / "shop/app.py").write_text(text)
    point_at(page.open(profile).driver, "parse").perform()
    assert "shop/app.py:3 (60.0% of it)" in page.find(".sv-tooltip").text
    page.press("s")
    lines = [["6.00 ms 60.0%", "0 0.0%", "3", ""], ["4.00 ms 40.0%", "4.00 ms 40.0%", "4", ""]]
    assert page.table(".sv-source")[1:] == lines
    assert "--source" in page.find(".sv-source").text
    page.open(profile, "--source", ".", "--by", "line").click("parse")
    assert [row[2:] for row in page.table(".sv-source")[1:4]] == [
        ["2", "def parse():"],
        ["3", "  help('</script>')"],
        ["4", "  pass"],
    ]
    assert "SECRET" not in (page.folder / "profile.html").read_text()


def build(name, seconds, hash_ms):
    """Each second has `hash_ms` of hash(), 100 ms of steady() and a few of rare()."""
    work = ["hash"] * hash_ms + ["steady"] * 100 + ["rare"] * (2 + seconds % 2)
    samples = [
        sample(
            [Frame(each, module=f"/opt/{name}") for each in ("main", leaf)], 1000 * second + ms + 1
        )
        for second in range(seconds)
        for ms, leaf in enumerate(work)
    ]
    return recording(samples, seconds)


def test_two_builds_of_different_lengths_are_compared_per_second(page):
    page.open(build("app-v2", 1, 200), base=build("app-v1", 4, 100))
    assert re.search(r"per second.*old 4s, new 1s", page.find(".sv-summary").text)
    assert page.table()[:3] == [
        ["hash", "100 ms", "200 ms", "+100 ms", "+100%"],
        ["main", "0", "0", "0", "0%"],
        ["rare", "2.00 ms", "3.00 ms", "+1.00 ms", "~"],
    ]
    assert [name for name, _ in page.rows()[3]] == ["hash", "rare", "steady"]
    assert len(set(page.colour("rare"))) == 1 < len(set(page.colour("hash")))
    page.click("Total")
    assert page.table()[0] == ["main", "202 ms", "303 ms", "+101 ms", "+50%"]
    page.find("option[value=none]").click()
    assert ["steady", "400 ms", "100 ms", "−300 ms", "−75%"] in page.table()

    smolder("view", "new", "--base", "old", "-o", "diff.svg", cwd=page.folder)
    picture = (page.folder / "diff.svg").read_text()
    assert re.search(r"per second.*old 4s, new 1s", picture)
    assert re.search(r"hash \(100.* → 200.*\+100.0%\)", picture)
    assert re.search(r"rare \(.*within noise\)", picture)


def test_a_recordings_page_has_its_threads_in_order(page):
    program = """
import threading, time
def spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end: pass
def first(): spin()
def second(): spin()
def relay(): first(); second()
thread = threading.Thread(target=relay); thread.start(); thread.join()"""
    smolder("record", "--", sys.executable, "-c", program, cwd=page.folder)
    page.load("#v.view=chart&v.focus=relay")
    boxes = wait_for(lambda: drawn_boxes(page.driver), "the chart")
    first, second = ([box for box in boxes if box["name"] == name] for name in ("first", "second"))
    assert max(box["x"] + box["width"] for box in first) <= min(box["x"] for box in second)
    assert page.find(".sv-trackhead .sv-thread").text == "1 thread"
