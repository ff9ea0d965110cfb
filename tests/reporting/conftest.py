import itertools

import pytest

from support import browser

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
