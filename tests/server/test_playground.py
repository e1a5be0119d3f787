"""The playground in headless Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert chromium, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, server):
    """A page that must raise no error, open no dialog, and ask for nothing outside the loopback address."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        page.goto(server.url)
        yield page
    assert faults == []


def settle(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def write(page, model, prompt="", temperatures="0", **settings):
    page.select_option("#model", model)
    page.fill("#temperatures", temperatures)
    for name, value in settings.items():
        page.fill(f"[name={name}]", value)
    page.fill("#prompt", prompt)
    page.press("#prompt", "Enter")
    settle(page)


def texts(page):
    return page.locator(".text").all_text_contents()


def test_temperatures_stand_side_by_side_with_the_text_of_the_command_line(page, cli):
    write(page, "places", "B", "0.5，1", n="3", seed="4")
    samples = cli("generate", "places", "B", "--temperature", "0.5,1", "-n", "3", "--seed", "4")
    assert texts(page) == [sample["text"] for sample in samples]
    left, right = (column.bounding_box() for column in page.locator(".column").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]


def test_constraints_hold_and_a_contradiction_is_explained(page):
    write(page, "places", temperatures="1", n="4", pattern="K.*", contains="a\nn", ends_with="ton")
    assert [bool(re.fullmatch("K.*a.*ton", text)) for text in texts(page)] == [True] * 4
    write(page, "places", exclude="ton")
    expect(page.get_by_role("alert")).to_contain_text("cannot be met")


def test_tokens_are_coloured_by_probability(page):
    write(page, "prose", "The tide came in over the gulls", length="5")
    read_colours = "tokens => tokens.map(token => getComputedStyle(token).backgroundColor)"
    levels = page.locator(".token").evaluate_all(
        "tokens => tokens.map(token => +token.style.getPropertyValue('--level'))"
    )
    assert levels[len("The tide came in over the")] < levels[len("The tide came in over the ")]
    write(page, "places", temperatures="1.5", seed="1")
    assert len(set(page.locator(".token").evaluate_all(read_colours))) > 10
    page.uncheck("#colour")
    assert len(set(page.locator(".token").evaluate_all(read_colours))) == 1


def test_a_click_shows_alternatives_and_goes_on_from_one(page, cli):
    write(page, "places", n="1")
    [before] = texts(page)
    page.locator(".token").nth(1).click()
    expect(page.locator("#alternatives button").first).to_have_attribute("aria-current", "true")
    other = page.locator("#alternatives bdi").nth(2)
    beginning = before[0] + other.text_content()
    other.click()
    settle(page)
    assert texts(page) == [cli("generate", "places", beginning, "--temperature", "0")[0]["text"]] != [before]


def test_the_keyboard_alone_reaches_the_alternatives(page):
    expect(page.locator("#prompt")).to_be_focused()
    page.keyboard.type("Ba\n")
    settle(page)
    for key in ["Tab", "Tab", "Tab", "ArrowRight", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    rows = page.locator("#alternatives button")
    expect(rows.first).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator(".text").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(rows.first).to_be_focused()
    page.keyboard.press("ArrowDown")
    chosen = rows.nth(1).locator("bdi").text_content()
    page.keyboard.press("Enter")
    settle(page)
    assert page.locator(".text").first.locator(".given").all_text_contents() == ["B", "a", chosen]


def test_chat_in_chinese_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    write(page, "pairs", "你好")
    page.fill("#prompt", "再见")
    page.dispatch_event("#prompt", "keydown", {"key": "Enter", "isComposing": True})
    expect(page.locator(".query")).to_have_count(1)
    page.click("#write")
    settle(page)
    assert page.locator(".query, .text:lang(zh)").all_text_contents() == ["你好", "你也好", "再见", "明天见"]

    page.locator(".token").last.click()
    expect(page.locator("#alternatives bdi").first).to_have_text("见")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator("#alternatives bdi").first.click()
    settle(page)
    assert texts(page) == ["你也好", "明天见"]


def test_a_chat_remembers_its_earlier_turns(page, serve, talker):
    with serve(talker) as server:
        for name in ["Ann", "Bob"]:
            page.goto(server.url)
            write(page, "talker", f"I am {name}", label="bot")
            page.fill("#prompt", "who am I")
            page.press("#prompt", "Enter")
            expect(page.locator(".text")).to_have_text(["hello", name])
            settle(page)
            assert page.locator("#model option").all_text_contents()[-1] == "talker"


def test_stop_gives_up_a_request(page):
    page.route("**/v1/completions", lambda _: None)
    page.click("#write")
    page.click("#stop")
    settle(page)
    expect(page.locator("#write")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_markup_and_escapes_stay_text(page, markup):
    shown = markup.replace("\x1b", "␛").replace("\x07", "␇")
    write(page, "markup", n="1")
    assert texts(page) == [shown]
    page.locator(".token").first.click()
    expect(page.locator("#alternatives bdi").first).to_have_text("<")
    assert page.locator("body script, main img").count() == 0

    write(page, "pairs", markup)
    assert page.locator(".query").text_content() == shown
    assert page.locator("body script, main img").count() == 0
    assert page.title() == "inkloom"


def test_it_asks_for_the_key(page, serve):
    with serve(key="sesame") as server:
        page.goto(server.url)
        page.fill("#key", "barley")
        page.press("#key", "Enter")
        expect(page.get_by_role("alert")).to_contain_text("wrong")
        page.fill("#key", "sesame")
        page.press("#key", "Enter")
        write(page, "pairs", "你好")
        assert texts(page) == ["你也好"]
