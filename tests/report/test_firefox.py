"""The pages in Debian's Firefox, which Playwright cannot drive. Marionette is Mozilla's own driver."""

import shutil
import socket

import pytest
from awkward import NAME
from marionette_driver import Wait
from marionette_driver.marionette import Marionette

PAGES = [f"{task} {kind}" for task in ("risk", "stay") for kind in ("report", "validation", "patient")]
DRAWN = """return [...document.querySelectorAll('figure[data-drawn]')]
    .filter(figure => figure.querySelector('.role-mark > *')).map(figure => figure.dataset.chart)"""
TEXTS = "return [...document.querySelectorAll('svg text')].map(text => text.textContent).join(' ')"


@pytest.fixture(scope="module")
def firefox(need):
    path = shutil.which("firefox-esr")
    need(path, "firefox-esr on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    driver = Marionette(bin=path, port=port, headless=True, gecko_log="-")
    driver.start_session()
    yield driver
    driver.quit(in_app=False)
    driver.cleanup()


@pytest.mark.parametrize("name", PAGES)
def test_every_chart_is_drawn_and_names_stay_text(firefox, pages, name, tmp_path):
    (path := tmp_path / "page.html").write_text(pages[name].html, encoding="utf-8")
    firefox.navigate(path.as_uri())
    Wait(firefox, timeout=60).until(lambda _: set(firefox.execute_script(DRAWN)) == set(pages[name].charts))
    texts = firefox.execute_script(TEXTS)
    assert NAME in texts and "NaN" not in texts and "undefined" not in texts
    assert not firefox.find_elements("css selector", "main img")
