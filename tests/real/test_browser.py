"""The pages in real Chromium."""

import re
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.real.parts import simulated, watchdog
from tests.real.programs import eventually, free_port, get, post, program, running

TOKEN = "token-for-the-browser"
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
    with running(simulator, tmp_path / "sim.log"), watchdog(tmp_path, {"targets": [target], "api_token": TOKEN}) as dog:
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


def test_sign_in_acknowledge_silence_and_look_back_on_a_phone_by_keyboard(browser, site):
    page = browser.new_page(viewport={"width": 375, "height": 800}, color_scheme="dark")

    def fits():
        assert page.evaluate("document.documentElement.scrollWidth") <= 375 and page.locator("main img").count() == 0

    page.goto(site.url)
    page.get_by_role("link", name="See the incident").press("Enter", timeout=40_000)
    page.get_by_role("link", name="Sign in to acknowledge").press("Enter")
    for token in ("wrong", TOKEN):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("not the token" if token == "wrong" else "Still hung")
    page.get_by_label("Note", exact=True).focus()
    page.keyboard.type("Looking into it", delay=350)  # through two refreshes
    fits()
    page.keyboard.press("Enter")
    expect(page.locator("ol")).to_contain_text("Looking into it")
    page.get_by_role("button", name="Acknowledge").press("Enter")  # so the note alone did not
    expect(page.locator("main")).to_contain_text("Acknowledged")
    page.get_by_label("For", exact=True).press("Enter")
    page.get_by_role("button", name="Lift").press("Enter")
    expect(page.get_by_role("button", name="Silence")).to_be_visible()
    with page.expect_download() as summary:
        page.get_by_role("link", name="Summary in Markdown").press("Enter")
    assert "Looking into it" in summary.value.path().read_text()
    page.get_by_role("link", name="Incidents").press("Enter")
    expect(page.locator("main")).to_contain_text("acknowledged")
    fits()
    page.get_by_label("State").select_option("closed")
    page.get_by_label("Since").press("Enter")
    expect(page.locator("h1")).to_have_text("0 incidents")
    page.get_by_role("link", name="Report").press("Enter")
    expect(page.locator(".days rect.dead").first).to_be_visible()
    fits()
    page.close()


def test_a_draft_outlives_a_reload_and_somebody_elses_acknowledgement(browser, site):
    page = browser.new_page()
    page.goto(f"{site.url}/sign-in?back=target")
    page.get_by_label("Your name").fill("night shift")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    note = page.get_by_label("Note", exact=True)
    note.fill("Half a tho", timeout=40_000)
    page.reload()
    note.press("End")
    (incident,) = get(f"{site.url}/api/v1/incidents").json()["incidents"]
    path = f"{site.url}/api/v1/incidents/{incident['id']}"
    post(f"{path}/ack", json={"by": "day shift"}, headers={"Authorization": f"Bearer {TOKEN}"})
    expect(page.locator("main")).to_contain_text("Acknowledged by day shift")
    page.keyboard.type("ught\n")
    expect(note).to_have_value("")
    assert ("Half a thought", "night shift") in [(e["text"], e["by"]) for e in get(path).json()["timeline"]]
    page.close()


def test_sign_out_ends_the_session(browser, tmp_path):
    settings = {"targets": [{"url": f":{free_port()}"}], "api_token": TOKEN, "protect_reads": True}
    with watchdog(tmp_path, settings) as dog:
        # It would answer the browser's own prompt, if one came up.
        context = browser.new_context(http_credentials={"username": "", "password": TOKEN})
        page = context.new_page()
        page.goto(dog.url)
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator(".targets")).to_be_visible()
        copied, other_tab = context.cookies(), context.new_page()
        other_tab.goto(dog.url)
        page.get_by_role("button", name="Sign out").press("Enter")
        for tab in (page, other_tab):
            expect(tab.locator("h1")).to_have_text("Sign in", timeout=15_000)
        context.add_cookies(copied)
        assert page.goto(dog.url).status == 401
        context.close()


def test_on_a_phone_a_fleets_broken_engine_is_on_the_first_screen_and_keeps_the_focus(browser, tmp_path):
    with simulated(tmp_path) as engine:
        targets = [{"name": f"e{n}", "url": engine.url, "labels": {"pair": str(n // 2)}} for n in range(30)]
        targets[29] |= {"url": f":{free_port()}", "startup_limit": 1}
        with watchdog(tmp_path, {"targets": targets, "groups": [{"by": "pair"}]}) as dog:
            page = browser.new_page(viewport={"width": 390, "height": 720})
            page.goto(dog.url)
            broken = page.get_by_role("link", name="e29 is dead")
            expect(broken).to_be_in_viewport(timeout=30_000)
            expect(page.get_by_text("14 groups with nothing broken")).to_be_visible(timeout=30_000)
            page.locator("#sound-groups summary").press("Enter")
            broken.focus()
            page.wait_for_timeout(4500)  # two refreshes
            expect(broken).to_be_focused()
            expect(page.get_by_role("link", name="pair=3")).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            page.close()


def test_a_form_on_another_port_changes_nothing(browser, site):
    page = browser.new_page()
    page.goto(f"{site.url}/sign-in?back=target")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    form = page.locator("main form").last.evaluate("form => form.outerHTML").replace("./change", f"{site.url}/change")
    page.route(
        "http://127.0.0.1:1234/", lambda route: route.fulfill(content_type="text/html; charset=utf-8", body=form)
    )
    page.goto("http://127.0.0.1:1234/")
    page.get_by_role("button").click()
    expect(page.locator("h1")).to_contain_text("another site")
    assert get(f"{site.url}/api/v1/silences").json() == {"silences": []}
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
    assert page.title().startswith("(stale)")
    page.close()


def signed_in(browser, site, **options):
    """A page that shows the target, once it has an incident."""
    page = browser.new_page(**options)
    page.goto(f"{site.url}/sign-in?back=target")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Note", exact=True)).to_be_visible(timeout=40_000)
    return page


def test_a_form_is_sent_once_says_what_is_wrong_and_keeps_its_draft(browser, site):
    page = signed_in(browser, site)
    note, refusal = page.get_by_label("Note", exact=True), page.locator("#refused")
    note.press("Enter")
    expect(refusal).to_contain_text("The note is empty")
    page.get_by_label("For", exact=True).fill("60")
    page.keyboard.press("Enter")
    expect(refusal).to_contain_text("Write it like 30m")
    page.get_by_label("For", exact=True).fill("30m")
    page.keyboard.press("Enter")

    network = page.context.new_cdp_session(page)
    slow = {"latency": 300, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.enable")
    network.send("Network.emulateNetworkConditions", slow | {"offline": False})
    page.get_by_role("button", name="Lift").dblclick()
    expect(page.get_by_role("button", name="Silence")).to_be_visible()
    expect(refusal).to_be_hidden()

    note.fill("Only once")
    network.send("Network.emulateNetworkConditions", slow | {"offline": True})
    note.press("Enter")
    expect(refusal).to_contain_text("did not answer")
    network.send("Network.emulateNetworkConditions", slow | {"offline": False})
    page.reload()
    expect(note).to_have_value("Only once")
    page.get_by_role("button", name="Add note").dblclick()
    expect(note).to_have_value("")
    (incident,) = get(f"{site.url}/api/v1/incidents").json()["incidents"]
    assert [event["text"] for event in incident["timeline"] if event["kind"] == "note"] == ["Only once"]
    assert incident["acknowledged_at"] is None
    page.close()


def test_a_chart_has_times_and_units_and_shows_values_on_hover_and_on_focus(browser, site):
    page = signed_in(browser, site)
    expect(page.locator("h1")).to_contain_text("No tokens come no_progress")
    figure = page.locator("figure").first
    expect(figure.locator(".times text").first).to_have_text(re.compile(r"\d\d:\d\d"))
    expect(figure.locator(".scale span")).to_have_text([re.compile(r"\d/s"), re.compile(r"\d/s"), "0"])
    readout = re.compile(r"\d\d:\d\d:\d\d UTC: [\d.,]+/s")
    figure.locator("svg.chart").hover()
    page.wait_for_timeout(2500)  # a refresh
    expect(figure.locator("output")).to_have_text(readout)
    page.mouse.move(0, 0)
    expect(figure.locator("output")).to_have_text("")
    figure.locator("svg.chart").focus()
    expect(figure.locator("output")).to_have_text(readout)
    latest = figure.locator("output").text_content()
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    assert figure.locator("output").text_content() < latest
    page.close()


def test_on_a_phone_eight_silences_do_not_push_the_broken_engine_off_the_screen(browser, site):
    for number in range(8):
        silence = {"match": {"target": f"other-{number}"}, "duration": "1h"}
        post(f"{site.url}/api/v1/silences", json=silence, headers={"Authorization": f"Bearer {TOKEN}"})
    page = browser.new_page(viewport={"width": 390, "height": 720})
    page.goto(site.url)
    expect(page.locator(".targets .badge", has_text="hung")).to_be_in_viewport(timeout=40_000)
    expect(page.get_by_text("8 silences in force")).to_be_visible()
    page.close()
