"""The exported slides in Chromium, on a screen of 1280x720."""

import pytest
from nbformat.v4 import new_notebook

from helpers.course.cli.notebooks import lesson_paths, read_lesson
from helpers.course.cli.pages import Site, read_deck
from tests.support.chromium import CHROMIUM, OFFLINE

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")]

# Lists the slides that scroll with their questions opened, or that have text of under 14 pixels.
PROBLEMS = """() => slides.flatMap((slide, index) => {
  slide.querySelectorAll(":scope > details").forEach((question) => (question.open = true));
  const hasText = (part) => [...part.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const texts = [...slide.querySelectorAll("*")].filter((part) => part.checkVisibility() && hasText(part));
  const tiny = texts.some((part) => parseFloat(getComputedStyle(part).fontSize) < 14);
  const problem = overflows(slide) ? "does not fit" : tiny && "is too small to read";
  return problem ? [`${index + 1} ${problem}: ${slide.firstElementChild.textContent}`] : [];
})"""
THREE_SLIDES = "# One\nNotes: Say hello.\n## Two\nNotes: Ask the class.\n## Three\nNotes: Stop."


@pytest.fixture(scope="module")
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield browser.new_page(viewport={"width": 1280, "height": 720})


@pytest.fixture
def show(page, tmp_path):
    def open_deck(deck, notebook):
        html = Site(deck.parent, []).deck(deck, read_deck(deck, notebook))
        (tmp_path / "deck.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "deck.html").as_uri())

    return open_deck


@pytest.fixture
def show_text(show, tmp_path):
    def open_text(text):
        (tmp_path / "00.md").write_text(text, encoding="utf-8")
        show(tmp_path / "00.md", new_notebook())

    return open_text


@pytest.mark.parametrize("path", lesson_paths(), ids=lambda path: path.name[:2])
def test_every_slide_fits_at_a_readable_size(path, page, show):
    show(path.parent / "decks" / f"{path.name[:2]}.md", read_lesson(path))
    assert page.evaluate(PROBLEMS) == []


def test_a_full_slide_shrinks_and_an_overfull_one_is_found(page, show_text):
    point = "- A point\n"
    show_text(f"# Title\n## Full\n{point * 13}## Overfull\n{point * 30}## Tiny\n<p style='font-size: 9px'>Text</p>")
    assert page.evaluate(PROBLEMS) == ["3 does not fit: Overfull", "4 is too small to read: Tiny"]


def test_the_notes_are_hidden_until_a_key_shows_them(page, show_text):
    show_text(THREE_SLIDES)
    page.keyboard.press("ArrowRight")
    assert page.locator("section:visible, aside:visible").all_inner_texts() == ["Two"]
    page.keyboard.press("n")
    assert page.locator("section:visible, aside:visible").all_inner_texts() == ["Two", "Ask the class."]
    slide = page.locator("section:visible").bounding_box()
    assert slide["y"] + slide["height"] <= page.locator("aside:visible").bounding_box()["y"]


def test_the_speakers_window_has_the_notes_and_moves_the_slides(page, show_text):
    show_text(THREE_SLIDES)
    with page.expect_popup() as opening:
        page.keyboard.press("s")
    speaker = opening.value
    speaker.get_by_text("Say hello.").wait_for()
    speaker.keyboard.press("ArrowRight")
    speaker.get_by_text("Ask the class.").wait_for()
    assert page.locator("section:visible, aside:visible").all_inner_texts() == ["Two"]
    speaker.close()


def test_space_goes_forward_after_a_click_on_back(page, show_text):
    show_text(THREE_SLIDES)
    page.keyboard.press("End")
    page.get_by_role("button", name="Back").click()
    page.keyboard.press("Space")
    assert page.locator("section:visible").inner_text() == "Three"
