import shutil
from contextlib import contextmanager
from itertools import combinations
from xml.etree import ElementTree

import pytest
from awkward import LEVEL, NAME, QUOTED
from in_browsers import ALL_DRAWN, PAGES, PHONE, SMALLEST_TEXT
from playwright.sync_api import sync_playwright

import decursus as dc
from decursus.simulate.measurements import hospital

POINTED_AT = {"risk report": "importance", "stay patient": "effects"}


@pytest.fixture(scope="module")
def browser(need):
    chromium = shutil.which("chromium")
    need(chromium, "chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def opened(browser, html, folder, **screen):
    """Fails on any console message, uncaught error or request for anything but the page itself."""
    path, faults = folder / "page.html", []
    path.write_text(html, encoding="utf-8")
    with browser.new_context(offline=True, **screen) as context:
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(path.as_uri())
        yield page
    assert faults == []


@pytest.mark.parametrize("name", PAGES)
def test_every_chart_is_drawn_offline_and_names_stay_text(browser, pages, name, tmp_path):
    with opened(browser, pages[name].html, tmp_path) as page:
        page.wait_for_function(ALL_DRAWN)
        marks = page.eval_on_selector_all(
            "figure",
            "all => all.map(f => [f.dataset.chart, f.querySelectorAll('.role-mark > *').length])",
        )
        assert {chart for chart, count in marks if count} == set(pages[name].charts) != set()
        assert page.locator("main img, b:text-is('x')").count() == 0
        in_charts = " ".join(page.locator("svg text").all_text_contents())
        assert NAME in in_charts and QUOTED in in_charts
        assert "NaN" not in in_charts and "undefined" not in in_charts
        if "patient" not in name:
            in_tables = " ".join(page.locator("table").all_text_contents())
            assert NAME in in_tables and LEVEL in in_tables
        if name in POINTED_AT:
            check_tooltip_and_downloads(page, POINTED_AT[name])


def check_tooltip_and_downloads(page, chart):
    figure = page.locator(f"[data-chart={chart}]")
    figure.locator(f"path[aria-label*='{NAME}']").last.hover()
    assert NAME in page.locator("#vg-tooltip-element.visible").inner_text()
    for kind, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        with page.expect_download() as download:
            figure.get_by_role("button", name=kind).click()
        assert download.value.suggested_filename == f"{chart}.{kind.lower()}"
        saved = download.value.path().read_bytes()
        assert saved.startswith(start)
        assert (
            kind == "PNG"
            or figure.locator("h3 span").inner_text() in ElementTree.fromstring(saved).itertext()
        )


def test_a_notebook_shows_the_charts(browser, pages, tmp_path):
    notebook = f"<!doctype html><meta charset=utf-8>{pages['stay patient']._repr_html_()}"
    with opened(browser, notebook, tmp_path) as page:
        page.frame_locator("iframe").locator("[data-chart=effects][data-drawn] svg").wait_for()


@pytest.mark.parametrize("name", ["risk report", "stay report", "risk patient"])
def test_a_phone_shows_text_at_its_full_size(browser, pages, name, tmp_path):
    with opened(browser, pages[name].html, tmp_path, viewport=PHONE) as page:
        page.wait_for_function(ALL_DRAWN)
        assert page.evaluate(SMALLEST_TEXT) >= 10.99
        assert page.evaluate("() => document.documentElement.scrollWidth") <= PHONE["width"]
        scrolling = page.eval_on_selector_all(
            ".drawing",
            "all => all.filter(d => d.scrollWidth > d.clientWidth).map(d => d.parentNode.dataset.chart)",
        )
        assert all(chart.startswith(("phylograms", "attention")) for chart in scrolling), scrolling


def test_alert_labels_keep_apart_on_a_phone(browser, tmp_path):
    study = hospital(700).study(model={"name": "logistic"}, prediction={"at": "every 12 hours"})
    run = dc.fit(study | {"validation": {"test": 0.5}, "alerts": {"threshold": 0.1}}, jobs=1)
    with opened(browser, run.report.html, tmp_path, viewport=PHONE) as page:
        page.wait_for_function(ALL_DRAWN)
        labels = page.locator("[data-chart=alerts] .role-mark text")
        assert "10%" in labels.all_text_contents() and labels.count() > 2
        for one, other in combinations([label.bounding_box() for label in labels.all()], 2):
            assert any(
                one[at] + one[size] <= other[at] or other[at] + other[size] <= one[at]
                for at, size in (("x", "width"), ("y", "height"))
            )


def test_a_contents_link_moves_the_focus_and_back_returns(browser, pages, tmp_path):
    with opened(browser, pages["risk validation"].html, tmp_path) as page:
        page.wait_for_function(ALL_DRAWN)
        page.locator("nav a[href='#methods']").press("Enter")
        page.wait_for_function("() => location.hash == '#methods' && document.activeElement.id == 'methods'")
        page.evaluate("() => history.back()")
        page.wait_for_function("() => location.hash == '' && scrollY < 1000")
