"""Working the agent's page in Chromium."""

from .browser import drawn_boxes
from .processes import wait_for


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


def show_range(page, start, end, more=""):
    """As a link would, without loading the page again."""
    caption = part(page, "range").text
    page.execute_script("location.hash = arguments[0]", f"range={start:.3f}-{end:.3f}{more}")
    wait_for(lambda: "Drag on" not in part(page, "hint").text, "the link to be read")
    wait_for(lambda: part(page, "range").text != caption, "the caption")
    wait_for(lambda: part(page, "download").is_enabled(), "the range")
