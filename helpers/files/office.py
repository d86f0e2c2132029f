"""Word files, slides and notebooks. Their libraries come with the `office` extra."""

import importlib
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any
from xml.etree import ElementTree

from ..text import one_line
from .archives import office_archive, reported_as_damage
from .content import Content, Options
from .decoding import decode, tidy
from .limits import UnsupportedError
from .prose import sections
from .typography import styled
from .web_pages import parse_html, shown_text

_WORD_TEXT = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
_WORD_MARGINS = re.compile(r"word/(header|footer)\d*\.xml")
# What the libraries do not read, by a sign of it in the XML.
_LEFT_OUT = {b"oMath>": "Equations", b"<dgm:relIds": "SmartArt diagrams", b"OLEObject": "Embedded files"}


def read_word(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each heading of a Word file, with its tracked changes accepted."""
    mammoth = _library("mammoth")
    from defusedxml.ElementTree import fromstring

    with office_archive(data, "Word file") as archive:
        xml = b"".join(archive.read(name) for name in archive.namelist() if _WORD_TEXT.fullmatch(name))
        _name_what_is_left_out(xml, {**_LEFT_OUT, b"<c:chart ": "Charts"}, content)
        if re.search(rb"<w:(ins|del|moveTo) ", xml):
            content.warnings.append("It has tracked changes, and was read as if they were all accepted.")
        html = mammoth.convert_to_html(
            _as_shown(archive, content),
            style_map="comment-reference => span\np[style-name='Title'] => h1:fresh",
            include_embedded_style_map=False,
            convert_image=lambda image: [],
        ).value
        margins = [fromstring(archive.read(name)) for name in archive.namelist() if _WORD_MARGINS.fullmatch(name)]
    # mammoth escapes every < in the text, and closes each tag, so this cuts only before headings.
    for piece in re.split(r"(?<!</h\d>)(?<!<t[dh]>)(?=<h\d>)", html):
        page = parse_html(piece)
        for link_back in page.css("a[href^='#footnote-ref'], a[href^='#endnote-ref'], a[href^='#comment-ref']"):
            link_back.decompose()
        for paragraph in page.css("td > p:only-child, th > p:only-child"):  # so that a row stays on one line
            paragraph.unwrap()
        headings = [one_line(tidy(heading.text())) for heading in page.css("h1, h2, h3, h4, h5, h6")]
        content.add(shown_text(page, content.warnings), section=headings[-1] if headings else None)
    paragraphs = [paragraph for margin in margins for paragraph in margin.iterfind(".//{*}p")]
    lines = ["".join(text.text or "" for text in paragraph.iterfind(".//{*}t")) for paragraph in paragraphs]
    content.add(tidy("\n".join(dict.fromkeys(lines))), section="Header and footer")


def _as_shown(archive: zipfile.ZipFile, content: Content) -> io.BytesIO:
    """Return a copy without hidden text, and with the tags that mammoth does not know renamed to ones that it does."""
    from defusedxml.ElementTree import fromstring

    hidden = ""
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in dict.fromkeys(archive.namelist()):
            if not _WORD_TEXT.fullmatch(name):
                target.writestr(name, archive.read(name) if name.endswith((".xml", ".rels")) else b"")
                continue
            root = fromstring(archive.read(name))
            for element in list(root.iter()):
                element.tag = element.tag.replace("}dstrike", "}strike").replace("}fldSimple", "}smartTag")
                vanish = element.find("{*}rPr/{*}vanish") if element.tag.endswith("}r") else None
                if vanish is not None and not {"0", "false"} & set(vanish.attrib.values()):
                    hidden = hidden or "".join(element.itertext()).strip()
                    element.clear()
            target.writestr(name, ElementTree.tostring(root))
    if hidden:
        content.warnings.append(f"Hidden text was left out, such as {one_line(hidden, 60)!r}.")
    return copy


def read_slides(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each slide that is shown, with its speaker notes. The slide's number is its `page`."""
    pptx = _library("pptx")
    with office_archive(data, "presentation"):
        hidden = []
        xml = []
        for number, slide in enumerate(pptx.Presentation(io.BytesIO(data)).slides, 1):
            if slide.element.get("show") in ("0", "false"):
                hidden.append(str(number))
                continue
            xml.append(slide.part.blob)
            texts = list(_shape_texts(slide.shapes, content.warnings))
            notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
            if notes is not None and notes.text.strip():
                texts.append(f"Speaker notes: {_frame_text(notes)}")
            title = one_line(tidy(slide.shapes.title.text)) if slide.shapes.title is not None else None
            content.add(tidy("\n\n".join(texts)), page=number, section=title)
    _name_what_is_left_out(b"".join(xml), _LEFT_OUT, content)
    if hidden:
        content.warnings.append(f"Hidden slides were left out: {one_line(', '.join(hidden))}.")


def _shape_texts(shapes: Iterable[Any], warnings: list[str]) -> Iterator[str]:
    """Yield the text of each shape, from the top of the slide down."""
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if shape.element.xpath("./*/p:cNvPr[@hidden='1']"):
            continue
        if hasattr(shape, "shapes"):  # a group
            yield from _shape_texts(shape.shapes, warnings)
        elif shape.has_text_frame:
            yield _frame_text(shape.text_frame)
        elif getattr(shape, "has_table", False):
            yield _table_text(shape.table)
        elif getattr(shape, "has_chart", False):
            try:
                yield "\n".join(_chart_lines(shape.chart))
            except (ValueError, NotImplementedError):  # python-pptx lacks some kinds, such as 3-D charts
                warnings.append(f"The chart {one_line(shape.name)!r} was left out, as its kind cannot be read.")


def _frame_text(frame: Any) -> str:
    lines = []
    for paragraph in frame.paragraphs:
        lines.append("".join(map(_run_text, paragraph._p.content_children)))  # `runs` leaves out line breaks
    return "\n".join(lines)


def _run_text(run: Any) -> str:
    style = run.find("{*}rPr")
    if style is None:
        return run.text
    baseline = float(style.get("baseline", "0").rstrip("%"))
    position = "superscript" if baseline > 0 else "subscript"
    return styled(run.text, style.get("strike", "noStrike") != "noStrike", position if baseline else None)


def _table_text(table: Any) -> str:
    """Return a line for each row. A merged cell is repeated in every row that it spans."""
    rows = [[" ".join(_frame_text(cell.text_frame).split()) for cell in row.cells] for row in table.rows]
    for number, row in enumerate(table.rows):
        for column, cell in enumerate(row.cells):
            if cell.is_merge_origin:
                for covered in rows[number + 1 : number + cell.span_height]:
                    covered[column] = rows[number][column]
    return "\n".join(" | ".join(row) for row in rows)


def _chart_lines(chart: Any) -> Iterator[str]:
    if chart.has_title and chart.chart_title.has_text_frame:
        yield _frame_text(chart.chart_title.text_frame)
    for plot in chart.plots:
        for series in plot.series:
            points = zip_longest(plot.categories, series.values, fillvalue="")
            values = (f"{category} {value}".removesuffix(".0") for category, value in points if value is not None)
            yield f"{series.name}: {', '.join(values)}"


def read_notebook(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each cell of a Jupyter notebook, with the text that it printed."""
    nbformat = _library("nbformat")
    text = decode(data, options.encoding, content.warnings)
    heading = ""
    with reported_as_damage("notebook"):
        for number, cell in enumerate(nbformat.convert(nbformat.reader.reads(text), 4).cells, 1):
            source = tidy(cell.source)
            if cell.cell_type == "markdown":
                for new_heading, section in sections(source):
                    heading = new_heading or heading
                    content.add(section, cell=number, section=heading)
            elif printed := tidy("\n".join(map(_output_text, cell.get("outputs", [])))):
                content.add(f"{source}\n\nOutput:\n{printed}", cell=number, section=heading)
            else:
                content.add(source, cell=number, section=heading)


def _output_text(output: Any) -> str:
    """Return an output in the form that Jupyter would show. A picture leaves only a mark."""
    if output.output_type == "error":
        return f"{output.ename}: {output.evalue}"
    forms = output.get("data", {})
    if "text/html" in forms:
        return shown_text(parse_html(forms["text/html"]), [])
    if any(form.startswith("image/") for form in forms):
        return "[image]"
    return output.get("text") or forms.get("text/markdown") or forms.get("text/latex") or forms.get("text/plain", "")


def _name_what_is_left_out(xml: bytes, signs: dict[bytes, str], content: Content) -> None:
    content.warnings += [f"{what} were left out." for sign, what in signs.items() if sign in xml]


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UnsupportedError(
            f'Reading it needs the {name} library. In the course\'s folder, run: pip install ".[office]"'
        ) from error
