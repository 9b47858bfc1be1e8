"""Headless Chromium. `from harness.browser import browser` gives a test module the fixture."""

import contextlib
import os

import pytest

from .needs import missing, need_tool
from .processes import wait_for


@contextlib.contextmanager
def chromium(width=1400, height=800):
    """Yields a Selenium driver."""
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError:
        missing("selenium is not installed (apt-get install python3-selenium)")
    options = webdriver.ChromeOptions()
    options.binary_location = need_tool("chromium")
    options.add_argument("--headless=new")
    options.add_argument("--disable-dev-shm-usage")
    options.add_argument("--disable-gpu")
    options.add_argument("--no-proxy-server")
    options.add_argument(
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    )
    options.add_argument(f"--window-size={width},{height}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = Service(need_tool("chromedriver", "chromium-driver"))
    driver = webdriver.Chrome(service=service, options=options)
    try:
        yield driver
    finally:
        driver.quit()


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@contextlib.contextmanager
def window(driver, width, height):
    """Gives the page this size, which may be less than a window's least."""
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        yield
    finally:
        driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def page_errors(driver):
    """The exceptions and refused requests since the last call."""
    return [entry["message"] for entry in driver.get_log("browser")]


def drawn_boxes(driver):
    """The viewer's frames: dictionaries of name, x, y, width, height, value and base."""
    return driver.execute_script(
        "return document.querySelector('.sv')?.parentElement.viewer.boxes() ?? []"
    )


def point_at(driver, name):
    """Moves the pointer to the viewer's widest frame of this name. Returns actions to perform."""
    from selenium.webdriver import ActionChains

    boxes = wait_for(lambda: [b for b in drawn_boxes(driver) if b["name"] == name], name)
    box = max(boxes, key=lambda box: box["width"])
    actions = ActionChains(driver, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(
        box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    )
    return actions


def drag_between(driver, element, start, end):
    """Drags along the top of an element, between two shares of its width."""
    from selenium.webdriver import ActionChains

    actions, box = ActionChains(driver, duration=0), element.rect
    pointer = actions.w3c_actions.pointer_action
    for share, press in [(start, pointer.pointer_down), (end, pointer.pointer_up)]:
        pointer.move_to_location(box["x"] + share * box["width"], box["y"] + 5)
        press()
    actions.perform()
