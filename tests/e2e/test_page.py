"""The flame graph page, in Chromium."""

from harness import smolder, wait_for
from harness.browser import drawn_boxes, point_at, window
from harness.profiles import Frame, folded, many_stacks, pprof
from harness.viewer import BACKSPACE, DOWN, ENTER, ESCAPE, RIGHT, UP, browser, page  # noqa: F401

PARSE = Frame("parse", "python", "app/parser.py", 42)
PROFILE = pprof(
    ["cpu/nanoseconds", "space/bytes", "instructions/count", "cycles/count"],
    [
        (["main", PARSE, "copy"], [5 * 10**9, 0, 10, 40]),
        (["main", "render", "copy"], [10**9, 3 * 2**20, 0, 0]),
        (["main", "render", "render", Frame("fault", "kernel")], [4 * 10**9, 2**20, 90, 30]),
    ],
    default="cpu",
)


def test_a_click_zooms_and_the_url_remembers(page):
    whole = page.open(PROFILE, fragment="#host=kept").rows()
    assert whole[:3] == [[("all", 100)], [("main", 100)], [("parse", 50), ("render", 50)]]
    point_at(page.driver, "render").click().perform()
    zoomed = page.rows()
    assert zoomed[2:4] == [[("render", 100)], [("copy", 20), ("render", 80)]]
    assert "host=kept" in page.driver.current_url
    page.driver.refresh()
    wait_for(lambda: page.rows() == zoomed, "the same zoom")
    page.driver.back()
    wait_for(lambda: page.rows() == whole, "the whole graph")


def test_the_tooltip_gives_the_value_and_the_source(page):
    point_at(page.open(PROFILE).driver, "parse").perform()
    text = page.find(".sv-tooltip").text
    assert all(fact in text for fact in ("5.00 s (50.0%)", "app/parser.py:42", "Python"))


def test_search_counts_a_sample_once_and_steps_through_matches(page):
    page.open(PROFILE).press("/", "^(REND|x)")
    assert page.find(".sv-matched").text == "0.0% matched"
    page.press(ESCAPE, "/", "rend|fault")
    assert page.find(".sv-matched").text == "50.0% matched"
    page.press(ESCAPE, "/", "cop.", ENTER)
    assert page.find(".sv-matched").text == "1 of 2 · 60.0% matched"
    assert page.rows()[2:] == [[("parse", 100)], [("copy", 100)]]
    page.click("›")
    assert page.rows()[2:] == [[("render", 100)], [("copy", 100)]]
    page.press("N")
    assert page.rows()[2] == [("parse", 100)]
    assert [row[0] for row in page.table()] == ["copy"]


def test_a_name_is_found_as_it_is_shown_and_a_process_is_no_match(page):
    shares = {"[unknown]": 75, "python3.11+0x53f700": 125, "Foo::operator()(int)": 300, "run": 500}
    samples = [(["main", name], [n], {"process": "runner"}) for name, n in shares.items()]
    page.open(pprof(["samples/count"], samples))
    for query, share in {**shares, "[truncated]": 0, "^(run|Foo)": 800}.items():
        page.press(ESCAPE, "/", query)
        assert page.find(".sv-matched").text == f"{share / 10}% matched"


def test_the_keys_go_on_from_the_match(page):
    page.open(PROFILE).press(DOWN, DOWN, "/", "fault", ENTER, DOWN)
    assert page.find(".sv-status").text.startswith("fault")
    page.press(UP)
    assert page.find(".sv-status").text.startswith("render 4.00 s")
    page.press("n", "c")
    assert page.rows()[-1] == [("fault", 100)]


def test_a_narrow_window_keeps_the_status_line(page):
    with window(page.driver, 480, 800):
        page.open(PROFILE).press(DOWN, DOWN, DOWN, ENTER)
        status = page.find(".sv-status")
        assert status.text.startswith("parse 5.00 s") and status.size["width"] > 400
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 480


def test_an_svg_opens_on_its_widest_frames_and_has_a_key(page):
    tower = ["main", *(f"deep{i}" for i in range(200))]
    (page.folder / "new").write_bytes(
        pprof(["samples/count"], [(["main", PARSE], [999]), (tower, [1])])
    )
    smolder("view", "new", "-o", "new.svg", cwd=page.folder)
    page.driver.get((page.folder / "new.svg").as_uri())
    texts = {text.text: text.rect["y"] for text in page.driver.find_elements("tag name", "text")}
    assert texts["Python"] < texts["main"] < texts["parse"] < 200
    assert "Native" in texts and "Kernel" not in texts


def test_the_table_sorts_and_leads_to_callers_and_callees(page):
    assert page.open(PROFILE).table()[:2] == [
        ["copy", "6.00 s 60.0%", "6.00 s 60.0%"],
        ["fault", "4.00 s 40.0%", "4.00 s 40.0%"],
    ]
    page.click("Total")
    assert [row[0] for row in page.table()] == ["main", "copy", "parse", "render", "fault"]
    page.click("Total")
    assert page.table()[0][0] == "fault"
    page.click("copy")
    assert page.rows()[1:] == [[("parse", 83), ("render", 17)], [("copy", 100)], [("copy", 100)]]
    page.click("render")
    assert page.rows()[:1] + page.rows()[3:] == [
        [("main", 100)],
        [("copy", 20), ("render", 80)],
        [("fault", 80)],
    ]


def test_the_table_follows_the_zoom(page):
    point_at(page.open(PROFILE).driver, "render").click().perform()
    assert page.find(".sv-scope").text == "5.00 s in render"
    assert [row[:2] for row in page.table()] == [
        ["fault", "4.00 s 80.0%"],
        ["copy", "1.00 s 20.0%"],
        ["main", "0 0.0%"],
        ["render", "0 0.0%"],
    ]


def test_the_inverted_view_starts_from_the_leaves(page):
    page.open(PROFILE).press("i")
    assert page.rows()[1:3] == [
        [("copy", 60), ("fault", 40)],
        [("parse", 50), ("render", 10), ("render", 40)],
    ]


def test_the_keyboard_moves_and_zooms(page):
    page.open(PROFILE).press(DOWN, DOWN, DOWN, RIGHT)
    assert page.find(".sv-status").text.startswith("render")
    page.press(ENTER)
    assert page.rows()[2] == [("render", 100)]
    page.press(BACKSPACE)
    assert len(page.rows()[2]) == 2


def test_each_event_has_its_own_unit(page):
    page.open(PROFILE).find("option[value=space]").click()
    assert page.table()[0][:2] == ["copy", "3.00 MiB 75.0%"]
    assert page.rows()[2] == [("render", 100)]
    page.find("option[value=cycles]").click()
    assert [(row[0], row[3]) for row in page.table()[:2]] == [("copy", "0.25"), ("fault", "3.00")]


def test_colours_follow_the_kind_and_the_theme(page):
    page.open(PROFILE, fragment="#v.theme=light")
    assert page.find(".sv-legend").text.split() == ["Native", "Kernel", "Python"]
    native, python = page.colour("main"), page.colour("parse")
    assert native[0] > native[2] and python[2] > python[0]
    page.press("t")
    assert sum(page.colour("main")) < sum(native) - 100
    assert page.find("html").get_attribute("data-theme") == "dark"


def test_a_diff_shows_what_grew_and_what_went(page):
    page.open(b"main;same 400\nmain;slower 600\n", base=b"main;same 400\nmain;gone 100\n")
    slower, same, gone = (page.colour(name) for name in ("slower", "same", "gone"))
    assert slower[0] > slower[2] and gone[2] > gone[0] and len(set(same)) == 1
    assert page.table()[:2] == [
        ["slower", "0", "600", "+600", "new"],
        ["gone", "100", "0", "−100", "−100%"],
    ]
    page.find("option[value=total]").click()
    assert ["same", "800", "400", "−400", "−50%"] in page.table()
    assert "by share" in page.find(".sv-summary").text


def test_the_graph_follows_the_window(page):
    width = drawn_boxes(page.open(PROFILE).driver)[0]["width"]
    size = page.driver.get_window_size()
    page.driver.set_window_size(size["width"] - 300, size["height"])
    wait_for(lambda: drawn_boxes(page.driver)[0]["width"] < width - 150, "a narrower graph")
    page.driver.set_window_size(size["width"], size["height"])


def test_names_stay_text(page):
    names = ["</script><img src=x>", "<!--<script>", "\\\"'\u2028", "__proto__", "operator("]
    page.open(pprof(["<b>/count"], [(names, [1])]), fragment="#v.zoom=junk&v.view=function")
    point_at(page.driver, names[0]).perform()
    assert sorted(row[0] for row in page.table()) == sorted(names)
    assert page.driver.find_elements("css selector", "img") == []
    page.press("/", "operator(")
    assert page.find(".sv-matched").text == "100.0% matched"


def test_an_empty_profile_says_so(page):
    assert page.open(b"").find(".sv-empty").is_displayed()


def test_a_very_deep_stack_can_be_searched(page):
    page.open(b"f;" * 20_000 + b"leaf 1\n").press("/", "leaf", ENTER)
    leaf = drawn_boxes(page.driver)[-1]
    assert leaf["name"] == "leaf" and 0 < leaf["y"] < page.driver.get_window_size()["height"]


def test_only_what_can_be_seen_of_100000_stacks_is_laid_out(page):
    stacks = many_stacks(100_000)
    page.open(folded(stacks).encode())
    for _ in ("from the roots", "inverted"):
        boxes = drawn_boxes(page.driver)
        assert boxes[0]["value"] == stacks.total()
        assert len(boxes) < 30_000
        page.press("i")
