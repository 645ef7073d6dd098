"""The pages in real Chromium."""

import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.real.parts import watchdog
from tests.real.programs import eventually, free_port, get, program, running

HOSTILE = "<img src=x onerror=\"document.title='owned'\"></script>&é/"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def site(tmp_path):
    port, log = free_port(), tmp_path / "vllm.log"
    log.write_text(f"INFO 01-15 08:00:00 [x.py:1] {HOSTILE}\n")
    simulator = [
        sys.executable,
        "-m",
        "vllm_watchdog.simulator",
        "--port",
        port,
        "--scenario",
        "hang-busy",
        "--after",
        10,
    ]
    target = {"name": HOSTILE, "url": f":{port}", "labels": {"team": HOSTILE}, "log_file": str(log), "hung_after": 3}
    with running(simulator, tmp_path / "sim.log"), watchdog(tmp_path, {"targets": [target]}) as dog:
        eventually(lambda: dog.state() == "healthy", 30)
        yield dog


@pytest.mark.parametrize(("width", "scheme"), [(375, "dark"), (1200, "light")])
def test_a_hang_appears_and_is_followed_by_keyboard_under_a_prefix(browser, site, width, scheme):
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))

    def proxy(route):
        assert route.request.url.startswith(f"{site.url}/prefix/")
        reply = get(route.request.url.replace("/prefix", "", 1))
        route.fulfill(status=reply.status_code, headers=dict(reply.headers), body=reply.content)

    def looks_right():
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.route("**/*", proxy)
    page.goto(f"{site.url}/prefix/")
    expect(page.locator(".targets .badge")).to_have_text("healthy")
    page.locator(".targets h2 a").focus()
    page.evaluate("window.notReloaded = true")
    expect(page.locator(".targets .badge")).to_have_text("hung", timeout=40_000)
    assert page.evaluate("window.notReloaded")
    looks_right()

    page.keyboard.press("Enter")  # the focus has survived every refresh
    expect(page.locator("svg.chart")).to_have_count(5)
    assert page.locator("svg.chart rect.hung").count() == 5
    looks_right()

    page.get_by_role("link", name="See the incident").click()
    expect(page.locator("pre")).to_contain_text(HOSTILE)
    expect(page.get_by_role("link", name="Download evidence")).to_be_visible()
    looks_right()
    assert complaints == []
    page.unroute_all(behavior="ignoreErrors")
    page.close()


def test_selected_text_does_not_hide_a_hang(browser, site):
    page = browser.new_page()
    page.goto(site.url)
    page.locator("h1").select_text()
    eventually(lambda: site.state() == "hung", 40, "the hang")
    expect(page.locator("h1")).to_have_text("1 of 1 needs you", timeout=6000)
    page.close()


def test_the_page_says_when_it_has_lost_the_watchdog(browser, site):
    page = browser.new_page()
    page.goto(site.url)
    page.get_by_role("searchbox").fill("no such name")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("No target matches")
    expect(page.get_by_role("alert")).to_be_hidden()
    site.process.kill()
    expect(page.get_by_role("alert")).to_contain_text("Lost the watchdog", timeout=15_000)
    page.close()
