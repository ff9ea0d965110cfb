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


def click(page, selector):
    page.find_element("css selector", selector).click()
    page.execute_async_script("setTimeout(arguments[0])")  # The page is drawn on `hashchange`.


def on_phone(page, phone=True):
    size = {"width": 390, "height": 844} if phone else {"width": 1280, "height": 800}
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
