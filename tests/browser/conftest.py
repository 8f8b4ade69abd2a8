import shutil
import subprocess
from pathlib import Path

import pytest
from pages import Page

from harness import ROOT


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and shutil.which("node") and (ROOT / "node_modules/playwright-core").exists()):
        pytest.skip("needs chromium and node on PATH, and playwright-core")
    command = ["node", Path(__file__).with_name("driver.js"), chromium]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as driver:
        yield Page(driver)


@pytest.fixture
def page(browser):
    yield browser
    assert browser.faults() == []
