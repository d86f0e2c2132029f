"""Text in other scripts than the Latin one, in panels and in plots."""

import re

import ipywidgets
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from helpers import Agent, table
from helpers.widgets import ChatPanel, MemoryBrowser, TracePanel, plot_embeddings, plot_entities
from tests.support.panels import controls, markup

ARABIC = "أنا أستخدم Python كل يوم"
JAPANESE = "東京の会議は来週の火曜日に延期されましたので資料を準備してください"


def test_right_to_left_text_keeps_its_own_direction(memory, llm):
    chat = ChatPanel(Agent(memory, llm, extract_entities=False))
    result = chat.ask(ARABIC)
    browser = MemoryBrowser(memory)
    tabled = table([{"text": ARABIC}])._repr_html_()
    for html in (markup(chat), markup(browser), TracePanel(result)._repr_html_(), tabled):
        assert re.search(f'dir="auto"[^>]*>{ARABIC}<', html)
    label, _ = controls(browser, ipywidgets.Select)[1].options[0]
    assert f"user: \N{FIRST STRONG ISOLATE}{ARABIC}\N{POP DIRECTIONAL ISOLATE}" in label


@pytest.fixture
def installed_fonts(monkeypatch):
    """The paths of the computer's fonts. There are none at first."""
    paths = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    return paths


def write_font(path, letters):
    """Write a font that draws each of these letters as a wide triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(letter): "triangle" for letter in letters})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.mark.filterwarnings("error:Glyph")
def test_plots_use_an_installed_font_and_their_keys_fit(memory, installed_fonts, tmp_path, caplog):
    installed_fonts.append(write_font(tmp_path / "Triangles.ttf", JAPANESE))
    memory.write_knowledge_base([JAPANESE, JAPANESE[::-1], JAPANESE[3:], "W" * 60])
    memory.write_entity("東京", "place")
    for plot in (plot_embeddings(memory, query=JAPANESE), plot_entities(memory)):
        plot.save(tmp_path / "plot.png")
        assert not caplog.records
        plot.figure.savefig(tmp_path / "plot.png")  # which warns of each letter that it cannot draw
        key = plot.figure.legends[0].get_window_extent()
        assert 0 <= key.x0 < key.x1 <= plot.figure.bbox.width and "boxes" not in plot.caption


def test_a_plot_says_when_no_installed_font_has_its_letters(memory, installed_fonts):
    memory.write_entity("東京", "place")
    assert "Install a font" in plot_entities(memory).caption
