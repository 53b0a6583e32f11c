"""The page for the ward round, in Chromium."""

import shutil
from datetime import datetime

import polars as pl
import pytest
from awkward import LEVEL, NAME
from playwright.sync_api import sync_playwright

import decursus as dc

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
NOW = datetime(2023, 12, 12, 8)
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll('main *')]
    .filter(one => one.checkVisibility() && [...one.childNodes].some(c => c.nodeType == 3 && c.data.trim()))
    .map(one => parseFloat(getComputedStyle(one).fontSize) * (one.getScreenCTM?.().a ?? 1)))"""


@pytest.fixture(scope="module")
def today(hospital):
    id = hospital.stays.filter(pl.col("admitted") < NOW, pl.col("discharged") > NOW)["admission"][0]
    renamed = pl.col("admission").replace(id, NAME)
    stays = hospital.stays.with_columns(renamed, wing=pl.col("ward").replace("Surgery", LEVEL))
    data = {"measurements": hospital.observations.with_columns(renamed), "subjects": stays}
    return dc.today(hospital.risk, hospital.stay, **data, now=NOW, by="wing")


@pytest.fixture(scope="module")
def browser(need):
    need(chromium := shutil.which("chromium"), "chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, today, tmp_path):
    """Fails on any console message, uncaught error or request for anything but the page itself."""
    path, faults = tmp_path / "today.html", []
    path.write_text(today.html, encoding="utf-8")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda to: to.url.startswith((path.as_uri(), "data:")) or faults.append(to.url))
        page.goto(path.as_uri())
        yield page
    assert faults == []


def shown(page):
    return page.locator("tbody:visible th button").all_text_contents()


@pytest.mark.parametrize("width", [1280, 390])
def test_it_fits_the_screen_and_names_stay_text(page, today, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert shown(page) == today.table["id"].to_list() and NAME in shown(page)
    page.locator("tbody th button").first.click()
    captions = page.locator(".course figcaption").all_text_contents()
    assert captions[0] == "Risk" and captions[-1] == "Chance of still being in" and len(captions) > 2
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(SMALLEST_TEXT) >= 11
    assert page.locator("main img, b:text-is('x')").count() == 0
    assert page.get_by_text("Holds patients' data").first.is_visible()
    assert not {"NaN", "undefined", "None"} & set(page.inner_text("main").split())


def test_filters_narrow_the_list_and_the_beds(page, today):
    table = today.table
    page.select_option("#group", LEVEL)
    assert shown(page) == table.filter(group=LEVEL)["id"].to_list()
    beds = [str(int(one + 0.5)) for one in today.beds.filter(group=LEVEL)["expected"]]
    assert page.locator("#beds-chart b").all_text_contents() == beds
    page.select_option("#group", "")
    page.get_by_role("button", name="overdue").click()
    assert shown(page) == table.filter("overdue")["id"].to_list() != []
    page.get_by_role("button", name="everyone").click()
    page.fill("#find", "Heart R")
    assert shown(page) == table.filter(pl.col("reasons").str.contains("heart rate"))["id"].to_list() != []


def test_it_works_by_keyboard(page, today):
    def tab_to(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return
        pytest.fail(f"Tab never reaches {text}")

    tab_to("In for")
    longest_first = today.table.sort("days_so_far", descending=True)["id"].to_list()
    page.keyboard.press("Enter")
    assert shown(page) == longest_first and page.inner_text("[aria-sort=descending]") == "In for"
    page.keyboard.press("Space")
    assert shown(page) == longest_first[::-1]
    tab_to(longest_first[-1])
    for is_open in (True, False):
        page.keyboard.press("Enter")
        assert page.locator(".course").count() == page.locator("[aria-expanded=true]").count() == is_open


def test_paper_has_the_rows_that_are_shown_and_says_which(page, today):
    page.select_option("#group", "Geriatrics")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 690, "height": 1000})  # A4, inside its margins
    assert shown(page) == today.table.filter(group="Geriatrics")["id"].to_list()
    assert "patients: Geriatrics" in page.inner_text("#shown") and not page.is_visible("#find")
    assert page.evaluate("document.documentElement.scrollWidth") <= 690
    assert page.is_visible("#beds-chart") and "holds patients' data" in page.inner_text("footer")
    assert 1 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 2
