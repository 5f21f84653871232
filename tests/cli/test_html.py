"""The HTML report, in a real browser."""
import re
import shutil

import pytest
from browser import Browser
from conftest import DEMO
from staged import Stage

BOXES = "#flame button"
SHARE = "e.offsetWidth / e.parentElement.offsetWidth"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program = shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def view(here, chromium):
    """Opens the report of an input. Whatever the test then does must raise no error there."""
    def open_report(*arguments):
        here.run(*arguments, "--format", "html", "-o", "report.html")
        chromium.open(here.folder / "report.html")
        return chromium

    yield open_report
    assert chromium.troubles() == []


def shares(page):
    return dict(page.each(BOXES, f"[e.ariaLabel, {SHARE}]"))


def focused(page):
    return page.value("document.activeElement.ariaLabel")


def test_the_page_forbids_the_network_and_is_the_same_for_any_jobs(here):
    page = here.run(*DEMO, "--format", "html", "--jobs", 1).stdout
    assert "default-src 'none'" in page
    assert page == here.run(*DEMO, "--format", "html", "--jobs", 4).stdout


def test_it_tells_what_the_summary_does(here, view):
    summary = here.summary(*DEMO)
    page = view(*DEMO)
    assert page.each("#totals small")[:2] == [str(summary["complete"]), str(summary["repaired"])]
    entries = page.each("#causes .entry")
    assert len(entries) == len(summary["causes"]) > 1
    for entry, row in zip(entries, summary["causes"]):
        assert entry.startswith(row["cause"]) and row["why"] in entry and row["fix"] in entry
    for row in summary["backend_faults"]:
        assert f"{row['backend']}: {row['reason']}" in page.text("#faults")
    assert len(page.each("#dump circle")) == len(summary["dump_sizes"]) > 1
    assert str(summary["advised_dump_size"]) in page.each("#dump text.bold")
    assert page.each("#pruned") == []


def test_broken_and_repaired_stacks_stand_out_without_colour(view):
    page = view(*DEMO)
    assert shares(page)["stack-truncated (broken)"] == pytest.approx(32 / 131, abs=0.002)
    assert shares(page)["checksum (repaired: no-cfi)"] == pytest.approx(24 / 131, abs=0.002)
    pattern = "getComputedStyle(e.firstElementChild ?? e).backgroundImage"
    patterns = dict(page.each(BOXES, f"[e.ariaLabel, {pattern}]"))
    assert patterns["main"] == "none"
    assert "linear" in patterns["blur"] and "radial" in patterns["checksum (repaired: no-cfi)"]


def test_a_click_on_a_frame_zooms_and_shows_a_sample_through_it(view):
    page = view(*DEMO)
    before = shares(page)
    page.click(BOXES, "call_aligned")
    path = ["cpu-clock:u", "encoder", "_start", "main", "encode_frame", "call_aligned", "dither"]
    assert shares(page) == dict.fromkeys(path, 1)
    assert re.search(r"libdw +libunwind.*dither.*call_aligned", page.text("#example-text"), re.S)
    page.click("#reset")
    assert shares(page) == before


def test_a_click_on_a_cause_shows_the_sample_as_the_terminal_does(here, view):
    page = view(*DEMO)
    for row in reversed(here.summary(*DEMO)["causes"]):
        page.click("#causes .link", row["cause"])
        expected = here.run(*DEMO, "--sample", row["example"]).stdout
        assert page.text("#example-text").split() == expected.split()


def test_search_counts_each_stack_once(here, view):
    samples = here.samples(*DEMO)
    found = sum(any(f["function"] == "sort_palette" for f in s["frames"]) for s in samples)
    page = view(*DEMO)
    page.press("/", *"T_PAL")
    assert set(page.each("#flame .match", "e.ariaLabel")) == {"sort_palette"}
    assert page.text("#matches") == f"{found / len(samples):.1%} matched"
    page.press("[")
    assert page.text("#matches") == "no match"


def test_search_finds_causes(view):
    page = view(*DEMO)
    page.press("/", *"no-cfi")
    assert page.each("#flame .match", "e.ariaLabel") == ["checksum (repaired: no-cfi)"]
    assert page.text("#matches") == f"{24 / 131:.1%} matched"


def test_the_keyboard_moves_and_zooms(view):
    page = view(*DEMO)
    page.press("Tab", "Tab")
    assert focused(page) == "cpu-clock:u"
    page.press("ArrowDown", "ArrowDown")
    assert focused(page) == "_start"
    page.press("ArrowLeft", "ArrowDown", "Enter")
    assert focused(page) == "blur" and shares(page)["blur"] == 1
    assert "stack-truncated" in page.text("#example-text")
    page.press("Escape", "ArrowUp", "ArrowRight")
    assert focused(page) == "_start" and shares(page)["blur"] < 0.3


def test_both_themes_are_readable(view):
    page = view(*DEMO)
    for theme, background_is_light in ("dark", False), ("light", True):
        page.call("Emulation.setEmulatedMedia",
                  features=[dict(name="prefers-color-scheme", value=theme)])
        style = "[getComputedStyle(e).backgroundColor, getComputedStyle(e).color]"
        for colours in page.each(f"body, {BOXES}", style):
            background, text = (sum(map(int, re.findall(r"\d+", c))) / 3 for c in colours)
            assert abs(background - text) > 128 and (background > text) == background_is_light


def test_names_stay_text(here, view):
    names = ["</script><script>window.hit=1</script>", "<img src=x onerror=window.hit=1>",
             "<!--<script>", "\"'\\&amp; @PAGE@ é", "__proto__"]
    stage = Stage(here)

    def script():
        yield stage.comm(b"</title><b>\x1b[1m")
        yield stage.jit([*map(str.encode, names), b"\xff\xe2\x80\xae"])
        yield from map(stage.jit_sample, range(len(names) + 1))

    arguments = stage.save(script())
    (here.folder / arguments[0]).rename(here.folder / names[1])
    page = view(names[1], *arguments[1:])
    assert {*names, r"</title><b>\x1b[1m", r"\xff\xe2\x80\xae"} <= set(shares(page))
    assert page.text("h1") == names[1]
    page.click(BOXES, names[1])
    assert names[1] in page.text("#example-text") and names[1] in page.text("#detail")
    assert page.value("[window.hit, document.images.length, document.scripts.length]") == [
        None, 0, 3]


def test_100000_distinct_stacks_with_long_names_stay_under_5_mb(here, view):
    count, heavy = 100_000, 2_000
    stage = Stage(here)

    def script():
        yield stage.jit(b"%d%s" % (i, b"<" * (3000 if i < 400 else 40)) for i in range(count))
        for i in range(count - heavy):
            yield stage.comm(b"task%d" % i)
            yield stage.jit_sample(i)
        yield stage.comm(b"late and heavy")
        yield from (stage.jit_sample(count - 1) for _ in range(heavy))

    page = view(*stage.save(script()), "--backend", "none")
    assert (here.folder / "report.html").stat().st_size < 5_000_000
    assert "left out" in page.text("#pruned")
    assert shares(page)["late and heavy"] == pytest.approx(heavy / count, abs=0.002)
    page.click(BOXES + "[aria-label^='99999']")
    assert "late and heavy" in page.text("#example-text")


def test_a_report_of_no_samples(view):
    page = view(*DEMO, "--comm", "absent")
    assert "no samples" in page.text("#causes") and page.each(BOXES) == []


def test_each_event_has_its_own_graph(here, view):
    data = here.record("sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done",
                       event="cpu-clock:u,page-faults:u")
    page = view(data)
    events = page.value("[...document.querySelectorAll('#event option')].map(e => e.value)")
    assert sorted(events) == ["cpu-clock:u", "page-faults:u"]
    assert shares(page)[events[0]] == 1 and events[1] not in shares(page)
    page.press("Tab", "ArrowDown")
    assert shares(page)[events[1]] == 1 and events[0] not in shares(page)
