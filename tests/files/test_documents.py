"""Web pages, PDFs, Word files, slides and notebooks are stored as a person sees them, or a warning names the gap."""

import io
import json
import sys

import docx
import pptx
import pypdf
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pypdf.generic import DecodedStreamObject, NameObject

from helpers import InvalidInputError
from tests.support.files import write
from tests.support.papers import pdf


def saved(document):
    document.save(data := io.BytesIO())
    return data.getvalue()


def drawn(operators, *annotations):
    """A PDF of one page, with these text operators and annotations."""
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("x")))
    page = writer.pages[0]
    page["/Resources"]["/Font"]["/F1"][NameObject("/Encoding")] = NameObject("/WinAnsiEncoding")
    stream = DecodedStreamObject()
    stream.set_data(f"BT /F1 12 Tf 72 720 Td {operators} ET".encode("cp1252"))
    page.replace_contents(stream)
    for annotation in annotations:
        writer.add_annotation(0, {"/Rect": [0, 0, 9, 9], **annotation})
    writer.write(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    ("operators", "text"),
    [
        ("(2½ ml, 10³ cells) Tj", "2½ ml, 10³ cells"),
        ("(10) Tj /F1 8 Tf 14 4 Td (-3) Tj /F1 12 Tf 8 -4 Td ( m) Tj", "10⁻³ m"),
        ("(10) Tj /F1 8 Tf 4 Ts (3) Tj /F1 12 Tf 0 Ts ( cells) Tj", "10³ cells"),
        ("(H) Tj /F1 8 Tf 9 -2 Td (2) Tj /F1 12 Tf 4 2 Td (O) Tj", "H₂O"),
        ("(Page ) Tj /F1 8 Tf (3) Tj 0 -20 Td (4) Tj", "Page 3\n4"),
    ],
)
def test_fractions_and_powers_in_a_pdf(ingested, operators, text):
    assert ingested("t.pdf", drawn(operators))[0][0].text == text


def test_a_filled_form_gives_its_values(ingested):
    field = {"/Subtype": "/Widget", "/FT": "/Tx"}
    data = drawn(
        "(Name:) Tj",
        {**field, "/T": "f1", "/TU": "Name", "/V": "Ana Sousa"},
        {"/Subtype": "/Widget", "/Parent": {"/FT": "/Btn", "/T": "vegan", "/V": "/Yes"}},
        {**field, "/FT": "/Btn", "/T": "smoker"},
        {**field, "/FT": "/Ch", "/T": "country", "/V": "pt", "/Opt": [["pt", "Portugal"]]},
        {**field, "/T": "empty"},
        {**field, "/FT": "/Btn", "/Ff": 1 << 16, "/T": "Print"},
        {**field, "/T": "unseen", "/V": "secret", "/F": 2},
        {"/Subtype": "/FreeText", "/Contents": "Typed on top"},
        {"/Subtype": "/StrikeOut"},
    )
    [passage], warning = ingested("t.pdf", data)
    assert passage.text == "Name:\nName: Ana Sousa\nvegan: Yes\nsmoker: Off\ncountry: Portugal\nTyped on top"
    assert "Struck-out" in warning


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>3</sup> H<sub>2</sub>O 2<sup>n+1</sup> 1<sup>st</sup> x<sup>[1]</sup>", "10³ H₂O 2^(n+1) 1st x[1]"),
        ("<s>€30</s> <del><s>€25</s></del> €20", "~~€30~~ ~~€25~~ €20"),
        ("<style>.c{text-decoration:line-through}</style><b class=c>Monday</b> Friday", "~~Monday~~ Friday"),
        ("10<span style='vertical-align: super'>3</span>", "10³"),
        ("<ol><li>Cut<ol><li>Sail</ol><li>Sew<br>twice</ol>", "1. Cut\n  1. Sail\n2. Sew\n  twice"),
        ("<ol start=3><li>Cut<li>Sew</ol>", "3. Cut\n4. Sew"),
        ("<table><tr><td rowspan=2>Porto<td>1<tr><td>2</table>", "Porto | 1\nPorto | 2"),
        (
            "<table><tr><td>a<td rowspan=3 colspan=2>b<td>c<tr><td>d<td>e<tr><td>f</table>",
            "a | b | c\nd | b | e\nf | b",
        ),
        ("<style>p::odd(1), @@ {display:none}</style><p>Shown", "Shown"),
        ("Size <select><option>S<option selected>M</select> <input value=Ana> <input type=radio>", "Size M Ana [ ]"),
        ("<style>p{display:none} #a{display:block}</style><p id=a>Shown", "Shown"),
    ],
)
def test_a_web_page(ingested, html, text):
    assert ingested("t.html", html)[0][0].text == text


def test_hidden_text_of_a_page_is_left_out_by_name(ingested):
    [passage], warning = ingested("t.html", "<p>Shown<p hidden>Old price<p style='display: none'>Draft")
    assert passage.text == "Shown"
    assert "'Old price'" in warning


def test_a_word_file(ingested):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Draft 2"
    document.add_heading("Kites", 1)
    document.add_heading("Prices", 2)
    paragraph = document.add_paragraph()
    paragraph.add_run("€30").font.strike = True
    paragraph.add_run(" <h1> ")
    paragraph.add_run("€25").font.double_strike = True
    paragraph.add_run(" €20 a m")
    paragraph.add_run("2").font.superscript = True
    paragraph.add_run("Our cost").font.hidden = True
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "Porto"
    table.cell(0, 1).text = "1"
    table.cell(1, 1).text = "2"
    document.add_heading("Meeting", 2)
    changed = document.add_paragraph("On ")
    for xml in (
        "<w:del {} w:id='1'><w:r><w:delText>Monday</w:delText></w:r></w:del>",
        "<w:ins {} w:id='2'><w:r><w:t>Friday</w:t></w:r></w:ins>",
        "<w:fldSimple {} w:instr='DATE'><w:r><w:t>, 3 May</w:t></w:r></w:fldSimple>",
        "<m:oMath {}><m:r><m:t>x</m:t></m:r></m:oMath>",
    ):
        changed._p.append(parse_xml(xml.format(nsdecls("w", "m"))))
    document.add_comment(changed.runs, "Ask Ben.")

    passages, warning = ingested("t.docx", saved(document))
    assert [passage.metadata["section"] for passage in passages] == ["Prices", "Meeting", "Header and footer"]
    assert passages[0].text == "Kites\n\nPrices\n\n~~€30~~ <h1> ~~€25~~ €20 a m²\n\nPorto | 1\nPorto | 2"
    assert "Friday, 3 May" in passages[1].text
    assert "Ask Ben." in passages[1].text
    assert "Monday" not in passages[1].text
    assert passages[2].text == "Draft 2"
    assert [name for name in ("tracked changes", "'Our cost'", "Equations") if name not in warning] == []


def test_slides(ingested):
    deck = pptx.Presentation()
    hidden, slide = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    hidden.shapes.title.text = "Backup"
    hidden.element.set("show", "0")
    slide.shapes.title.text = "Prices"
    slide.notes_slide.notes_text_frame.text = "Mention the reels."
    table = slide.shapes.add_table(2, 2, 0, 4_000_000, 9, 9).table
    table.cell(0, 0).merge(table.cell(1, 0))
    for place, text in {(0, 0): "Porto", (0, 1): "1", (1, 1): "2"}.items():
        table.cell(*place).text = text
    paragraph = slide.shapes.add_group_shape().shapes.add_textbox(0, 3_000_000, 9, 9).text_frame.paragraphs[0]
    paragraph.text = "Was\v"
    for text, style in (("€30", {"strike": "sngStrike"}), (" a m", {}), ("2", {"baseline": "30000"})):
        run = paragraph.add_run()
        run.text = text
        run.font._element.attrib.update(style)
    sales = CategoryChartData()
    sales.categories = ["May", "June"]
    sales.add_series("Sold", [4, 5.5])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 5_000_000, 9, 9, sales)

    [passage], warning = ingested("t.pptx", saved(deck))
    assert passage.text.split("\n\n") == [
        "Prices",
        "Was\n~~€30~~ a m²",
        "Porto | 1\nPorto | 2",
        "Sold: May 4, June 5.5",
        "Speaker notes: Mention the reels.",
    ]
    assert passage.metadata["page"] == 2
    assert warning == "Hidden slides were left out: 1."


def test_a_chart_in_three_dimensions_gives_its_values(ingested):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Sales"
    sales = CategoryChartData()
    sales.categories = ["May"]
    sales.add_series("Sold", [4])
    plot = slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, sales).chart.plots[0]._element
    plot.tag = plot.tag.replace("pieChart", "pie3DChart")
    [passage], warning = ingested("t.pptx", saved(deck))
    assert (passage.text, warning) == ("Sales\n\nSold: May 4", "")


def test_a_notebook(ingested):
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["\x1b[31m12\x1b[0m\n", "knots\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
        {"output_type": "display_data", "data": {"text/html": "<b>Calm</b>", "text/plain": "<HTML object>"}},
        {"output_type": "error", "ename": "KeyError", "evalue": "'gust'", "traceback": []},
    ]
    cells = [
        {"cell_type": "markdown", "metadata": {}, "source": ["# Wind\n", "By day."]},
        {"cell_type": "code", "metadata": {}, "source": "# no heading\nwind()", "outputs": outputs},
    ]
    passages, _ = ingested("t.ipynb", json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}))
    assert [(passage.metadata["cell"], passage.metadata["section"], passage.text) for passage in passages] == [
        (1, "Wind", "# Wind\nBy day."),
        (2, "Wind", "# no heading\nwind()\n\nOutput:\n12\nknots\n\n[image]\nCalm\nKeyError: 'gust'"),
    ]


@pytest.mark.parametrize(("name", "library"), [("t.docx", "docling"), ("t.pptx", "docling"), ("t.ipynb", "nbformat")])
def test_damage_is_named_and_so_is_a_missing_extra(memory, monkeypatch, name, library):
    path = write(f"in/{name}", "Not what it says.")
    assert "damaged" in memory.ingest("in").failed[f"in/{name}"]
    monkeypatch.setitem(sys.modules, library, None)
    assert 'pip install ".[office]"' in memory.ingest("in").skipped[f"in/{name}"]
    with pytest.raises(InvalidInputError, match=r"pip install"):
        memory.ingest(path)
