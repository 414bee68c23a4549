"""A real browser that reaches only loopback, and MLflow's interface to point it at."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

WIDTHS = (1280, 390)
_FAULTS_OF_LAYOUT = Path(__file__).with_name("faults_of_layout.js").read_text()


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[only_loopback])
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.set_default_timeout(90_000)
        yield page
        browser.close()


@contextmanager
def mlflow_ui(command):
    """Run a `ui` command on a free port. Yields a function that points printed links at it."""
    from tests.support.app import free_port

    port = free_port()
    with subprocess.Popen(
        [*command, "--no-browser", f"--port={port}"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert f"127.0.0.1:{port}" in server.stdout.readline()
            yield lambda link: link.replace("127.0.0.1:5000", f"127.0.0.1:{port}")
        finally:
            server.terminate()


def opened(page, path="out/report.html"):
    """A report's text. It must fetch nothing, and be legible at a desk and on a phone."""
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(Path(path).absolute().as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert (len(requests), errors) == (1, [])
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_FAULTS_OF_LAYOUT) == []
    page.set_viewport_size({"width": WIDTHS[0], "height": 800})
    text = page.locator("main").inner_text()
    assert not re.search(r"\b(nan|NaN|None|inf|null)\b", text)
    return text


def rows_of(page, table):
    """A table of the report as dicts of each cell's first line, by the name that starts its row."""
    return page.locator(f"{table} tbody").first.evaluate(
        """body => Object.fromEntries([...body.rows].map(({cells: [name, ...cells]}) => [
            name.firstChild.textContent,
            Object.fromEntries(cells.map(c => [c.dataset.header, c.firstChild?.textContent ?? ""])),
        ]))"""
    )
