"""The pages in Debian's Firefox, which Playwright cannot drive. Marionette is Mozilla's own driver."""

import shutil
import socket

import pytest
from awkward import NAME
from in_browsers import ALL_DRAWN, PAGES, PHONE, SMALLEST_TEXT
from marionette_driver import Keys, Wait
from marionette_driver.marionette import Marionette

DRAWN = """return [...document.querySelectorAll('figure[data-drawn]')]
    .filter(figure => figure.querySelector('.role-mark > *')).map(figure => figure.dataset.chart)"""
TEXTS = "return [...document.querySelectorAll('svg text')].map(text => text.textContent).join(' ')"


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(need, downloads):
    path = shutil.which("firefox-esr")
    need(path, "firefox-esr on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    driver = Marionette(bin=path, port=port, prefs=prefs, headless=True, gecko_log="-")
    driver.start_session()
    yield driver
    driver.quit(in_app=False)
    driver.cleanup()


def show(firefox, html, folder):
    (path := folder / "page.html").write_text(html, encoding="utf-8")
    firefox.navigate(path.as_uri())


def wait_for(firefox, function):
    Wait(firefox, timeout=60).until(lambda _: firefox.execute_script(f"return ({function})()"))


@pytest.mark.parametrize("name", PAGES)
def test_every_chart_is_drawn_and_names_stay_text(firefox, pages, name, tmp_path):
    show(firefox, pages[name].html, tmp_path)
    Wait(firefox, timeout=60).until(lambda _: set(firefox.execute_script(DRAWN)) == set(pages[name].charts))
    texts = firefox.execute_script(TEXTS)
    assert NAME in texts and "NaN" not in texts and "undefined" not in texts
    assert not firefox.find_elements("css selector", "main img")


def test_a_chart_has_tooltips_and_saves_with_its_title(firefox, pages, downloads, tmp_path):
    show(firefox, pages["stay patient"].html, tmp_path)
    wait_for(firefox, ALL_DRAWN)
    figure = firefox.find_element("css selector", "[data-chart=effects]")
    figure.find_elements("css selector", f"path[aria-label*='{NAME}']")[-1].click()
    assert NAME in firefox.find_element("css selector", "#vg-tooltip-element.visible").text
    firefox.find_element("css selector", "h1").click()  # off the bar, as its tooltip may cover the buttons
    for kind, held in (("svg", b"effect in days"), ("png", b"\x89PNG")):
        figure.find_element("css selector", f"[data-save={kind}]").click()
        saved = downloads / f"effects.{kind}"
        Wait(firefox, timeout=60).until(lambda _, saved=saved: saved.exists() and saved.stat().st_size)
        assert held in saved.read_bytes()


def test_a_phone_shows_text_at_its_full_size(firefox, pages, tmp_path):
    """A window cannot be so narrow, so the page is in a notebook's frame."""
    show(firefox, f"<div style='width: {PHONE['width']}px'>{pages['risk report']._repr_html_()}", tmp_path)
    firefox.switch_to_frame(0)
    wait_for(
        firefox,
        f"() => document.readyState == 'complete' && document.querySelector('main') && ({ALL_DRAWN})()",
    )
    assert firefox.execute_script(f"return ({SMALLEST_TEXT})()") >= 10.99
    assert firefox.execute_script("return document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_contents_link_moves_the_focus_and_back_returns(firefox, pages, tmp_path):
    show(firefox, pages["risk validation"].html, tmp_path)
    wait_for(firefox, ALL_DRAWN)
    firefox.find_element("css selector", "nav a[href='#methods']").send_keys(Keys.ENTER)
    wait_for(firefox, "() => location.hash == '#methods' && document.activeElement.id == 'methods'")
    firefox.go_back()
    wait_for(firefox, "() => location.hash == '' && window.scrollY < 1000")
