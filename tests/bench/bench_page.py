"""The page of a recording of 1 million samples, 100,000 stacks and 2,000 threads, in Chromium."""

import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, run, smolder
from harness.browser import chromium
from harness.profiles import folded, many_stacks

SAMPLES, STACKS, THREADS = 1_000_000, 100_000, 2000
SETTLE = """
const done = arguments[0];
const wait = () => document.querySelector('.sv:not([hidden])')
    ? requestAnimationFrame(() => setTimeout(() => done(performance.now()))) : setTimeout(wait, 5);
wait();"""


class Meter:
    """Milliseconds on the page's clock, and of its main thread's CPU time, until it has drawn."""

    def __init__(self, driver):
        self.driver = driver
        driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})

    def read(self):
        now = self.driver.execute_async_script(SETTLE)
        metrics = self.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return now, 1000 * next(m["value"] for m in metrics if m["name"] == "TaskDuration")

    def measure(self, action):
        before = self.read()
        action()
        return [end - start for start, end in zip(before, self.read(), strict=True)]


def mouse(driver, kind, share):
    box = driver.find_element("css selector", ".sv-trackhead canvas").rect
    place = {"x": box["x"] + share * box["width"], "y": box["y"] + 5}
    event = {"type": kind, "button": "left", "buttons": 1, "clickCount": 1, **place}
    return lambda: driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)


def report(name, readings, limit=None):
    """Whether the CPU time is within the limit: the clock also counts the machine's other work."""
    wall, cpu = (statistics.median(column) for column in zip(*readings, strict=True))
    print(f"| {name} | {cpu:.0f} | {wall:.0f} | {limit or ''} |")
    return not limit or cpu < limit


def open_page(path):
    with chromium() as driver:
        meter = Meter(driver)
        driver.get(path.as_uri())
        return meter.read()


def use_page(path):
    with chromium() as driver:
        meter = Meter(driver)
        driver.get(path.as_uri())
        meter.read()
        mouse(driver, "mousePressed", 0.02)()
        steps = [meter.measure(mouse(driver, "mouseMoved", end / 20)) for end in range(1, 20)]
        mouse(driver, "mouseReleased", 0.95)()
        is_fast = report("A step of a drag, from 3% to 93% of the recording", steps, 100)
        report("The last three of those", steps[-3:])
        changes = {
            "One thread in time order": "{view: 'chart'}",
            "Focus on a function": "{focus: 'method7'}",
            "Hide inlined frames": "{hide: 'inlined'}",
        }
        viewer = "document.querySelector('main').viewer"
        for name, change in changes.items():
            script = f"{viewer}.change({change})"
            report(name, [meter.measure(lambda script=script: driver.execute_script(script))])
            driver.execute_script(f"{viewer}.change({{view: '', focus: '', hide: ''}})")
        return is_fast


def main():
    run(["make", "-s", "-C", ROOT, "build/bench/many_samples"], timeout=900)
    with tempfile.TemporaryDirectory() as name:
        stacks, page, bare = (Path(name) / file for file in ("in", "page.html", "bare.html"))
        stacks.write_text(folded(many_stacks(STACKS)))
        smolder("view", stacks, "-o", bare)
        with page.open("w") as out:
            run([ROOT / "build/bench/many_samples", stacks, SAMPLES, THREADS], stdout=out)
        size = page.stat().st_size
        each = (size - bare.stat().st_size) / SAMPLES
        print(f"The page takes {size / 1e6:.1f} MB: {each:.1f} bytes a sample beyond its stacks.\n")
        print("| In the page | CPU ms, median | Clock ms | Limit |\n|---|---|---|---|")
        opens = report("Open it", [open_page(page) for _ in range(3)], 2000)
        if not (use_page(page) and opens and each <= 10):
            sys.exit("The page is over a limit.")


if __name__ == "__main__":
    main()
