import pytest

from support import browser


@pytest.fixture(scope="module")
def driver():
    if not browser.installed():
        pytest.skip("needs chromium and chromedriver on PATH")
    with browser.chromium() as driver:
        yield driver


@pytest.fixture
def visit(driver):
    def visit(path, view=""):
        driver.get("about:blank")
        browser.on_phone(driver, phone=False)
        driver.get(f"{path.as_uri()}#{view}")
        return driver

    yield visit
    assert driver.get_log("browser") == []  # No script error, and nothing that the policy refused.
