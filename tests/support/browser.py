"""A headless Chromium that is found on PATH and downloads nothing."""

import os
from shutil import which

from selenium import webdriver

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    # One process then draws every page, and none draws the browser's own controls.
    "--disable-site-isolation-trials",
    "--disable-features=BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance,"
    "SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI",
    "--window-size=1280,900",
]


def installed():
    return bool(which("chromium") and which("chromedriver"))


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = which("chromium")
    # Chromium does not start as root with its sandbox on.
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(which("chromedriver")))


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
    return page.execute_script(script, selector)


def seen(page, selector):
    """The texts of those that are displayed, as they are."""
    script = """
        return [...document.querySelectorAll(arguments[0])]
            .filter((node) => node.checkVisibility()).map((node) => node.innerText);
    """
    return page.execute_script(script, selector)


def click(page, selector):
    page.find_element("css selector", selector).click()
    settle(page)


def press(page, *keys):
    """Returns the text of what then has the focus."""
    for key in keys:
        webdriver.ActionChains(page).send_keys(key).perform()
        settle(page)
    return focused(page)


def focused(page):
    return page.execute_script("return document.activeElement.innerText")


def settle(page):
    """The page is drawn on `hashchange`. Without scripts no timer runs, and none is needed."""
    if not page.find_elements("css selector", ".without-scripts"):
        page.execute_async_script("setTimeout(arguments[0])")


def with_scripts(page, scripts=True):
    """It holds for the pages that are loaded from now on."""
    page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})


def on_phone(page, phone=True):
    size = {"width": 390 if phone else 1280, "height": 800}
    metrics = size | {"deviceScaleFactor": 1, "mobile": phone}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def is_in_sight(page, selector):
    """Whether every match can be seen without scrolling anything."""
    script = """
        const nodes = [...document.querySelectorAll(arguments[0])];
        return nodes.length > 0 && nodes.every((node) => {
            const box = node.getClientRects()[0];
            return node.contains(document.elementFromPoint(box.x + 2, box.y + box.height / 2));
        });
    """
    return page.execute_script(script, selector)
