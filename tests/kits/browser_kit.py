"""Debian's Chromium, headless, driven by Playwright."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def chromium(*flags):
    """Starting it costs about a second, so share one through a module's fixture."""
    path = shutil.which("chromium")
    assert path, "These tests need Debian's chromium package; ./dev setup installs it."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=list(flags))
        try:
            yield browser
        finally:
            browser.close()


@contextlib.contextmanager
def visit(browser, url, **options):
    """The loaded page, in a context with these options. Any error on it fails the test."""
    errors = []
    with browser.new_context(**options) as context:
        context.set_default_timeout(120_000)  # The machine may be busy.
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(url)
        yield page
    assert errors == []
