"""The widgets in real JupyterLab, in Chromium: open, type, click, and look."""

import re
import threading

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from helpers.paths import ROOT
from tests.support.chromium import CHROMIUM, OFFLINE
from tests.support.lab import PATIENCE, running_lab
from tests.support.model_server import ModelServer, call, failure
from tests.support.streams import Stream, chunk

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")]

STORED = r"Kites cost $5 or $6 \(x\) <img src=x onerror='document.title=1'>"
LINK = "https://example.org/" + "a1b2c3d4" * 40
SETUP = """
from helpers import Agent, connect_llm, open_memory
from helpers.views import register_displays
from helpers.widgets import ChatPanel, MemoryBrowser, MemorySwitches, plot_embeddings
from tests.support.embeddings import BagOfWords

register_displays()
memory = open_memory("ana.db", "ana", BagOfWords())
memory.write_knowledge_base([{stored!r}, "Tax forms are due in May."])
agent = Agent(memory, connect_llm({url!r}, "mock"), extract_entities=False)
agent.toolbox.register_tool(lambda order: "Done", name="refund", description="Refund an order.", approval=True)
"""
THREE_FACTS = """
said = memory.write_conversational_memory("All about my birds", "user", "birds")
for bird in ("kite", "heron", "wren"):
    fact = f"Ana has watched a {bird} by the old mill on the river every spring since she moved there, and draws it."
    memory.remember(fact, key=bird, thread_id="birds", message_ids=[said])
"""
IS_CUT_OFF = """area => [...area.querySelectorAll("table, table div")].some(
    each => each.getBoundingClientRect().right > area.getBoundingClientRect().right + 1)"""
CELLS = (
    'ChatPanel(agent, "t")',
    'MemoryBrowser(memory, "knowledge_base")',
    'MemorySwitches(agent, "Who am I?", "t")',
    'memory.search("kites")',
    "plot_embeddings(memory)",
    f'memory.get(memory.write_conversational_memory("{LINK}", "user", "links"))',
)


@pytest.fixture(scope="module")
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="module")
def page(lab, model):
    """A notebook that has been run. The tests use it in turn, as one visitor would."""
    cells = [SETUP.format(stored=STORED, url=model.base_url), *CELLS]
    lab.write("live.ipynb", new_notebook(cells=[new_code_cell(cell) for cell in cells]))
    expect.set_options(timeout=PATIENCE * 1000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        lab.open(page, "live.ipynb")
        lab.run(page, "notebook:run-all-cells")
        yield page


def output(page, cell):
    return page.locator(".jp-Notebook:visible .jp-Cell").nth(cell).locator(".jp-OutputArea")


def panel(page, cell):
    return output(page, cell).locator(".memory-panel").first


def press(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def enter(within, text):
    within.locator("input[type=text]").last.fill(text)
    within.locator("input[type=text]").last.press("Enter")


def test_an_answer_streams_in_and_its_turn_can_be_stepped_through(page, model):
    chat = panel(page, 1)
    seen = threading.Event()
    model.script(Stream([chunk(content="Hello"), lambda: seen.wait(PATIENCE), chunk("stop", content=", Ana.")]))
    enter(chat, "I am Ana. What do kites cost?")
    expect(chat).to_contain_text("Hello ▌")
    expect(chat).to_contain_text("instructions")
    seen.set()
    expect(chat).to_contain_text("Hello, Ana.")
    press(chat, "Step through")
    expect(chat.get_by_role("button", name="Next →")).to_be_in_viewport()
    expect(chat).to_contain_text(STORED)
    press(chat, "Next →")
    expect(chat).to_contain_text("in the loop, round 1")
    with page.expect_download() as download:
        chat.get_by_text("Download as HTML").click()
    assert "Hello, Ana." in download.value.path().read_text(encoding="utf-8")


def test_a_failure_shows_in_the_panel(page, model):
    model.script(failure(401, "No such key"))
    enter(panel(page, 1), "Still there?")
    expect(panel(page, 1).get_by_text("Check OPENAI_API_KEY")).to_be_in_viewport()


def test_a_long_link_wraps_in_a_card_a_change_and_a_saved_trace(page, model):
    chat = panel(page, 1)
    model.script("A fine link.")
    enter(chat, LINK)
    expect(chat.get_by_text("A fine link.", exact=True).first).to_be_visible()
    chat.get_by_text("Each change").click()
    trace = page.context.browser.new_page()
    trace.goto(chat.locator("a.download").get_attribute("href"))
    trace.get_by_text("Read memory").click()
    assert not any(area.evaluate(IS_CUT_OFF) for area in (chat, output(page, 6), trace.locator("body")))
    trace.close()


def test_a_call_is_approved(page, model):
    chat = panel(page, 1)
    model.script(call("refund", order=LINK), "Refunded.")
    enter(chat, "Refund my order.")
    expect(chat.get_by_role("button", name="Approve")).to_be_in_viewport()
    press(chat, "Approve")
    expect(chat).to_contain_text("Refunded.")


def test_a_record_is_found_edited_and_forgotten(page):
    browser = panel(page, 2)
    enter(browser, "tax forms")
    expect(browser.locator("option").filter(has_text="Tax forms")).to_contain_text("0.")
    browser.locator("option").filter(has_text="Tax forms").click()
    expect(browser.locator("table")).to_contain_text("Tax forms")
    press(browser, "Edit")
    expect(browser.locator("textarea")).to_have_value("Tax forms are due in May.")
    browser.locator("textarea").fill("Tax forms are due in June.")
    press(browser, "Save")
    expect(browser.locator("table")).to_contain_text("due in June")
    browser.get_by_role("button", name="Forget", exact=True).dblclick(delay=150)
    expect(browser).to_contain_text("It cannot be undone")
    expect(browser).to_contain_text("knowledge base (2)")
    browser.get_by_role("button", name="Forget for good").dblclick(delay=150)
    expect(browser).to_contain_text("knowledge base (1)")


def test_a_switch_changes_the_answer(page, model):
    model.default = lambda asked: "You are Ana." if "I am Ana." in asked.text else "No idea."
    switches = panel(page, 3)
    press(switches, "conversation")
    press(switches, "Ask both ways")
    expect(switches.locator(".main").last).to_contain_text("No idea.")
    expect(switches.locator(".main").first).to_contain_text("You are Ana.")


def test_stored_text_is_neither_markup_nor_mathematics(page):
    expect(output(page, 4)).to_contain_text(STORED)
    assert page.locator(".jp-OutputArea img[src=x], .jp-OutputArea mjx-container").count() == 0


def test_text_and_plots_follow_the_theme(page):
    answer, plot = panel(page, 1).get_by_text("Hello, Ana.", exact=True).first, output(page, 5).locator("img")
    expect(plot).to_have_css("filter", "none")
    expect(answer).to_have_css("color", re.compile(r"rgba?\(0, 0, 0"))
    page.emulate_media(color_scheme="dark")
    expect(plot).to_have_css("filter", re.compile("invert"))
    expect(answer).to_have_css("color", re.compile(r"rgba?\(255, 255, 255"))


def run_code(page, code):
    page.evaluate(
        "code => { jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({code}) }", code
    )


def send(page, model, text, answer):
    model.script(answer)
    enter(panel(page, 1), text)
    expect(panel(page, 1).get_by_text(answer, exact=True).first).to_be_visible()
    expect(panel(page, 1).get_by_role("button", name="Send")).to_be_enabled()


def open_another(page, name):
    page.evaluate("async path => { await jupyterapp.commands.execute('docmanager:open', {path}) }", name)
    expect(page.locator(".jp-Notebook:visible").get_by_text("model not found").first).to_be_attached()


def is_wholly_in(inner, outer):
    inner, outer = inner.bounding_box(), outer.bounding_box()
    return outer["y"] <= inner["y"] and inner["y"] + inner["height"] <= outer["y"] + outer["height"] + 1


def test_a_long_call_is_in_view_with_its_buttons(page, model):
    chat = panel(page, 1)
    model.script(call("refund", order="Please pay this back. " * 46), "I will not.")
    enter(chat, "Refund my other order.")
    expect(chat.get_by_role("button", name="Approve")).to_be_visible()
    expect(chat.locator(".side")).to_be_hidden()
    assert is_wholly_in(chat.locator(".approval"), chat.locator(".transcript"))
    assert is_wholly_in(chat.locator(".call > div"), chat.locator(".call"))
    press(chat, "Deny")
    expect(chat).to_contain_text("I will not.")


def test_a_preview_of_three_records_is_in_view_with_its_button(page):
    browser = panel(page, 2)
    run_code(page, THREE_FACTS)
    press(browser, "Refresh")
    browser.locator("option").filter(has_text="conversation (").click()
    browser.locator("option").filter(has_text="All about my birds").click()
    expect(browser.locator("table")).to_contain_text("All about my birds")
    press(browser, "Forget")
    expect(browser).to_contain_text("3 other records will be erased")
    browser.evaluate("panel => panel.scrollIntoView()")
    expect(browser.locator(".warning tr").last).to_be_in_viewport(ratio=0.99)
    expect(browser.get_by_role("button", name="Forget for good")).to_be_in_viewport(ratio=0.99)
    press(browser, "Cancel")


def test_forgetting_from_code_reaches_the_panels(page, model):
    send(page, model, "My locker is zebra7731.", "Noted.")
    run_code(page, 'memory.forget(memory.conversation.all("t")[-2].id)')
    expect(output(page, 1)).not_to_contain_text("zebra7731")


def test_text_that_is_forgotten_after_a_reload_is_not_in_the_saved_notebook(page, lab, model):
    send(page, model, "My bike lock is heron4410.", "I have it.")
    lab.run(page, "docmanager:save")
    lab.open(page, "live.ipynb")
    expect(panel(page, 1)).to_contain_text("heron4410")
    browser = panel(page, 2)
    press(browser, "Refresh")
    browser.locator("option").filter(has_text="conversation (").click()
    browser.locator("option").filter(has_text="heron4410").click()
    expect(browser.locator("table")).to_contain_text("heron4410")
    press(browser, "Forget")
    press(browser, "Forget for good")
    expect(panel(page, 1)).not_to_contain_text("heron4410")
    lab.run(page, "docmanager:save")
    saved = (lab.folder / "live.ipynb").read_text(encoding="utf-8")
    assert "widget-view" in saved and "heron4410" not in saved


def test_a_saved_notebook_says_how_to_open_its_panels_once_its_kernel_is_gone(page, lab):
    expect(output(page, 1).locator("[class^=copy-]")).to_be_hidden()
    lab.write("saved.ipynb", nbformat.read(lab.folder / "live.ipynb", as_version=4))
    open_another(page, "saved.ipynb")
    saved = page.locator(".jp-Notebook:visible")
    expect(output(page, 1).get_by_text("Run this cell to open the panel")).to_be_visible()
    assert "model not found" not in saved.inner_text() and saved.locator(".memory-panel").count() == 0


def test_a_notebook_that_a_program_ran_has_static_copies_without_forgotten_text(page, lab, model, tmp_path):
    model.script("Hello, Ben.", "Noted.")
    cells = [
        f"import sys; sys.path.insert(0, {str(ROOT)!r})" + SETUP.format(stored=STORED, url=model.base_url),
        'chat = ChatPanel(agent, "t"); chat.ask("Hi"); chat.ask("My locker is " + "zebra" * 2); chat',
        'memory.forget(memory.conversation.all("t")[-2].id)',
    ]
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, store_widget_state=False).execute(cwd=str(tmp_path))
    assert "zebrazebra" not in nbformat.writes(notebook)
    lab.write("run.ipynb", notebook)
    open_another(page, "run.ipynb")
    expect(output(page, 1).get_by_text("Hello, Ben.", exact=True)).to_be_visible()
