import logging

import pytest
from playwright.sync_api import sync_playwright
from programs import program
from served import App, User, nuclei, write_stack


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, since Playwright's event loop would get in the way of other tests."""
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield launched
        launched.close()


@pytest.fixture
def serve(tmp_path, monkeypatch, caplog):
    """Starts apps in an empty current folder. None of them may meet a fault."""
    monkeypatch.chdir(tmp_path)
    apps = []

    def start(*inputs, **wishes):
        apps.append(App(*inputs, **wishes))
        return apps[-1]

    yield start
    for app in apps:
        app.close()
    assert not [each.message for each in caplog.get_records("call") if each.levelno >= logging.ERROR]


@pytest.fixture
def visit(browser, serve):
    """Opens tabs. None of them may have a fault."""
    context, users = browser.new_context(viewport={"width": 1366, "height": 768}), []

    def open_tab(address):
        users.append(User(context.new_page(), address))
        users[-1].settle()
        return users[-1]

    yield open_tab
    faults = [fault for user in users for fault in user.faults]
    context.close()
    assert not faults


@pytest.fixture
def folder(tmp_path):
    """Two stacks of nuclei."""
    for seed, name in enumerate(("first", "second")):
        write_stack(tmp_path / "stacks" / f"{name}.ome.tif", nuclei(seed)[0])
    return tmp_path / "stacks"
