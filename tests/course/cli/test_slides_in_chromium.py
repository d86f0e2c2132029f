"""The exported slides in Chromium, on a screen of 1280x720."""

import re

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from helpers.course.cli.notebooks import arrange, lesson_paths
from helpers.course.cli.pages import Site
from helpers.course.cli.slides import slides
from tests.support.chromium import CHROMIUM, OFFLINE

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")]

# Shows each slide with its questions opened, and lists those that scroll, are blank, or are too small to read.
PROBLEMS = """() => [...document.querySelectorAll("body > section")].flatMap((slide, index) => {
  move(index + 1 - current());
  slide.querySelectorAll(":scope > div > details").forEach((question) => (question.open = true));
  const content = slide.firstElementChild;
  const scrolls = (part) => part.scrollHeight > part.clientHeight + 1 || part.scrollWidth > part.clientWidth + 1;
  const body = [...content.children].filter((part) => !part.matches("header"));
  const blank = !body.some((part) => part.innerText?.trim() || part.querySelector("img, svg"));
  const bad = scrolls(slide) || [...slide.querySelectorAll(".output")].some(scrolls) || content.style.zoom < 0.69;
  return bad || blank ? [`#${index + 1} ${blank ? "is blank" : "does not fit"}: ${slide.innerText.slice(0, 80)}`] : [];
})"""


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    slides(out=folder)
    return folder


@pytest.fixture(scope="module")
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield browser.new_page(viewport={"width": 1280, "height": 720})


@pytest.mark.parametrize("path", lesson_paths(), ids=lambda path: path.name[:2])
def test_every_slide_fits(path, export, page):
    page.goto((export / "lessons" / f"{path.stem}.slides.html").as_uri())
    assert page.evaluate(PROBLEMS) == []


def test_splitting_loses_nothing_and_repeats_a_tables_head(page, tmp_path):
    words = [f"word{number}." for number in range(260)]
    table = "| Head |\n|---|\n" + "".join(f"| {word} |\n" for word in words[:50])
    quiz = "".join(f"<details><summary>Why?</summary>\n\n{word}\n\n</details>\n" for word in words[50:70])
    printed = new_output("stream", text="\n".join(words[160:]))
    cells = [
        new_markdown_cell(f"# Title\n\n{table}\n{quiz}"),
        new_code_cell("\n".join(words[70:160]), outputs=[printed]),
    ]
    deck = Site(tmp_path, []).slides(tmp_path / "00.ipynb", arrange(new_notebook(cells=cells)))
    (tmp_path / "deck.html").write_text(deck, encoding="utf-8")
    page.goto((tmp_path / "deck.html").as_uri())
    assert page.evaluate(PROBLEMS) == []
    assert re.findall(r"word\d+\.", "".join(page.locator("section").all_text_contents())) == words
    assert page.locator("table").count() == page.locator("thead").count() > 1


def test_next_stays_in_the_decks_and_a_link_leads_to_the_index(export, page):
    first, second = (f"{path.stem}.slides.html" for path in lesson_paths()[:2])
    page.goto((export / "lessons" / first).as_uri())
    page.keyboard.press("End")
    page.locator("section.current p", has_text="Next:").get_by_role("link").first.click()
    page.wait_for_url(f"**/{second}")
    page.get_by_role("link", name="All lessons").click()
    page.wait_for_url("**/index.html")


def test_space_goes_forward_after_a_click_on_back(export, page):
    page.goto((export / "lessons" / f"{lesson_paths()[0].stem}.slides.html").as_uri() + "#3")
    page.get_by_role("button", name="Back").click()
    page.keyboard.press("Space")
    assert page.evaluate("current()") == 3


def test_an_opened_trace_stays_inside_its_slide(page, tmp_path):
    trace = {"text/html": f"<details><summary>Trace</summary>{'<p>A step</p>' * 80}</details>"}
    cells = [new_markdown_cell("# Title"), new_code_cell("trace", outputs=[new_output("display_data", trace)])]
    deck = Site(tmp_path, []).slides(tmp_path / "00.ipynb", arrange(new_notebook(cells=cells)))
    (tmp_path / "deck.html").write_text(deck, encoding="utf-8")
    page.goto((tmp_path / "deck.html").as_uri())
    page.get_by_text("Trace", exact=True).click()
    page.wait_for_function("slides[0].querySelector('[open]') && slides[0].scrollHeight <= slides[0].clientHeight + 1")
    assert page.locator(".output").evaluate("output => output.clientHeight") > 500
