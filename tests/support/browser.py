"""Opening reports in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")


@contextmanager
def browsing():
    """Opens files, and afterwards checks that they raised no error and fetched nothing."""
    trouble = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        page.set_viewport_size({"width": 1100, "height": 1600})
        page.on("pageerror", lambda error: trouble.append(error))
        page.on(
            "request", lambda request: request.is_navigation_request() or trouble.append(request)
        )
        yield lambda path: page.goto(path.as_uri()) and page
    assert trouble == []
