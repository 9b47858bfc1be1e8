"""The viewer in Chromium. A test module imports the fixtures `browser` and `page`."""

import pytest

from .browser import browser, drawn_boxes, page_errors  # noqa: F401
from .processes import wait_for
from .product import smolder

ENTER, ESCAPE, BACKSPACE = "\ue007", "\ue00c", "\ue003"
UP, RIGHT, DOWN = "\ue013", "\ue014", "\ue015"


class Page:
    def __init__(self, driver, folder):
        self.driver, self.folder, self.loads = driver, folder, 0

    def open(self, profile, *flags, base=None, fragment=""):
        (self.folder / "new").write_bytes(profile)
        (self.folder / "old").write_bytes(base or b"")
        smolder("view", "new", *flags, *(["--base", "old"] if base else []), cwd=self.folder)
        return self.load(fragment)

    def load(self, fragment=""):
        # A new query, or the browser would only move to the fragment.
        self.loads += 1
        self.driver.get(f"{(self.folder / 'profile.html').as_uri()}?{self.loads}{fragment}")
        wait_for(lambda: self.driver.find_elements("css selector", ".sv:not([hidden])"), "the page")
        return self

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def press(self, *keys):
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)

    def click(self, label):
        path = f"//button[.='{label}' and not(ancestor-or-self::*[@hidden])]"
        self.driver.find_element("xpath", path).click()

    def rows(self):
        """The graph's rows from the top, each a list of (name, percent of the width)."""
        boxes, rows = wait_for(lambda: drawn_boxes(self.driver), "the graph"), {}
        full = max(box["width"] for box in boxes)
        for box in sorted(boxes, key=lambda box: (box["y"], box["x"])):
            rows.setdefault(box["y"], []).append((box["name"], round(100 * box["width"] / full)))
        return list(rows.values())

    def table(self, within=".sv-side"):
        return self.driver.execute_script(
            f"return [...document.querySelectorAll('{within} tbody tr')]"
            ".map(row => [...row.cells].map(cell => cell.textContent))"
        )

    def colour(self, name):
        box = next(box for box in drawn_boxes(self.driver) if box["name"] == name)
        return self.driver.execute_script(
            """const canvas = [...document.querySelectorAll('canvas')].pop();
            const {left, top} = canvas.getBoundingClientRect();
            const pixel = canvas.getContext('2d')
                .getImageData(arguments[0] - left, arguments[1] - top, 1, 1);
            return [...pixel.data].slice(0, 3)""",
            box["x"] + box["width"] - 8,
            box["y"] + 3,
        )


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path)
    # The page's policy refuses every request, so an attempt would be among these.
    assert page_errors(browser) == []
