"""A passage can be read alone: it has its headings and its header, and each value is in its own column."""

import io
import json

import docx
import pptx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from helpers import InvalidInputError
from helpers.files import limits
from tests.files.test_documents import drawn, saved
from tests.support.files import workbook, write
from tests.support.loopback import LoopbackServer, Response

W = nsdecls("w")


def texts(result):
    return [passage.text for passage in result[0]]


def picture():
    Image.new("RGB", (40, 40), "red").save(data := io.BytesIO(), "PNG")
    return data


def notebook(*cells):
    cells = [{"metadata": {}, **cell} for cell in cells]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


def as_markdown(blocks):
    def written(block):
        if isinstance(block, list):
            return "\n".join(f"| {' | '.join(row)} |" for row in [block[0], ["---"] * len(block[0]), *block[1:]])
        return f"{'#' * block[0]} {block[1]}" if isinstance(block, tuple) else block

    return "\n\n".join(map(written, blocks))


def as_html(blocks):
    def written(block):
        if isinstance(block, list):
            return f"<table>{''.join('<tr><td>' + '<td>'.join(row) for row in block)}</table>"
        return f"<h{block[0]}>{block[1]}</h{block[0]}>" if isinstance(block, tuple) else f"<p>{block}"

    return "".join(map(written, blocks))


def as_word(blocks):
    document = docx.Document()
    for block in blocks:
        if isinstance(block, list):
            table = document.add_table(0, len(block[0]))
            for row in block:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
        elif isinstance(block, tuple):
            document.add_heading(block[1], block[0])
        else:
            document.add_paragraph(block)
    return saved(document)


def as_notebook(blocks):
    return notebook(*({"cell_type": "markdown", "source": as_markdown([block])} for block in blocks))


@pytest.fixture(params=["md", "html", "docx", "ipynb"])
def read(request, ingested):
    """Ingest headings, paragraphs and tables in each format, and return the passages."""
    written = {"md": as_markdown, "html": as_html, "docx": as_word, "ipynb": as_notebook}[request.param]
    return lambda *blocks: ingested(f"t.{request.param}", written(blocks))[0]


def test_each_passage_has_its_own_headings_and_equal_text_under_others_is_kept(read, memory):
    advice = {"Paracetamol": "Safe.", "Isotretinoin": "Never use.", "Folic acid": "Safe."}
    passages = read(*(block for drug, text in advice.items() for block in [(1, drug), (2, "Pregnancy"), text]))
    assert [passage.text.replace("#", "").split() for passage in passages] == [
        f"{drug} Pregnancy {text}".split() for drug, text in advice.items()
    ]
    assert "Paracetamol" not in memory.read_knowledge_base("isotretinoin never use", k=1)


def test_every_piece_of_a_long_section_has_the_headings_and_a_bare_heading_is_not_lost(read):
    sentences = [f"Step {n} takes a while." for n in range(90)]
    bare, *pieces = read((1, "Kites"), (2, "Tails"), (2, "Sewing"), " ".join(sentences))
    assert "Tails" in bare.text and len(pieces) > 2
    for passage in pieces:
        assert passage.text.replace("#", "").split()[:2] == ["Kites", "Sewing"] and len(passage.text) <= 700
    assert all(any(sentence in passage.text for passage in pieces) for sentence in sentences)


def test_every_piece_of_a_table_has_its_header_and_whole_rows(read):
    rows = [[f"Person number {n}", f"{n} euros", "a bank transfer"] for n in range(40)]
    passages = read((1, "Debts"), [["Name", "Paid", "How"], *rows])
    assert len(passages) > 2 and all("Debts" in p.text and "Name | Paid | How" in p.text for p in passages)
    assert [line for p in passages for line in p.text.split("\n") if "euros" in line] == list(map(" | ".join, rows))


def test_every_piece_of_a_long_row_has_its_name_and_its_column(read, ingested):
    rows = [["Name", "Notes"], ["Rita", "She flies kites. " * 60 + "She sews. " * 90], ["Omar", "None"]]
    in_csv, _ = ingested("t.csv", "\n".join(map(",".join, rows)))
    for passages in (read(rows), in_csv):
        pieces = [passage.text.lower() for passage in passages if "She" in passage.text]
        assert len(pieces) > 2 and all(piece.startswith("name: rita\nnotes: ") for piece in pieces)


def test_a_value_after_blank_cells_keeps_its_column(read):
    rows = [["Name", "Paid", "Owed"], ["", "", "40"], ["Omar", "", "7"]]
    lines = [line.strip("|").split("|") for line in read(rows)[0].text.split("\n") if "---" not in line]
    assert [cells[2].strip() for cells in lines] == ["Owed", "40", "7"]


def test_a_value_after_a_span_keeps_its_column(ingested):
    html = "<table><tr><th>Name<th>Paid<th>Owed<tr><td colspan=2>Nobody<td>40</table>"
    assert texts(ingested("t.html", html)) == ["Name | Paid | Owed\nNobody | Nobody | 40"]


def test_a_word_row_that_starts_late_keeps_its_columns(ingested):
    document = docx.Document(io.BytesIO(as_word([[["Name", "Paid", "Owed"], ["Rita", "", "1"], ["", "", "2"]]])))
    table = document.tables[0]
    table.cell(1, 1).merge(table.cell(2, 1)).text = "40"
    late = table.rows[2]._tr
    late.remove(late.tc_lst[0])
    late.insert(0, parse_xml(f"<w:trPr {W}><w:gridBefore w:val='1'/></w:trPr>"))
    assert texts(ingested("t.docx", saved(document))) == ["Name | Paid | Owed\nRita | 40 | 1\n(blank) | 40 | 2"]


def test_a_data_frame_in_a_notebook_keeps_its_columns(ingested):
    import pandas

    html = pandas.DataFrame({"paid": [40, ""], "owed": ["", 7]}, index=["Rita", "Omar"]).to_html()
    output = {"output_type": "display_data", "data": {"text/html": html}}
    [text] = texts(ingested("t.ipynb", notebook({"cell_type": "code", "source": "debts", "outputs": [output]})))
    assert text.endswith("(blank) | paid | owed\nRita | 40\nOmar | (blank) | 7")


def test_word_numbers_clauses_and_resumes_a_list(ingested):
    document = docx.Document()
    levels = "".join(
        f"<w:lvl w:ilvl='{n}'><w:start w:val='1'/><w:numFmt w:val='decimal'/><w:lvlText w:val='{shown}'/></w:lvl>"
        for n, shown in enumerate(["%1.", "%1.%2"])
    )
    numbering = document.part.numbering_part.element
    numbering.insert(0, parse_xml(f"<w:abstractNum {W} w:abstractNumId='70'>{levels}</w:abstractNum>"))
    numbering.append(parse_xml(f"<w:num {W} w:numId='70'><w:abstractNumId w:val='70'/></w:num>"))
    for level, text in [(0, "Rent"), (0, "Notice"), (1, "In writing"), (1, "A month"), (None, "Aside."), (0, "Pets")]:
        properties = document.add_paragraph(text)._p.get_or_add_pPr()
        if level is not None:
            properties.append(parse_xml(f"<w:numPr {W}><w:ilvl w:val='{level}'/><w:numId w:val='70'/></w:numPr>"))
    [text] = texts(ingested("t.docx", saved(document)))
    assert text == "1. Rent\n2. Notice\n  2.1 In writing\n  2.2 A month\n\nAside.\n\n3. Pets"


def test_a_footnote_stays_with_the_sentence_that_refers_to_it(ingested):
    document = docx.Document(io.BytesIO(as_word([(1, "Rent"), "It is 900.", (1, "Pets"), "None."])))
    notes = f"<w:footnotes {W}><w:footnote w:id='2'><w:p><w:r><w:t>Heating is extra.</w:t></w:r></w:p></w:footnote>"
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"
    part = Part(PackURI("/word/footnotes.xml"), kind, f"{notes}</w:footnotes>".encode(), document.part.package)
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    document.paragraphs[1]._p.append(parse_xml(f"<w:r {W}><w:footnoteReference w:id='2'/></w:r>"))
    assert texts(ingested("t.docx", saved(document))) == [
        "Rent\n\nIt is 900. [footnote: Heating is extra.]",
        "Pets\n\nNone.",
    ]


def test_a_word_style_can_hide_text_or_strike_it_out(ingested):
    document = docx.Document()
    document.styles.add_style("Secret", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    document.styles.add_style("Void", WD_STYLE_TYPE.PARAGRAPH).font.strike = True
    document.styles.add_style("Old", WD_STYLE_TYPE.PARAGRAPH).base_style = document.styles["Void"]
    document.add_paragraph("Rent is 800.", "Old").add_run(" See below.").font.strike = False
    document.add_paragraph("Rent is 900.").add_run(" We would take 850.", "Secret")
    document.add_picture(picture())
    [passage], warning = ingested("t.docx", saved(document))
    assert passage.text == "~~Rent is 800.~~ See below.\n\nRent is 900.\n\n[image]"
    assert "We would take 850." in warning


def records(result):
    return [passage.metadata["fields"] for passage in result[0]]


@pytest.mark.parametrize("between", [[[]], [[], ["Staff"]], [[], ["Staff"], []]], ids=["gap", "title", "title and gap"])
def test_two_tables_on_a_sheet_each_have_their_header(ingested, between):
    rows = [["Item", "Price"], ["Kite", 30], *between, ["Name", "Age"], ["Rita", 41]]
    expected = [{"item": "Kite", "price": 30}, {"name": "Rita", "age": 41}]
    assert records(ingested("t.xlsx", workbook(s=rows))) == expected
    assert records(ingested("t.csv", "\n".join(",".join(map(str, row)) for row in rows))) == expected


def test_two_tables_side_by_side(ingested):
    rows = [["Item", "Price", None, "Name", "Age"], ["Kite", 30, None, "Rita", 41]]
    assert records(ingested("t.xlsx", workbook(s=rows))) == [{"item": "Kite", "price": 30}, {"name": "Rita", "age": 41}]


def test_an_empty_row_or_column_alone_does_not_end_a_table(ingested):
    rows = [
        ["Item", "Price", None, "Old", "New"],
        ["Kite", 30, None, 1, 2],
        [],
        ["Tail", "n/a"],
        ["Reel", 8, None, 3, 4],
    ]
    assert [row["item"] for row in records(ingested("t.xlsx", workbook(s=rows)))] == ["Kite", "Tail", "Reel"]


def page_of(rows, width):
    moves = [f"1 0 0 1 {72 + width * x} {720 - 14 * y} Tm ({text}) Tj" for y, x, text in rows if text]
    return drawn(" ".join(moves))


def by_line(*rows):
    return [(y, x, text) for y, row in enumerate(rows) for x, text in enumerate(row)]


COLUMNS = by_line(
    ["Take two tablets a day", "Never give this to a child"],
    ["with a glass of water", "who is under twelve years"],
    ["after the evening meal.", "old, even in small doses."],
)


@pytest.mark.parametrize(
    ("rows", "width", "is_named"),
    [
        (COLUMNS, 240, True),
        (sorted(COLUMNS, key=lambda piece: piece[1]), 240, False),
        (by_line(["Name", "Paid", "Owed"], ["Rita", "40", ""], ["Omar", "", "40"]), 100, True),
        (by_line(["Name", "Paid", "Owed"], ["Rita", "40", "0"], ["Omar", "0", "40"]), 100, False),
    ],
    ids=["columns by line", "columns in turn", "blank cells", "full table"],
)
def test_a_pdf_page_that_cannot_be_read_in_order_is_named(ingested, rows, width, is_named):
    assert ("mixed up on these pages: 1." in ingested("t.pdf", page_of(rows, width))[1]) == is_named


def test_boxes_side_by_side_are_read_from_the_left_and_a_picture_leaves_a_mark(ingested):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_textbox(4_000_000, 990_000, 900_000, 900_000).text = "After"
    shapes.add_textbox(0, 1_000_000, 900_000, 900_000).text = "Before"
    shapes.add_picture(picture(), 0, 3_000_000)
    assert texts(ingested("t.pptx", saved(deck))) == ["Before\n\nAfter\n\n[image]"]


def test_an_inline_image_leaves_only_a_mark(ingested):
    address = "data:image/png;base64," + "iVBORw0KGgo" * 500
    source = f"See ![the sail]({address}) and <img src='{address}'>"
    expected = ["See [image: the sail] and <img src='[file]'>"]
    assert texts(ingested("t.ipynb", notebook({"cell_type": "markdown", "source": source}))) == expected
    assert texts(ingested("t.md", source)) == expected


def test_a_page_keeps_its_spelling_and_what_comes_before_its_first_heading(ingested):
    text = "می\u200cخواهم “3–5” — it’s…"
    assert texts(ingested("t.html", f"<p>{text}<h1>Next</h1><p>One<b>word</b>")) == [text, "Next\n\nOneword"]


def test_nothing_that_a_page_or_a_word_file_links_to_is_fetched(ingested):
    local = write("private.html", "<p>Private words").resolve().as_uri()
    with LoopbackServer(lambda request: asked.append(request) or Response({})) as server:
        asked = []
        links = (
            "<link rel=stylesheet href={0}><img src={0} alt=Sail><iframe src={0}></iframe><object data={0}></object>"
        )
        page = texts(ingested("t.html", "<p>Shown" + links.format(server.url) + links.format(local)))
        document = docx.Document()
        document.add_picture(picture())
        link = document.part.relate_to(server.url, RELATIONSHIP_TYPE.IMAGE, is_external=True)
        document.element.xpath("//a:blip")[0].embed = link
        assert texts(ingested("t.docx", saved(document))) == ["[image]"]
    assert asked == [] and " ".join(page).split() == ["Shown", "[image:", "Sail]", "[image:", "Sail]"]


@pytest.mark.parametrize(("name", "written"), [("t.html", as_html), ("t.docx", as_word)])
def test_a_document_of_too_many_paragraphs_is_refused(ingested, monkeypatch, name, written):
    monkeypatch.setattr(limits, "MAX_BLOCKS", 3)
    with pytest.raises(InvalidInputError, match="over 3 paragraphs"):
        ingested(name, written(list("abcd")))
