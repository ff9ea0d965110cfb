import itertools

import pytest

from passgate.reporting import Format, render
from support import browser
from support.reports import NOW

_VISITS = itertools.count()
"""Part of each address, so that the page is loaded anew."""


@pytest.fixture(scope="session")
def driver():
    if not browser.installed():
        pytest.skip("needs chromium and chromedriver on PATH")
    with browser.chromium() as driver:
        yield driver


@pytest.fixture
def visit(driver):
    def visit(path, view="", *, scripts=True):
        browser.on_phone(driver, phone=False)
        browser.with_scripts(driver, scripts)
        driver.get(f"{path.as_uri()}?{next(_VISITS)}#{view}")
        return driver

    yield visit
    assert driver.get_log("browser") == []  # No script error, and nothing that the policy refused.


@pytest.fixture
def show(visit, tmp_path):
    def show(report, view="", *, scripts=True, public=False):
        path = tmp_path / "report.html"
        path.write_text(render(report, Format.HTML, now=NOW, public=public), encoding="utf-8")
        return visit(path, view, scripts=scripts)

    return show
